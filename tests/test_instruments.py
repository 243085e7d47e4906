"""The pictures that thermal cameras, satellites and microscopes write."""

import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fewpix
from fewpix.images.decode import decode
from fewpix.images.photo import Photo
from fewpix.images.rendering import Raster, Rendering, learn_scales
from tests.conftest import ROOT, SAMPLE
from tests.tiny import COLOURS, picture

CAT = np.asarray(Image.open(SAMPLE / "examples/cat/cat1.jpg").crop((0, 0, 190, 120)))
GREY = CAT.mean(2)
INFRARED = np.dstack([CAT, 255 - GREY, GREY])


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def shown(content, **rendering):
    return np.asarray(decode(Photo("", content, rendering=Rendering(**rendering)), 224), float)


def likeness(content, expected, **rendering):
    """One for pictures that differ only in their scale. Clipping and flattening lower it."""
    pixels = shown(content, **rendering)
    assert pixels.std() > 20
    return np.corrcoef(pixels.ravel(), np.broadcast_to(np.atleast_3d(expected), pixels.shape).ravel())[0, 1]


def test_a_thermal_frame_keeps_its_contrast():
    assert likeness(tiff((29_300 + 2 * GREY).astype("u2")), GREY) > 0.999


@pytest.mark.parametrize(("kind", "gain"), [("u1", 1), ("u2", 16)])
@pytest.mark.parametrize("count", [3, 4])
def test_a_satellites_jpeg_2000_keeps_its_depth(kind, gain, count):
    content = imagecodecs.jpeg2k_encode((gain * INFRARED[..., :count]).astype(kind), reversible=True)
    assert likeness(bytes(content), CAT) > 0.999


@pytest.mark.parametrize("declared", [4095, 65535])
def test_a_colour_ppm_of_twelve_bits_keeps_its_contrast(declared):
    content = f"P6\n# camera\n190 120\n{declared}\n".encode() + (16 * CAT.astype("u2")).astype(">u2").tobytes()
    assert np.abs(shown(content) - CAT).max() <= 1


@given(st.integers(0, 119), st.integers(0, 189), st.sampled_from([0, 65535]))
def test_one_hot_or_dead_pixel_changes_no_other(row, column, value):
    frame = (4 * GREY).astype("u2")
    before, frame[row, column] = shown(frame), value
    assert (shown(frame) != before).any(2).sum() <= 1


@pytest.mark.parametrize(("mark", "declared"), [(-9999, False), (np.nan, False), (-3.4e38, False), (77, True)])
def test_no_data_plays_no_part_in_the_scale(mark, declared):
    chip = (GREY / 255).astype("f4")
    whole, chip[:, :6] = shown(tiff(chip)), mark
    tags = [(42113, "s", 0, str(mark), True)] if declared else []
    assert (shown(tiff(chip, extratags=tags))[:, 6:] == whole[:, 6:]).all()


@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("count", [3, 4, 5])
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_bands_of_any_type_number_and_layout(kind, count, layout):
    values = (INFRARED[..., :count] * (1 if kind == "u1" else 4)).astype(kind)
    stored = values if layout == "contig" else values.transpose(2, 0, 1)
    content = tiff(stored, photometric="minisblack", planarconfig=layout, compression="lzw")
    assert likeness(content, CAT) > 0.999
    assert likeness(content, values[..., [-1, 1, 0]], bands=(count, 2, 1)) > 0.999


@pytest.mark.parametrize("kind", ["u1", "u2"])
@pytest.mark.parametrize("tagged_as", [0, 2], ids=["unspecified", "alpha"])
def test_infrared_is_not_transparency_but_a_mask_is(kind, tagged_as):
    values = INFRARED[..., :4].astype(kind)
    assert likeness(tiff(values, photometric="rgb", extrasamples=[tagged_as]), CAT) > 0.999
    values[..., 3] = np.where(np.arange(190) < 20, 0, 255)
    masked = shown(tiff(values, photometric="rgb", extrasamples=[2]))
    assert ((masked[:, :20] == 128).all(), (masked[:, 20:] == CAT[:, 20:]).all()) == (True, True)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_an_array_of_bands_that_was_saved_without_a_word_about_its_axes(order):
    content = tiff(INFRARED.astype("u2").transpose(order), photometric="minisblack")
    assert likeness(content, CAT) > 0.999
    assert likeness(content, GREY, bands=(5,)) > 0.999


