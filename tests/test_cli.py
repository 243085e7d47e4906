import csv
import json
import os
import shutil
import subprocess
import sys
import time

import pyarrow.parquet
import pytest
from PIL import Image

import fewpix
from tests.tiny import encoded, fill, picture

FEWPIX = [sys.executable, "-m", "fewpix"]
ODD_NAMES = ["=1+1.png", "-a.png", 'a, "b".png', "猫 é.png", "two\nlines\r.png", os.fsdecode(b"\xe9.png")]


def test_help_imports_nothing_heavy():
    code = "import sys, fewpix.cli; print([name for name in ('numpy', 'PIL', 'torch') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_label_is_fit_then_predict(cli, tiny, examples, photos, tmp_path):
    shared = ("--encoder", tiny, "--shots", 2, "--seed", 3)
    labelled = cli("label", photos, "--examples", examples, *shared)
    fitted = cli("fit", examples, "--unlabelled", photos, "-o", tmp_path / "a.fewpix", *shared)
    assert cli("predict", tmp_path / "a.fewpix", photos).out == labelled.out
    assert labelled.out.startswith("path,label,confidence,error,unknown")
    assert [row["label"] for row in labelled.rows] == ["blue"] * 10 + ["green"] * 10 + ["red"] * 10
    assert fewpix.load(tmp_path / "a.fewpix").report.verdict in fitted.err


