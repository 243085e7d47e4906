import errno
import shutil
from pathlib import Path

import pytest

import fewpix
from fewpix.output.sorting import Sorter
from tests.tiny import fill


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.glob("*/*"))


def refusing(*_, **__):
    raise PermissionError(errno.EACCES, "Permission denied")


@pytest.mark.parametrize("link", [(), ("--link",)])
def test_sorting_never_moves_or_overwrites(cli, tiny, examples, tmp_path, link):
    saved = tmp_path / "a.fewpix"
    fewpix.fit({"../up": examples / "red", "blue": examples / "blue"}, encoder=tiny).save(saved)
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


@pytest.mark.parametrize("link", [(), ("--link",)])
def test_a_rerun_after_a_refit_removes_only_its_own_unchanged_copies(cli, tiny, saved, examples, tmp_path, link):
    photos, out = shutil.copytree(examples / "red", tmp_path / "photos"), tmp_path / "out"
    cli("predict", saved, photos, "--sort-into", out, *link)
    (out / "red/0.png").unlink()
    (out / "red/0.png").write_text("retouched")
    shutil.copy(photos / "1.png", out / "red/my copy.png")
    fewpix.fit({"warm": examples / "red", "cold": examples / "blue"}, encoder=tiny).save(tmp_path / "b.fewpix")
    cli("predict", tmp_path / "b.fewpix", photos, "--sort-into", out, *link)
    assert listing(out) == ["red/0.png", "red/my copy.png", *(f"warm/{number}.png" for number in range(8))]
    assert len(list(photos.iterdir())) == 8


def test_a_rerun_knows_its_copies_after_their_folder_was_renamed(cli, tiny, saved, examples, tmp_path):
    photos, out = shutil.copytree(examples / "red", tmp_path / "photos"), tmp_path / "out"
    cli("predict", saved, photos, "--sort-into", out)
    fewpix.fit({"warm": examples / "red", "cold": examples / "blue"}, encoder=tiny).save(tmp_path / "b.fewpix")
    cli("predict", tmp_path / "b.fewpix", photos.rename(tmp_path / "renamed"), "--sort-into", out)
    assert listing(out) == [f"warm/{number}.png" for number in range(8)]


def test_guesses_are_never_filed_among_the_examples(cli, tiny, photos, tmp_path, monkeypatch):
    own = fill(tmp_path / "examples", 2)
    before = listing(own)
    cli("label", photos, "--examples", own, "--encoder", tiny, "--sort-into", own, code=1)
    monkeypatch.chdir(tmp_path)
    cli("fit", "examples", "--encoder", tiny, "-o", saved := tmp_path / "a.fewpix")
    monkeypatch.chdir(photos)
    for option, target in (("--sort-into", own), ("--sort-into", own / "red/new"), ("--heatmaps", own / "maps")):
        assert "among the classifier's examples" in cli("predict", saved, photos, option, target, code=1).err
    assert listing(own) == before
    for _ in range(2):
        cli("predict", saved, own, "--sort-into", tmp_path / "sorted")


def test_links_that_cannot_be_made_are_refused_before_the_fit(cli, examples, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", refusing)
    options = ("--examples", examples, "--encoder", "missing", "--sort-into", tmp_path / "out", "--link")
    assert "Developer Mode" in cli("label", photos, *options, code=1).err


def test_a_locked_photo_does_not_stop_the_others(cli, saved, examples, tmp_path, monkeypatch):
    real = shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda one, other: (refusing if one.name == "3.png" else real)(one, other))
    outcome = cli("predict", saved, examples / "red", "--sort-into", tmp_path, code=1)
    assert (len(outcome.rows), len(listing(tmp_path))) == (8, 7)
    assert "3.png: Permission denied" in outcome.err


def sort(out, **labels):
    rows = [fewpix.Row(str(out.parent / camera / "1.png"), label) for camera, label in labels.items()]
    return list(Sorter(out).sort(rows))


def test_a_name_that_comes_free_does_not_bring_a_second_copy(tmp_path):
    fill(tmp_path, 2)
    sort(tmp_path / "out", red="deer", blue="deer")
    for _ in range(2):
        sort(tmp_path / "out", red="fox", blue="deer")
    assert [path.parent.name for path in sorted((tmp_path / "out").glob("*/*"))] == ["deer", "fox"]


def test_copies_stay_where_letter_case_does_not_tell_folders_apart(tmp_path):
    fill(tmp_path, 2)
    sort(tmp_path / "out", red="Deer")
    (tmp_path / "out/deer").symlink_to("Deer")
    sort(tmp_path / "out", red="deer")
    assert (tmp_path / "out/Deer/1.png").exists()


def test_a_project_may_be_named_after_one_of_its_classes(cli, tiny, tmp_path):
    examples, out = fill(tmp_path / "red/examples", 2), tmp_path / "red/sorted"
    cli("label", fill(tmp_path / "new", 1, first=9), "--examples", examples, "--encoder", tiny, "--sort-into", out)
    assert listing(out) == ["blue/9.png", "green/9.png", "red/9.png"]


def test_a_drive_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(Path, "exists", lambda _: False)
    with pytest.raises(fewpix.FewpixError, match="is not there"):
        Sorter("/sorted")
