"""The manual's examples run as written, on the bundled sample."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fewpix.methods import METHODS
from tests.conftest import ROOT, SAMPLE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """`sh` and `python` blocks run. `console` blocks need data, servers or set-up that the sample lacks."""
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "sample")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page):
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stderr


def test_the_manual_uses_only_real_options_and_links(cli):
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        for command, rest in re.findall(r"^fewpix ([a-z]+) (.*)", "".join(text.split("```")[1::2]), re.MULTILINE):
            assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", cli(command, "--help").out))
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            assert (target := page.parent / link if link else page).exists()
            assert not anchor or anchor in anchors(target), (page.name, link, anchor)


def test_every_method_and_setting_is_documented():
    text = (ROOT / "docs/methods.md").read_text()
    assert [
        word for method in METHODS.values() for word in (method.name, *method.settings) if f"`{word}`" not in text
    ] == []
