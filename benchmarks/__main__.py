import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.data import UNTUNED_SETS, hardware
from fewpix.research.layouts.coop import read_data_sets

PARTS = (
    "accuracy",
    "speed",
    "subject",
    "confidence",
    "strangers",
    "audit",
    "inspection",
    "tags",
    "growing",
    "trust",
    "constants",
    "exits",
    "interfaces",
    "jobs",
    "review",
    "scale",
    "export",
    "descriptions",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure fewpix beside its peers.")
    parser.add_argument("data", type=Path, help="a data set, or a folder of them (see docs/benchmarks.md)")
    parser.add_argument(
        "parts", nargs="*", default=PARTS[:2], help=f"any of {', '.join(PARTS)}; default: the first two"
    )
    parser.add_argument("--sets", default="", help="only these, with commas between; default: all but fashion")
    parser.add_argument("--draws", type=int, default=5, help="draws of examples")
    arguments = parser.parse_args()
    if strangers := set(arguments.parts) - set(PARTS):
        parser.error(f"no part called {strangers.pop()}")

    sets = list(read_data_sets(arguments.data, list(filter(None, arguments.sets.split(",")))).values())
    sets = [data for data in sets if arguments.sets or data.name not in UNTUNED_SETS] or sets
    print(hardware())
    for part in arguments.parts:
        import_module(f"benchmarks.{part}").run(sets, arguments.draws)


if __name__ == "__main__":
    main()
