"""Each job on the page from start to end, in headless Chromium."""

import time
from pathlib import Path

import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

import fewpix
from fewpix.page import audit
from fewpix.page.taught import AuditState
from fewpix.page.verdicts import final_rows
from tests.browsing import count, csv_rows, downloaded, open_folder, row, selected, settle, show
from tests.conftest import SAMPLE
from tests.serving import read_folder, serving, workbench
from tests.tiny import encoded, fill, picture

ODD = "<img src=x onerror=alert(1)>"


def add_classes(page, *names):
    for name in names:
        page.get_by_label("New class").fill(name)
        page.keyboard.press("Enter")
        expect(row(page, name)).to_be_visible()


def add_folder(page, folder):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="add a folder").click()
    chooser.value.set_files(folder)


def drop(page, point, paths):
    """Through Chromium itself, which alone can drop a folder."""
    session, data = page.context.new_cdp_session(page), {"items": [], "files": paths, "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": point["x"] + 40, "y": point["y"] + 9, "data": data})


def truth(page, api):
    return Path(api.get("/page/photo", params={"id": selected(page)}).json()["path"]).parent.name


def test_the_whole_job_survives_a_restart(page, tiny, examples, tmp_path):
    fill(tmp_path / "survey", 6, first=40, colours=("red", "blue"))
    picture((255, 255, 255)).save(tmp_path / "survey/stranger.png")
    for name in ("broken.png", "clip.mp4"):
        (tmp_path / "survey" / name).touch()
    with serving("--encoder", tiny, cwd=tmp_path / "survey") as api:
        page.goto(str(api.base_url))
        add_classes(page, ODD, "blue")
        drop(page, row(page, ODD).bounding_box(), list(map(str, (examples / "red").iterdir())))
        drop(page, row(page, "blue").bounding_box(), [str(examples / "blue")])
        expect(count(page, "Examples")).to_have_text("16")
        expect(row(page, "blue").locator("img")).to_have_count(3)
        open_folder(page)
        expect(page.locator("#status")).to_have_text("14 photos · left out: 1 video")
        assert [count(page, name).inner_text() for name in ("To review", "Unreadable")] == ["13", "1"]

        show(page, "To review")
        expect(page.locator("#verdict")).to_have_text("Looks like none of the classes")
        expect(page.locator("#path")).to_have_text("stranger.png")
        expect(page.locator("#nearest img")).to_have_count(4)
        page.keyboard.type("/green\n\n")
        settle(page)
    expect(page.locator("#notices")).to_contain_text("fewpix is not answering")

    with serving("--encoder", tiny, cwd=tmp_path / "survey", port=api.base_url.port) as api:
        expect(page.locator("#notices")).to_be_empty()
        settle(page)
        page.locator("#grid").press("u")
        expect(count(page, "Examples")).to_have_text("17")
        found = {(Path(each["path"]).parent.name, each["label"]) for each in csv_rows(page)}
        assert found == {("survey", ""), ("survey", "green"), ("blue", "blue"), ("red", ODD)}
        assert fewpix.load(downloaded(page, "Download classifier")[0]).classes == [ODD, "blue", "green"]
        assert api.post("/predict", files={"file": encoded(picture("blue", 1))}).json()[0]["label"] == "blue"
        page.goto(f"{api.base_url}/docs")
        expect(page.get_by_role("heading", name="POST /predict")).to_be_visible()


