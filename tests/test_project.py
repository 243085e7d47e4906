"""What the page stores and learns from: labels go by content, and outlive their files."""

import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fewpix
from fewpix.encoders.backends.openvino import OpenVinoBackend
from fewpix.page.pictures import picture_of
from fewpix.page.project import Project, Sighting
from fewpix.page.project_format import FORMAT
from fewpix.page.start import open_project
from fewpix.page.taught import Taught
from fewpix.page.verdicts import final_rows
from tests.conftest import ROOT
from tests.serving import read_folder, serving, workbench
from tests.tiny import fill, picture


def label_all(bench, name, **more):
    seen = {picture_of(each.id): Sighting(each.key, each.photo.path) for each in bench.folder.seen}
    bench.project.record({"do": "label", "labels": {each: [name] for each in seen}, **more}, seen)
    bench.wake()


def wait_for_copies(bench):
    deadline = time.monotonic() + 60
    while bench.project.without_copies():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def labels(snapshot):
    return [(row.label, row.confidence == 1 and row.familiarity is None) for row in final_rows(snapshot)]


def test_labels_follow_the_picture_and_not_its_path(tiny, examples, tmp_path):
    card = fill(tmp_path / "card", 3, first=50, colours=["red"])
    bench = workbench(tmp_path / "project", examples, tiny)
    read_folder(bench, card)
    label_all(bench, "green")
    card.rename(tmp_path / "renamed")
    fill(card, 3, first=60, colours=["blue"]).joinpath("blue").rename(card / "red")
    assert labels(read_folder(bench, tmp_path / "renamed")) == [("green", True)] * 3
    wait_for_copies(bench)
    assert labels(read_folder(bench, card)) == [("blue", False)] * 3
    read_folder(bench, shutil.copytree(examples / "red", tmp_path / "copies"))
    label_all(bench, "blue")
    assert bench.classifier().report.counts == [16, 11, 0]


def test_it_learns_from_photos_that_are_gone(tiny, examples, tmp_path):
    (tmp_path / "card").mkdir()
    for number, size in enumerate([(48, 40), (2000, 1500)]):
        picture((250, 250, 0), number, size).save(tmp_path / f"card/{number}.png", compress_level=0)
    bench = workbench(tmp_path / "project", examples, tiny)
    read_folder(bench, tmp_path / "card")
    label_all(bench, "yellow")
    wait_for_copies(bench)
    shutil.rmtree(tmp_path / "card")
    moved = shutil.copytree(tmp_path / "project", tmp_path / "moved")
    assert (moved / "project.sqlite").stat().st_size < 1_000_000
    again = workbench(moved, examples, tiny).classifier()
    assert (again.report.counts[-1], next(again.predict(picture((250, 250, 0), 9))).label) == (2, "yellow")


def test_accepted_labels_do_not_make_the_fit_grow(tiny, examples, tmp_path):
    bench = workbench(tmp_path / "project", examples, tiny)
    read_folder(bench, fill(tmp_path / "many", 300, first=50, colours=["red"]))
    label_all(bench, "red", accepted=[picture_of(each.id) for each in bench.folder.seen[1:]])
    assert bench.classifier().report.counts == [8, 8, 8 + 1 + 200 // 3]
    assert labels(bench.snapshot) == [("red", True)] * 300


def test_a_failure_in_the_encoders_thread_is_shown(tiny, examples, tmp_path, monkeypatch):
    bench = workbench(tmp_path / "project", examples, tiny)
    bench.classifier()
    monkeypatch.setattr(OpenVinoBackend, "images", lambda *_, **__: 1 / 0)
    read_folder(bench, fill(tmp_path / "new", 1, first=77_000))
    assert "ZeroDivisionError" in bench.notices[0]


def test_a_given_classifier_learns_more_at_once_and_from_anywhere(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "home/examples", 3, colours=["red", "blue"]).parent)
    fewpix.fit("examples", encoder=tiny).save("a.fewpix")
    (tmp_path / "home/examples/red/0.png").unlink()
    more = fill(tmp_path / "more", 3, colours=["green"])
    with serving(tmp_path / "home/a.fewpix", "--examples", more, "--photos", more, cwd=more) as api:
        (tmp_path / "b.fewpix").write_bytes(api.get("/page/classifier").content)
        state = api.get("/page/state").json()
        shown = [api.get("/page/picture", params={"id": each}).status_code for each in state["labels"]["labels"]]
        assert (sorted(shown), state["notices"], state["given"]) == ([200] * 8 + [404], [], True)
        answer = api.post("/predict", files={"file": (more / "green/0.png").read_bytes()}).json()
        assert answer[0]["label"] != "green"
    assert fewpix.load(tmp_path / "b.fewpix").report.counts == [3, 3, 3]


