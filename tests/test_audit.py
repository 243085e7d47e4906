import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpix
from fewpix.arrays import softmax
from fewpix.auditing.review import how_many
from fewpix.images.photo import Box
from fewpix.output.reading import read_rows
from fewpix.output.rows import Columns, write_rows

NAMES = ("empty", "roe deer", "=fox", "lynx")


def survey(count=1500, boldness=1.0, seed=0):
    """Rows that are about 92% right, and each path's truth. The lynx is one photo in a hundred."""
    rng = np.random.default_rng(seed)
    truths = rng.choice(4, count, p=[0.6, 0.3, 0.09, 0.01])
    logits = 2.5 * (2.5 * np.eye(4)[truths] + rng.normal(size=(count, 4))) + np.log([0.6, 0.3, 0.09, 0.01])
    rows = [
        fewpix.Row(
            f"site é/{number}.jpg",
            label=NAMES[shares.argmax()],
            confidence=round(shares.max(), 4),
            unknown=False,
            familiarity=0.5,
            probabilities=dict(zip(NAMES, shares.round(6).tolist(), strict=True)),
        )
        for number, shares in enumerate(softmax(boldness * logits))
    ]
    return rows, {row.path: NAMES[truth] for row, truth in zip(rows, truths, strict=True)}


def audited(rows, truths, seed, count=100):
    return fewpix.audit(rows, {row.path: truths[row.path] for row in fewpix.audit_sample(rows, count, seed=seed)})


@pytest.mark.parametrize("boldness", [1, 4])
def test_intervals_hold_for_rare_classes_too_and_beat_the_sample_alone(boldness):
    rows, truths = survey(boldness=boldness)
    accuracy = np.mean([row.label == truths[row.path] for row in rows])
    audits = [audited(rows, truths, seed) for seed in range(60)]
    assert np.mean([each.accuracy.low <= accuracy <= each.accuracy.high for each in audits]) >= 0.93
    assert np.mean([each.accuracy.estimate for each in audits]) == pytest.approx(accuracy, abs=0.01)
    for name in NAMES:
        count, figures = list(truths.values()).count(name), [each.counts[name] for each in audits]
        assert np.mean([each.low <= count <= each.high for each in figures]) >= 0.93
        assert np.mean([each.estimate for each in figures]) == pytest.approx(count, abs=12)
    sample_alone = 2 * 1.96 * (0.6 * 0.4 / 100) ** 0.5 * len(rows)
    assert np.mean([each.counts["empty"].high - each.counts["empty"].low for each in audits]) < 2 / 3 * sample_alone


def test_a_plain_random_sample_serves_too():
    rows, truths = survey()
    rng, accuracy = np.random.default_rng(0), np.mean([row.label == truths[row.path] for row in rows])
    samples = (rng.choice(list(truths), 100, replace=False).tolist() for _ in range(60))
    estimates = [fewpix.audit(rows, {path: truths[path] for path in paths}).accuracy.estimate for paths in samples]
    assert np.mean(estimates) == pytest.approx(accuracy, abs=0.01)


@pytest.mark.parametrize("boldness", [1, 3])
def test_following_the_lists_reaches_the_target_and_finds_the_class(boldness):
    rows, truths = survey(boldness=boldness)
    wrong, foxes = {row.path for row in rows if row.label != truths[row.path]}, list(truths.values()).count("=fox")
    reached, found = [], []
    for seed in range(10):
        audit = audited(rows, truths, seed)
        listed, likely = audit.to_reach(0.98), audit.to_catch("=FOX")
        assert len(listed) < 0.8 * len(rows)
        reached.append(len(wrong - {row.path for row in listed}) <= 0.02 * len(rows))
        found.append(sum(truths[row.path] == "=fox" for row in likely) >= 0.95 * foxes)
    assert min(sum(reached), sum(found)) >= 9


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd"), st.floats(0, 1)), min_size=1),
    st.integers(1, 30),
)
def test_any_audit_is_consistent_and_a_full_one_exact(triples, count):
    rows = [fewpix.Row(str(i), label, confidence) for i, (label, _, confidence) in enumerate(triples)]
    truths = {str(i): truth for i, (_, truth, _) in enumerate(triples)}
    audit = audited(rows, truths, 0, count)
    assert 0 <= audit.accuracy.low <= audit.accuracy.high <= 1
    assert sum(each.estimate for each in audit.counts.values()) == pytest.approx(len(rows), abs=0.3)
    for name, each in audit.counts.items():
        assert list(audit.truths.values()).count(name) <= each.low <= round(each.estimate + 1e-6) + 1
        assert each.estimate - 1 <= each.high <= len(rows)
        if count >= len(rows):
            assert each.low == each.high == list(truths.values()).count(name)
    assert len(audit.to_reach(1)) == len(set(audit.to_reach(1)))


