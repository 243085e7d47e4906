"""Labelling a detector's boxes, and writing them back."""

import json

import pandas
import pytest
from PIL import Image

import fewpix
from fewpix.datasets import boxes
from fewpix.datasets.table import read_table
from fewpix.output.reading import read_rows
from tests.tiny import picture

LEFT, RIGHT, WHOLE = [0, 0, 0.5, 1], [0.5, 0, 0.5, 1], [0, 0, 1, 1]
CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}


@pytest.fixture
def survey(tmp_path):
    """`site/a.png` is red on the left and blue on the right, and is stored on its side."""
    whole, exif = Image.new("RGB", (96, 40)), Image.Exif()
    whole.paste(picture("red", 3)), whole.paste(picture("blue", 3), (48, 0))
    exif[0x0112] = 6
    (tmp_path / "survey/site").mkdir(parents=True)
    whole.rotate(90, expand=True).save(tmp_path / "survey/site/a.png", exif=exif)
    picture((255, 255, 255)).save(tmp_path / "survey/white.png")
    return tmp_path / "survey"


@pytest.fixture
def predict(cli, saved, survey, tmp_path):
    def run(document, *options, code=0):
        (tmp_path / "boxes.json").write_text(json.dumps(document))
        return cli("predict", saved, survey, "--boxes", tmp_path / "boxes.json", *options, code=code)

    return run


def found(box, category="1", conf=0.9, **more):
    return {"category": category, "conf": conf, "bbox": box, **more}


def batch(*images, **more):
    return {"info": {"format_version": "1.4"}, "detection_categories": CATEGORIES, "images": list(images), **more}


def test_every_box_and_every_frame_without_one_gets_a_row(predict):
    boxes = [found(LEFT), found(WHOLE, conf=0.01), found(RIGHT), found(LEFT, "2", 0.7), found(RIGHT, "3", 0.6)]
    failed = {"file": "b.png", "failure": "Failure image access", "detections": None}
    outcome = predict(batch({"file": "site\\a.png", "detections": boxes}, failed))
    assert [(row["label"], row["detected"], row["left"]) for row in outcome.rows] == [
        ("red", "animal", "0.0"),
        ("blue", "animal", "0.5"),
        ("person", "person", "0.0"),
        ("vehicle", "vehicle", "0.5"),
        ("", "", ""),
    ]
    assert "boxes.json: 1 photo." in outcome.err
    (row,) = predict(batch({"file": "white.png", "detections": [found(WHOLE, conf=0.05)]})).rows
    assert (row["label"], row["confidence"]) == ("empty", "0.95")


def test_people_are_classified_only_on_request(predict):
    document = batch({"file": "site/a.png", "detections": [found(LEFT), found(RIGHT, "2")]})
    assert [row["label"] for row in predict(document, "--box-categories", "person").rows] == ["animal", "blue"]
    assert "no category 'bird'" in predict(document, "--box-categories", "bird", code=1).err


def test_a_file_is_written_back_with_its_classifications_and_within_the_formats_rules(predict, tmp_path):
    images = [
        {
            "file": "site/a.png",
            "detections": [found(LEFT, classifications=[["1", 1.0], ["0", 0.3]]), found(RIGHT, "2")],
        },
        {"file": "white.png", "detections": [found(WHOLE)]},
    ]
    earlier = {
        "classification_categories": {"0": "deer", "1": "red"},
        "classification_category_descriptions": {"0": "cervidae", "1": ""},
    }
    predict(batch(*images, **earlier), "-o", tmp_path / "out.json")
    written = json.loads((tmp_path / "out.json").read_text())
    names = written["classification_categories"]
    given = [
        [names[number] for number, _ in each.get("classifications", ())]
        for image in written["images"]
        for each in image["detections"]
    ]
    assert given == [["red", "red", "deer"], [], ["unknown"]]
    assert written["classification_category_descriptions"].keys() == names.keys()
    assert all(map(str.isdecimal, names))


def test_speciesnets_predictions(predict, survey):
    document = {
        "predictions": [{"filepath": str(survey / "site/a.png"), "detections": [found(RIGHT), found(LEFT, "2")]}]
    }
    assert [row["label"] for row in predict(document).rows] == ["blue", "person"]


def test_coco_boxes_in_pixels_or_relative(predict):
    images = [{"id": 7, "file_name": "site/a.png", "width": 96, "height": 40}]
    annotations = [{"image_id": 7, "bbox": box} for box in ([48, 0, 48, 40], [500, 0, 9, 9], None)]
    rows = predict({"images": images, "annotations": [*annotations, {"image_id": 7, "bbox_relative": LEFT}]}).rows
    assert [(row["label"], "outside" in row["error"]) for row in rows] == [("blue", False), ("", True), ("red", False)]
    assert "has no boxes" in predict({"images": images, "annotations": annotations[2:]}, code=1).err


def test_coco_rows_keep_the_size_that_their_boxes_were_measured_on(predict, cli, saved, tmp_path):
    images = [{"id": 7, "file_name": "site/a.png", "width": 192, "height": 80}]
    annotations = [{"image_id": 7, "bbox": box} for box in ([0, 0, 96, 80], [96, 0, 96, 80])]
    predict({"images": images, "annotations": annotations}, "-o", rows := tmp_path / "rows.csv")
    cli("audit", rows, "-o", sheet := tmp_path / "audit.csv")
    frame = pandas.DataFrame(read_rows(rows))
    for source in (rows, sheet, frame):
        assert {entry.photo.box.frame for entry in read_table(source).entries} == {(192, 80)}
    assert cli("eval", saved, rows, "--json").json["accuracy"] == 1


def test_rows_for_photos_that_are_gone_never_replace_good_ones(predict, survey, tmp_path):
    images = [{"file": "site/a.png", "detections": [found(LEFT)] * 5}, {"file": "white.png", "detections": []}]
    predict(batch(*images), "-o", rows := tmp_path / "rows.csv")
    (survey / "site/a.png").unlink()
    assert "5 of the 6 rows that would replace" in predict(batch(*images), "-o", rows, code=1).err
    assert rows.read_text().count(",red,") == 5


def test_other_files_and_those_past_the_limit_are_refused(predict, monkeypatch):
    assert "another format" in predict([], code=1).err
    monkeypatch.setattr(boxes, "MAX_BYTES", 10)
    assert "larger than the limit" in predict(batch(), code=1).err


def test_our_own_box_rows_teach_and_score_as_crops_without_the_detectors(predict, cli, tiny, saved, tmp_path):
    document = batch({"file": "site/a.png", "detections": [found(LEFT), found(RIGHT), found(WHOLE, "2")]})
    predict(document, "-o", rows := tmp_path / "rows.csv")
    scored = cli("eval", saved, rows, "--json").json
    assert (scored["accuracy"], scored["count"]) == (1, 2)
    taught = fewpix.fit(rows, encoder=tiny)
    assert [row.label for row in taught.predict([picture("red"), picture("blue")])] == ["red", "blue"]
    assert taught.classes == ["blue", "red"]
