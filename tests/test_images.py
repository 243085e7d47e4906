import os
import struct
import time
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fewpix.errors import UnreadableError
from fewpix.images import decode as decoding
from fewpix.images import opening
from fewpix.images.decode import thumbnail
from fewpix.images.find import Finder
from fewpix.images.photo import Box, Photo
from fewpix.images.resize import Resize
from fewpix.parallel import Budget, thread_map
from tests.conftest import SAMPLE
from tests.tiny import encoded, picture

CAT = Image.open(SAMPLE / "examples/cat/cat1.jpg").crop((0, 0, 190, 120))
STORED = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # the transpose that each EXIF orientation undoes


def decode(content, side, box=None):
    return decoding.decode(Photo("", content, box), side)


def gap(content, expected=CAT, **options):
    return np.abs(np.asarray(decode(content, 224, **options), float) - np.asarray(expected.convert("RGB"))).mean()


def turned(orientation, kind="PNG", image=CAT):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(image.transpose(STORED[orientation]) if orientation > 1 else image, kind, exif=exif)


def png(width, height, depth, colour_type, rows):
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in [*chunks, b"IEND"])
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(orientation, kind):
    content = turned(orientation, kind)
    assert gap(content) < 4
    assert gap(content, CAT.crop((10, 20, 100, 90)), box=Box(10, 20, 100, 90)) < 5
    assert gap(thumbnail(Photo("", content), 224)) < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "HEIF"])
def test_formats(kind):
    pillow_heif.register_heif_opener()
    assert gap(encoded(CAT, kind)) < 6


def test_heic_without_its_extra_gives_the_install_command(monkeypatch):
    pillow_heif.register_heif_opener()
    monkeypatch.setattr(opening, "_formats", lambda: ["JPEG"])
    with pytest.raises(UnreadableError, match=r'pip install "fewpix\[heic\]"'):
        decode(encoded(CAT, "HEIF"), 224)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0MM\0*\0\0\0\x08\xff"]
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")  # pytest resets the filter that fewpix sets
def test_damaged_metadata_does_not_spoil_a_good_photo(kind, exif):
    assert gap(encoded(CAT, kind, exif=exif, icc_profile=b"no profile")) < 6
    assert gap(encoded(CAT.convert("CMYK"), "JPEG", exif=exif, icc_profile=b"no profile")) < 6


def test_a_png_with_a_profile_that_pillow_refuses():
    content = encoded(CAT, icc_profile=b"profile")
    assert gap(content.replace(b"ICC Profile", b"ICC Profilf")) == gap(encoded(CAT, icc_profile=bytes(2**21))) == 0


def test_first_frame_of_several():
    assert gap(encoded(CAT, "TIFF", save_all=True, append_images=[CAT.rotate(180)])) == 0


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("L", "PNG"), ("P", "PNG"), ("1", "PNG"), ("LA", "PNG")])
def test_colour_modes(mode, kind):
    assert gap(encoded(CAT.convert(mode), kind), CAT.convert(mode)) < 4


@pytest.mark.parametrize("ink", [0, 255])
def test_an_icon_on_nothing_stays_visible(ink):
    icon = Image.new("RGBA", (20, 20), (ink, ink, ink, 0))
    icon.paste((ink, ink, ink, 255), (5, 5, 15, 15))
    shown = decode(encoded(icon), 224)
    assert (shown.getpixel((0, 0)), shown.getpixel((9, 9))) == ((128,) * 3, (ink,) * 3)


@pytest.mark.parametrize(
    ("top", "kind"), [(65535, "uint16"), (4095, "uint16"), (255, "uint16"), (1, "f4"), (255, "f4")]
)
def test_deep_grey_is_scaled(top, kind):
    deep = (np.asarray(CAT.convert("L")) / 255 * top).astype(kind)
    assert gap(encoded(Image.fromarray(deep), "TIFF"), CAT.convert("L")) < 1
    assert gap(deep, CAT.convert("L")) < 1


@pytest.mark.parametrize("top", [65535, 4095])
def test_deep_colour_is_scaled(top):
    rows = b"".join(b"\0" + row.tobytes() for row in (np.asarray(CAT) / 255 * top).astype(">u2"))
    assert gap(png(*CAT.size, 16, 2, rows)) < 1


