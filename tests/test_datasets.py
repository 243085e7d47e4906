import contextlib
import json
import re
import unicodedata
from collections import Counter
from pathlib import Path, PureWindowsPath

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewpix.datasets.boxes import read_boxes
from fewpix.datasets.class_list import read_classes
from fewpix.datasets.classes import file_name, is_placeholder, key
from fewpix.datasets.descriptions import read_class_file, read_descriptions, write_class_file
from fewpix.datasets.labelled import Labelled, read_labelled
from fewpix.datasets.table import Sheet
from fewpix.datasets.text import protect_cell, restore_cell
from fewpix.errors import FewpixError
from fewpix.images.photo import Box, Photo
from fewpix.research.layouts.bongard import locate, read_problems
from fewpix.research.layouts.coop import read_data_set
from tests.tiny import fill, picture


@pytest.fixture
def folder(tmp_path):
    return fill(tmp_path / "set", 1, colours=("red", "blue"))


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nred/0.png,red\nblue/0.png,blue\n",
        "\ufeffPath;LABEL\r\nred\\0.png;red\r\n;\r\n\r\nblue\\0.png;blue",
        "label\tsite\tFile Name\nred\tx\tred/0.png\nblue\ty\t./blue/0.png\n",
        'sep=,\nMy labels\n\n path , label \n"red/0.png", "red"\nblue/0.png , blue \nother.png,\n',
        "red/0.png,red\rblue/0.png,blue\r",
    ],
)
def test_labels_files_as_people_save_them(folder, text):
    (folder / "labels.csv").write_bytes(text.encode())
    pairs = read_labelled(folder / "labels.csv").pairs()
    assert [(open(photo.path, "rb").read(), name) for photo, name in pairs] == [  # noqa: SIM115
        ((folder / name / "0.png").read_bytes(), name) for name in ("red", "blue")
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,label\nred/0.png,red".encode("utf-16"), "not UTF-8"),
        ("path,label\nred/0.png,rosé".encode("cp1252"), "not UTF-8"),
        (b"a,b\n1,2", "no 'path' and 'label' columns"),
        (b"path,label\nred/0.png,red, dark", "line 2: more cells"),
        (b'path,label\nred/0.png,"red\nblue/0.png,blue', "not closed"),
        (b"path,label,label\nred/0.png,red,blue", "two columns"),
        (b"path,label\n,red", "has no path"),
    ],
)
def test_unclear_labels_files_name_the_cause(folder, content, message):
    (folder / "labels.csv").write_bytes(content)
    with pytest.raises(FewpixError, match=message):
        read_labelled(folder / "labels.csv")


def test_a_path_with_two_meanings_is_refused(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "other", 1))
    (folder / "labels.csv").write_text("path,label\nred/0.png,red")
    with pytest.raises(FewpixError, match="may mean"):
        read_labelled(folder / "labels.csv")


