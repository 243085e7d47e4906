"""The rows of one shard of photos, as text that travels from a worker and is kept for a rerun."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewpix.classifier.rows import Row
from fewpix.deploy.cluster.remote import RemotePhoto
from fewpix.errors import FewpixError
from fewpix.files import write_text
from fewpix.images.photo import Photo


def name(photos: Sequence[Photo]) -> str:
    """It changes with any photo's size or time, so that kept rows are never stale."""

    def stamp(photo: Photo) -> object:
        if isinstance(photo, RemotePhoto):
            return photo.stamp
        with contextlib.suppress(OSError, ValueError):
            details = os.stat(photo.path)
            return os.path.abspath(photo.path), details.st_size, details.st_ctime_ns
        return None

    return hashlib.sha256(ascii([(photo, stamp(photo)) for photo in photos]).encode()).hexdigest()[:32]


def text(rows: Iterable[Row]) -> str:
    """Without each row's path and box, which the driver has."""
    return json.dumps([vars(row) | {"path": "", "box": None} for row in rows])


def rows(content: str, photos: Sequence[Photo]) -> Iterator[Row]:
    for photo, stored in zip(photos, json.loads(content), strict=True):
        answer = {name: _with_tuples(value) for name, value in stored.items()}
        yield replace(Row(**answer), path=photo.path, box=photo.box)


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def keep(place: Path, content: str) -> None:
    with contextlib.suppress(OSError, FewpixError):  # only a rerun's head start is lost
        write_text(place, content)


def remove(places: Sequence[Path]) -> None:
    """One job's own. Others may be using the same folder."""
    for place in places:
        place.unlink(missing_ok=True)
    for folder in {place.parent for place in places}:
        with contextlib.suppress(OSError):
            folder.rmdir()


def read(place: Path) -> str | None:
    try:
        content = place.read_text()
        json.loads(content)
    except (OSError, ValueError):
        return None
    return content
