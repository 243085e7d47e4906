"""Reviewing on the page: every key lands where it was meant, however slow the server is."""

import random
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browsing import count, open_folder, selected, settle, show, slow_down
from tests.serving import serving
from tests.tiny import picture

# Notes, before the page acts on each key, which photo is selected and what its card says.
WATCH = """addEventListener("keydown", ({ key }) => {
    const card = document.querySelector(".card[aria-selected=true]");
    const names = card.querySelector(".badge").textContent === "unknown" ? [] : [card.querySelector(".name").title];
    (window.presses ??= []).push([key, card.id.slice(6, 26), names]);
}, true)"""
CLASSES = ["blue", "green", "red"]


@pytest.fixture(scope="module")
def server(tiny, examples, tmp_path_factory):
    """Its photos are of mixed colours, so that every refit changes their order."""
    home, rng = tmp_path_factory.mktemp("review"), random.Random(0)
    for folder, size in (("many", 400), ("few", 5)):
        (home / folder).mkdir()
        for number in range(size):
            picture(tuple(rng.randrange(30, 200) for _ in "rgb"), number).save(home / folder / f"{number}.png")
    picture("red", size=(3000, 2000)).save(home / "few/0.png", "JPEG")
    with serving("--encoder", tiny, "--examples", examples, cwd=home) as api:
        api.home = home
        yield api


@pytest.fixture
def api(server, page):
    while server.post("/page/undo").json()["said"] != "There is nothing to undo.":
        pass
    slow_down(page, 60)
    page.goto(str(server.base_url))
    open_folder(page, "many")
    show(page, "To review")
    server.at_start = stored(server)
    return server


def stored(api):
    return {picture: label["names"] for picture, label in api.get("/page/state").json()["labels"]["labels"].items()}


def taught(page, api):
    settle(page)
    assert "could not be saved" not in page.locator("#notices").inner_text()
    return {picture: names for picture, names in stored(api).items() if picture not in api.at_start}


def on_screen(page):
    return page.evaluate("async () => (await import('/static/listing.js')).listing.grid.order.slice(0, 15)")


def test_five_hundred_quick_keys_each_land_on_the_photo_selected_at_that_moment(page, api):
    page.evaluate(WATCH)
    rng = random.Random(0)
    for key in rng.choices(
        ["1", "2", "3", "Enter", "ArrowRight", "ArrowLeft", "ArrowDown", "u"], [3, 3, 3, 3, 3, 2, 0.3, 1], k=499
    ):
        page.keyboard.press(key, delay=15)
    history = [{}]
    for key, photo, shown in page.evaluate("presses"):
        if key.isdecimal() or (key == "Enter" and photo not in history[-1]):
            history.append(history[-1] | {photo: shown if key == "Enter" else [CLASSES[int(key) - 1]]})
        elif key == "u" and len(history) > 1:
            history.pop()
    assert len(history[-1]) > 150
    assert taught(page, api) == history[-1]


def test_refits_move_nothing_on_screen_and_sort_what_lies_beyond(page, api):
    first = on_screen(page)
    for _ in range(5):
        page.keyboard.press("1")
        settle(page)
    assert on_screen(page) == first
    page.keyboard.press("Shift+Enter")
    assert set(taught(page, api)) >= {photo[:20] for photo in first[:12]}
    doubts = page.evaluate(
        """async () => {
            const [{ listing }, { store }] = [await import("/static/listing.js"), await import("/static/store.js")];
            const beyond = listing.grid.order.slice(listing.grid.inSight()[1]).map((id) => store.photo(id).guess);
            return beyond.map(({ confidence, unknown }) => confidence - unknown);
        }"""
    )
    assert len(doubts) > 300
    assert doubts == sorted(doubts)


def test_a_held_key_labels_one_photo(page, api):
    for _ in range(10):
        page.keyboard.down("2")
    page.keyboard.up("2")
    assert list(taught(page, api).values()) == [["green"]]


@pytest.mark.parametrize("reload", [False, True])
def test_undo_returns_to_its_photo_and_says_what_it_undid(page, api, reload):
    page.keyboard.press("ArrowDown")
    photo = selected(page)
    page.keyboard.press("1")
    if reload:
        settle(page)
        page.reload()
        settle(page)
        expect(page.locator("#title")).to_have_text("To review")
    page.keyboard.type("u3")
    expect(page.locator("#said")).to_have_text("Undid labelling 1 photo as blue.")
    expect(count(page, "Examples")).to_have_text("25")
    assert taught(page, api) == {photo[:20]: ["red"]}
    page.keyboard.press("u")
    assert taught(page, api) == {}
    page.keyboard.press("Shift+U")
    assert (taught(page, api), selected(page)) == ({photo[:20]: ["red"]}, photo)


def test_undo_never_acts_unseen(page, api):
    photo = selected(page)
    page.keyboard.press("1")
    page.get_by_role("button", name="Add", exact=True).focus()
    page.keyboard.type("u2")
    assert taught(page, api) == {photo[:20]: ["blue"]}
    open_folder(page, "few")
    page.keyboard.type("u2")
    expect(page.locator("#folders [aria-current=true]")).to_have_text("many")
    assert taught(page, api) == {photo[:20]: ["green"]}


