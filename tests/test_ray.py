import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow.fs
import pyarrow.parquet
import pytest

import fewpix
from fewpix.deploy.cluster import predict_on_ray, remote, shards
from fewpix.deploy.cluster.session import ray_session
from fewpix.images.find import Finder
from fewpix.images.photo import Photo
from tests.conftest import ROOT
from tests.tiny import fill


@dataclass(frozen=True)
class Watched(Photo):
    """Notes each read in a file, and kills its worker for the first `deaths` of them."""

    log: str = ""
    deaths: int = 0

    def read(self):
        with open(self.log, "a") as log:
            print(self.path, file=log)
        if Path(self.log).read_text().splitlines().count(self.path) <= self.deaths:
            os._exit(1)
        return super().read()


@pytest.fixture
def folder(tmp_path):
    (fill(tmp_path / "photos", 20, first=500) / "red/bad.png").write_text("not a picture")
    return tmp_path / "photos"


def test_a_shard_keeps_a_rows_tags_and_probabilities(tiny, examples, folder):
    photos = list(Finder(folder / "blue"))
    rows = list(fewpix.fit(examples, tags=True, encoder=tiny).predict(photos, probabilities=True))
    assert {row.label for row in rows} == {"blue"}
    assert list(shards.rows(shards.text(rows), photos)) == rows


def test_the_command_gives_a_local_runs_rows_and_calls_no_other_host(cli, saved, folder, tmp_path, loopback):
    proxy, seen = loopback(lambda request: (502, {}))
    environment = os.environ | {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1,localhost"}
    sources = (folder / "red", (folder / "blue").as_uri())
    cli("predict", saved, *sources, "--top", 2, "--probabilities", "-o", tmp_path / "local.parquet")
    command = [
        "predict",
        saved,
        *sources,
        "--top",
        "2",
        "--probabilities",
        "--ray",
        "--workers",
        "2",
        "-o",
        (tmp_path / "ray.parquet").as_uri(),
    ]
    subprocess.run([sys.executable, "-m", "fewpix", *command], env=environment, check=True, timeout=200)
    local, on_ray = (pyarrow.parquet.read_table(tmp_path / f"{name}.parquet").to_pylist() for name in ("local", "ray"))
    assert on_ray == local
    assert [row["label"] for row in on_ray] == ["red"] * 20 + [None] + ["blue"] * 20
    assert [request["path"] for request in seen] == []


def test_deaths_and_reruns_neither_lose_nor_repeat_a_row(colours, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    log, expected = tmp_path / "reads", list(colours.predict(folder))
    with ray_session(None):
        photos = [Watched(photo.path, log=str(log), deaths=int(i == 5)) for i, photo in enumerate(Finder(folder))]
        interrupted = predict_on_ray(colours, photos, workers=2)
        assert list(islice(interrupted, 32)) == expected[:32]
        interrupted.close()
        earlier = len(log.read_text().splitlines())
        assert list(predict_on_ray(colours, photos, workers=2)) == expected
        assert not set(log.read_text().splitlines()[earlier:]) & {row.path for row in expected[:32]}

        fatal, good = predict_on_ray(colours, [Watched("fatal.png", log=str(log), deaths=99), photos[0]])
        assert (fatal.error, good) == ("reading it crashed the worker", expected[0])


def test_rows_hold_no_credentials(tmp_path, monkeypatch):
    fill(tmp_path, 1, colours=["red"])
    monkeypatch.setattr(remote, "_open", lambda _: (pyarrow.fs.LocalFileSystem(), str(tmp_path)))
    found = remote.find(["s3://key:secret@bucket/survey?region=x"], Finder([]))
    assert [photo.path for photo in found] == ["s3://bucket/survey/red/0.png"]
