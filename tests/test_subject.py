"""Finding the subject on a shared background, with the real encoders and through every interface."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import fewpix
from fewpix.classifier.choosing import Chooser
from fewpix.classifier.tasks import FitOptions
from fewpix.datasets.labelled import read_labelled
from fewpix.encoders.backends.openvino import OpenVinoBackend
from fewpix.encoders.encoder import open_encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import Pass, SubjectPass
from fewpix.encoders.subject import DEPTHS, Background, crop_edges, crop_share, locate, patch_tokens
from fewpix.encoders.survey import survey
from fewpix.images.find import Finder
from fewpix.images.photo import Box, Photo
from fewpix.page.pictures import picture_of
from tests.conftest import SAMPLE, use_cache
from tests.scenes import SIDE, SIZE, SUBJECTS, fill_with_scenes, ground, scene
from tests.serving import read_folder, serving, workbench


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    root = tmp_path_factory.mktemp("field")
    fill_with_scenes(root / "examples", range(2))
    fill_with_scenes(root / "photos", range(2, 8))
    return root


@pytest.fixture(scope="module")
def fitted(field):
    fewpix.fit(field / "examples", unlabelled=field / "photos").save(field / "a.fewpix")
    return fewpix.load(field / "a.fewpix")


def peak(heat):
    return (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5)[::-1] / heat.shape[::-1]


def test_the_subjects_features_follow_their_equation():
    rng = np.random.default_rng(0)
    grids = list(rng.normal(size=(3, 6, 9, 8)).astype(np.float32))
    normed = [(grid - grid.mean(-1, keepdims=True)) / grid.std(-1, keepdims=True) for grid in grids]
    tokens = np.concatenate(normed, -1).reshape(54, 24) / 24**0.5
    centroids = (0.5 * tokens[::5]).astype(np.float16)
    distances = np.linalg.norm(tokens[:, None] - centroids, axis=-1)
    blend = np.exp(-(distances**2) / (2 * 0.03))
    novelty, residuals = distances.min(1), tokens - blend @ centroids / blend.sum(1, keepdims=True)
    weights = np.exp(novelty / (0.4 * 0.2)) * (novelty >= np.sort(novelty)[-32])
    found = locate(grids, Background(centroids, spread=0.2))
    np.testing.assert_allclose(found.novelty, novelty, atol=1e-4)
    np.testing.assert_allclose(found.features, 24**0.5 * weights @ residuals / weights.sum(), atol=1e-3)


def test_the_box_is_round_the_novel_patches():
    plain, odd = np.random.default_rng(0).normal(size=(2, 8)).astype(np.float32)
    grid = np.tile(plain, (10, 20, 1))
    grid[3, 12:17] = 0.7 * odd + 0.3 * plain
    grid[3, 14] = odd
    background = Background(patch_tokens([plain[None]] * 3).astype(np.float16), spread=0.2)
    box = locate([grid] * 3, background).box
    np.testing.assert_allclose(box, [14.5 / 20, 3.5 / 10, 0.04, 0.5 / 10], atol=0.006)


@given(st.tuples(*[st.floats(0, 1)] * 2, *[st.floats(0.009, 0.5)] * 2), st.tuples(*[st.integers(1, 20_000)] * 2))
def test_a_crop_is_never_empty_nor_outside_the_picture(box, size):
    box = np.array(box)
    left, top, right, bottom = crop_edges(box, np.array(size))
    assert 0 <= left < right <= size[0]
    assert 0 <= top < bottom <= size[1]
    assert min(right - left, bottom - top) >= crop_share(box) * min(size) - 0.01


def test_a_small_subject_is_labelled_from_a_close_up(fitted, field):
    assert [(each.background is not None, each.close_up) for each in fitted.passes] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    assert "at 448 pixels" in fitted.looks_at
    alone = fewpix.fit(field / "examples", unlabelled=field / "photos", encoder="siglip2-b16")
    assert alone.looks_at == "whole photos (siglip2-b16)"
    assert fitted.evaluate(field / "photos").accuracy == 1


def test_examples_from_one_burst_with_names_that_say_nothing(field):
    def burst(subject):
        frame = np.asarray(scene(subject, 0)[0])
        return [(frame * light).astype(np.uint8) for light in (1, 0.98, 0.96)]

    taught = fewpix.fit({str(n): burst(name) for n, name in enumerate(SUBJECTS)}, unlabelled=field / "photos")
    assert taught.evaluate({str(n): field / "photos" / name for n, name in enumerate(SUBJECTS)}).accuracy > 0.85


@pytest.mark.parametrize("folder", ["copies", "a burst"])
def test_a_folder_of_one_scene_leaves_the_background_to_the_examples(field, folder):
    frame = np.asarray(scene("cat", 9)[0])
    photos = [(frame * (1 - 0.004 * n * (folder == "a burst"))).astype(np.uint8) for n in range(16)]
    chooser = Chooser(None, read_labelled(field / "examples"), list(Finder(photos)), FitOptions())
    surveyed, _, found = chooser.survey(open_encoder("dinov2-s14"))
    assert (len(surveyed), found.shares_background) == (7, True)


def test_the_enlarged_look_never_uses_eight_bits(fitted, field):
    examples, photos = read_labelled(field / "examples"), list(Finder(field / "photos"))
    locator = Chooser(Pass(open_encoder("siglip2-b16")), examples, photos, FitOptions(), int8=True).choose().passes[0]
    assert (locator.encoder.weights.resize.width, locator.encoder.int8) == (448, False)


def test_photos_that_share_no_background_pay_for_none():
    assert fewpix.fit(SAMPLE / "examples", unlabelled=SAMPLE / "photos").looks_at == "whole photos (siglip2-b16)"
    assert fewpix.fit(classes="cat,dog").looks_at == "whole photos (siglip2-b16)"


def test_a_survey_needs_enough_distinct_readable_photos(field):
    encoder, photos = open_encoder("dinov2-s14"), list(Finder(field / "photos"))
    assert survey(encoder, [*photos[:5], photos[0], Photo("missing.jpg"), Photo("", b"text")], range(8)) is None
    assert survey(encoder, photos[:6], range(6)).shares_background


def test_a_camera_that_took_few_of_the_photos_has_its_background_learned_too():
    other = Image.open(SAMPLE / "examples/grass/grass1.jpg").resize(SIZE)
    frames = [scene("cat", number) for number in range(20)]
    for number in range(4):
        wall, middle = other.convert("RGB"), frames[number][1]
        corner = (middle * SIZE - SIDE / 2).astype(int)
        wall.paste(frames[number][0].crop(np.append(corner, corner + SIDE).tolist()), tuple(corner.tolist()))
        frames[number] = wall, middle
    encoder, photos = open_encoder("dinov2-s14"), [Photo("", frame) for frame, _ in frames]
    background = survey(encoder, photos, range(20)).background
    for output, (_, middle) in zip(encoder.with_patches(photos[:6], DEPTHS), frames, strict=False):
        np.testing.assert_allclose(locate(output.patches, background).box[:2], middle, atol=SIDE / SIZE[0])


def test_an_answer_depends_only_on_the_classifier_and_the_photo(fitted, field, tmp_path, monkeypatch):
    paths = [field / "photos" / subject / "3.jpg" for subject in SUBJECTS]
    cached = fitted.probabilities(paths)
    use_cache(monkeypatch, tmp_path / "cold")
    assert (fitted.probabilities(paths[::-1])[::-1] == cached).all()


def test_the_close_up_follows_rotation_and_boxes_and_any_size(fitted, tmp_path):
    frame, middle = scene("coffee", 20)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    frame.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.jpg", exif=exif, quality=90)
    wide = Image.new("RGB", (2 * SIZE[0], SIZE[1]))
    wide.paste(frame, (SIZE[0], 0))
    photos = [tmp_path / "turned.jpg", Photo("", wide, Box(SIZE[0], 0, 2 * SIZE[0], SIZE[1]))]
    assert [row.label for row in fitted.predict(photos)] == ["coffee"] * 2
    for photo in photos:
        np.testing.assert_allclose(peak(fitted.heatmap(photo)), middle, atol=SIDE / SIZE[1])
    assert [row.error for row in fitted.predict(Image.new("RGB", size) for size in ((1, 1), (3000, 2)))] == [None] * 2


def test_a_photo_that_changes_before_its_close_up_is_an_error(fitted):
    class Changing(Photo):
        def read(self):
            return scene("cat", next(numbers))[0]

    numbers = iter([30, 31])
    assert next(fitted.predict(Changing("a.jpg"))).error == "it changed while it was being read"


def test_heat_maps_are_drawn_for_equal_names_and_never_among_the_photos(cli, fitted, field, tmp_path):
    paths = [field / "photos" / subject / "4.jpg" for subject in SUBJECTS[:2]]
    (broken := tmp_path / "broken.jpg").touch()
    assert len(cli("predict", field / "a.fewpix", *paths, broken, "--heatmaps", tmp_path / "maps").rows) == 3
    for subject in SUBJECTS[:2]:
        (path,) = (tmp_path / "maps" / subject).iterdir()
        red, green, blue = np.asarray(Image.open(path), float).transpose(2, 0, 1)
        np.testing.assert_allclose(peak(red + green - 2 * blue), scene(subject, 4)[1], atol=SIDE / SIZE[1])
    (tmp_path / "maps/cat").rename(tmp_path / "maps/stale")
    cli("predict", field / "a.fewpix", *paths, "--heatmaps", tmp_path / "maps")
    assert sorted(path.parent.name for path in tmp_path.glob("maps/*/*")) == ["cat", "coffee"]
    inside = cli("predict", field / "a.fewpix", field / "photos", "--heatmaps", field / "photos/maps", code=1)
    assert "would be read again" in inside.err


def test_a_frame_where_nothing_stands_out_has_a_faint_map(fitted):
    assert fitted.heatmap(ground(np.random.default_rng(99))).max() < 0.5 < fitted.heatmap(scene("cat", 3)[0]).max()


def test_without_a_background_the_heat_map_follows_the_label():
    frame = Image.new("RGB", (600, 400), "grey")
    for name, corner in (("cat5", (20, 20)), ("coffee5", (360, 210))):
        frame.paste(Image.open(SAMPLE / f"photos/{name}.jpg").resize((220, 170)), corner)
    named = fewpix.fit(classes="cat,coffee,rocket")
    assert (peak(named.heatmap(frame, "cat")) < 0.45).all()
    assert (peak(named.heatmap(frame, "coffee")) > 0.55).all()
    with pytest.raises(fewpix.FewpixError, match="of one photo"):
        named.heatmap(SAMPLE / "photos")


def test_the_export_finds_the_subject_too(cli, fitted, field, tmp_path):
    cli("export", field / "a.fewpix", "-o", tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    pictures = [np.asarray(Image.open(field / "photos" / subject / "5.jpg")) for subject in SUBJECTS]
    answers = np.stack([session.run(None, {"image": each})[0] for each in pictures])
    assert [fitted.classes[best] for best in answers.argmax(1)] == list(SUBJECTS)
    np.testing.assert_allclose(answers, fitted.probabilities(pictures), atol=0.05)


def test_the_api_and_ray_give_the_same_rows(cli, fitted, field, tmp_path):
    photos = list(Finder(field / "photos"))[::6]
    expected = list(fitted.predict(photos))
    command = ["predict", field / "a.fewpix", *(photo.path for photo in photos), "-o"]
    cli(*command, tmp_path / "local.csv")
    on_ray = [sys.executable, "-m", "fewpix", *command, tmp_path / "ray.csv", "--ray", "--workers", "1"]
    subprocess.run(on_ray, check=True, timeout=200)
    assert (tmp_path / "ray.csv").read_text() == (tmp_path / "local.csv").read_text()
    with serving(field / "a.fewpix", cwd=field) as api:
        answers = api.post("/predict", files=[("file", Path(photo.path).read_bytes()) for photo in photos]).json()
    assert [(each["label"], each["confidence"]) for each in answers] == [
        (row.label, row.confidence) for row in expected
    ]


def test_the_page_finds_the_subject_and_a_correction_encodes_nothing(fitted, field, tmp_path, monkeypatch):
    folder = shutil.copytree(field / "photos", tmp_path / "photos")
    bench = workbench(tmp_path / "project", {name: field / "examples" / name / "0.jpg" for name in SUBJECTS})
    assert "shared background" not in bench.classifier().looks_at
    rows = read_folder(bench, folder).answers.rows
    assert np.mean([row.label == Path(row.path).parent.name for row in rows]) > 0.85
    assert bench.classifier().looks_at == fitted.looks_at

    shutil.rmtree(folder)
    monkeypatch.delattr(OpenVinoBackend, "images")
    bench.project.record({"do": "label", "labels": {picture_of(bench.folder.seen[0].id): ["cat"]}})
    assert bench.classifier().report.counts == [2, 1, 1]


def test_without_a_folder_the_page_goes_by_its_examples_background(field, tmp_path):
    assert "shared background" in workbench(tmp_path, field / "examples").classifier().looks_at


def test_a_second_encoder_is_added_where_the_names_leave_room_for_it():
    def encoders(names):
        examples = {name: SAMPLE / "examples" / subject for name, subject in zip(names, SUBJECTS, strict=True)}
        return [each.encoder for each in fewpix.fit(examples, shots=1).passes]

    assert encoders("123") == ["dinov2-s14", "siglip2-b16"]
    assert encoders(SUBJECTS) == ["siglip2-b16"]


def test_a_draft_before_the_classifier_leaves_its_close_up_where_it_was(fitted, field, tmp_path, monkeypatch):
    photos, small = list(Finder(field / "photos"))[::2], open_encoder("dinov2-s14", size=112)
    draft = SubjectPass(small, background=survey(small, photos, list(range(len(photos)))).background)
    plain = fitted.extractor.images(photos[:2])
    use_cache(monkeypatch, tmp_path / "cold")
    drafted = Extractor((draft, *fitted.extractor.passes)).images(photos[:2])
    assert (drafted[:, draft.section.width :] == plain).all()


def test_few_large_subjects_on_a_plain_ground_go_by_whole_frames(monkeypatch):
    def cut_out(name, number):
        frame = Image.new("RGB", (224, 224), "white")
        frame.paste(Image.open(SAMPLE / f"examples/{name}/{name}{number}.jpg").resize((130, 130)), (15 * number, 40))
        return frame

    def finds_subject():
        examples = {name: [cut_out(name, number) for number in range(1, 5)] for name in ("cat", "coffee", "grass")}
        return fewpix.fit(examples).passes[0].background is not None

    assert not finds_subject()
    monkeypatch.setattr("fewpix.classifier.choosing._PLAIN_MARGIN", -1)
    assert finds_subject()
