"""Field photos made from the sample: a small subject somewhere on a large background that all of them share."""

import numpy as np
from PIL import Image

from tests.conftest import SAMPLE

SUBJECTS = ("cat", "coffee", "brick")
SIZE, SIDE = (1200, 900), 110


def ground(rng):
    """The background, from a camera that shakes a little."""
    whole = Image.open(SAMPLE / "examples/gravel/gravel1.jpg").convert("RGB").resize((SIZE[0] + 60, SIZE[1] + 60))
    left, top = rng.integers(0, 60, 2).tolist()
    return whole.crop((left, top, left + SIZE[0], top + SIZE[1]))


def scene(subject, number):
    """The picture, and the middle of its subject as fractions of the frame."""
    rng = np.random.default_rng([number, SUBJECTS.index(subject)])
    frame = ground(rng)
    sources = sorted(SAMPLE.glob(f"**/{subject}?.jpg"), key=lambda path: path.name)
    corner = rng.integers(0, np.subtract(SIZE, SIDE))
    frame.paste(Image.open(sources[number % len(sources)]).resize((SIDE, SIDE)), tuple(corner.tolist()))
    return frame, (corner + SIDE / 2) / SIZE


def fill_with_scenes(folder, numbers):
    for subject in SUBJECTS:
        (folder / subject).mkdir(parents=True)
        for number in numbers:
            scene(subject, number)[0].save(folder / subject / f"{number}.jpg", quality=90)
    return folder


SLOTS = [(x, y) for y in (200, 400) for x in (200, 400, 600)]


def tray(number, without=None, shift=(0, 0)):
    """Six like items, each a little off its slot."""
    rng, frame = np.random.default_rng(number), Image.new("RGB", (800, 600), "grey")
    frame.paste((70, 110, 150), tuple(np.add((100, 100, 700, 500), 2 * shift).tolist()))
    item = Image.open(SAMPLE / "examples/coffee/coffee1.jpg").resize((90, 90))
    for slot, middle in enumerate(SLOTS):
        corner = np.add(middle, shift) - 45 + rng.integers(-8, 9, 2)
        if slot != without:
            frame.paste(item, tuple(corner.tolist()))
    return frame
