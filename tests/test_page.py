"""The page, in headless Chromium."""

import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import fewpix
from fewpix.page.project import Project
from tests.conftest import ROOT
from tests.serving import serving
from tests.tiny import encoded, fill, picture

expect.set_options(timeout=30_000)
ODD = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    """It fails the test on any script error, dialog, or request to another host."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, trouble = browser.new_page(viewport={"width": 1300, "height": 800}), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("request", lambda request: "//127.0.0.1" in request.url or trouble.append(request.url))
        yield page
        browser.close()
    assert not trouble


def count(page, name):
    return page.locator("nav li").filter(has=page.get_by_text(name, exact=True)).locator(".count")


def open_folder(page, name):
    page.get_by_role("button", name="Open a folder…").click()
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("#picker-path")).to_contain_text(name)
    page.get_by_role("button", name="Open this folder").click()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path())


def test_the_whole_job_survives_a_restart_and_can_be_undone(page, tiny, examples, tmp_path):
    fill(tmp_path / "survey", 6, first=40, colours=("red", "blue"))
    picture((255, 255, 255)).save(tmp_path / "survey/stranger.png")
    (tmp_path / "survey/broken.png").touch()
    with serving("--encoder", tiny, cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        for name in (ODD, "blue"):
            page.get_by_label("New class").fill(name)
            page.keyboard.press("Enter")
        with page.expect_file_chooser() as chooser:
            page.get_by_label(f"Add examples of {ODD}").click()
        chooser.value.set_files(list((examples / "red").iterdir()))
        dropped = page.evaluate_handle(
            """files => files.reduce((transfer, bytes) => {
                transfer.items.add(new File([new Uint8Array(bytes)], "a.png"));
                return transfer;
            }, new DataTransfer())""",
            [list(path.read_bytes()) for path in (examples / "blue").iterdir()],
        )
        page.locator("#classes li").nth(1).dispatch_event("drop", {"dataTransfer": dropped})
        expect(count(page, "Examples")).to_have_text("16")
        open_folder(page, "survey")
        expect(count(page, "To review")).to_have_text("13")
        expect(count(page, "Unreadable")).to_have_text("1")

        page.get_by_role("button", name="To review").click()
        expect(page.locator("#verdict")).to_have_text("Looks like none of the classes")
        expect(page.locator("#path")).to_have_text("stranger.png")
        expect(page.locator("#nearest img")).to_have_count(4)
        page.keyboard.press("/")
        page.keyboard.type("green\n")
        expect(count(page, "green")).to_have_text("1")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(count(page, "To review")).to_have_text("11")
        page.keyboard.press("3")
        expect(count(page, "Examples")).to_have_text("19")

    with serving("--encoder", tiny, cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        expect(count(page, "Examples")).to_have_text("19")
        page.keyboard.press("u")
        expect(count(page, "Examples")).to_have_text("18")
        expect(count(page, "green")).to_have_text("1")
        rows = list(csv.DictReader(downloaded(page, "Download CSV").read_text().splitlines()))
        assert {(Path(row["path"]).parent.name, row["label"]) for row in rows} == {
            ("survey", ""),
            ("survey", "green"),
            ("blue", "blue"),
            ("red", ODD),
        }
        assert fewpix.load(downloaded(page, "Download classifier")).classes == [ODD, "blue", "green"]
        assert api.post("/predict", files={"file": encoded(picture("green", 1))}).json()[0]["label"] == "green"


def test_a_large_folder_draws_only_what_is_in_sight(page, saved, tmp_path):
    fill(tmp_path / "many", 400, first=2000)
    with serving(saved, "--project", tmp_path / "project", cwd=tmp_path) as api:
        page.goto(str(api.base_url))
        open_folder(page, "many")
        expect(count(page, "To review")).to_have_text("1,200")
        page.keyboard.press("End")
        expect(page.locator(".card[aria-selected=true] .name")).to_have_text("red")
        assert page.locator(".card").count() < 60
        page.goto(f"{api.base_url}/docs")
        expect(page.get_by_role("heading", name="POST /predict")).to_be_visible()


def test_a_first_format_project_opens_and_a_newer_one_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "project.sqlite")) as connection:
        connection.executescript((ROOT / "tests/stored/project1.sql").read_text())
        project = Project(tmp_path, [])
        assert (project.classes, project.opened) == (["wren", "robin"], "/survey")
        assert project.labels == {str(tmp_path / "examples/a.jpg"): "wren"}
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(fewpix.FewpixError, match="Upgrade fewpix"):
        Project(tmp_path, [])
