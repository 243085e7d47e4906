"""Photos and results in object storage, through PyArrow's file systems."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from fewpix import saving
from fewpix.errors import FewpixError, UnreadableError, require
from fewpix.images.find import PHOTO_SUFFIXES, Finder, is_clutter, suffix
from fewpix.images.photo import MAX_FILE_BYTES, Content, Photo


def is_address(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+://", path) is not None


@cache
def _open(address: str) -> tuple[Any, str]:
    require("ray", "pyarrow")
    import pyarrow.fs

    try:
        system, path = pyarrow.fs.FileSystem.from_uri(address)
    except (OSError, ValueError) as error:
        shown = _without_secrets(address)
        reason = str(error).replace(address, shown)
        raise FewpixError(f"Cannot open {shown}: {reason}. Check the address and your credentials.") from None
    return system, path


@dataclass(frozen=True)
class RemotePhoto(Photo):
    root: str = ""  # the address that it was listed under
    key: str = ""
    stamp: tuple[int, int | None] = (0, None)  # its size and time
    is_local: ClassVar[bool] = False

    def file_size(self) -> int:
        return self.stamp[0]

    def read(self) -> Content:
        if self.stamp[0] > MAX_FILE_BYTES:
            raise UnreadableError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a file")
        try:
            with _open(self.root)[0].open_input_file(self.key) as file:
                return bytes(file.read())
        except OSError as error:
            raise UnreadableError(str(error)) from None


def find(sources: Iterable[str], local: Finder) -> Iterator[Photo]:
    """The local photos, then those under each address. Objects go by their suffix, to spare a read of each."""
    yield from local
    for address in filter(is_address, sources):
        import pyarrow.fs

        system, root = _open(address)
        top = system.get_file_info(root)
        if top.type == pyarrow.fs.FileType.NotFound:
            raise FewpixError(f"{_without_secrets(address)} does not exist. Give a photo or a folder of photos.")
        listed = [top] if top.is_file else system.get_file_info(pyarrow.fs.FileSelector(root, recursive=True))
        for entry in sorted((entry for entry in listed if entry.is_file), key=lambda entry: entry.path.split("/")):
            below = entry.path.removeprefix(root.rstrip("/"))
            if any(map(is_clutter, below.split("/"))):
                continue
            if suffix(entry.path) not in PHOTO_SUFFIXES:
                local.left_out["other file"] += 1
                continue
            path = _without_secrets(address).rstrip("/") + below
            yield RemotePhoto(path, root=address, key=entry.path, stamp=(entry.size, entry.mtime_ns))


def check_destination(address: str) -> bool:
    """As for a local file. Only writing shows whether one may, so an empty object is made and removed."""
    system, path = _open(address)
    probe = f"{path}.{secrets.token_hex(4)}.part"
    try:
        if system.type_name == "local":
            system.create_dir(os.path.dirname(path))
        system.open_output_stream(probe).close()
        system.delete_file(probe)
        if not system.get_file_info(path).size:
            return False
        with system.open_input_file(path) as file:
            start = file.read(saving.HEAD_BYTES)
        return saving.needs_backup(_without_secrets(address), saving.Kind.ROWS, _state(address), start)
    except OSError as error:
        raise FewpixError(f"Cannot write {_without_secrets(address)}: {error}. Check your access to it.") from None


def upload(file: Path, address: str) -> None:
    """If that fails, the file is kept in the working directory."""
    import pyarrow.fs

    system, path = _open(address)
    try:
        if check_destination(address):
            names = saving.numbered_names(path, "old")
            system.copy_file(path, next(name for name in names if not system.get_file_info(name).is_file))
        pyarrow.fs.copy_files(str(file), path, destination_filesystem=system)
        saving.remember(_without_secrets(address), _state(address))
    except (OSError, FewpixError) as error:
        kept = shutil.move(file, saving.free_name(Path(file.name), "new"))
        raise FewpixError(f"The upload failed: {str(error).rstrip('.')}. This run's result is in {kept}.") from None


def _state(address: str) -> str:
    system, path = _open(address)
    details = system.get_file_info(path)
    return f"{details.size} {details.mtime_ns}"


def _without_secrets(address: str) -> str:
    return re.sub(r"//[^/]*@", "//", address.partition("?")[0])


def file_name(address: str) -> str:
    return address.partition("?")[0].rpartition("/")[2]