def test_a_key_after_a_rename_does_not_bring_the_old_name_back(page, api):
    page.get_by_label("Edit blue").click()
    page.keyboard.type("navy\n")
    expect(page.locator("#grid")).to_be_focused()
    page.keyboard.press("1")
    expect(count(page, "Examples")).to_have_text("25")
    assert list(taught(page, api).values()) == [["navy"]]
    assert [each["name"] for each in api.get("/page/state").json()["classes"]] == ["navy", "green", "red"]


def test_a_double_click_labels_one_photo_and_a_lost_label_is_told(page, api):
    page.locator("#choices button").first.dblclick()
    assert len(taught(page, api)) == 1
    page.route("**/page/label", lambda route: route.abort(), times=2)
    page.keyboard.type("2233")
    settle(page)
    expect(page.locator("#notices")).to_contain_text("2 labels could not be saved")


def test_no_key_lands_in_a_folder_that_another_window_opened(page, api):
    few = next(each for each in api.get("/page/folders").json()["folders"] if each["name"] == "few")
    api.post("/page/open", json={"id": few["id"]})
    expect(page.locator("#said")).to_contain_text("by another window")
    settle(page)
    page.keyboard.type("11\n")
    assert taught(page, api) == {}


def test_many_photos_are_labelled_and_undone_as_one(page, api):
    cards = [page.locator(f"#photo-{photo} img") for photo in on_screen(page)]
    cards[1].click()
    cards[4].click(modifiers=["Shift"])
    cards[2].click(modifiers=["Control"])
    cards[7].click(modifiers=["Control"])
    page.keyboard.press("2")
    assert taught(page, api) == {on_screen(page)[place][:20]: ["green"] for place in (1, 3, 4, 7)}
    page.keyboard.press("Control+a")
    page.keyboard.press("Enter")
    assert len(taught(page, api)) == 400
    page.keyboard.press("u")
    assert len(taught(page, api)) == 4


def test_the_runner_up_is_one_click_and_a_name_completes(page, api):
    button = page.locator(".card .second").first
    name = button.inner_text().removesuffix("?")
    button.click()
    page.keyboard.press("End")
    page.keyboard.type("/gre\n")
    assert list(taught(page, api).values()) == [[name], ["green"]]


def test_the_place_survives_a_reload(page, api):
    show(page, "All photos")
    for key in ("PageDown", "PageDown", "ArrowRight"):
        page.keyboard.press(key)
    photo = selected(page)
    page.reload()
    expect(page.locator(f"#photo-{photo}")).to_be_in_viewport()
    assert (selected(page), page.locator("#title").inner_text()) == (photo, "All photos")
    assert page.locator(".card").count() < 60


def test_the_viewer_zooms_to_the_originals_pixels_and_shows_the_heat_map(page, api):
    open_folder(page, "few")
    show(page, "All photos")
    while api.get("/page/photo", params={"id": selected(page)}).json()["path"] != str(api.home / "few/0.png"):
        page.keyboard.press("ArrowRight")
    photo = selected(page)
    page.keyboard.type(" h")
    expect(page.locator("#heat")).to_be_visible()
    assert page.locator("#large").bounding_box()["height"] > 700
    page.keyboard.press("z")
    expect(page.locator("#frame")).to_have_css("width", "3000px")
    before = page.locator("#large").bounding_box()["x"]
    page.keyboard.press("ArrowRight")
    assert page.locator("#large").bounding_box()["x"] < before
    page.keyboard.press("2")
    assert taught(page, api) == {photo[:20]: ["green"]}


def test_labelling_goes_on_during_an_upload_which_shows_its_progress(page, api, examples, tmp_path):
    held = []
    page.route("**/page/upload", lambda route: held.append(route))
    Image.new("RGB", (30, 30), "red").save(tmp_path / "new.png")
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Add examples of red").click()
    chooser.value.set_files([tmp_path / "new.png", shutil.copy(__file__, tmp_path / "notes.txt")])
    expect(page.locator("#uploading")).to_have_text("Adding examples: 0 of 2")
    page.locator("#grid").focus()
    photo = selected(page)
    page.keyboard.press("1")
    assert taught(page, api) == {photo[:20]: ["blue"]}
    held[0].continue_()
    expect(page.locator("#notices")).to_contain_text("1 not added. notes.txt: not a picture")
    assert list(taught(page, api).values()) == [["blue"], ["red"]]
    page.keyboard.press("1")
    expect(page.locator("#notices")).to_be_empty()


def test_it_fits_a_tablet(page, api):
    page.set_viewport_size({"width": 768, "height": 1024})
    for name in ("Download CSV", "Accept this screen", "Undo"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    expect(page.locator("#choices")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 768
    assert page.locator("#grid").bounding_box()["width"] > 500