def test_odd_names_lead_back_to_their_files_in_every_format(cli, tiny, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(ODD_NAMES):
        picture("red", seed).save(name)
    fewpix.fit({"=cmd|red": examples / "red", "blue": examples / "blue"}, encoder=tiny).save("a.fewpix")
    for output in ("o.csv", "o.jsonl", "o.parquet"):
        cli("predict", "a.fewpix", "-o", output, "--", *ODD_NAMES)
    with open("o.csv", errors="surrogateescape", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows == cli("predict", "a.fewpix", "--", *ODD_NAMES).rows
    assert [os.path.normpath(row["path"]) for row in rows] == ODD_NAMES
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in (row["path"], row["label"]))
    lines = [json.loads(line) for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert [(line["path"], line["label"]) for line in lines] == [(name, "=cmd|red") for name in ODD_NAMES]
    table = pyarrow.parquet.read_table("o.parquet").to_pylist()
    assert [os.fsdecode(row["path_bytes"] or row["path"]) for row in table] == ODD_NAMES
    scored = cli("eval", "a.fewpix", "o.csv", "--json").json
    assert (scored["accuracy"], scored["count"]) == (1, len(ODD_NAMES))


def test_bad_files_are_rows_and_a_count(cli, saved, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(encoded(picture("red"), "JPEG")[:700])
    (tmp_path / "clip.mp4").touch()
    (earlier := tmp_path / "earlier.csv").write_text("kept")
    assert "No photo was readable" in cli("predict", saved, tmp_path, "-o", earlier, code=1).err
    assert earlier.read_text() == "kept"
    picture("red").save(tmp_path / "good.png")
    outcome = cli("predict", saved, tmp_path)
    assert [(row["label"], "truncated" in row["error"]) for row in outcome.rows] == [("", True), ("red", False)]
    assert "Unreadable: 1. Left out: 1 videos" in outcome.err


def test_mistakes_in_a_command_get_one_line(cli, saved, photos, tmp_path):
    for arguments, message in [
        (("predict", saved, tmp_path / "nowhere"), "does not exist"),
        (("predict", saved, tmp_path), "No photos in"),
        (("predict", saved, photos, "-o", "labels.xlsx"), "End its name with .csv"),
        (("predict", photos, photos), "is not a file"),
        (("export", saved, "-o", saved), "also an input"),
        (("label", photos), "--classes cat,dog"),
        (("fit", photos / "red/100.png", "-o", tmp_path / "a"), "is not UTF-8 text"),
        (("predict", saved, photos, "--sort-into", photos / "sorted"), "is inside"),
    ]:
        outcome = cli(*arguments, code=1)
        assert message in outcome.err
        assert outcome.err.count("\n") == 1


def test_a_missing_extra_prints_its_install_command(cli, saved, monkeypatch):
    monkeypatch.setattr("fewpix.errors.find_spec", lambda name: None)
    assert "pip install 'fewpix[serve]'" in cli("serve", saved, code=1).err


def test_eval_as_a_table_by_group_and_as_a_report(cli, tiny, examples, photos, tmp_path):
    name = "<script>[bold]"
    fewpix.fit({name: examples / "red", "blue": examples / "blue"}, encoder=tiny).save(saved := tmp_path / "a.fewpix")
    lines = [
        f"{photos}/red/100.png,{name},north",
        f"{photos}/red/101.png,blue,south",
        f"{photos}/blue/100.png,blue,south",
    ]
    (test := tmp_path / "test.csv").write_text("\n".join(["path,label,Site", *lines]))
    groups = cli("eval", saved, test, "--json", "--group-by", "site").json["groups"]
    assert {name: (each["count"], each["accuracy"]) for name, each in groups.items()} == {
        "north": (1, 1),
        "south": (2, 0.5),
    }
    shown = cli("eval", saved, test, "--report", tmp_path / "report.html").out
    assert "Accuracy 66.7% (9–99) on 3 photos. Balanced accuracy 75.0% (" in shown
    assert name in shown
    report = (tmp_path / "report.html").read_text()
    assert (report.count("data:image/jpeg"), "<script>" in report, "&lt;script&gt;" in report) == (1, False, True)


@pytest.mark.parametrize("link", [(), ("--link",)])
def test_sorting_never_moves_or_overwrites(cli, tiny, examples, tmp_path, link):
    fewpix.fit({"../up": examples / "red", "blue": examples / "blue"}, encoder=tiny).save(
        saved := tmp_path / "a.fewpix"
    )
    for number in "01":
        (tmp_path / "in" / number).mkdir(parents=True)
        shutil.copy(examples / f"red/{number}.png", tmp_path / "in" / number / "same.png")
    (target := tmp_path / "out/%2E.%2Fup").mkdir(parents=True)
    (target / "same.png").write_text("mine")
    for _ in range(2):
        cli("predict", saved, tmp_path / "in", "--sort-into", tmp_path / "out", *link)
    originals = [path.read_bytes() for path in (tmp_path / "in").glob("*/*")]
    assert sorted(path.read_bytes() for path in target.iterdir()) == sorted([b"mine", *originals])
    assert sum(path.is_symlink() for path in target.iterdir()) == 2 * len(link)


@pytest.fixture
def scene(tmp_path):
    """Red on the left and blue on the right, stored on its side."""
    whole, exif = Image.new("RGB", (96, 40)), Image.Exif()
    whole.paste(picture("red")), whole.paste(picture("blue"), (48, 0))
    exif[0x0112] = 6
    (tmp_path / "site").mkdir()
    whole.rotate(90, expand=True).save(tmp_path / "site/a.png", exif=exif)
    return tmp_path


def test_megadetector_boxes_in_and_out(cli, saved, scene):
    boxes = [(0.9, [0, 0, 0.5, 1]), (0.01, [0, 0, 1, 1]), (0.8, [0.5, 0, 0.5, 1])]
    images = [
        {"file": "site\\a.png", "detections": [{"category": "1", "conf": conf, "bbox": box} for conf, box in boxes]},
        {"file": "b.png", "failure": "Failure image access", "detections": None},
        {"file": "c.png", "detections": []},
    ]
    (file := scene / "md.json").write_text(json.dumps({"info": {"a": 1}, "images": images}))
    rows = cli("predict", saved, scene, "--boxes", file).rows
    assert [(row["label"], row["left"]) for row in rows] == [("red", "0.0"), ("blue", "0.5"), ("", "")]
    cli("predict", saved, scene, "--boxes", file, "-o", scene / "out.json")
    written = json.loads((scene / "out.json").read_text())
    found = [each.get("classifications") for each in written["images"][0]["detections"]]
    assert [each and written["classification_categories"][each[0][0]] for each in found] == ["red", None, "blue"]
    assert (written["info"], written["images"][1:]) == ({"a": 1}, images[1:])
    file.write_text("[]")
    assert "another format" in cli("predict", saved, scene, "--boxes", file, code=1).err


def test_coco_boxes(cli, saved, scene):
    annotations = [{"image_id": 7, "bbox": box} for box in ([48, 0, 48, 40], [0, 0, 48, 40], [500, 0, 9, 9], None)]
    images = [{"id": 7, "file_name": "site/a.png", "width": 96, "height": 40}]
    (file := scene / "coco.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    rows = cli("predict", saved, scene, "--boxes", file).rows
    assert [(row["label"], "outside" in row["error"]) for row in rows] == [("blue", False), ("red", False), ("", True)]


def test_suggestions_make_a_sheet_that_fit_takes(cli, tiny, photos, tmp_path):
    cli("suggest", photos, "-n", 6, "--encoder", tiny, "-o", sheet := tmp_path / "sheet.csv")
    header, *lines = sheet.read_text().splitlines()
    sheet.write_text("\n".join([header, *(line + line.split("/")[-2] for line in lines)]))
    assert fewpix.fit(sheet, encoder=tiny).evaluate(photos).accuracy == 1
    assert "may hold your labels" in cli("suggest", photos, "-o", sheet, code=1).err


def test_the_cache_is_shown_and_cleared(cli, saved, photos, cold_cache):
    cli("predict", saved, photos)
    assert "features  0.0 MB" not in cli("cache").out
    assert "features  0.0 MB of at most 10,000 MB" in cli("cache", "clear").out


def test_a_killed_run_leaves_no_half_output_and_two_reruns_at_once_agree(cli, saved, cold_cache, tmp_path):
    folder, output = fill(tmp_path / "many", 500, first=1000), tmp_path / "labels.csv"
    output.write_text("earlier")
    with subprocess.Popen([*FEWPIX, "predict", saved, folder, "-o", output]) as running:
        while running.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*.part")):
            time.sleep(0.005)
        running.kill()
    assert output.read_text() == "earlier"
    both = [subprocess.Popen([*FEWPIX, "predict", saved, folder, "-o", output]) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    assert output.read_bytes().decode() == cli("predict", saved, folder).out


def test_a_full_disk_keeps_the_earlier_file(tiny, examples, cold_cache, tmp_path, colours):
    (output := tmp_path / "a.fewpix").write_text("earlier")
    command = ["sh", "-c", 'ulimit -f 8; exec "$@"', "-", *FEWPIX, "fit", examples, "--encoder", tiny, "-o", output]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, output.read_text()) == (1, "earlier")
    assert "Error: File too large" in done.stderr
    assert not list(tmp_path.glob(".*"))
