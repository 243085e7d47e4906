import base64
import json

import pytest
from PIL import Image

from fewpix.encoders.encoder import open_encoder
from fewpix.methods import method_names
from tests.tiny import COLOURS, encoded, fill, picture

SPLITS = [f"test_{obj}_obj_{act}_act" for obj in ("seen", "unseen") for act in ("seen", "unseen")]


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    """Each picture has one colour in its crop and grey elsewhere. The last split's one problem has swapped queries."""
    root = tmp_path_factory.mktemp("bongard")
    sides = {}
    for colour in COLOURS:
        for number in range(7):
            whole = Image.new("RGB", (200, 160), "grey")
            whole.paste(picture(colour, number), (150, 0))
            content = encoded(whole, "JPEG")
            (root / f"{colour}{number}.jpg").write_bytes(content[:-40] if number == 3 else content)
        sides[colour] = [{"im_path": f"./{colour}{n}.jpg", "crop_bbox": [150, 0, 198, 40]} for n in range(7)]
    red, green, blue = sides.values()
    for split in SPLITS:
        problems = [[red, blue, "hold++red"], [green, red, 3, "hold++green"], [blue[2:], green, "hold++blue"]]
        if split == SPLITS[-1]:
            problems = [[red[:-1] + blue[-1:], blue[:-1] + red[-1:], "hold++red"]]
        (root / f"bongard_hoi_{split}.json").write_text(json.dumps(problems))
    (root / "descriptions.txt").write_text("".join(f"{path.name} A patch.\n" for path in root.glob("*.jpg")))
    return root


def test_the_headline_is_the_unweighted_mean_of_the_splits(cli, tiny, benchmark):
    result = cli("bongard", benchmark, "--images", benchmark, "--encoder", tiny, "--json").json
    assert (result["accuracy"], result["count"], list(result["splits"])) == (0.75, 20, SPLITS)


def test_every_method_runs_with_each_picture_encoded_once(cli, tiny, benchmark, cold_cache, monkeypatch):
    backend, calls = open_encoder(tiny).backend, []
    real = backend.images
    monkeypatch.setattr(backend, "images", lambda pixels, **rest: calls.extend(pixels) or real(pixels, **rest))
    options = ("--method", ",".join(method_names(bongard=True)), "--descriptions", benchmark / "descriptions.txt")
    file = benchmark / f"bongard_hoi_{SPLITS[0]}.json"
    results = cli("bongard", file, "--images", benchmark, "--encoder", tiny, "--hide-concept", "--json", *options).json
    imperfect = {each["method"]: each["accuracy"] for each in results["results"] if each["accuracy"] < 1}
    assert imperfect == {"zero-shot": 0.5, "clip-adapter": 0.5}  # these two have nothing to go by but text
    assert len(calls) == 21 + 7  # and the blank frames


def test_the_papers_supports_are_drawn_from_the_problems_and_feed_its_ablations(
    cli, tiny, benchmark, loopback, tmp_path
):
    def draw(request):
        """It paints every concept's positives in the colour of its negatives, and the other way round."""
        concept = request["prompt"].split()[-1]
        colour = (
            concept if "does not" in request["prompt"] else {"red": "blue", "green": "red", "blue": "green"}[concept]
        )
        pictures = (encoded(picture(colour, 100 * len(seen) + number)) for number in range(request["n"]))
        return 200, {"data": [{"b64_json": base64.b64encode(each).decode()} for each in pictures]}

    address, seen = loopback(draw)
    file, options = benchmark / f"bongard_hoi_{SPLITS[0]}.json", ("--encoder", tiny)
    cli("synth", "--problems", file, "-o", tmp_path, "--server", address, "--model", "m", "--keep", 12, *options)
    assert [request["prompt"] for request in seen[::3]][:2] == [
        "a photo that person hold red",
        "a photo that person does not hold red",
    ]
    command = ("bongard", file, "--images", benchmark, *options, "--ablation", "--backbones", tiny, "--json")
    plain, misled = (
        {each["title"]: each["accuracy"] for each in cli(*command, *more).json["results"]}
        for more in ((), ("--synthetic", tmp_path))
    )
    learning = ["tt-dna", "+ textual adapter", "+ query model", "+ both", f"tt-dna on {tiny}", f"tt-dna-f on {tiny}"]
    assert (list(plain), plain["zero-shot"]) == (["zero-shot", *learning], misled["zero-shot"])
    assert all(plain[title] > 0.8 and misled[title] <= 0.5 for title in learning)
    assert "drawn from the concept" in cli(*command, "--synthetic", tmp_path, "--hide-concept", code=1).err


def test_an_encoder_that_reads_no_text_needs_the_concept_hidden(cli, benchmark):
    command = ("bongard", benchmark, "--images", benchmark, "--encoder", "dinov2-s14", "--json")
    assert "Add --hide-concept" in cli(*command, code=1).err
    assert cli(*command, "--hide-concept").json["accuracy"] == 0.75


def test_a_missing_image_root_is_one_error(cli, benchmark, tmp_path):
    err = cli("bongard", benchmark, "--images", tmp_path / "nowhere", code=1).err
    assert err.startswith("Error: 21 of 21 pictures are not under")
    assert err.count("\n") == 1


@pytest.mark.parametrize("concept", [(), ("--concept", "hold red")])
def test_a_problem_of_ones_own(cli, tiny, examples, tmp_path, concept):
    queries = fill(tmp_path, 1, first=70, colours=("blue", "red"))
    sides = ("--positives", examples / "red", "--negatives", examples / "blue")
    assert [row["label"] for row in cli("bongard", queries, *sides, "--encoder", tiny, *concept).rows] == [
        "negative",
        "positive",
    ]


def test_ones_own_problem_takes_synthetic_supports(cli, tiny, examples, tmp_path):
    queries, drawn = fill(tmp_path / "queries", 1, colours=["green"]), fill(tmp_path / "drawn", 8, colours=["green"])
    command = ("bongard", queries, "--positives", examples / "red", "--negatives", examples / "blue", "--encoder", tiny)
    for side in ("positive", "negative"):
        next(drawn.iterdir()).rename(drawn / side)
        assert [row["label"] for row in cli(*command, "--method", "tt-dna", "--synthetic", drawn).rows] == [side]
