"""Detections from a MegaDetector batch file, SpeciesNet's predictions or a COCO file."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, ValidationError

from fewpix.datasets import BOX_THRESHOLD
from fewpix.datasets.classes import key
from fewpix.datasets.text import invalid, read_text
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import kind_of_file
from fewpix.images.photo import MIRRORED, Box, Photo

MAX_BYTES = 500_000_000
EMPTY = "empty"  # the category of a frame in which nothing was detected

_USUAL_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_NO_SPECIES = ("person", "human", "vehicle")

Edges = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Share = Annotated[float, Field(ge=-1, le=2)]  # of the picture's size; detectors overshoot a little
Shares = tuple[Share, Share, Share, Share]
M = TypeVar("M", bound=BaseModel)


class _Detection(BaseModel):
    category: int | str = "1"
    conf: FiniteFloat
    bbox: Shares


class _DetectedImage(BaseModel):
    file: str = Field(validation_alias=AliasChoices("file", "filepath"))
    failure: str | None = None
    failures: list[str] = []  # SpeciesNet's, by the model that failed
    detections: list[_Detection] | None = None


class _Categories(BaseModel):
    detection_categories: dict[str, str] = _USUAL_CATEGORIES


class _CocoImage(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str = ""
    bbox: Edges | tuple[()] | None = None
    bbox_relative: Shares | tuple[()] | None = None
    score: FiniteFloat = 1.0


class _CocoCategory(BaseModel):
    id: int | str
    name: str


@dataclass(frozen=True, slots=True)
class Detection:
    """A box, or a whole frame that has none. Its photo has the path that the file gives."""

    photo: Photo
    category: str | None = None
    confidence: float | None = None
    settled: bool = False  # whether the category is its label, so that the classifier never sees it
    place: tuple[int, int] | None = None  # of the image and the box in a MegaDetector file


@dataclass(frozen=True)
class Detections:
    found: list[Detection]
    document: dict[str, Any] | None = None  # of a MegaDetector file that is to be written back

    def under(self, roots: Iterable[str]) -> "Detections":
        """With each photo in the first of the folders that holds its file, or among the files given."""
        folders = [root for root in roots if os.path.isdir(root)]
        files = [root for root in roots if not os.path.isdir(root)]

        def located(path: str) -> Photo:
            name = path.replace("\\", "/")
            places, parts = [os.path.join(folder, name) for folder in folders], PurePath(name).parts
            places += [file for file in files if PurePath(file).parts[-len(parts) :] == parts]
            places += [name] if any(PurePath(name).is_relative_to(PurePath(folder)) for folder in folders) else []
            there = next((place for place in places if os.path.exists(place)), None)
            if there and kind_of_file(there) == "video":
                return Photo(there, problem="a video, of which fewpix reads no frames")
            return Photo(there or (places or [name])[0], was_there=there is not None)

        photos = {path: located(path) for path in dict.fromkeys(each.photo.path for each in self.found)}

        def moved(each: Detection) -> Detection:
            photo = photos[each.photo.path]
            problem = each.photo.problem or photo.problem or (None if photo.was_there else "no such file")
            photo = replace(photo, box=each.photo.box, problem=problem)
            return replace(each, photo=photo, settled=each.settled and problem is None)

        return replace(self, found=list(map(moved, self.found)))

    @property
    def crops(self) -> Iterator[Photo]:
        """What the classifier is to see."""
        return (each.photo for each in self.found if not each.settled)


def read_boxes(
    path: StrPath, threshold: float = BOX_THRESHOLD, categories: Collection[str] = (), keep_document: bool = False
) -> Detections:
    """Only boxes of the `categories` go to the classifier. Without any, all but a camera trap's people and vehicles."""
    if os.path.isfile(path) and os.path.getsize(path) > MAX_BYTES:
        raise FewpixError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Split it by folder.")
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise FewpixError(f"{path} is not JSON: {error}. Give a MegaDetector batch file or a COCO file.") from None
    if not isinstance(document, dict):
        raise FewpixError(
            f"{path} is not a JSON object. Microsoft's MegaDetector command writes a list, which is another format. "
            "Give the batch format, with 'images' and 'detections', or a COCO file."
        )
    if "annotations" in document:
        return Detections(_coco(_Document(document, path, "a COCO file"), threshold, categories))
    speciesnet = "predictions" in document and "images" not in document
    source = _Document(document, path, "SpeciesNet's predictions" if speciesnet else "a MegaDetector batch file")
    found = list(_megadetector(source, "predictions" if speciesnet else "images", threshold, categories))
    return Detections(found, document if keep_document and not speciesnet else None)