@pytest.mark.parametrize(("low", "high"), [(-40, 35), (0, 1.3), (0, 1e-3), (0, 1e7)])
def test_other_ranges_are_stretched(low, high):
    ramp = np.linspace(low, high, 256, dtype="f4").reshape(16, 16)
    assert np.asarray(decode(ramp, 224))[..., 0].ravel().tolist() == list(range(256))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty file"),
        (b"hello", "not a picture"),
        (encoded(CAT, "JPEG")[:2000], "truncated"),
        (png(60000, 60000, 8, 0, b"\0"), "limit of 300 megapixels"),
        (np.zeros((3, 20, 20)), "expected numbers shaped"),
    ],
    ids=range(5),
)
def test_unreadable_content_says_why(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        decode(content, 224)


@pytest.mark.parametrize("size", [(16320, 12240), (20000, 200), (1, 30000)])
@pytest.mark.parametrize("mode", ["squash", "shortest"])
def test_huge_and_thin_pictures(size, mode):
    resize = Resize(224, 224, mode)
    pixels = resize(decode(encoded(Image.new("L", size, 90), "JPEG"), resize.decode_side))
    assert pixels.shape == (224, 224, 3)
    assert (pixels == 90).all()


def test_a_box_in_a_large_jpeg_keeps_its_place_and_detail():
    large = Image.new("RGB", (4000, 3000), "blue")
    large.paste("red", (1000, 600, 2600, 2200))
    for box in (Box(1000, 600, 2600, 2200), Box(0.25, 0.2, 0.65, 2200 / 3000, (1, 1))):
        crop = decode(turned(6, "JPEG", large), 300, box)
        assert 300 <= crop.width < 1600
        assert np.asarray(crop)[..., 0].mean() > 250


def test_the_boxes_of_a_photo_share_one_decoding(colours, tmp_path, monkeypatch):
    picture("red", size=(400, 300)).save(path := tmp_path / "a.png")
    decodings, real = [], opening.Opened.decode
    monkeypatch.setattr(opening.Opened, "decode", lambda *given: decodings.append(1) or real(*given))
    rows = colours.predict([Photo(str(path), box=Box(left, 0, left + 60, 50)) for left in range(300)])
    assert ([row.label for row in rows], len(decodings)) == (["red"] * 300, 1)


@pytest.mark.parametrize("as_array", [True, False])
def test_a_camera_loop_may_reuse_its_frame(colours, cold_cache, as_array):
    names = [["red", "green", "blue"][number % 3] for number in range(60)]

    def camera():
        frame = np.array(picture("red")) if as_array else picture("red")
        for number, name in enumerate(names):
            np.copyto(frame, picture(name, number)) if as_array else frame.paste(picture(name, number))
            yield frame

    assert [row.label for row in colours.predict(camera())] == names
    again = [picture(name, number) for number, name in enumerate(names)]
    assert [row.label for row in colours.predict(list(map(np.array, again)) if as_array else again)] == names


def test_threads_share_a_budget_and_a_claim_on_more_than_all_goes_alone():
    budget, held, seen = Budget(100), [], []

    def work(size):
        with budget.share() as share:
            share.grow(size // 2)
            share.grow(size // 2)
            held.append(size)
            time.sleep(0.002)
            seen.append(held[:])
            held.remove(size)

    list(thread_map(work, [10, 40, 300, 20, 60] * 10, 16, 32))
    assert all(sum(sizes) <= 100 or sizes == [300] for sizes in seen)
    assert max(map(len, seen)) > 1


@given(st.sampled_from(["JPEG", "PNG", "TIFF", "GIF", "WEBP"]), st.integers(0, 300), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_picture_or_a_reason(kind, place, noise):
    content = encoded(picture("red"), kind)
    try:
        assert decode(content[:place] + noise + content[place + len(noise) :], 32).mode == "RGB"
    except UnreadableError as error:
        assert str(error)


def test_walking_a_messy_folder(tmp_path):
    root, content = tmp_path / "photos", encoded(CAT, "JPEG")
    wanted = [
        "A.JPG",
        "a/same.jpg",
        "b/same.jpg",
        'odd, "name" 猫.png',
        "no_suffix",
        "wrong.txt",
        os.fsdecode(b"\xe9.jpg"),
    ]
    clutter = [".DS_Store", "._a.jpg", "Thumbs.db", "@eaDir/a.jpg", "__MACOSX/a.jpg", ".ipynb_checkpoints/a.jpg"]
    for name in [*wanted, *clutter, "clip.MOV", "clip.THM", "raw.cr2", "../beside.jpg"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    (root / "notes.md").write_text("notes")
    for link, target in {
        "a/up": "..",
        "out": "..",
        "linked.jpg": "A.JPG",
        "dangling.jpg": "gone",
        "loop": "loop",
    }.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "pipe.jpg")
    finder = Finder([root, root / "a", root / "A.JPG"])
    found = {os.path.relpath(photo.path, root): photo for photo in finder}
    assert sorted(found) == sorted([*wanted, "linked.jpg", "dangling.jpg", "loop", "pipe.jpg"])
    assert finder.count() == len(found)
    assert finder.left_out == {"video": 1, "sidecar": 1, "RAW file": 1, "other file": 1}
    assert found["linked.jpg"].read() == content
    for name, reason in (("dangling.jpg", "link to a missing file"), ("pipe.jpg", "not a regular file")):
        with pytest.raises(UnreadableError, match=reason):
            found[name].read()
