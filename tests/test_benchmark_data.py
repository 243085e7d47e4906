"""`python -m benchmarks.build`, on miniatures of the authors' downloads."""

import csv
import gzip
import io
import json
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.build.__main__ import main
from benchmarks.build.fashion import CLASSES as FASHION
from benchmarks.build.plain import PLANKTON
from benchmarks.build.things import TAGS
from benchmarks.build.traps import visits
from fewpix.datasets.tagged import HAS, read_tagged
from fewpix.research.layouts.bongard import locate, read_problems
from fewpix.research.layouts.coop import read_data_sets

ACTIONS = ["feeding_a_horse", "fixing_a_bike", "phoning", "reading"]
ACTIONS += ["riding_a_bike", "riding_a_horse", "texting_message", "writing_on_a_book"]
TILES = ["Blowhole", "Break", "Crack", "Fray", "Free", "Uneven"]
SPECIES = {1: "cattle", 4: "elk", 13: "bobcat", 14: "skunk", 20: "mountain_lion", 21: "squirrel"}
HUMAN, EMPTY = 11, 27
DEFECT = (2, 1, 6, 4)


@cache
def jpeg(size, shade):
    Image.new("L", size, shade).save(content := io.BytesIO(), "JPEG", quality=100)
    return content.getvalue()