def test_another_classifier_of_the_same_name_gets_its_own_project(saved, colours, tmp_path):
    path = str(shutil.copy(saved, tmp_path / "a.fewpix"))
    open_project(None, path, Taught()).record({"do": "class", "name": "wren"})
    fewpix.fit(base=colours, classes="owl").save(path)
    assert open_project(None, path, Taught()).taught.classes == []
    shutil.copy(saved, path)
    assert open_project(None, path, Taught()).taught.classes == ["wren"]


NAMES, PICTURES = st.sampled_from(["a", "A", "b", "c"]), st.sampled_from("xyz")
CHANGES = st.one_of(
    st.fixed_dictionaries({"do": st.sampled_from(["class", "remove"]), "name": NAMES}),
    st.fixed_dictionaries({"do": st.just("edit"), "name": NAMES, "to": NAMES, "sentence": st.sampled_from(["", "s"])}),
    st.fixed_dictionaries({"do": st.just("label"), "labels": st.dictionaries(PICTURES, st.lists(NAMES, max_size=1))}),
    st.fixed_dictionaries({"do": st.just("job"), "job": st.just("tags")}),
)


@given(st.lists(st.tuples(st.integers(0, 1), CHANGES | st.sampled_from(["undo", "redo"])), max_size=8))
def test_two_servers_agree_on_any_history_of_changes(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("project")
    projects, states, place = [Project(folder), Project(folder)], [Taught()], 0
    for which, step in steps:
        if isinstance(step, str):
            getattr(projects[which], step)()
            place = int(np.clip(place + (1 if step == "redo" else -1), 0, len(states) - 1))
        else:
            projects[which].record(step)
            states[place + 1 :], place = [states[place].copy()], place + 1
            states[place].apply(step)
        for each in projects:
            each.sync()
            assert each.taught == states[place]
        assert all(set(label.names) <= set(states[place].classes) for label in states[place].labels.values())


def stored_project(folder, number, photos=None):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "project.sqlite")) as connection:
        script = (ROOT / f"tests/stored/project{number}.sql").read_text()
        connection.executescript(script.replace("/survey", str(photos)) if photos else script)
    return folder


def test_a_format_1_project_opens_whole_even_if_its_photos_come_later(tiny, tmp_path):
    folder = stored_project(tmp_path / "project", 1, survey := tmp_path / "survey")
    (folder / "examples").mkdir()
    picture("red").save(folder / "examples/a.jpg")
    bench = workbench(folder, encoder=tiny)
    assert (bench.project.taught.classes, bench.project.folders) == (["wren", "robin"], [str(survey)])
    assert bench.classifier().report.counts == [1, 0]
    bench.project.undo()
    assert "1 labelled photo" in bench.settled().answers.notices[0]
    survey.mkdir()
    picture("blue").save(survey / "c.jpg")
    assert labels(read_folder(bench, tmp_path)) == [("owl", True)]


def test_a_format_2_project_opens_whole_and_a_newer_one_is_refused(tiny, tmp_path):
    bench = workbench(folder := stored_project(tmp_path / "project", 2), encoder=tiny)
    project, taught = bench.project, bench.project.taught
    assert (taught.sentences, project.folders) == ({"warm": "like fire", "blue": ""}, ["/survey"])
    audit = taught.audits["/survey"]
    assert (len(audit.rows), list(audit.checks.values()), len(project.undone)) == (3, [("warm",)], 1)
    assert [row.label for row in bench.classifier().predict([Image.new("RGB", (9, 9), "red")])] == ["warm"]
    with closing(sqlite3.connect(folder / "project.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(fewpix.FewpixError, match="Upgrade fewpix"):
        Project(folder)