def test_a_weak_ranking_is_not_trusted_with_its_last_rows():
    rng, chances = np.random.default_rng(0), np.linspace(0.4, 0.1, 1000)
    checked = rng.choice(1000, 100, replace=False)
    events = rng.random(100) < chances[checked]
    assert how_many(chances, checked, events, lambda _: 20) == 1000
    assert 0 < how_many(chances, checked, events, lambda _: 150) < 800


def test_a_larger_sample_holds_the_smaller_one():
    rows, _ = survey(500)
    small, large = (set(fewpix.audit_sample(rows, count, seed=3)) for count in (50, 120))
    assert small < large
    assert small != set(fewpix.audit_sample(rows, 50, seed=4))


@pytest.fixture
def files(tmp_path, monkeypatch, cli):
    """`labels.csv` and a filled `audit.csv`, in the working directory. Returns the rows and their truths."""
    monkeypatch.chdir(tmp_path)
    rows, truths = survey(400)
    write_rows([*rows, fewpix.Row("broken.jpg", error="empty file")], Columns(probabilities=NAMES), "labels.csv")
    cli("audit", "labels.csv", "-n", 60, "-o", "audit.csv")
    sheet = list(csv.DictReader(Path("audit.csv").read_text("utf-8-sig").splitlines()))
    assert (len(sheet), list(sheet[0]), {row["truth"] for row in sheet}) == (60, ["path", "truth"], {""})
    Path("audit.csv").write_text("path,truth\n" + "".join(f"{row['path']},{truths[row['path']]}\n" for row in sheet))
    return rows, truths


@pytest.mark.parametrize("output", ["rows.csv", "rows.jsonl", "rows.parquet"])
def test_the_command_gives_pythons_answer_from_every_format(cli, files, output):
    rows, truths = files
    write_rows(rows, Columns(probabilities=NAMES), output)
    assert list(read_rows(output)) == rows
    expected = audited(rows, truths, 0, 60)
    assert cli("audit", output, "--checked", "audit.csv", "--json").json == json.loads(json.dumps(expected.to_dict()))
    cli("audit", output, "--checked", "audit.csv", "--target", 0.98, "-o", "review.csv")
    assert [row.path for row in read_rows("review.csv")] == [row.path for row in expected.to_reach(0.98)]


def test_sheets_as_a_german_excel_saves_them_give_the_same_answer(cli, files):
    expected = cli("audit", "labels.csv", "--checked", "audit.csv", "--json").json
    for name in ("labels.csv", "audit.csv"):
        text = Path(name).read_text("utf-8-sig").replace(",", ";").replace("0.", "0,").replace("0,jpg", "0.jpg")
        text = text.replace("false", "FALSCH").replace("/", "\\").replace("truth", "Truth ")
        Path(name).write_text(text.replace("roe deer", "Roe_Deer") if name == "audit.csv" else text, "utf-8-sig")
    assert cli("audit", "labels.csv", "--checked", "audit.csv", "--json").json == expected
    assert expected["unlabelled"] == 1


