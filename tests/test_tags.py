import json
from itertools import combinations

import numpy as np
import onnxruntime
import pandas
import pytest
from PIL import Image

import fewpix
from fewpix.datasets.labelled import read_labelled
from fewpix.datasets.tagged import UNSTATED, read_tagged
from fewpix.deploy.export import export
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.patch_names import Queries, match
from fewpix.images.photo import Photo
from fewpix.sklearn import FewpixClassifier
from tests.conftest import SAMPLE
from tests.serving import serving
from tests.tiny import COLOURS, picture

THINGS = {"cat": (20, 20), "coffee": (230, 200)}
LISTS = {"a.jpg": ["cat", "red fox"], "b.jpg": ["red fox"], "c.jpg": []}
SHEETS = {
    "lists": "path,label\na.jpg,cat; Red_Fox;\nb.jpg,red fox\nc.jpg,\n",
    "semicolons": 'File;Tags\r\na.jpg;"cat;red fox"\r\nb.jpg;red fox\r\nc.jpg;\r\n',
    "repeated rows": "path,label\na.jpg,cat\nb.jpg,red fox\na.jpg,red fox\nc.jpg,\n",
    "one-hot": "filename, cat, red fox,site\na.jpg, 1, 1,north\nb.jpg, 0, 1,north\nc.jpg, 0, 0,south\n",
    "numbers": "path;cat;red fox\na.jpg;1,0;1.00E+00\nb.jpg;0,0;1\nc.jpg;0;0\n",
    "ticks": "path,cat,red fox\na.jpg,x,X\nb.jpg,,x\nc.jpg,,\n",
}


def collage(things, number=5):
    """Small pictures of things, on grass."""
    frame = Image.open(SAMPLE / "photos/grass5.jpg").convert("RGB").resize((400, 400))
    for thing in things:
        frame.paste(Image.open(SAMPLE / f"photos/{thing}{number}.jpg").resize((150, 150)), THINGS[thing])
    return frame


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each photo is named by its things."""
    home = tmp_path_factory.mktemp("collages")
    for things in ([], ["cat"], ["coffee"], ["cat", "coffee"]):
        collage(things).save(home / f"{'+'.join(things) or 'none'}.png")
    return home


@pytest.fixture(scope="module")
def by_names(tmp_path_factory):
    fewpix.fit(classes=list(THINGS), tags=True).save(path := tmp_path_factory.mktemp("tags") / "tags.fewpix")
    return path


@pytest.mark.parametrize("form", SHEETS)
def test_every_form_of_sheet_gives_the_same_tags(tmp_path, form):
    (tmp_path / "tags.csv").write_text(SHEETS[form], newline="")
    tagged = read_tagged(tmp_path / "tags.csv")
    assert [name.lower().replace("_", " ") for name in tagged.classes] == ["cat", "red fox"]
    assert [photo.path for photo in tagged.photos] == [str(tmp_path / name) for name in LISTS]
    assert tagged.truth.tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize("form", SHEETS)
def test_without_the_option_a_sheet_of_tags_names_it(tmp_path, form):
    more = "d.jpg,cat\nd.jpg,red fox\n" * (form == "repeated rows")
    (tmp_path / "tags.csv").write_text(SHEETS[form] + more, newline="")
    with pytest.raises(fewpix.FewpixError, match=r"a.jpg several classes. Fit with --tags"):
        read_labelled(tmp_path / "tags.csv")


def test_taxonomies_and_one_hot_sheets_with_one_class_each_are_no_tags(tmp_path):
    (tmp_path / "a.csv").write_text("path,label\na.jpg,aves;corvidae\nb.jpg,aves;paridae\n")
    assert read_labelled(tmp_path / "a.csv").classes == ["aves;corvidae", "aves;paridae"]
    (tmp_path / "a.csv").write_text("filename,glass,metal\na.jpg,0,1\nb.jpg,1,0\n")
    assert [name for _, name in read_labelled(tmp_path / "a.csv").pairs()] == ["metal", "glass"]


def test_names_alone_find_small_things(cli, by_names, folder, tmp_path):
    outcome = cli("predict", by_names, folder, "--probabilities", "--sort-into", tmp_path / "sorted")
    assert [row["label"] for row in outcome.rows] == ["cat;coffee", "cat", "coffee", ""]
    for row in outcome.rows:
        shares = [float(row[f"p_{name}"]) for name in THINGS]
        assert float(row["confidence"]) == pytest.approx(np.prod([max(p, 1 - p) for p in shares]), abs=0.05)
    sorted_into = {path.name: len(list(path.iterdir())) for path in (tmp_path / "sorted").glob("[!.]*")}
    assert sorted_into == {"cat": 2, "coffee": 2, "_untagged": 1}


def test_one_name_is_a_filter_and_its_heat_map_shows_the_thing(folder):
    cats = fewpix.fit(classes=["cat"], tags=True)
    assert [list(row.tags) for row in cats.predict(folder)] == [["cat"], ["cat"], [], []]
    heat = cats.heatmap(folder / "cat+coffee.png", "cat")
    assert heat[:7, :7].sum() > 0.7 * heat.sum()
    assert next(cats.predict(Image.new("RGB", (99, 99)))).unknown


@pytest.mark.parametrize("negative", ["something else", "no cat"])
def test_a_catch_all_class_is_the_absence_of_the_others(folder, negative):
    rows = fewpix.fit(classes=["cat", negative]).predict(folder)
    assert [(row.label, row.unknown) for row in rows] == [("cat", False)] * 2 + [(negative, False)] * 2


def test_a_photo_of_equal_patches_matches_as_its_whole_frame_does():
    """Attention over equal tokens is each token alone, so the patch head must give the encoder's own feature."""
    import open_clip
    import torch

    encoder = open_encoder()
    trunk = open_clip.create_model(f"local-dir:{encoder.weights.folder}").visual.trunk.eval()
    (output,) = encoder.with_patches([Photo(str(SAMPLE / "photos/cat5.jpg"))], [1])
    token = output.patches[0][7, 7]
    with torch.no_grad():
        expected = trunk.attn_pool(trunk.norm(torch.from_numpy(token)[None, None]))[0].numpy()
    queries = Queries(tuple("abc"), np.eye(3, 768, dtype=np.float32))
    found = match(np.tile(token, (14, 14, 1)), expected, encoder.weights, queries).scores
    np.testing.assert_allclose(found, np.tile(expected[:3] / np.linalg.norm(expected), 2), atol=2e-3)


