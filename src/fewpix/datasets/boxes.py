"""Detections from a MegaDetector batch file or a COCO file."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from fewpix.datasets import BOX_THRESHOLD
from fewpix.datasets.text import read_json, read_text
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.photo import MIRRORED, Box, Photo

Edges = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Share = Annotated[float, Field(ge=-1, le=2)]  # of the picture's size; detectors overshoot a little


class _Detection(BaseModel):
    conf: FiniteFloat
    bbox: tuple[Share, Share, Share, Share]


class _DetectedImage(BaseModel):
    file: str
    failure: str | None = None
    detections: list[_Detection] | None = None


class _MegaDetector(BaseModel):
    images: list[_DetectedImage]


class _CocoImage(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Annotation(BaseModel):
    image_id: int | str
    bbox: Edges | tuple[()] | None = None
    score: FiniteFloat = 1.0


class _Coco(BaseModel):
    images: list[_CocoImage]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class Detections:
    """`crops` have the paths that the file gives. For a MegaDetector file, `places` index its `document`."""

    crops: list[Photo]
    document: dict[str, Any] | None = None
    places: tuple[tuple[int, int] | None, ...] = ()

    def under(self, roots: Iterable[str]) -> Iterator[Photo]:
        """The crops, each found in the first of the folders that holds its file, or among the files given."""
        folders = [root for root in roots if os.path.isdir(root)]
        files = [root for root in roots if not os.path.isdir(root)]
        for crop in self.crops:
            name = crop.path.replace("\\", "/")
            places = [os.path.join(folder, name) for folder in folders]
            places += [
                file for file in files if PurePath(file).parts[-len(PurePath(name).parts) :] == PurePath(name).parts
            ]
            yield replace(crop, path=next((place for place in places if os.path.exists(place)), (places or [name])[0]))


def read_boxes(path: StrPath, threshold: float = BOX_THRESHOLD) -> Detections:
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
        return _coco(read_json(path, TypeAdapter(_Coco), "a COCO file"), threshold, path)
    crops: dict[tuple[int, int], Photo] = {}
    for i, image in enumerate(read_json(path, TypeAdapter(_MegaDetector), "a MegaDetector batch file").images):
        if image.failure:
            crops[i, -1] = Photo(image.file, problem=f"the detector failed: {image.failure}")
        for j, found in enumerate(image.detections or ()):
            if found.conf >= threshold:
                crops[i, j] = Photo(image.file, box=_box(found.bbox, (1, 1), MIRRORED))
    return Detections(list(crops.values()), document, tuple(place if place[1] >= 0 else None for place in crops))


def _coco(coco: _Coco, threshold: float, path: StrPath) -> Detections:
    images, crops = {str(image.id): image for image in coco.images}, []
    for annotation in coco.annotations:
        if (image := images.get(str(annotation.image_id))) is None:
            raise FewpixError(
                f"{path} has a box on image {annotation.image_id}, which it does not list. Mend the file."
            )
        if annotation.bbox and annotation.score >= threshold:
            frame = (image.width, image.height) if image.width and image.height else None
            crops.append(Photo(image.file_name, box=_box(annotation.bbox, frame, ())))
    return Detections(crops)


def _box(edges: Edges, frame: tuple[float, float] | None, stored_for: tuple[int, ...]) -> Box:
    left, top, width, height = edges
    return Box(left, top, round(left + width, 8), round(top + height, 8), frame, stored_for)
