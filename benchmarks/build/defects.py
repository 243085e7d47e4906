"""The sets with masks, which become `defects.csv`."""

from functools import cache
from itertools import pairwise

from PIL import Image

from benchmarks.build.files import find, write_sheet
from benchmarks.build.split import draw, grouped, write_numbered

TILE_TESTS = {"blowhole": 60, "break": 44, "crack": 31, "fray": 11, "good": 60, "uneven": 56}
TILE_GAP = 400  # a tile's exposures have numbers of their own, mostly 20 apart and at times over 300


def box(mask):
    """Left, top, right and bottom, or None for a blank mask. Some masks have soft edges."""
    with Image.open(mask) as picture:
        grey = picture.convert("L")
    half = grey.getextrema()[1] / 2
    return grey.point(lambda value: 255 * (value > half)).getbbox()


def write_boxes(folder, sources, box_of):
    boxes = {new: box_of(path) for new, path in sources.items() if new.startswith("test/") and "/good/" not in new}
    rows = [[new, *edges] for new, edges in sorted(boxes.items()) if edges]
    write_sheet(folder / "defects.csv", rows, ("path", "left", "top", "right", "bottom"))


def commutators(source, folder, rng):
    box_of = cache(lambda path: box(path.with_name(f"{path.stem}_label.bmp")))
    classes = grouped(find(source, "kos*/Part*.jpg"), lambda path: "cracked" if box_of(path) else "good")
    drawn = draw(classes, 16, {"cracked": 30, "good": 180}, rng, lambda path: path.parent)
    write_boxes(folder, write_numbered(drawn, folder, rng, size=lambda size: size, mode="L", quality=88), box_of)


def tiles(source, folder, rng):
    numbers = {path: int(path.stem.rpartition("_")[2]) for path in find(source, "MT_*/Imgs/exp*_num_*.jpg")}
    tile = {min(numbers.values()): 0}
    for last, number in pairwise(sorted(numbers.values())):
        tile[number] = tile[last] + (number - last > TILE_GAP)
    classes = grouped(numbers, lambda path: path.parts[-3].removeprefix("MT_").lower().replace("free", "good"))
    drawn = draw(classes, 16, TILE_TESTS, rng, lambda path: tile[numbers[path]])
    write_boxes(folder, write_numbered(drawn, folder, rng), lambda path: box(path.with_suffix(".png")))
