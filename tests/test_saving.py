"""No command loses a person's work, or its own."""

import errno
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import fewpix
from fewpix.deploy.cluster import shards
from fewpix.images.photo import Photo
from fewpix.output import rows as writing
from tests.conftest import ROOT, use_cache
from tests.tiny import fill

FEWPIX = [sys.executable, "-m", "fewpix"]


@pytest.fixture
def while_writing(monkeypatch):
    """Has something happen once the job is under way."""

    def arrange(happening):
        real = writing.write_csv
        monkeypatch.setattr(writing, "write_csv", lambda *given: (happening(), real(*given)))

    return arrange


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl", "labels.parquet"])
def test_a_rerun_replaces_only_its_own_untouched_output(cli, saved, photos, tmp_path, name):
    output = tmp_path / name
    cli("predict", saved, photos, "-o", output)
    cli("predict", saved, photos / "red", "-o", output)
    assert list(tmp_path.iterdir()) == [output]
    output.write_bytes(corrected := output.read_bytes().replace(b"red", b"tan"))
    assert "has changed since fewpix wrote it" in cli("predict", saved, photos, "-o", output, code=1).err
    assert output.read_bytes() == corrected


def test_an_output_from_another_computer_is_kept_beside_the_new_one(cli, saved, photos, tmp_path, monkeypatch):
    cli("predict", saved, photos, "-o", output := tmp_path / "labels.csv")
    earlier = output.read_bytes()
    use_cache(monkeypatch, tmp_path / "other")
    cli("predict", saved, photos / "red", "-o", output)
    assert (tmp_path / "labels.old.csv").read_bytes() == earlier != output.read_bytes()


def test_no_command_writes_over_somebody_elses_file(cli, tiny, saved, examples, tmp_path):
    own = shutil.copytree(examples, tmp_path / "examples")
    (sheet := tmp_path / "sheet.csv").write_text("path,label\nexamples/red/0.png,red\n")
    (notes := tmp_path / "notes.txt").write_text("mine")
    for target, command in [
        (sheet, ("predict", saved, own, "-o")),
        (own / "red/0.png", ("fit", own, "--encoder", tiny, "-o")),
        (notes, ("eval", saved, own, "--report")),
        (shutil.copy(saved, tmp_path / "a.fewpix"), ("eval", saved, own, "--report")),
        (notes, ("export", saved, "-o")),
        (notes, ("label", own, "--examples", own, "--encoder", tiny, "--save")),
    ]:
        before = (target := Path(target)).read_bytes()
        assert "no earlier output of this kind" in cli(*command, target, code=1).err
        assert target.read_bytes() == before
    with pytest.raises(fewpix.FewpixError, match="no earlier output"):
        fewpix.load(saved).save(notes)


def test_a_classifier_of_any_format_may_be_fitted_again(colours, tmp_path):
    for stored in (ROOT / "tests/stored").glob("*.fewpix"):
        colours.save(shutil.copy(stored, tmp_path / "a.fewpix"))
        assert [path.read_bytes() for path in tmp_path.iterdir()] == [colours.to_bytes()]


@pytest.mark.parametrize("moved", ["photos", "photos/red"])
def test_a_folder_that_goes_away_leaves_the_earlier_output(cli, saved, tmp_path, monkeypatch, moved):
    folder, output, real = fill(tmp_path / "photos", 30), tmp_path / "labels.csv", Photo.read
    cli("predict", saved, folder, "-o", output)
    whole = output.read_bytes()

    def read(photo):
        if photo.path.endswith("red/0.png"):
            (tmp_path / moved).rename(tmp_path / "elsewhere")
        return real(photo)

    monkeypatch.setattr(Photo, "read", read)
    assert "went away while it was being read" in cli("predict", saved, folder, "-o", output, code=1).err
    assert output.read_bytes() == whole


def test_a_sheet_of_mostly_missing_photos_neither_fits_nor_scores(cli, tiny, saved, examples, tmp_path):
    lines = [f"{examples}/{name}/{number}.png,{name}" for name in ("red", "blue") for number in range(5, 60)]
    (sheet := tmp_path / "sheet.csv").write_text("\n".join(["path,label", *lines]))
    earlier = shutil.copy(saved, tmp_path / "a.fewpix")
    assert "104 of the 110 examples cannot be read" in cli("fit", sheet, "--encoder", tiny, "-o", earlier, code=1).err
    assert Path(earlier).read_bytes() == saved.read_bytes()
    assert "104 of the 110 test photos cannot be read" in cli("eval", saved, sheet, code=1).err


def test_a_file_that_excel_holds_is_refused_before_the_job(cli, saved, photos, tmp_path, monkeypatch):
    cli("predict", saved, photos, "-o", output := tmp_path / "labels.csv")
    real = Path.open

    def locked(path, mode="r", *rest, **options):
        if path == output and "+" in mode:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", locked)
    monkeypatch.delattr(Photo, "read")
    assert "open in another program" in cli("predict", saved, photos, "-o", output, code=1).err


def test_the_result_is_kept_if_the_output_is_taken_meanwhile(cli, saved, photos, tmp_path, while_writing):
    expected = cli("predict", saved, photos).out.encode()
    while_writing(lambda: (tmp_path / "labels.csv").write_text("mine"))
    assert "labels.new.csv" in cli("predict", saved, photos, "-o", tmp_path / "labels.csv", code=1).err
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == [b"mine", expected]


def test_a_remote_output_is_checked_first_and_kept_if_it_fails(
    cli, saved, photos, tmp_path, monkeypatch, while_writing
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    refused = cli("predict", saved, photos, "-o", (tmp_path / "file/labels.csv").as_uri(), code=1).err
    assert refused.startswith("Error: Cannot write")
    while_writing(lambda: ((tmp_path / "bucket").rmdir(), (tmp_path / "bucket").touch()))
    assert (
        "labels.new.csv" in cli("predict", saved, photos, "-o", (tmp_path / "bucket/labels.csv").as_uri(), code=1).err
    )
    assert len((tmp_path / "labels.new.csv").read_text().splitlines()) == 31


def test_a_ray_job_removes_only_its_own_shards(tmp_path):
    own, other = (tmp_path / "shards" / name for name in "ab")
    shards.keep(own, "[]"), shards.keep(other, "[]")
    shards.remove([own])
    assert (shards.read(own), shards.read(other)) == (None, "[]")


def test_a_killed_run_leaves_no_half_output_and_two_reruns_at_once_agree(cli, saved, photos, cold_cache, tmp_path):
    folder, output = fill(tmp_path / "many", 500, first=1000), tmp_path / "labels.csv"
    cli("predict", saved, photos, "-o", output)
    earlier = output.read_bytes()
    with subprocess.Popen([*FEWPIX, "predict", saved, folder, "-o", output]) as running:
        while running.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*.part")):
            time.sleep(0.005)
        running.kill()
    assert output.read_bytes() == earlier
    both = [subprocess.Popen([*FEWPIX, "predict", saved, folder, "-o", output]) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    assert output.read_bytes().decode() == cli("predict", saved, folder).out
    assert not list(tmp_path.glob(".*.part"))


def test_a_full_disk_keeps_the_earlier_file_and_names_it(tiny, saved, examples, cold_cache, tmp_path):
    output = shutil.copy(saved, tmp_path / "a.fewpix")
    command = ["sh", "-c", 'ulimit -f 8; exec "$@"', "-", *FEWPIX, "fit", examples, "--encoder", tiny, "-o", output]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, output.read_bytes()) == (1, saved.read_bytes())
    assert f"Error: File too large ({output})" in done.stderr
    assert not list(tmp_path.glob(".*"))
