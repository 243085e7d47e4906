"""The eleven data sets of the CoOp protocol, in their standard layouts."""

from dataclasses import dataclass
from pathlib import Path

from fewpix.datasets.labelled import Labelled, read_labelled
from fewpix.datasets.text import read_json, read_text
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import Finder
from fewpix.images.photo import Photo

_IMAGENET_TEMPLATES = (
    "itap of a {}.",
    "a bad photo of the {}.",
    "a origami {}.",
    "a photo of the large {}.",
    "a {} in a video game.",
    "art of the {}.",
    "a photo of the small {}.",
)


@dataclass(frozen=True)
class Standard:
    images: str
    index: str  # the file that lists the set
    templates: tuple[str, ...] = ("a photo of a {}.",)


STANDARD_SETS = {
    "caltech-101": Standard("101_ObjectCategories", "split_zhou_Caltech101.json"),
    "dtd": Standard("images", "split_zhou_DescribableTextures.json", ("{} texture.",)),
    "eurosat": Standard("2750", "split_zhou_EuroSAT.json", ("a centered satellite photo of {}.",)),
    "fgvc_aircraft": Standard("images", "variants.txt", ("a photo of a {}, a type of aircraft.",)),
    "food-101": Standard("images", "split_zhou_Food101.json", ("a photo of {}, a type of food.",)),
    "imagenet": Standard("images", "classnames.txt", _IMAGENET_TEMPLATES),
    "oxford_flowers": Standard("jpg", "split_zhou_OxfordFlowers.json", ("a photo of a {}, a type of flower.",)),
    "oxford_pets": Standard("images", "split_zhou_OxfordPets.json", ("a photo of a {}, a type of pet.",)),
    "stanford_cars": Standard("", "split_zhou_StanfordCars.json"),
    "sun397": Standard("SUN397", "split_zhou_SUN397.json"),
    "ucf101": Standard("UCF-101-midframes", "split_zhou_UCF101.json", ("a photo of a person doing {}.",)),
}


@dataclass(frozen=True)
class DataSet:
    """All three splits have the same `classes`. `templates` is empty for a set outside the protocol."""

    name: str
    images: Path
    train: Labelled
    validation: Labelled
    test: Labelled
    templates: tuple[str, ...] = ()


def standard_name(folder: StrPath) -> str | None:
    """Which of the eleven sets a folder holds, by its index file."""
    return next((name for name, kind in STANDARD_SETS.items() if (Path(folder) / kind.index).is_file()), None)


def is_data_set(folder: Path) -> bool:
    return standard_name(folder) is not None or ((folder / "examples").is_dir() and (folder / "test").is_dir())


def read_data_sets(root: Path, names: list[str]) -> dict[str, DataSet]:
    """The named sets under `root`. Without names: `root` itself if it is a set, or else all that it holds."""
    folders = [root / name for name in names]
    if not names or (names == [root.name] and is_data_set(root)):
        folders = [root] if is_data_set(root) else sorted(filter(is_data_set, root.glob("*")))
    return {folder.name: read_data_set(folder) for folder in folders or [root]}


def read_data_set(location: StrPath) -> DataSet:
    """One of the eleven, or any folder that holds `examples/<class>/` and `test/<class>/`."""
    folder = Path(location)
    if not is_data_set(folder):
        if kind := STANDARD_SETS.get(folder.name):
            raise FewpixError(
                f"{folder.name} is missing. Its list belongs at {folder / kind.index} "
                f"and its images in {folder / kind.images}."
            )
        raise FewpixError(f"{folder} is not a data set. It needs examples/ and test/, each with a folder per class.")
    name = standard_name(folder)
    if name is None:
        train = read_labelled(folder / "examples")
        test = read_labelled(folder / "test").under(train.classes, "The test photos")
        return DataSet(folder.name, folder / "examples", train, train.take([]), test)
    kind = STANDARD_SETS[name]
    images = folder / kind.images
    if not images.is_dir():
        raise FewpixError(f"The images of {name} are missing. They belong in {images}.")
    reader = {"fgvc_aircraft": _aircraft, "imagenet": _imagenet}.get(name, _zhou)
    classes, splits = reader(folder / kind.index, images)
    train, validation, test = (
        Labelled(classes, [Photo(str(path)) for path, _ in split], [label for _, label in split]) for split in splits
    )
    return DataSet(folder.name, images, train, validation, test, kind.templates)


Splits = tuple[list[str], list[list[tuple[Path, int]]]]
_SPLITS = ("train", "val", "test")


def _zhou(index: Path, images: Path) -> Splits:
    from pydantic import TypeAdapter

    listed = read_json(index, TypeAdapter(dict[str, list[tuple[str, int, str]]]), "a split file")
    names = {label: name for split in listed.values() for _, label, name in split}
    if not set(_SPLITS) <= set(listed) or sorted(names) != list(range(len(names))):
        raise FewpixError(f"{index} must have train, val and test lists whose labels run from 0 without gaps.")
    splits = [[(images / path.replace("\\", "/"), label) for path, label, _ in listed[split]] for split in _SPLITS]
    return [names[label] for label in sorted(names)], splits


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _named_ids(path: Path) -> list[tuple[str, str]]:
    return [(line.split()[0], " ".join(line.split()[1:])) for line in _lines(path)]


def _aircraft(index: Path, images: Path) -> Splits:
    labels = {name: label for label, name in enumerate(_lines(index))}
    splits = [_named_ids(index.with_name(f"images_variant_{split}.txt")) for split in _SPLITS]
    if strangers := {name for split in splits for _, name in split} - set(labels):
        raise FewpixError(f"{index} lacks the variant '{min(strangers)}'. Add it there.")
    return list(labels), [[(images / f"{stem}.jpg", labels[name]) for stem, name in split] for split in splits]


def _imagenet(index: Path, images: Path) -> Splits:
    """Its `val` is the test set. Validation stays empty, since choosing settings there would use test labels."""
    names = dict(sorted(_named_ids(index)))
    train, test = (
        [(Path(photo.path), label) for label, synset in enumerate(names) for photo in Finder(images / split / synset)]
        for split in ("train", "val")
    )
    return list(names.values()), [train, [], test]
