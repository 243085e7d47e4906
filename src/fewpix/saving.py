"""Writing the files that users name, without ever losing their work or ours.

A file is replaced only if fewpix wrote it, as the same kind, and nobody has changed it since,
which a note in the cache tells. One that looks like fewpix's but has no note, as after a copy from another
computer, is kept under another name.
"""

import contextlib
import hashlib
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from itertools import count
from pathlib import Path

from fewpix.errors import FewpixError
from fewpix.files import StrPath, cache_folder, check_writable, is_stream, scratch_for

log = logging.getLogger(__name__)

HEAD_BYTES = 4096
_ADVICE = "Write to another file, or move that one away."


class Kind(Enum):
    """What fewpix writes, each by how its files start."""

    CLASSIFIER = rb'.{8}\{"(__metadata__":\{"(fewpix|format|sha256)":"[{\da-f]|/(drafts|memory|model)/)'
    DETECTIONS = rb'\{\n "'
    ONNX = rb"\x08.\x12\x06fewpix"
    REPORT = rb'<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation'
    ROWS = rb'(\xef\xbb\xbf)?path,label,confidence,error\b|\{"path": .*"confidence": |PAR1'


def needs_backup(name: str, kind: Kind, state: str, start: bytes) -> bool:
    """For an existing file, by its absolute path or address. Raises if it must stay where it is.

    `state` changes with its content, and `start` is its first bytes.
    """
    try:
        written = _note(name).read_text().splitlines()
    except (OSError, ValueError):
        written = []
    same_kind = re.match(kind.value, start, re.DOTALL)
    if same_kind and (state in written or kind is Kind.CLASSIFIER):  # a classifier's checksum forbids edits
        return False
    if written and state not in written:
        raise FewpixError(f"{name} has changed since fewpix wrote it, and may hold your work. {_ADVICE}")
    if not same_kind:
        raise FewpixError(f"{name} exists, and is no earlier output of this kind. {_ADVICE}")
    return True


def remember(name: str, state: str) -> None:
    """The note has a line for each state that fewpix has written there, since two runs may end at once."""
    with contextlib.suppress(OSError):  # without the note, a rerun keeps a copy
        _note(name).parent.mkdir(parents=True, exist_ok=True)
        with _note(name).open("a") as note:
            note.write(f"{state}\n")


def _note(name: str) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def check_destination(path: StrPath, kind: Kind) -> bool:
    """Refuse a path before the work that would fill it. Returns whether what is there must be kept."""
    check_writable(path)
    target = Path(path).resolve()
    if is_stream(path) or not target.exists() or not target.stat().st_size:
        return False
    try:
        with target.open("rb+") as file:
            start = file.peek(HEAD_BYTES)
            state = hashlib.file_digest(file, "sha256").hexdigest()
    except PermissionError:
        raise FewpixError(f"{path} is read-only, or open in another program. Close it, or write elsewhere.") from None
    return needs_backup(str(target), kind, state, start)


@contextmanager
def saving(path: StrPath, kind: Kind) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path`. If it cannot by then, the result is kept beside it."""
    check_destination(path, kind)
    if is_stream(path):
        yield Path(path)
        return
    target = Path(path).resolve()
    with scratch_for(target) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
            state = hashlib.file_digest(written, "sha256").hexdigest()
        try:
            if check_destination(target, kind):
                log.info("The earlier %s is kept as %s.", target.name, target.rename(free_name(target, "old")).name)
            remember(str(target), state)
            scratch.replace(target)
        except (OSError, FewpixError) as error:
            kept = scratch.rename(free_name(target, "new"))
            reason = f"Cannot replace {path}: {error.strerror}." if isinstance(error, OSError) else error
            raise FewpixError(f"{reason} This run's result is in {kept}.") from None


def save_bytes(path: StrPath, kind: Kind, content: bytes) -> None:
    with saving(path, kind) as scratch:
        scratch.write_bytes(content)


def numbered_names(name: str, mark: str) -> Iterator[str]:
    """Such as `labels.old.csv`, then `labels.old-2.csv`."""
    stem, ending = os.path.splitext(name)
    return (f"{stem}.{mark}{f'-{number}' if number > 1 else ''}{ending}" for number in count(1))


def free_name(path: Path, mark: str) -> Path:
    return Path(next(name for name in numbered_names(str(path), mark) if not os.path.lexists(name)))
