"""Stand-ins for field photos: a set's pictures pasted on the sample's textures."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from tests.conftest import SAMPLE

_TRAY, _TABLE = (600, 420), (800, 600)
_PLACES = [(x, y) for y in (110, 310) for x in (100, 300, 500)]


def texture(name, size):
    return Image.open(SAMPLE / f"examples/{name}/{name}1.jpg").convert("RGB").resize(size, Image.Resampling.BICUBIC)


def paste(frame, photo, side, middle, turn=0):
    """Black, which is a cut-out's ground, lets the frame show through."""
    item = Image.open(photo.path).convert("RGB").resize((side, side)).rotate(turn, expand=True)
    corner = np.subtract(middle, np.floor_divide(item.size, 2)).tolist()
    frame.paste(item, tuple(corner), item.convert("L").point(lambda level: min(8 * level, 255)))


def in_other_light(frame, rng):
    return ImageEnhance.Brightness(frame).enhance(rng.uniform(0.8, 1.2))


def among_others(ground, photos, side, rng):
    """Up to four photos, each somewhere in its own quarter of the frame."""
    frame, half = ground.copy(), np.floor_divide(ground.size, 2)
    for photo, quarter in zip(photos, rng.permutation([(0, 0), (0, 1), (1, 0), (1, 1)]), strict=False):
        paste(frame, photo, side, quarter * half + rng.integers(side // 2, half - side // 2))
    return in_other_light(frame, rng)


def tray(items, side, lacks_one, rng, shift=10, turn=2):
    """Six items, each a little off its place, on a tray that is set down within `shift` pixels and `turn` degrees."""
    board, absent = Image.new("RGB", _TRAY, (70, 110, 150)), rng.integers(len(_PLACES)) if lacks_one else None
    for number, (photo, place) in enumerate(zip(items, _PLACES, strict=True)):
        if number != absent:
            paste(board, photo, side, place + rng.integers(-8, 9, 2), rng.uniform(-8, 8))
    frame = Image.new("RGB", _TABLE, "grey")
    frame.paste(board, tuple((np.subtract(_TABLE, _TRAY) // 2 + rng.integers(-shift, shift + 1, 2)).tolist()))
    return in_other_light(frame.rotate(rng.uniform(-turn, turn), Image.Resampling.BICUBIC, fillcolor="grey"), rng)


def saved(frames, folder):
    """Their paths, in order."""
    Path(folder).mkdir(parents=True)
    for number, frame in enumerate(frames):
        frame.save(Path(folder, f"{number:05}.jpg"), quality=88)
    return sorted(map(str, Path(folder).iterdir()))
