"""Stopwatches, cold caches and made-up photos."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from fewpix.files import cache_folder

_MEASURED = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
_MEASURED += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def interleaved(contenders, paths, rounds=3):
    """Each contender's photos a second. All get the same photos, and take turns, so that drift favours none."""
    taken = dict.fromkeys(contenders, 0.0)
    for some in np.array_split(paths, rounds):
        for name, contender in contenders.items():
            taken[name] += seconds(partial(contender, some.tolist()))
    return {name: len(paths) / each for name, each in taken.items()}


@contextmanager
def cold_cache(warm_up=None):
    """No features, but the converted encoders. Those of the classifier `warm_up` are compiled too."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "encoders").symlink_to(cache_folder() / "encoders")
        with mock.patch.dict(os.environ, FEWPIX_CACHE=folder):
            if warm_up:
                warm_up.warm_up()
            yield


def command(*arguments):
    """Seconds and peak gigabytes of one `fewpix` command. A small parent keeps this process's memory out of it."""
    line = [sys.executable, "-S", "-c", _MEASURED, sys.executable, "-m", "fewpix", *map(str, arguments)]
    started = time.perf_counter()
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, int(done.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e9


def enlarged(paths, folder, size=(4000, 3000)):
    """Large JPEGs of about a camera's file size, from small photos and sensor noise."""
    noise = np.random.default_rng(0).normal(0, 4, (*size[::-1], 3)).astype(np.int16)
    for number, path in enumerate(paths):
        pixels = np.asarray(Image.open(path).convert("RGB").resize(size)) + noise
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(Path(folder, f"{number}.jpg"), quality=90)
    return sorted(map(str, Path(folder).glob("*.jpg")))


def copied(paths, folder):
    Path(folder).mkdir(parents=True)
    for number, path in enumerate(paths):
        shutil.copyfile(path, Path(folder, f"{number:05}.jpg"))
    return folder