def test_spellings_of_a_class_are_one_class():
    spellings = [unicodedata.normalize("NFD", "Mésange bleue"), "MÉSANGE_BLEUE", " mésange  bleue"]
    assert Labelled.of((Photo(""), name) for name in spellings).classes == ["Mésange bleue"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.txt", "wren: small, brown\nrobin\n"),
        ("c.txt", "\ufeff# birds\r\n\r\n wren: small, brown \r\nrobin\r\nROBIN"),
        ("c.txt", '"wren: small, brown", robin'),
        ("c.csv", "Class;Description\nwren;small, brown\nrobin;\n;\n"),
        ("c.csv", 'wren,"small, brown"\nrobin,'),
        ("c.csv", 'My birds\n\ndescription,seen,name\n"small,\nbrown",yes,wren\n,no,robin'),
        ("c.txt", "```\nwren\tsmall, brown\nrobin\n```"),
    ],
)
def test_class_lists(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_classes(str(tmp_path / name)) == {"wren": "small, brown", "robin": None}


def test_a_comma_in_a_sentence_never_makes_a_class(tmp_path):
    (tmp_path / "c.txt").write_text("wren: small, brown")
    assert read_classes(tmp_path / "c.txt") == {"wren": "small, brown"}
    assert read_classes("robin, wren: small, owl: large") == {"robin": None, "wren": "small", "owl": "large"}
    with pytest.raises(FewpixError, match="Is 'brown' a class"):
        read_classes("wren: small, brown")


@pytest.mark.parametrize("name", ["AC/DC", "Carex sp.", "CON", "nul.txt", "a?b", "50%", ".hidden"])
def test_a_class_gets_a_folder_that_windows_allows_and_comes_back_from_it(name, tmp_path):
    folder = PureWindowsPath(file_name(name))
    assert not folder.is_reserved()
    assert not re.search(r'[<>:"/\\|?*]|[. ]$|^\.', str(folder))
    fill(tmp_path, 1, colours=["red", "blue"]).joinpath("red").rename(tmp_path / file_name(name))
    assert set(read_labelled(tmp_path).classes) == {name, "blue"}


@pytest.mark.parametrize("parts", [("train", "val", "test"), ("seg_train", "seg_test"), ("train", "unlabeled")])
def test_the_parts_of_a_data_set_are_never_classes(tmp_path, parts):
    for part in parts:
        fill(tmp_path / "set" / part, 1)
    with pytest.raises(FewpixError, match=r"parts of a data set, not classes\. Give one of them, such as .*train"):
        read_labelled(tmp_path / "set")
    fill(tmp_path / "vehicles", 1, colours=["red", "blue"]).joinpath("red").rename(tmp_path / "vehicles/train")
    assert read_labelled(tmp_path / "vehicles").classes == ["blue", "train"]


def test_groups_of_class_folders_say_how_to_get_the_inner_ones(cli, tiny, tmp_path):
    fill(tmp_path / "set/warm", 2, colours=["red", "green"])
    fill(tmp_path / "set/cold", 2, first=5, colours=["blue", "green"])
    told = cli("fit", tmp_path / "set", "--encoder", tiny, "-o", tmp_path / "a.fewpix").err
    assert "The classes are the top folders (cold, warm)" in told
    inner = read_labelled(re.search(r'give "(.*)"', told)[1])
    assert Counter(name for _, name in inner.pairs()) == {"blue": 2, "green": 4, "red": 2}


def test_files_that_are_no_photos_are_named(cli, tiny, folder, tmp_path):
    (folder / "red/clip.mp4").touch()
    fit = ("fit", "--encoder", tiny, "-o", tmp_path / "a.fewpix")
    assert "Left out of the class 'red': 1 video." in cli(*fit, folder).err
    (folder / "red/0.png").rename(folder / "red/0.nef")
    assert "The class 'red' has no photos, only 1 RAW file, 1 video." in cli(*fit, folder, code=1).err
    for file, kind in (("a.zip", "an archive"), ("a.mp4", "a video"), ("a.fewpix", "a classifier")):
        (tmp_path / file).write_bytes(b"PK\0\xff")
        with pytest.raises(FewpixError, match=f"is {kind}"):
            read_labelled(tmp_path / file)


@pytest.mark.parametrize(
    "text",
    [
        "image_id,label\na1,red\nb2,blue",
        "file,class\na1.png,red\nb2.PNG,blue",
        "id,image,choice,annotator\n1,/data/upload/1/0000000a-a1.png,red,1\n2,/data/upload/1/0000000b-b2.png,blue,1",
        "filename, red, blue\na1.png, 1, 0\nb2.png, 0, 1",
        "File,RelativePath,Species\na1.png,images\\one,red\nb2.png,images\\two,blue",
        "path,label\nC:\\Users\\me\\one\\a1.png,red\n/home/me/images/two/b2.png,blue",
    ],
    ids=["ids", "names", "Label Studio", "Roboflow", "Timelapse", "another computer"],
)
def test_the_sheets_of_other_tools(tmp_path, text):
    paths = {"red": tmp_path / "images/one/a1.png", "blue": tmp_path / "images/two/b2.png"}
    for path in paths.values():
        path.parent.mkdir(parents=True)
        path.touch()
    (tmp_path / "sheet.csv").write_text(text)
    assert {name: Path(photo.path) for photo, name in read_labelled(tmp_path / "sheet.csv").pairs()} == paths


def test_a_name_that_fits_two_files_or_unknown_columns_are_asked_about(folder):
    (sheet := folder / "labels.csv").write_text("picture,verdict\n0,red")
    with pytest.raises(FewpixError, match=r"It has: picture, verdict\. Choose with --path-column"):
        read_labelled(sheet)
    with pytest.raises(FewpixError, match="may mean"):
        read_labelled(Sheet(sheet, "picture", "verdict"))
    (folder / "blue/0.png").unlink()
    assert read_labelled(Sheet(sheet, "picture", "verdict")).pairs() == [(Photo(str(folder / "red/0.png")), "red")]


def test_a_workbook_reads_as_its_csv(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes, on a sheet of their own"])
    labels = book.create_sheet("labels")
    for row in [["Path", "Label"], ["red\\0.png", "métal"], [], ["blue/0.png", 7], ["blue/1.png"]]:
        labels.append(row)
    labels.merge_cells("B4:B5")
    book.save(folder / "labels.xlsx")
    assert [name for _, name in read_labelled(folder / "labels.xlsx").pairs()] == ["métal", "7", "7"]
    (folder / "labels.xlsx").write_bytes(b"PK damaged")
    with pytest.raises(FewpixError, match="Cannot read the workbook"):
        read_labelled(folder / "labels.xlsx")


def test_our_own_unknown_rows_are_no_examples(cli, saved, folder, tmp_path):
    picture((255, 255, 255)).save(folder / "stranger.png")
    (folder / "broken.png").touch()
    cli("predict", saved, folder, "-o", rows := tmp_path / "rows.csv")
    assert rows.read_text().count(",true,") == 1
    assert [Path(photo.path).name for photo in read_labelled(rows).photos] == ["0.png", "0.png"]


def test_placeholder_names():
    assert all(map(is_placeholder, ["0", "17", "b", "type_b", "class 3", "Cat2", "C++"]))
    assert not any(map(is_placeholder, ["group", "label", "id", "set"]))
    assert not any(map(is_placeholder, ["cat", "cats", "ox", "typewriter", "猫", "Boeing 737", "settee"]))


@given(st.text("=+-@'＝\t\ra1 "))
def test_cells_are_never_formulas_and_come_back(text):
    assert not protect_cell(text).startswith(tuple("=+-@＝\t\r"))
    assert restore_cell(protect_cell(text)) == text


@given(st.text())
def test_a_key_is_stable(name):
    assert key(key(name)) == key(name)


PIECES = [
    "path",
    "label",
    "a.jpg",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\r",
    "\0",
    "é",
    ": ",
    "{",
    "}",
    "[",
    "]",
    "1",
    '"images":',
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_parsers_only_ever_fail_with_a_message(tmp_path_factory, text):
    (file := tmp_path_factory.getbasetemp() / "fuzz.csv").write_text(text)
    for reader in (read_labelled, read_classes, read_descriptions, read_boxes, read_problems):
        with contextlib.suppress(FewpixError):
            assert reader(file) is not None


@given(st.dictionaries(st.text("ab %.\n猫\udce9", min_size=1).map("{}.jpg".format), st.just("Like a.jpg but red.")))
def test_descriptions_round_trip(tmp_path_factory, lines):
    write_class_file(file := tmp_path_factory.getbasetemp() / "wren.txt", lines)
    assert read_class_file(file) == lines


@pytest.mark.parametrize("listed", ["banded/b_1.jpg", "images/banded/b_1.jpg", "b_1.jpg", "b_1", "banded\\b_1.JPG"])
def test_both_releases_of_imd_11_load(tmp_path, listed):
    (tmp_path / "part1").mkdir()
    (tmp_path / "part1/banded.txt").write_text(f"\n{listed} Stripes, as in a.jpg here.\n")
    (tmp_path / "dotted.txt").write_text("dotted/b_1.jpg Dots.\n")
    assert read_descriptions(tmp_path).find("/data/dtd/images/banded/b_1.jpg", "banded") == "Stripes, as in a.jpg here."


def test_an_example_without_a_description_is_named(folder):
    with pytest.raises(FewpixError, match=r"no line .* for 1 example, such as .*blue.0\.png"):
        read_descriptions({"red/0.png": "Red."}).of(read_labelled(folder))


def test_draws_follow_the_protocol():
    import random

    labelled = Labelled.of((Photo(str(i)), "ba"[i % 2]) for i in range(20))
    random.seed(2)
    expected = random.sample(range(0, 20, 2), 3) + random.sample(range(1, 20, 2), 3)
    assert [int(photo.path) for photo in labelled.draw(3, 2).photos] == expected


def test_aircraft_and_imagenet_layouts(tmp_path):
    (planes := tmp_path / "fgvc_aircraft").joinpath("images").mkdir(parents=True)
    (planes / "variants.txt").write_text("Boeing 717\nA300\n")
    for split in ("train", "val", "test"):
        (planes / f"images_variant_{split}.txt").write_text("007 A300\n008 Boeing 717\n")
    assert read_data_set(planes).test.pairs()[1] == (Photo(str(planes / "images/008.jpg")), "Boeing 717")
    for split in ("train", "val"):
        fill(tmp_path / "imagenet/images" / split, 2, colours=("red", "blue"))
    (tmp_path / "imagenet/classnames.txt").write_text("red fire engine\nblue jay\n")
    imagenet = read_data_set(tmp_path / "imagenet")
    assert (imagenet.test.classes, imagenet.test.labels) == (["jay", "fire engine"], [0, 0, 1, 1])
    assert not imagenet.validation.photos


def test_a_missing_set_says_where_it_belongs(tmp_path):
    with pytest.raises(FewpixError, match=r"dtd/split_zhou_DescribableTextures\.json and its images in .*dtd/images"):
        read_data_set(tmp_path / "dtd")


def test_bongard_files_official_and_cleaned(tmp_path):
    side = [{"im_path": name, "crop_bbox": [1, 2, 11, 21]} for name in ("./openimages/a.jpg", "pic/image/val/b.jpg")]
    (tmp_path / "p.json").write_text(json.dumps([[side, side, "sit_on++dining_table"], [side, side, 7, "ride++horse"]]))
    first, second = read_problems(tmp_path / "p.json")
    assert (first.phrase, second.phrase) == ("sit on dining table", "ride horse")
    scaled, moved = (locate(record, "root", True) for record in first.positives)
    assert (scaled.path, scaled.box) == ("root/openimages/a.jpg", Box(1, 3, 17, 33))
    assert (moved.path, moved.box) == ("root/pic/image/train/b.jpg", Box(1, 2, 11, 21))


def test_a_persons_truth_outranks_our_label_and_a_box_is_cut_out(tmp_path):
    lines = [
        "path,label,truth,left,top,right,bottom",
        "a.jpg,cat,dog,0.5,0,1,1",
        "a.jpg,cat,,0,0,1,1",
        "b.jpg,cat,cat,0,0,40,9",
    ]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    found = [(photo.box.edges, photo.box.frame, name) for photo, name in read_labelled(tmp_path / "a.csv").pairs()]
    assert found == [((0.5, 0, 1, 1), (1, 1), "dog"), ((0, 0, 40, 9), None, "cat")]


@pytest.mark.parametrize(
    ("text", "column", "labels"),
    [
        ("image,defective\nred/0.png,0\nblue/0.png,1", "defective", ["0", "1"]),
        ("file,defect,checked\nred/0.png,crack,yes\nblue/0.png,dent,yes", "defect", ["crack", "dent"]),
        ("file,class,species\nred/0.png,Mammalia,fox\nblue/0.png,Mammalia,elk", "species", ["fox", "elk"]),
    ],
)
def test_a_column_that_only_may_be_the_labels_is_asked_about(folder, text, column, labels):
    (sheet := folder / "labels.csv").write_text(text)
    with pytest.raises(FewpixError, match="--label-column"):
        read_labelled(sheet)
    assert [name for _, name in read_labelled(Sheet(sheet, label_column=column)).pairs()] == labels


def test_a_missing_cameras_labels_do_not_go_to_anothers_photos(tmp_path):
    (here := tmp_path / "south/100RECNX/IMG_1.JPG").parent.mkdir(parents=True)
    here.touch()
    rows = [f"D:\\survey\\{site}\\100RECNX\\IMG_1.JPG,{name}" for site, name in (("north", "fox"), ("south", "elk"))]
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    assert [name for photo, name in read_labelled(tmp_path / "sheet.csv").pairs() if photo.path == str(here)] == ["elk"]


@pytest.mark.parametrize("columns", [("file", "species"), ("Foto", "Art")])
def test_a_workbooks_labels_are_found_beside_a_key_to_its_columns(folder, columns):
    book = openpyxl.Workbook()
    book.active.append([columns[0], "the name of the photo"])
    for row in [columns, ["red/0.png", "fox"]]:
        (book.create_sheet("data") if row is columns else book["data"]).append(row)
    book.save(path := folder / "labels.xlsx")
    assert read_labelled(Sheet(path, *columns) if "Art" in columns else path).classes == ["fox"]


def test_a_class_called_label_is_no_heading(tmp_path):
    (path := tmp_path / "classes.csv").write_text("cap\nlabel\ndent")
    with pytest.raises(FewpixError, match="a heading or a class"):
        read_classes(path)
    for start in ("species", "My parts\n\nClass"):
        path.write_text(f"{start}\ncap\nlabel\ndent")
        assert list(read_classes(path)) == ["cap", "label", "dent"]


def test_a_lone_folders_name_is_unescaped_too(folder):
    assert read_labelled((folder / "red").rename(folder / "Carex sp%2E")).classes == ["Carex sp."]
