import codecs
import csv
import json
import os
import re
import subprocess
import sys

import pyarrow.parquet

import fewpix
from tests.tiny import encoded, fill, picture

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
    with open("o.csv", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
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
    assert "No photo was readable" in cli("predict", saved, tmp_path, "-o", tmp_path / "rows.csv", code=1).err
    assert not (tmp_path / "rows.csv").exists()
    picture("red").save(tmp_path / "good.png")
    outcome = cli("predict", saved, tmp_path)
    assert [(row["label"], "truncated" in row["error"]) for row in outcome.rows] == [("", True), ("red", False)]
    assert re.search(r"Labelled 1 photo in .* Unreadable: 1\. Left out: 1 video\.", outcome.err)


def test_the_summary_counts_an_unknown_photo_in_no_class(cli, saved, tmp_path):
    picture("red").save(tmp_path / "known.png")
    picture((255, 255, 255)).save(tmp_path / "stranger.png")
    assert " s: red 1. Unknown: 1." in cli("predict", saved, tmp_path).err


def test_mistakes_in_a_command_get_one_line(cli, saved, photos, tmp_path):
    for arguments, message in [
        (("predict", saved, tmp_path / "nowhere"), "does not exist"),
        (("predict", saved, tmp_path), "No photos in"),
        (("predict", saved, photos, "-o", "labels.xlsx"), "End its name with .csv"),
        (("predict", photos, photos), "is not a file"),
        (("export", saved, "-o", saved), "also an input"),
        (("label", photos), "--classes cat,dog"),
        (("fit", photos / "red/100.png", "-o", tmp_path / "a"), "is a picture, not a text file"),
        (("predict", saved, photos, "--sort-into", photos / "sorted"), "is inside"),
    ]:
        outcome = cli(*arguments, code=1)
        assert message in outcome.err
        assert outcome.err.count("\n") == 1


def test_a_missing_extra_prints_its_install_command(cli, saved, monkeypatch):
    monkeypatch.setattr("fewpix.errors.find_spec", lambda name: None)
    assert 'pip install "fewpix[serve]"' in cli("serve", saved, code=1).err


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


def test_wildcards_expand_where_the_shell_leaves_them(cli, saved, tmp_path):
    fill(tmp_path / "site [1]", 2)
    assert [row["label"] for row in cli("predict", saved, tmp_path / "site [1]/*/0.*").rows] == ["blue", "green", "red"]
    assert len(cli("predict", saved, tmp_path / "site [1]").rows) == 6


def test_a_csv_file_with_accents_is_marked_for_excel_and_standard_output_never(cli, tiny, saved, examples, tmp_path):
    fewpix.fit({"rosé": examples / "red", "blue": examples / "blue"}, encoder=tiny).save(
        french := tmp_path / "a.fewpix"
    )
    cli("predict", french, examples / "red", "-o", rows := tmp_path / "rows.csv")
    assert rows.read_bytes() == codecs.BOM_UTF8 + cli("predict", french, examples / "red").out.encode()
    assert cli("eval", french, rows, "--json").json["accuracy"] == 1
    cli("predict", saved, examples / "red", "-o", rows)
    assert rows.read_bytes().startswith(b"path,")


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
