"""Driving the page as a person does, in headless Chromium."""

import csv
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

SLOW_SERVER = """
const real = fetch;
window.fetch = async (...given) => {
    await new Promise((done) => setTimeout(done, 10 + Math.random() * DELAY));
    return real(...given);
};
"""


@contextmanager
def chromium():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, width=1300, height=800):
    """It fails on any script error, dialog, or request to another host."""
    page, trouble = browser.new_page(viewport={"width": width, "height": height}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.on("request", lambda request: "//127.0.0.1" in request.url or trouble.append(request.url))
    yield page
    page.close()
    assert not trouble


def slow_down(page, milliseconds):
    page.add_init_script(SLOW_SERVER.replace("DELAY", str(milliseconds)))


def row(page, name):
    return page.locator("nav li").filter(has=page.get_by_title(name, exact=True))


def count(page, name):
    return row(page, name).first.locator(".count")


def show(page, name):
    row(page, name).first.locator(".view").click()


def open_folder(page, *names):
    page.get_by_role("button", name="Open a folder…").click()
    for name in names:
        page.locator("#picker").get_by_title(name, exact=True).click()
        expect(page.locator("#picker-path")).to_contain_text(name)
    page.get_by_role("button", name="Open this folder").click()
    settle(page)


def settle(page):
    """Until the server has every command, has read and learned all, and the page shows it."""
    page.evaluate(
        """async () => {
            const { store, refresh } = await import("/static/store.js");
            do await new Promise((done) => setTimeout(done, 30)).then(refresh);
            while (store.unsaved || store.state.busy);
            await new Promise(requestAnimationFrame);
        }"""
    )


def selected(page):
    return page.locator("#grid").get_attribute("aria-activedescendant").removeprefix("photo-")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return Path(download.value.path()), download.value.suggested_filename


def csv_rows(page, button="Download CSV"):
    return list(csv.DictReader(downloaded(page, button)[0].read_text("utf-8-sig").splitlines()))