def test_no_filled_sheet_is_written_over_or_mistaken_for_a_sample(cli, files):
    filled = Path("audit.csv").read_text()
    assert "may hold your work" in cli("audit", "labels.csv", "-o", "audit.csv", code=1).err
    review = ("audit", "labels.csv", "--checked", "audit.csv", "--catch", "lynx", "-o", "review.csv")
    cli(*review)
    cli(*review)
    assert "no random sample" in cli("audit", "labels.csv", "--checked", "review.csv", code=1).err
    Path("review.csv").write_text(Path("review.csv").read_text().replace(",lynx,", ",empty,", 1))
    assert "may hold your work" in cli(*review, code=1).err
    assert Path("audit.csv").read_text() == filled


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        ("path,truth\nsite é/1.jpg,\n", (), "No row has been checked"),
        ("path,truth\nother.jpg,lynx\n", (), "not among the rows"),
        ("path,label\nsite é/1.jpg,lynx\n", (), "no 'path' and 'truth' columns"),
        ("path,truth\nsite é/1.jpg,lynx\nsite é/1.jpg,empty\n", (), "checked twice"),
        ("path,truth\nsite é/1.jpg,lynx\n", ("--target", 98), "such as 0.98"),
        ("path,truth\nsite é/1.jpg,lynx\n", ("--catch", "wolf"), "has the class 'wolf'"),
    ],
)
def test_bad_input_names_its_cause(cli, files, sheet, options, message):
    Path("bad.csv").write_text(sheet)
    assert message in cli("audit", "labels.csv", "--checked", "bad.csv", *options, code=1).err


def test_a_class_that_only_the_checker_saw_is_counted_and_named(cli, files):
    Path("audit.csv").write_text(Path("audit.csv").read_text().replace(",empty\n", ",badger\n", 5))
    outcome = cli("audit", "labels.csv", "--checked", "audit.csv", "--json")
    assert outcome.json["counts"]["badger"]["low"] >= 5
    assert "badger" in outcome.err


def test_boxes_of_one_photo_are_checked_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [replace(row, path="a.jpg", box=Box(i / 7, 0, 9, 9)) for i, row in enumerate(survey(20)[0])]
    write_rows(rows, Columns(boxes=True), "boxes.csv")
    lines = cli("audit", "boxes.csv").out.splitlines()
    assert lines[0] == "path,left,top,right,bottom,truth"
    Path("audit.csv").write_text("\n".join([lines[0], *(line + "lynx" for line in lines[1:])]))
    assert cli("audit", "boxes.csv", "--checked", "audit.csv", "--json").json["counts"]["lynx"]["low"] == 20