@dataclass(frozen=True)
class _Document:
    content: dict[str, Any]
    path: StrPath
    kind: str

    def checked(self, shape: type[M], item: Any, *place: object) -> M:
        try:
            return shape.model_validate(item)
        except ValidationError as error:
            raise invalid(self.path, self.kind, error, place) from None

    def each(self, name: str, shape: type[M]) -> Iterator[M]:
        """One at a time, since a checked copy of all would take gigabytes."""
        if not isinstance(items := self.content.get(name), list):
            raise FewpixError(f"{self.path} is not {self.kind}: it has no list of '{name}'. Mend the file.")
        return (self.checked(shape, item, name, position) for position, item in enumerate(items))

    def settled(self, names: Collection[str], wanted: Collection[str], of_animals: bool) -> set[str]:
        """Which of its categories' `names` are labels as they stand."""
        if strangers := [name for name in wanted if key(name) not in map(key, names)]:
            raise FewpixError(f"{self.path} has no category '{strangers[0]}'. It has {', '.join(list(names)[:20])}.")
        if wanted:
            return {name for name in names if key(name) not in map(key, wanted)}
        return {name for name in names if of_animals and key(name) in _NO_SPECIES}


def _megadetector(source: _Document, listing: str, threshold: float, wanted: Collection[str]) -> Iterator[Detection]:
    names = source.checked(_Categories, source.content).detection_categories
    settled = source.settled(names.values(), wanted, of_animals=bool({*map(key, names.values())} - {*_NO_SPECIES}))
    for i, image in enumerate(source.each(listing, _DetectedImage)):
        if image.failure or image.detections is None:
            reason = image.failure or ", ".join(image.failures) or "it lists no detections"
            yield Detection(Photo(image.file, problem=f"the detector failed: {reason}"))
            continue
        best = max((found.conf for found in image.detections), default=None)
        if best is None or best < threshold:
            yield Detection(Photo(image.file), EMPTY, round(1 - (best or 0), 4), settled=True)
        for j, found in enumerate(image.detections):
            if found.conf >= threshold:
                name = names.get(str(found.category), str(found.category))
                crop = Photo(image.file, box=_box(found.bbox, (1, 1), MIRRORED))
                yield Detection(crop, name, found.conf, name in settled, (i, j))


def _coco(source: _Document, threshold: float, wanted: Collection[str]) -> list[Detection]:
    """Each image's boxes come together, so that it is decoded once."""
    listed = source.each("categories", _CocoCategory) if "categories" in source.content else ()
    names = {str(each.id): each.name for each in listed}
    settled = source.settled(names.values(), wanted, of_animals=bool({"animal", EMPTY} & {*map(key, names.values())}))
    images = {str(image.id): image for image in source.each("images", _CocoImage)}
    found: dict[str, list[Detection]] = {number: [] for number in images}
    without_boxes = set()
    for annotation in source.each("annotations", _Annotation):
        if (image := images.get(number := str(annotation.image_id))) is None:
            raise FewpixError(f"{source.path} has a box on image {number}, which it does not list. Mend the file.")
        name, frame = names.get(str(annotation.category_id)), None
        if annotation.bbox:
            frame = (image.width, image.height) if image.width and image.height else None
            box = _box(annotation.bbox, frame, ())
        elif annotation.bbox_relative:
            box = _box(annotation.bbox_relative, (1, 1), MIRRORED)
        else:
            without_boxes |= set() if key(name or "") == EMPTY else {number}
            continue
        if annotation.score >= threshold:
            found[number].append(Detection(Photo(image.file_name, box=box), name, annotation.score, name in settled))
    if without_boxes and not any(found.values()):
        raise FewpixError(f"{source.path} has no boxes, only labels for whole photos. Leave out --boxes.")

    def instead(number: str) -> Detection:
        if number in without_boxes:
            return Detection(Photo(images[number].file_name, problem="its annotation has no box"))
        return Detection(Photo(images[number].file_name), EMPTY, settled=True)

    return [each for number, own in found.items() for each in own or [instead(number)]]


def _box(edges: Edges, frame: tuple[float, float] | None, stored_for: tuple[int, ...]) -> Box:
    left, top, width, height = edges
    return Box(left, top, round(left + width, 8), round(top + height, 8), frame, stored_for)