def test_classes_from_dropped_folders_are_renamed_described_merged_and_removed(page, tiny, examples, tmp_path):
    def edit(name, to=None, sentence=""):
        page.get_by_label(f"Edit {name}").click()
        page.get_by_label("A sentence").fill(sentence)
        page.get_by_label("Name", exact=True).fill(to or name)

    for part in ("train", "test"):
        fill(tmp_path / "set" / part, 1)
    with serving("--encoder", tiny, cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        add_folder(page, tmp_path / "set")
        expect(page.locator("#notices")).to_contain_text("parts of a data set, not classes")
        drop(page, page.locator("main").bounding_box(), [str(examples)])
        expect(page.locator("#classes li")).to_have_text(
            [f"{n}{name}8 examples+⋯" for n, name in enumerate(["blue", "green", "red"], 1)]
        )
        edit("blue", "cold", "like the sea")
        page.keyboard.press("Enter")
        edit("green", "Cold")
        page.get_by_role("button", name="Merge").click()
        expect(row(page, "cold")).to_contain_text("16 examples")
        taught = fewpix.load(downloaded(page, "Download classifier")[0])
        assert (taught.classes, taught.wording.sentences) == (["cold", "red"], {"cold": "like the sea"})

        edit("cold")
        page.get_by_role("button", name="Remove…").click()
        expect(page.locator("#removal")).to_contain_text("Remove cold, and the labels of its 16 examples?")
        page.get_by_role("button", name="Remove", exact=True).dblclick()
        settle(page)
        expect(page.locator("#classes li")).to_have_count(1)
        page.get_by_role("button", name="Undo").click()
        expect(row(page, "cold")).to_contain_text("16 examples")


def test_a_start_from_groups_an_audit_and_one_csv_for_two_folders(page, tiny, tmp_path):
    fill(tmp_path / "north/site", 50, first=100)
    fill(tmp_path / "south/site", 2, first=300)
    with serving("--encoder", tiny, cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        open_folder(page, "north", "site")
        for number in range(1, 13):
            show(page, f"Group {number}")
            page.keyboard.type(f"{truth(page, api)}\n")
            settle(page)
        assert [row(page, name).first.locator(".count").inner_text() for name in ("red", "green", "blue")] == ["50"] * 3

        page.get_by_role("button", name="Audit").click()
        expect(page.locator("#title")).to_have_text("Audit")
        assert not {"red", "green", "blue"} & set(page.locator("main").inner_text().split())
        for number in range(100):
            page.keyboard.type("0" if number < 20 else f"/{truth(page, api)[:2]}\n")
        expect(page.locator("#accuracy-basis")).to_contain_text("from 100 checked of 150 photos")
        found = api.get("/page/audit_results").json()
        assert found["accuracy"]["low"] < 0.8 < found["accuracy"]["high"] < 0.9
        expect(page.locator("#counts tr")).to_have_count(4)
        page.keyboard.press("Escape")

        open_folder(page, "south", "site")
        expect(page.locator("#folders .name")).to_have_text(["north/site", "south/site"])
        assert downloaded(page, "Download CSV")[1] == "south-site-labels.csv"
        rows = csv_rows(page, "CSV of all folders")
        assert (len(csv_rows(page)), len(rows)) == (6, 156)
        assert all(Path(each["path"]).parent.name == each["label"] for each in rows)


def test_tags_are_switched_one_by_one(page, tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("cat5", "coffee5", "rocket"):
        Image.open(SAMPLE / f"photos/{name}.jpg").save(tmp_path / f"photos/{name}.png")
    with serving(cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        page.get_by_label("The job").select_option("tags")
        add_classes(page, "cat", "rocket")
        open_folder(page, "photos")
        assert [each["label"] for each in csv_rows(page)] == ["cat", "", "rocket"]
        show(page, "cat")
        page.keyboard.press("2")
        assert [each["label"] for each in csv_rows(page)] == ["cat;rocket", "", "rocket"]
        assert fewpix.load(downloaded(page, "Download classifier")[0]).report.counts == [1, 1]


@pytest.fixture
def parts(tmp_path):
    wall = Image.open(SAMPLE / "examples/brick/brick1.jpg").convert("RGB").resize((260, 260))
    for number in range(12):
        part = wall.crop((3 * number, 36 - 3 * number, 3 * number + 224, 260 - 3 * number))
        if number == 11:
            ImageDraw.Draw(part).ellipse((90, 90, 130, 130), fill="red")
        (folder := tmp_path / ("good" if number % 2 == 0 else "line")).mkdir(exist_ok=True)
        part.save(folder / f"{number:02}.png")
    return tmp_path


def test_good_parts_alone(page, parts):
    with serving(cwd=parts) as api:
        page.goto(str(api.base_url))
        page.get_by_label("The job").select_option("good")
        add_classes(page, "crack")
        add_folder(page, parts / "good")
        expect(count(page, "Examples")).to_have_text("6")
        open_folder(page, "line")
        assert [each["unknown"] for each in csv_rows(page)] == ["false"] * 5 + ["true"]
        show(page, "not good")
        expect(page.locator("#path")).to_have_text("11.png")
        page.keyboard.press("2")
        assert {each["unknown"] for each in csv_rows(page)} == {"false"}
        assert fewpix.load(downloaded(page, "Download classifier")[0]).plain == "good"


def test_an_accepted_stranger_stays_unknown_and_an_audits_new_name_teaches_nothing(page, tiny, examples, tmp_path):
    fill(tmp_path, 2, first=100)
    picture((255, 255, 255)).save(tmp_path / "stranger.png")
    with serving("--examples", examples, "--encoder", tiny, cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        open_folder(page)
        show(page, "To review")
        page.keyboard.press("Shift+Enter")
        expect(count(page, "To review")).to_have_text("0")
        assert [Path(each["path"]).name for each in csv_rows(page) if each["unknown"] == "true"] == ["stranger.png"]
        page.get_by_role("button", name="Audit").click()
        expect(page.locator("#title")).to_have_text("Audit")
        page.keyboard.type("/snow\n")
        settle(page)
        expect(row(page, "snow")).to_be_visible()
        assert fewpix.load(downloaded(page, "Download classifier")[0]).classes == ["blue", "green", "red"]


def test_a_bad_part_among_the_good_examples_leaves_the_bank_and_its_kind_bears_out_an_audit(parts):
    Image.open(parts / "line/11.png").save(parts / "good/spotted.bmp")
    (parts / "kinds").mkdir()
    (parts / "good").rename(parts / "kinds/good")
    bench = workbench(parts / "project", parts / "kinds")
    bench.project.record({"do": "job", "job": "good"})
    assert not any(each.unknown for each in final_rows(read_folder(bench, parts / "line")))
    bench.project.record({"do": "label", "labels": {list(bench.project.taught.labels)[-1]: []}})
    bench.wake()
    while bench.busy:
        time.sleep(0.01)
    assert [each.unknown for each in final_rows(bench.snapshot)] == [False] * 5 + [True]
    state = AuditState([(("good",), 1, False), ((), 1, False)], {"a": 0, "b": 1}, {"a": ("good",), "b": ("spot",)})
    assert audit.results(state, bench.project.taught)["accuracy"]["estimate"] == 1