def test_from_label_to_audit_and_back_to_examples(cli, saved, tiny, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled = cli("predict", saved, photos, "--probabilities", "-o", "my labels.csv")
    assert "fewpix audit 'my labels.csv' -o audit.csv" in labelled.err
    shares = [list(row.probabilities.values()) for row in read_rows("my labels.csv")]
    np.testing.assert_allclose(shares, fewpix.load(saved).probabilities(photos), atol=1e-6)
    paths = [row["path"] for row in cli("audit", "my labels.csv", "-n", 12).rows]
    Path("audit.csv").write_text("path,truth\n" + "".join(f"{path},{Path(path).parent.name}\n" for path in paths))
    assert "Accuracy 100.0% (95% interval" in cli("audit", "my labels.csv", "--checked", "audit.csv").out
    assert sum(fewpix.fit("audit.csv", encoder=tiny).report.counts) == 12


def test_a_sample_is_widened_with_its_answers_even_after_the_rows_were_sorted(cli, files):
    header, *lines = Path("labels.csv").read_text().splitlines()
    Path("labels.csv").write_text("\n".join([header, *reversed(lines)]))
    wider = cli("audit", "labels.csv", "--checked", "audit.csv", "-n", 100).rows
    assert (len(wider), [bool(row["truth"]) for row in wider]) == (100, [True] * 60 + [False] * 40)


def test_for_one_class_the_verdict_is_what_is_audited():
    answers = [(0.5, "good"), (0.4, "Good"), (-0.3, "cracked"), (-0.2, "good"), (0.1, "chipped")]
    rows = [fewpix.Row(str(i), "good", 1.0, unknown=each < 0, familiarity=each) for i, (each, _) in enumerate(answers)]
    audit = fewpix.audit(rows, {str(i): truth for i, (_, truth) in enumerate(answers)})
    assert (audit.accuracy.estimate, audit.counts["not good"].estimate) == (pytest.approx(0.6), 2)
    assert audit.labelled == {"good": 3, "not good": 2}
    assert [row.path for row in audit.to_catch("not good")] == ["2", "4"]


def test_answers_as_people_type_them():
    rows = [fewpix.Row(str(number), label, 0.9) for number, label in enumerate(["01", "empty", "empty", "0", "empty"])]
    audit = fewpix.audit(rows, {"0": 1, "1": "?", "2": float("nan"), "3": 0, "4": None})
    assert (len(audit.truths), audit.accuracy.estimate, audit.skipped, audit.new_classes) == (2, 1, 2, [])
    assert fewpix.audit(rows, {"1": "Empty."}).new_classes == []
    for slip in ("emtpy", "emptty"):
        with pytest.raises(fewpix.FewpixError, match="If that is 'empty', correct it"):
            fewpix.audit(rows, {"1": slip})


def test_counts_hold_where_most_labels_have_no_checked_row():
    rng = np.random.default_rng(0)
    rows = [fewpix.Row(f"{n}.jpg", f"kind {rng.integers(100)}", rng.uniform(0.5, 1)) for n in range(1500)]
    truths = {row.path: "kind 0" if rng.random() < 0.2 else row.label for row in rows}
    counts, real = (
        [audited(rows, truths, seed).counts["kind 0"] for seed in range(30)],
        [*truths.values()].count("kind 0"),
    )
    assert np.mean([each.estimate for each in counts]) == pytest.approx(real, rel=0.1)
    assert np.mean([each.low <= real <= each.high for each in counts]) > 0.85


@pytest.mark.parametrize(
    ("labels", "truths", "accuracy"),
    [
        (["0", "1", "2"], [0.0, 1.0, float("nan")], 1),
        (["cat;cup", "", "cup"], [["cup", "cat"], [], ("cup",)], 1),
        (["cat", "", ""], ["cat", "", "cat"], 2 / 3),
        (["", "", ""], ["none", "lynx", "none"], 2 / 3),
        (["cat", "cup", "cup"], ["cat;cup", "cup", "cup"], 2 / 3),
    ],
)
def test_truths_as_python_holds_them_and_tags_that_look_like_classes(labels, truths, accuracy):
    rows = [fewpix.Row(f"{number}.jpg", label, 0.9) for number, label in enumerate(labels)]
    found = fewpix.audit(rows, dict(zip(rows, truths, strict=True)))
    assert found.accuracy.estimate == pytest.approx(accuracy, abs=1e-6)
    assert set(found.counts) <= {"0", "1", "2", "cat", "cup", "lynx"}


def test_the_kinds_of_defect_that_the_checker_named_are_kept():
    rows = [fewpix.Row(f"{n}.jpg", "good", 1.0, unknown=n > 0, familiarity=0.5 - n) for n in range(3)]
    found = fewpix.audit(rows, dict(zip(rows, ["good", "crack", "scratch"], strict=True)))
    assert (found.accuracy.estimate, list(found.truths.values())) == (1, ["good", "crack", "scratch"])


def test_a_stranger_that_is_marked_unknown_is_no_mistake():
    rows = [fewpix.Row(f"{n}.jpg", label, 0.9, unknown=n > 1) for n, label in enumerate(["elk", "fox", "fox", "fox"])]
    found = fewpix.audit(rows, dict(zip(rows, ["elk", "bear", "bear", "elk"], strict=True)))
    assert (found.accuracy.estimate, found.counts["bear"].estimate, set(found.to_reach(1))) == (0.5, 2, set(rows[1::2]))


def test_another_word_for_the_only_class_is_asked_about():
    rows = [fewpix.Row(f"{n}.jpg", "OK", 1.0, unknown=n > 0, familiarity=0.5 - n) for n in range(2)]
    with pytest.raises(fewpix.FewpixError, match="Write 'OK'"):
        fewpix.audit(rows, dict(zip(rows, ["good", "not good"], strict=True)))
