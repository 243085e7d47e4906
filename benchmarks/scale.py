"""How time and memory grow: fitting on made-up features, and labelling many small files with a tiny encoder."""

import io
import multiprocessing
import os
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import fewpix
from benchmarks.data import table
from benchmarks.timing import command, seconds
from fewpix.arrays import unit
from fewpix.classifier.learning import fit_model
from fewpix.encoders.extractor import open_extractor
from fewpix.methods import METHODS
from fewpix.methods.task import Task

FITS = [("auto", 2, 1), ("auto", 2, 500), ("auto", 100, 16), ("auto", 1000, 1), ("auto", 1000, 16), ("auto", 1000, 32)]
FITS += [("idea", 100, 16), ("t-idea", 100, 16)]


def fit_once(method, classes, shots):
    encoder, rng = open_extractor(), np.random.default_rng(0)
    layout, labels = encoder.layout, np.arange(classes).repeat(shots)
    centres = rng.standard_normal((classes, layout.width), np.float32)
    features = np.concatenate(
        [(row + 4 * rng.standard_normal((shots, layout.width))).astype(np.float16) for row in centres]
    )
    text = unit(centres[:, layout.final] + 8 * rng.standard_normal((classes, layout.final_width), np.float32))
    task = Task(layout, [str(label) for label in range(classes)], text, features, labels, assess=True)
    if METHODS[method].needs_descriptions:
        task = replace(task, descriptions=text[labels], views=features[:, None].repeat(10, 1))
    taken = seconds(lambda: fit_model(task, METHODS[method]))
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def many_files(scratch):
    from tests.tiny import make_encoder

    rng, rows, made = np.random.default_rng(0), [], 0
    examples = {str(label): list(rng.integers(0, 255, (4, 32, 32, 3), np.uint8)) for label in range(2)}
    fewpix.fit(examples, encoder=str(make_encoder(Path(scratch, "encoder")))).save(saved := f"{scratch}/a.fewpix")
    picture = io.BytesIO()
    Image.fromarray(examples["0"][0]).save(picture, "JPEG")
    for count in (10_000, 100_000):
        for number in range(made, made := count):
            (folder := Path(scratch, "photos", str(number // 1000))).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.jpg").write_bytes(picture.getvalue() + b"%d" % number)
        with mock.patch.dict(os.environ, FEWPIX_CACHE=f"{scratch}/cache{count}"):
            command("predict", saved, folder / f"{number}.jpg")
            for state in ("cold", "cached"):
                taken, peak = command("predict", saved, f"{scratch}/photos", "-o", f"{scratch}/labels.csv")
                rows.append([f"`predict`, {count:,} files, {state}", f"{taken:.1f}", f"{peak:.2f}"])
    return rows


def run(sets, draws):
    rows = []
    for method, classes, shots in FITS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            taken, peak = pool.submit(fit_once, method, classes, shots).result()
        rows.append([f"`{method}`, {classes:,} classes × {shots}", f"{taken:.1f}", f"{peak:.2f}"])
    with tempfile.TemporaryDirectory() as scratch:
        table("Scale", ["Job", "Seconds", "Peak GB"], rows + many_files(scratch))
