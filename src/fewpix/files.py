"""Where fewpix keeps things, and how it writes a file whole or not at all."""

import atexit
import contextlib
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

import platformdirs

from fewpix.errors import FewpixError

StrPath = str | os.PathLike[str]

_SCRATCH = re.compile(r"\.([0-9a-f]{12})(-[0-9a-f]{8})?\.part")  # with its process's token
_ABANDONED_SECONDS = 2 * 24 * 3600


def cache_folder() -> Path:
    return Path(os.environ.get("FEWPIX_CACHE") or platformdirs.user_cache_dir("fewpix")).expanduser()


def check_writable(path: StrPath) -> None:
    """Refuse an output path before the work that would fill it."""
    target = Path(path)
    if target.is_dir():
        raise FewpixError(f"{target} is a folder. Give a file name to write to.")
    folder = next((parent for parent in target.absolute().parents if parent.exists()), None)
    if folder is None:
        raise FewpixError(f"{target.absolute().anchor} is not there. Connect it, or choose another place.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FewpixError(f"Cannot write in {folder}. Choose another place for {target.name}.")


def is_stream(path: StrPath) -> bool:
    """Such as /dev/stdout or a pipe, which a rename would destroy."""
    return Path(path).exists() and not Path(path).is_file()


@contextmanager
def scratch_for(target: Path) -> Iterator[Path]:
    """A path beside `target` that is gone after the block. An error in writing to it names the target."""
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target.parent)
    scratch = target.with_name(f".{_process_token(os.getpid())}-{secrets.token_hex(4)}.part")
    try:
        yield scratch
    except OSError as error:
        names = {os.fspath(name) for name in (error.filename, error.filename2) if isinstance(name, str | Path)}
        if error.errno and (not names or str(scratch) in names):
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that takes the place of one of fewpix's own files once the block has ended well."""
    check_writable(path)
    target = Path(path).resolve()
    with scratch_for(target) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)


def _lock_of(token: str) -> Path:
    return cache_folder() / "writers" / token


@cache
def _process_token(process: int) -> str:
    """Its lock is held while the process lives, which shows others that its scratch files are in use."""
    from filelock import FileLock

    token = secrets.token_hex(6)
    with contextlib.suppress(OSError):
        _lock_of(token).parent.mkdir(parents=True, exist_ok=True)
        (lock := FileLock(_lock_of(token), thread_local=False)).acquire()
        atexit.register(_release, lock.release, _lock_of(token))
    return token


def _release(release: Callable[[], None], lock: Path) -> None:
    with contextlib.suppress(OSError):
        release()
        lock.unlink()


@lru_cache(maxsize=4096)
def _remove_abandoned(folder: Path) -> None:
    """Scratch files of killed runs. One from another computer, whose lock is out of sight, goes by its age."""
    from filelock import FileLock, Timeout

    for path in folder.glob(".*.part"):
        if found := _SCRATCH.fullmatch(path.name):
            with contextlib.suppress(OSError, Timeout):
                if _lock_of(found[1]).exists():
                    with FileLock(_lock_of(found[1]), timeout=0):
                        path.unlink()
                elif time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


def write_bytes(path: StrPath, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, text.encode(errors="surrogateescape"))


def printable(text: str) -> str:
    """A file name as valid Unicode: bytes that are not UTF-8 appear as `\\xe9`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
