"""Joining checked sheets to the rows."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest

import fewpix
from fewpix.images.photo import Box
from fewpix.output.reading import read_rows
from fewpix.output.rows import Columns, write_rows
from tests.test_audit import NAMES, survey


def fill(name, truths, **dialect):
    sheet = list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))
    with open(name, "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(sheet[0]), **dialect)
        writer.writeheader()
        writer.writerows(row | {"truth": truths[row["path"]]} for row in sheet)
    return {row["path"] for row in sheet}


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, truths = survey(400)
    rows = [replace(row, runners_up=(("lynx", 0.01),), nearest=("examples/a.jpg",)) for row in rows]
    rows.insert(7, fewpix.Row("broken.jpg", error="empty file"))
    write_rows(rows, Columns(top=2, nearest=1, probabilities=NAMES), "labels.csv")
    return rows, truths


@pytest.mark.parametrize("output", ["final.csv", "final.jsonl", "final.parquet"])
def test_the_two_sheets_reach_the_target_and_leave_other_rows_as_they_were(cli, labelled, output):
    rows, truths = labelled
    cli("audit", "labels.csv", "-o", "audit.csv")
    checked = fill("audit.csv", truths)
    cli("audit", "labels.csv", "--checked", "audit.csv", "--target", 0.98, "-o", "review.csv")
    checked |= fill("review.csv", truths, delimiter=";")
    told = cli("correct", "labels.csv", "audit.csv", "review.csv", "-o", output).err
    final = list(read_rows(output))
    assert final == fewpix.correct("labels.csv", "audit.csv", "review.csv")
    assert [row for row in final if row.path not in checked] == [row for row in rows if row.path not in checked]
    assert all((row.label, row.confidence) == (truths[row.path], 1) for row in final if row.path in checked)
    assert sum(row.label == truths.get(row.path, "") for row in final) >= 0.98 * len(truths)
    assert f"Changed: {sum(row.label != truths[row.path] for row in rows if row.path in checked)}." in told


@pytest.mark.parametrize(
    ("sheet", "output", "message"),
    [
        ("path,label,truth\nsite é/0.jpg,wolf,\n", "final.csv", "Write the right class under 'truth'"),
        ("path,truth\nsite é/0.jpg,lynx\nsite é/0.jpg,empty\n", "final.csv", "checked twice"),
        ("path,truth\nsite é/0.jpg,roe der\n", "final.csv", "If that is 'roe deer'"),
        ("path,label,truth\nsite é/0.jpg,wolf,?\n", "final.csv", "Write the right class under 'truth'"),
        ("path,truth\nsite é/0.jpg,OK\n", "final.csv", "which is no class"),
        ("path,truth\nsite é/0.jpg,badger\nsite é/1.jpg,badgre\n", "final.csv", "If that is 'badger'"),
        ("path,truth\nbroken.jpg,lynx\n", "final.csv", "could not be read"),
        ("path,truth\nelsewhere.jpg,lynx\n", "final.csv", "not among the rows"),
        ("path,truth\nsite é/0.jpg,\n", "final.csv", "No row has been checked"),
        ("path,truth\nsite é/0.jpg,lynx\n", "labels.csv", "also an input"),
    ],
)
def test_a_doubtful_sheet_is_refused_and_nothing_is_written(cli, labelled, sheet, output, message):
    Path("sheet.csv").write_text(sheet)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli("correct", "labels.csv", "sheet.csv", "-o", output, code=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_named_stranger_is_no_longer_unknown():
    rows = [fewpix.Row(name, name, 0.6, unknown=True, familiarity=-0.2) for name in ("fox", "deer")]
    assert [(row.label, row.unknown) for row in fewpix.correct(rows, {"fox": "Lynx"})] == [
        ("Lynx", False),
        ("deer", True),
    ]


def test_beside_one_class_a_named_defect_is_a_class_and_any_other_is_unknown():
    scores = enumerate((0.4, -0.3, 0.2))
    rows = [fewpix.Row(str(i), "good", 1.0, unknown=each < 0, familiarity=each) for i, each in scores]
    final = fewpix.correct(rows, {"0": "chipped", "1": "Good", "2": "not good"})
    assert [(row.label, row.unknown) for row in final] == [("chipped", False), ("good", False), ("good", True)]
    assert [row.label for row in fewpix.correct(rows, {"0": "chipped"})] == ["chipped", "good", "good"]


def test_a_truth_column_added_to_the_rows_in_a_spreadsheet_will_do(tmp_path):
    rows = [*(fewpix.Row(f"{name}.jpg", name, 0.6) for name in ("01", "02", "03")), fewpix.Row("b.jpg", error="empty")]
    (tmp_path / "a.csv").write_text("path,label,truth\n01.jpg,1,\n02.jpg,2,1\n03.jpg,3,Unknown\nb.jpg,,\n")
    final = fewpix.correct(rows, tmp_path / "a.csv")
    assert [(row.label, row.unknown) for row in final] == [("01", None), ("01", False), ("03", True), (None, None)]


def test_tags_and_boxes_are_corrected_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = enumerate(("cat;cup", "cup", ""))
    rows = [fewpix.Row("a.jpg", label, 0.7, None, False, 1.0, box=Box(i, 0, 9, 9)) for i, label in labels]
    write_rows(rows, Columns(boxes=True), "labels.csv")
    Path("sheet.csv").write_text("path,left,top,right,bottom,truth\na.jpg,0,0,9,9,none\na.jpg,2,0,9,9,Cup; cat\n")
    cli("correct", "labels.csv", "sheet.csv", "-o", "final.csv")
    assert [(row.label, row.box.left) for row in read_rows("final.csv")] == [("", 0), ("cup", 1), ("cat;cup", 2)]
    for truth, message in (("a.jpg,,,,,cat", "a row for each box"), ('a.jpg,0,0,9,9,"cat, cup"', "Put ; between")):
        Path("sheet.csv").write_text(f"path,left,top,right,bottom,truth\n{truth}\n")
        assert message in cli("correct", "labels.csv", "sheet.csv", "-o", "final.csv", code=1).err