def put(path, size=(8, 8), group=0):
    """A picture's shade tells its group, whatever it is renamed to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg(size, 4 * group))


def group_of(photo):
    with Image.open(photo.path) as picture:
        return round(picture.convert("L").getpixel((0, 0)) / 4)


def size_of(photo):
    with Image.open(photo.path) as picture:
        return picture.size


def put_mask(path, defective):
    mask = Image.new("L", (8, 8))
    if defective:
        mask.paste(40, (1, 0, 7, 5))  # a soft edge
        mask.paste(255, DEFECT)
    mask.save(path)


def named_sources(root):
    for name in ACTIONS:
        for n in range(18):
            put(root / f"actions/JPEGImages/{name}_{n:03}.jpg", (8, 12))
    for name in ("pitted_surface", "rolled-in_scale"):
        for n in range(36):
            put(root / f"steel/NEU-DET/IMAGES/{name}_{n}.jpg", group=n // 2)
    for name, count, size in (("glass", 110, (8, 8)), ("paper", 33, (320, 240))):
        for n in range(count):
            put(root / f"trash/dataset-resized/{name}/{name}{n}.jpg", size)
    (root / "trash/dataset-resized/paper/._paper1.jpg").write_text("not a picture")
    for name in [*PLANKTON.split(), "amphipods"]:
        for n in range(17):
            put(root / f"plankton/train/{name}/{n}.jpg")


def coop_source(folder, images, index, pattern):
    rows = {
        split: [[pattern.format(label, n), label, name] for label, name in enumerate("ab") for n in numbers]
        for split, numbers in (("train", range(66)), ("val", range(70, 88)), ("test", range(90, 95)))
    }
    for split in rows.values():
        for path, _, _ in split:
            put(folder / images / path)
    (folder / index).write_text(json.dumps(rows))


def defect_sources(root):
    for part in range(20):
        for n in range(3):
            put(path := root / f"commutators/kos{part + 1:02}/Part{n}.jpg", group=part)
            put_mask(path.with_name(f"Part{n}_label.bmp"), n == 1)
    for tile in range(30):
        for exposure in range(1, 7):
            name, number = TILES[tile % 6], 1000 * tile + 60 * exposure + 800
            put(path := root / f"tiles/master/MT_{name}/Imgs/exp{exposure}_num_{number}.jpg", group=tile)
            put_mask(path.with_suffix(".png"), name != "Free")


def traps_source(folder):
    """Bursts of an empty frame amid four others, on both sides of the slip in the numbering."""
    lines = []
    for burst, first in enumerate([*range(7290, 7360, 5), *range(7466, 7606, 5)]):
        seen = [*SPECIES, HUMAN][burst % 7]
        for n, code in enumerate([seen, seen, seen, EMPTY, seen], first):
            put(folder / f"images/CA-01_{n:07}.jpg", group=burst)
            lines.append(f"CA-01_{n:07}.JPG,{code}\n")
    (folder / "image_labels.csv").write_text("".join(lines))


def coco_tags(n):
    return {TAGS[n % 10], TAGS[(n + 1) % 10], "zebra"} if n < 200 else {"zebra"}


def things_source(folder):
    ids = {name: 3 * n + 1 for n, name in enumerate([*TAGS, "zebra"])}
    coco = {
        "images": [{"id": n, "file_name": f"{n:012}.jpg"} for n in range(270)],
        "annotations": [{"image_id": n, "category_id": ids[name]} for n in range(270) for name in coco_tags(n)],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }
    for image in coco["images"]:
        put(folder / "val2017" / image["file_name"])
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_val2017.json").write_text(json.dumps(coco))


def fashion_source(folder):
    folder.mkdir()
    for part, each in (("train", 40), ("t10k", 2)):
        labels = bytes(range(10)) * each
        pixels = b"".join(bytes([20 * label]) * 28 * 28 for label in labels)
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels))
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + pixels))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    named_sources(root)
    coop_source(root / "eurosat", "2750", "split_zhou_EuroSAT.json", "C{0}/C{0}_{1}.jpg")
    coop_source(root / "oxford_flowers", "jpg", "split_zhou_OxfordFlowers.json", "image_{}{:04}.jpg")
    defect_sources(root)
    traps_source(root / "traps/MLWIC_examples-master")
    things_source(root / "things")
    fashion_source(root / "fashion")
    return root


def build(sources, data, sets=""):
    return main([str(sources), str(data), "--sets", sets])


@pytest.fixture(scope="module")
def data(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert build(sources, folder) == 0
    return folder


@pytest.fixture(scope="module")
def sets(data):
    return read_data_sets(data, [])


def sheet(path):
    return list(csv.reader(path.read_text().splitlines()))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "classes", "shots", "validation", "tests"),
    [
        ("actions", ACTIONS, 16, 0, 16),
        ("eurosat", ["a", "b"], 64, 32, 10),
        ("oxford_flowers", ["a", "b"], 16, 8, 10),
        ("steel", ["pitted_surface", "rolled-in_scale"], 32, 0, 8),
        ("fashion", FASHION, 32, 0, 20),
        ("trash", ["glass", "paper"], 32, 0, 71),
        ("commutators", ["cracked", "good"], 16, 0, 12),
        ("plankton", PLANKTON.split(), 16, 0, 24),
        ("tiles", ["blowhole", "break", "crack", "fray", "good", "uneven"], 16, 0, 71),
        ("traps", sorted([*SPECIES.values(), "empty"]), 16, 0, 66),
    ],
)
def test_classes_and_counts(sets, name, classes, shots, validation, tests):
    built = sets[name]
    assert Counter(label for _, label in built.train.pairs()) == dict.fromkeys(classes, shots)
    assert (len(built.validation.photos), len(built.test.photos)) == (validation, tests)
    assert all(Path(photo.path).is_file() for split in (built.train, built.test) for photo in split.photos)


def test_fashions_pictures_keep_their_labels(sets):
    assert {
        Image.open(photo.path).getpixel((3, 3)) for photo, name in sets["fashion"].test.pairs() if name == "bag"
    } == {160}


def test_scaling(sets):
    expected = {"actions": (8, 12), "steel": (416, 416), "trash": (299, 224), "traps": (256, 256)}
    assert {name: size_of(sets[name].test.photos[-1]) for name in expected} == expected


@pytest.mark.parametrize("name", ["commutators", "steel", "tiles", "traps"])
def test_no_group_is_on_both_sides(sets, name):
    train, test = (set(map(group_of, split.photos)) for split in (sets[name].train, sets[name].test))
    assert len(test) > 1 and not train & test


@pytest.mark.parametrize("name", ["commutators", "tiles"])
def test_boxes_come_from_masks(data, sets, name):
    heading, *rows = sheet(data / name / "defects.csv")
    assert heading == ["path", "left", "top", "right", "bottom"]
    defective = {Path(photo.path): DEFECT for photo, label in sets[name].test.pairs() if label != "good"}
    assert {data / name / path: tuple(map(int, edges)) for path, *edges in rows} == defective


def test_a_visit_spans_bursts():
    frames = {7004: "elk", 7005: "elk", 7009: "empty", 7010: "elk", 7020: "elk", 7469: "skunk", 7470: "empty"}
    found = visits({Path(f"CA-01_{n:07}.jpg"): name for n, name in frames.items()})
    assert list(found.values()) == [0, 0, 0, 1, 2, 3, 3]


def test_stream(data):
    first, rest = (sheet(data / "traps" / name)[1:] for name in ("first_seen.csv", "stream.csv"))
    assert first[:3] == [
        [f"stream/CA-01_000730{n}.jpg", name] for n, name in enumerate(["bobcat", "empty", "bobcat"], 2)
    ]
    assert Counter(name for _, name in first) == dict.fromkeys([*SPECIES.values(), "empty"], 4)
    assert sorted(data / "traps" / path for path, _ in first + rest) == sorted((data / "traps/stream").iterdir())
    assert len(first + rest) == 42 * 5 - 12 - 6 * 4  # less those before the start, and those of people


def test_things(data):
    examples, test = (read_tagged(data / "things" / name) for name in ("examples.csv", "test.csv"))
    assert (len(examples.photos), len(test.photos), len({*examples.photos, *test.photos})) == (27, 227, 254)
    assert examples.classes == test.classes == sorted(TAGS)
    assert (examples.truth == HAS).sum(0).min() >= 4
    for path, label in sheet(data / "things/test.csv")[1:]:
        assert set(label.split(";")) - {""} == coco_tags(int(Path(path).stem)) - {"zebra"}


def test_bongard(data):
    assert len(read_problems(data / "bongard/actions_val.json")) == 80
    problems = read_problems(data / "bongard/actions_test.json")
    assert list(Counter(problem.concept for problem in problems).values()) == 8 * [40]
    problem = next(problem for problem in problems if problem.concept == "feed++horse")
    for side, name in ((problem.positives, "feeding_a_horse"), (problem.negatives, "riding_a_horse")):
        photos = {locate(record, data, crop=False) for record in side}
        assert [(Path(photo.path).parent.name, size_of(photo)) for photo in photos] == 7 * [(name, (8, 12))]
        assert side[0].crop_bbox == (0, 0, 8, 12)


def test_the_same_twice(sources, data, tmp_path):
    names = ["bongard", "actions", "oxford_flowers", "things", "tiles"]
    assert build(sources, tmp_path, ",".join(names)) == 0
    assert {path.name: contents(path) for path in tmp_path.iterdir()} == {name: contents(data / name) for name in names}


def test_missing_sources_are_named_and_passed_over(sources, tmp_path, capsys):
    assert build(tmp_path / "sources", tmp_path / "data") == 1
    said = capsys.readouterr().out
    assert f"https://www.vicos.si/resources/kolektorsdd/ and unpack into {tmp_path / 'sources/commutators'}" in said
    assert said.count("not built") == 12 and "build actions first" in said
    shutil.copytree(sources / "commutators", tmp_path / "sources/commutators")
    assert build(tmp_path / "sources", tmp_path / "data") == 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["commutators"]


@pytest.mark.parametrize(("lost", "cause"), [("*.png", "No such file"), ("MT_Fray/*/*.jpg", "'fray' has 0 photos")])
def test_an_incomplete_source_leaves_nothing(sources, tmp_path, capsys, lost, cause):
    for path in list(shutil.copytree(sources / "tiles", tmp_path / "tiles").rglob(lost)):
        path.unlink()
    assert build(tmp_path, tmp_path / "data", "tiles") == 1
    assert cause in capsys.readouterr().out and not list((tmp_path / "data").iterdir())


def test_an_existing_set_is_left_alone(sources, tmp_path):
    put(tmp_path / "tiles/mine.jpg")
    assert build(sources, tmp_path, "tiles") == 0
    assert list(contents(tmp_path)) == [Path("tiles/mine.jpg")]
