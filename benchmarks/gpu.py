"""The guide's jobs on a CUDA card, beside the fastest loaders that the script's author might try."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision.io import ImageReadMode, decode_jpeg, read_file

import fewpix
from benchmarks import scenes
from benchmarks.data import table
from benchmarks.jobs import Maker, teaching
from benchmarks.peers import Script
from benchmarks.timing import cold_cache, command, enlarged, seconds
from fewpix.parallel import batched, cores

DISTINCT, TIMED, TIMED_LARGE = 128, 8192, 2048
BATCH, SIDE = 64, 224


def small_pixels(paths):
    images = [Image.open(path) for path in paths]
    for image in images:
        image.draft("RGB", (SIDE, SIDE))
    return torch.from_numpy(np.stack([image.convert("RGB").resize((SIDE, SIDE)) for image in images]))


class Peer:
    """SigLIP 2 alone, with its weights in half precision and the pixels normalised on the card."""

    def __init__(self):
        self.visual = Script().visual.half().cuda()

    @torch.inference_mode()
    def encode(self, batches):
        return torch.cat([self.visual(batch.half() / 127.5 - 1) for batch in batches]).cpu()

    def with_workers(self, paths):
        loader = DataLoader(paths, BATCH, num_workers=cores(), collate_fn=small_pixels, pin_memory=True)
        return self.encode(batch.cuda(non_blocking=True).permute(0, 3, 1, 2) for batch in loader)

    def with_nvjpeg(self, paths):
        def load(some):
            images = decode_jpeg([read_file(path) for path in some], ImageReadMode.RGB, "cuda")
            return functional.interpolate(torch.stack(images).half(), SIDE, mode="bicubic", antialias=True)

        return self.encode(map(load, batched(paths, BATCH)))


def repeated(paths, count, folder):
    """Bytes after a JPEG's end make each copy new to the cache."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:05}.jpg").write_bytes(Path(paths[number % len(paths)]).read_bytes() + b"%d" % number)
    return sorted(map(str, folder.iterdir()))


def race(name, peer, classifier, paths):
    rates = []
    with cold_cache(warm_up=classifier):
        for contender in (peer.with_workers, peer.with_nvjpeg, lambda some: list(classifier.predict(some))):
            contender(paths[:DISTINCT])
            rates.append((len(paths) - DISTINCT) / seconds(partial(contender, paths[DISTINCT:])))
    size = "{} × {}".format(*Image.open(paths[0]).size)
    return [name, size, *(f"{rate:,.0f}" for rate in rates), f"{rates[-1] / max(rates[:-1]):.2f}"]


def time_job(job, data, peer, home):
    items, rng = data.train.draw(1, 0).photos[:6], np.random.default_rng(0)
    options, make = teaching(job, Maker(data.train, items, rng), home), getattr(Maker(data.test, items, rng), job)
    distinct = scenes.saved((make()[0] for _ in range(DISTINCT)), home / "distinct")
    paths = repeated(distinct, TIMED, home / "photos")
    with cold_cache():
        whole, _ = command("label", home / "photos", *options, "-o", home / "a.csv", "--save", home / "a.fewpix")
    classifier = fewpix.load(home / "a.fewpix")
    print(f"{job} looks at: {classifier.looks_at}")
    rows = [[*race(job, peer, classifier, paths), f"{whole:.0f}"]]
    if job == "sort":
        large = repeated(enlarged(distinct[:8], home), TIMED_LARGE, home / "large")
        rows.append([*race(job, peer, classifier, large), ""])
    return rows


def run(sets, draws):
    peer, rows = Peer(), []
    for job in ("sort", "trap", "parts", "tags"):
        with tempfile.TemporaryDirectory() as folder:
            rows += time_job(job, sets[-1], peer, Path(folder))
    headings = ["Job", "Photos", "`DataLoader`", "nvJPEG", "fewpix", "Ratio", f"`label` of {TIMED:,}, s"]
    table(f"Photos a second on {torch.cuda.get_device_name()}", headings, rows)
