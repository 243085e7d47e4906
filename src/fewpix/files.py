"""Where fewpix keeps things, and how it writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from fewpix.errors import FewpixError

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("FEWPIX_CACHE") or platformdirs.user_cache_dir("fewpix")).expanduser()


def check_writable(path: StrPath) -> None:
    """Refuse an output path before the work that would fill it."""
    target = Path(path)
    if target.is_dir():
        raise FewpixError(f"{target} is a folder. Give a file name to write to.")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FewpixError(f"Cannot write in {folder}. Choose another place for {target.name}.")


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended well."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # /dev/stdout or a pipe: a rename would destroy it
        yield Path(path)
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{secrets.token_hex(6)}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: StrPath, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode(errors="surrogateescape"))


def printable(text: str) -> str:
    """A file name as valid Unicode: bytes that are not UTF-8 appear as `\\xe9`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
