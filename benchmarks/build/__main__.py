import argparse
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.build.files import SourceError
from benchmarks.build.sets import SETS


def build(name, source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=target.parent) as scratch:
        (folder := Path(scratch, name)).mkdir()
        SETS[name].build(source, folder, random.Random(0))
        folder.rename(target)


def is_ready(name, sources, data):
    target, source = data / name, data / "actions" if name == "bongard" else sources / name
    if target.exists():
        print(f"{name}: {target} exists, and is left alone.")
        return True
    try:
        build(name, source, target)
    except (SourceError, OSError, ValueError) as error:
        print(f"{name}: not built. {error}\n  {SETS[name].advice.format(source)}")
        return False
    print(f"{name}: built in {target}.")
    return True


def main(argv=None):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.build", description="Draw the benchmarks' data from the authors' downloads."
    )
    parser.add_argument("sources", type=Path, help="a folder for each set, with its download unpacked in it")
    parser.add_argument("data", type=Path, help="the folder to fill, for `python -m benchmarks`")
    parser.add_argument("--sets", default="", help=f"only these, with commas between: {', '.join(SETS)}")
    arguments = parser.parse_args(argv)
    wanted = set(filter(None, arguments.sets.split(","))) or set(SETS)
    if strangers := wanted - set(SETS):
        parser.error(f"no set called {min(strangers)}")
    ready = [is_ready(name, arguments.sources, arguments.data) for name in SETS if name in wanted]
    return 0 if any(ready) else 1


if __name__ == "__main__":
    sys.exit(main())