@pytest.mark.parametrize("compression", ["webp", "jpeg2000", "lerc", "zstd"])
def test_compressions_that_pillow_lacks(compression):
    assert likeness(tiff(CAT, compression=compression, extratags=[(42113, "s", 0, "None", True)]), CAT) > 0.99


@pytest.mark.parametrize("damage", [0, 65535, 40_000, 5])
def test_one_damaged_frame_does_not_flatten_the_others(damage):
    frames = [(29_300 + 2 * GREY + shift).astype("u2")[..., None] for shift in range(3)]
    clean, frames[0][7] = learn_scales(map(Raster, frames[1:]))[0], damage
    (scale,) = learn_scales(map(Raster, frames))
    assert (scale.low, scale.high) == pytest.approx((clean.low, clean.high), abs=5)


def test_an_ome_files_channels_are_colours_and_its_times_are_frames():
    stack = np.stack([CAT, CAT[::-1]]).transpose(0, 3, 1, 2).astype("u2") * 16
    assert likeness(tiff(stack, ome=True, photometric="minisblack", metadata={"axes": "TCYX"}), CAT) > 0.999


def test_a_learned_scale_keeps_a_dark_frame_dark():
    bright = (29_300 + 2 * GREY).astype("u2")
    dark = (29_300 + GREY / 2).astype("u2")
    scales = learn_scales(Raster(each[..., None]) for each in (bright, dark))
    assert shown(dark, scales=scales).mean() < shown(bright, scales=scales).mean() / 2


def write_scenes(folder, seeds):
    """Only the last three of five bands tell the classes apart, on a scale that no bit depth has."""
    for name in COLOURS:
        (folder / name).mkdir(parents=True)
        for seed in seeds:
            values = np.dstack([np.asarray(picture((90, 90, 90), seed))[..., :2], picture(name, seed)])
            scene = 20_000 + values.astype("u2")
            tifffile.imwrite(folder / name / f"{seed}.tif", scene, photometric="minisblack", planarconfig="contig")
    return folder


def test_a_classifier_remembers_its_bands_and_its_scale(cli, tiny, tmp_path):
    examples, photos = write_scenes(tmp_path / "examples", range(4)), write_scenes(tmp_path / "photos", range(9, 12))
    told = cli("fit", examples, "--bands", "3,4,5", "--encoder", tiny, "-o", saved := tmp_path / "a.fewpix").err
    assert "In uint16 colour pictures, " in told
    assert cli("eval", saved, photos, "--json").json["accuracy"] == 1
    assert fewpix.fit(photos, base=saved).rendering == fewpix.load(saved).rendering
    other_instrument, too_few = fewpix.load(saved).predict([INFRARED.astype("u2"), CAT])
    assert ("mostly outside" in other_instrument.error, too_few.error) == (True, "it has no band 5, only 3")


def test_a_classifier_from_before_format_4_keeps_its_rule():
    frame = (29_300 + 2 * GREY).astype("u2")
    old = fewpix.load(ROOT / "tests/stored/format1.fewpix").rendering
    pixels = decode(Photo("", frame, rendering=old), 224)
    assert (np.asarray(pixels)[..., 0] == np.rint(frame / 65535 * 255)).all()


@pytest.mark.parametrize("shape", [(32, 32, 10), (64, 64, 120), (64, 48, 13)])
def test_a_chip_that_was_written_with_its_bands_last(shape):
    values = np.random.default_rng(0).integers(0, 256, shape, "u1")
    assert (shown(tiff(values), bands=(3, 2, 1)) == values[..., 2::-1]).all()


def test_infrared_is_no_mask_on_a_chip_that_is_mostly_margin():
    chip = INFRARED[..., :4].astype("u1")
    chip[:, :130] = 0
    assert (shown(tiff(chip)) == chip[..., :3]).all()
