import json

import pytest

from fewpix.research.bench import Bench
from tests.tiny import COLOURS, fill


@pytest.fixture
def data(tmp_path):
    fill(tmp_path / "data/eurosat/2750", 10)
    parts = {"train": range(4), "val": range(4, 6), "test": range(6, 10)}
    split = {
        part: [[f"{c}/{n}.png", i, c] for i, c in enumerate(COLOURS) for n in some] for part, some in parts.items()
    }
    (tmp_path / "data/eurosat/split_zhou_EuroSAT.json").write_text(json.dumps(split))
    (tmp_path / "texts/eurosat").mkdir(parents=True)
    for colour in COLOURS:
        (tmp_path / f"texts/eurosat/{colour}.txt").write_text(
            "".join(f"{colour}/{n}.png All {colour}.\n" for n in range(4))
        )
    return tmp_path / "data"


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_it_writes_a_table_json_and_plots_and_resumes(cli, tiny, data, tmp_path, monkeypatch):
    command = (
        "bench",
        data,
        "-o",
        tmp_path / "out",
        "--encoders",
        tiny,
        "--methods",
        "auto,linear-probe",
        "--shots",
        "1,2",
    )
    first = cli(*command).out
    assert f"| eurosat | {tiny} | auto | 100.0 | 100.0 |" in first
    assert [(each["count"], each["validation"]) for each in results(tmp_path / "out")] == [(12, True)] * 12
    assert len(list((tmp_path / "out").glob("eurosat-*.png"))) == 1
    monkeypatch.delattr(Bench, "_measure")
    assert cli(*command).out == first == (tmp_path / "out/results.md").read_text()


@pytest.mark.parametrize("validation", ["--validation", "--no-validation"])
def test_settings_do_not_depend_on_test_labels(cli, tiny, data, tmp_path, validation):
    file, chosen = data / "eurosat/split_zhou_EuroSAT.json", []
    for _ in range(2):
        options = ("--methods", "tip,gda,lamp,linear-probe", "--shots", 2, "--seeds", 1, validation)
        cli("bench", data, "-o", tmp_path / "out", "--encoders", tiny, *options)
        chosen.append([each["chosen"] for each in results(tmp_path / "out")])
        split = json.loads(file.read_text())
        split["test"] = [[path, (label + 1) % 3, list(COLOURS)[(label + 1) % 3]] for path, label, _ in split["test"]]
        file.write_text(json.dumps(split))
    assert chosen[0] == chosen[1]
    assert results(tmp_path / "out")[-1]["accuracy"] == 0


def test_the_ablations(cli, tiny, data, tmp_path):
    options = (
        "--encoders",
        tiny,
        "--methods",
        "idea",
        "--shots",
        2,
        "--seeds",
        1,
        "--descriptions",
        tmp_path / "texts",
    )
    cli("bench", data, "-o", tmp_path / "out", "--ablations", *options)
    chosen = {each["variant"]: each["chosen"] for each in results(tmp_path / "out")}
    assert len(chosen) == 1 + 18 + 4
    assert chosen["α = 0.8"] == {"mix": 0.8, "sharpness": 2, "cache_weight": 2.75}


def test_a_missing_set_stops_it_at_once(cli, data):
    assert "caltech-101 is missing. Its list belongs at" in cli("bench", data, "--sets", "all", code=1).err


def test_names_that_repeat_or_are_numbers_are_taken_as_they_are(cli, tiny, data, tmp_path):
    index = data / "eurosat/split_zhou_EuroSAT.json"
    index.write_text(index.read_text().replace('"red"', '"707-320"').replace('"green"', '"blue"'))
    cli("bench", data, "-o", tmp_path, "--encoders", tiny, "--methods", "zero-shot,auto", "--shots", 4, "--seeds", 1)
    assert results(tmp_path)[1]["accuracy"] == 1