def test_eval_audit_the_api_and_the_export_agree(cli, by_names, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truths = {str(path): path.stem.replace("+", ";") for path in sorted(folder.iterdir())}
    pandas.DataFrame({"path": truths.keys(), "truth": truths.values()}).to_csv("checked.csv", index=False)
    found = cli("eval", by_names, "checked.csv", "--json", "--report", "report.html").json
    assert (found["mean_average_precision"], found["f1"], found["accuracy"], found["count"]) == (1, 1, 1, 4)
    cli("predict", by_names, folder, "-o", "rows.csv")
    audit = cli("audit", "rows.csv", "--checked", "checked.csv", "--json").json
    assert (audit["accuracy"]["low"], audit["counts"]["cat"]) == (1, {"estimate": 2, "low": 2, "high": 2})

    both = folder / "cat+coffee.png"
    (row,) = fewpix.load(by_names).predict(both, probabilities=True)
    with serving(by_names, "--project", "project", cwd=tmp_path) as api:
        (answer,) = api.post("/predict", files={"file": both.read_bytes()}).json()
    assert (answer["label"], answer["tags"]) == ("cat;coffee", row.tags)
    export(fewpix.load(by_names), "tags.onnx")
    session = onnxruntime.InferenceSession("tags.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["tag_cut"]) == 0.4
    (shares,) = session.run(["probabilities"], {"image": np.asarray(Image.open(both))})
    np.testing.assert_allclose(shares, list(row.probabilities.values()), atol=0.05)


def test_a_folders_photos_may_have_the_other_tags():
    examples = {"cat": [collage(["cat", "coffee"], n) for n in (6, 7, 8)], "coffee": [collage(["coffee"], 6)]}
    assert read_tagged(examples).truth.tolist() == [[1, UNSTATED]] * 3 + [[UNSTATED, 1]]
    assert next(fewpix.fit(examples, tags=True).predict(collage(["cat", "coffee"]))).label == "cat;coffee"


def stripes(colours, seed):
    """A third of the picture for each colour, and grey for those that it lacks."""
    parts = [picture(name if name in colours else (120, 120, 120), seed, (16, 48)) for name in COLOURS]
    return np.hstack(parts)


def test_the_estimator_learns_tags_from_examples_alone(tiny):
    sets = [colours for count in range(4) for colours in combinations(COLOURS, count)]
    y = pandas.DataFrame([[name in colours for name in COLOURS] for colours in sets * 5], columns=list(COLOURS))
    fitted = FewpixClassifier(encoder=tiny).fit([stripes(colours, n) for n, colours in enumerate(sets * 5)], y)
    assert fitted.classifier_.classes == list(COLOURS)
    assert (fitted.predict([stripes(colours, 99) for colours in sets]) == y[:8].to_numpy()).mean() > 0.9


def test_a_sheet_corrects_a_grown_classifiers_tags(tiny, examples):
    red, blue = sorted(examples.glob("red/*")), sorted(examples.glob("blue/*"))
    old = fewpix.fit(
        pandas.DataFrame({"path": red + blue, "label": ["red"] * 8 + ["blue"] * 8}), tags=True, encoder=tiny
    )
    assert fewpix.fit(pandas.DataFrame({"path": red[:2], "label": ["blue", ""]}), base=old).report.counts == [9, 6]
    with pytest.raises(fewpix.FewpixError, match="Add photos without it"):
        fewpix.fit({"red": red}, tags=True, encoder=tiny)
    with pytest.raises(fewpix.FewpixError, match=r"line 4: '\?' under 'red'"):
        fewpix.fit(pandas.DataFrame({"path": red[:3], "red": ["x", "x", "?"]}), tags=True, encoder=tiny)


def test_tags_grow_by_a_name_when_the_old_photos_are_gone(folder):
    old = fewpix.fit({"cat": [collage(["cat"], n) for n in (6, 7)]}, tags=True)
    grown = fewpix.fit(classes=["coffee"], base=old)
    assert (grown.classes, grown.report.counts) == (["cat", "coffee"], [2, 0])
    assert [row.label for row in grown.predict(folder)] == ["cat;coffee", "cat", "coffee", ""]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["type_b"]}, "says nothing"),
        ({"classes": ["a;b", "cat"]}, "which separates tags"),
        ({"classes": ["cat"], "method": "zero-shot"}, "not made for tags"),
        ({"classes": ["cat"], "encoder": "dinov2-s14"}, "every tag needs examples"),
        ({"classes": [f"kind {number}" for number in range(1001)]}, "limit is 1,000 tags"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(fewpix.FewpixError, match=message):
        fewpix.fit(tags=True, **options)
