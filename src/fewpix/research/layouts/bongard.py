"""Bongard-HOI's annotation files, official and cleaned."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, TypeAdapter

from fewpix.datasets.classes import words
from fewpix.datasets.text import read_json
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.photo import Box, Content, Photo

_OPEN_IMAGES_SCALE = 1.6  # their boxes were drawn on smaller copies


class Record(BaseModel):
    im_path: str
    crop_bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    act_class: str | None = None  # only the cleaned files have it


class Problem(BaseModel):
    """On each side, the supports and then the query."""

    positives: list[Record] = Field(min_length=2)
    negatives: list[Record] = Field(min_length=2)
    concept: str

    @property
    def phrase(self) -> str:
        return words(self.concept.replace("++", " "))


@dataclass(frozen=True)
class BenchmarkPhoto(Photo):
    def read(self) -> Content:
        """Some of the benchmark's JPEGs are cut short. With an end mark they decode as far as they go."""
        content = super().read()
        return content + b"\xff\xd9" if isinstance(content, bytes) and _is_cut_jpeg(content) else content


def _is_cut_jpeg(content: bytes) -> bool:
    return content.startswith(b"\xff\xd8") and not content.endswith(b"\xff\xd9")


def read_problems(path: StrPath) -> list[Problem]:
    def named(parts: Any) -> Any:
        if not isinstance(parts, list) or len(parts) not in (3, 4):  # the cleaned files add a number in third place
            raise ValueError("a problem is [positives, negatives, 'action++object']")
        return {"positives": parts[0], "negatives": parts[1], "concept": parts[-1]}

    shape = TypeAdapter(list[Annotated[Problem, BeforeValidator(named)]])
    if not (problems := read_json(path, shape, "a Bongard-HOI file")):
        raise FewpixError(f"{path} holds no problems. Give a Bongard-HOI annotation file.")
    return problems


def locate(record: Record, root: StrPath, crop: bool) -> Photo:
    path = os.path.normpath(os.path.join(root, record.im_path))
    for here, there in (("val", "train"), ("train", "val")):
        if f"pic/image/{here}/" in record.im_path and not os.path.exists(path):
            path = os.path.normpath(os.path.join(root, record.im_path.replace(f"image/{here}/", f"image/{there}/")))
    scale = _OPEN_IMAGES_SCALE if "openimages" in record.im_path else 1
    left, top, right, bottom = (int(edge * scale) for edge in record.crop_bbox)
    return BenchmarkPhoto(path, box=Box(left, top, right, bottom) if crop else None)


def split_files(paths: list[str]) -> dict[str, Path]:
    """Each split's file by its name. A folder stands for the four test splits in it."""
    files: list[Path] = []
    for path in map(Path, paths):
        found = sorted(path.glob("*test_*seen_obj_*seen_act.json")) if path.is_dir() else [path]
        if not found:
            raise FewpixError(f"{path} holds no bongard_hoi_test_*.json. Give the annotation files themselves.")
        files += found
    unique = len({file.stem for file in files}) == len(files)
    return {file.stem.removeprefix("bongard_hoi_") if unique else str(file): file for file in files}
