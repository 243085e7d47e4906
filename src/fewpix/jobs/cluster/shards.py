"""The rows of one shard of photos, as text that travels from a worker and is kept for a rerun."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fewpix.classifier.classifier import Row
from fewpix.errors import FewpixError
from fewpix.files import write_text
from fewpix.images.photo import Photo
from fewpix.jobs.cluster.remote import RemotePhoto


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
    return json.dumps(
        [[r.label, r.confidence, r.error, r.unknown, r.familiarity, r.runners_up, r.nearest] for r in rows]
    )


def rows(content: str, photos: Sequence[Photo]) -> Iterator[Row]:
    for photo, (label, confidence, error, unknown, familiarity, others, nearest) in zip(
        photos, json.loads(content), strict=True
    ):
        runners_up = tuple((other, share) for other, share in others)
        yield Row(photo.path, label, confidence, error, unknown, familiarity, runners_up, tuple(nearest), photo.box)


def keep(place: Path, content: str) -> None:
    with contextlib.suppress(OSError, FewpixError):  # only a rerun's head start is lost
        write_text(place, content)


def read(place: Path) -> str | None:
    try:
        content = place.read_text()
        json.loads(content)
    except (OSError, ValueError):
        return None
    return content
