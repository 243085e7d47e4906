"""The `.fewpix` file: safetensors, with a JSON document that refers to its arrays. docs/formats.md describes it."""

import hashlib
import json
import os
from typing import Any

import safetensors
import safetensors.numpy

from fewpix.arrays import Array
from fewpix.classifier.storage.migrations import MIGRATIONS
from fewpix.classifier.storage.schema import CLASSIFIER, FORMAT
from fewpix.errors import FewpixError
from fewpix.files import StrPath

_LENGTH_BYTES = 8  # safetensors starts with the length of its JSON header


def serialise(classifier: Any) -> bytes:
    """Equal classifiers give equal bytes."""
    arrays: dict[str, Array] = {}
    text = json.dumps(CLASSIFIER.write(classifier, "", arrays), sort_keys=True)
    metadata = {"format": str(FORMAT), "fewpix": text, "sha256": _checksum(text, arrays)}
    return _with_sorted_header(safetensors.numpy.save(arrays, metadata))


def _with_sorted_header(content: bytes) -> bytes:
    """safetensors writes its metadata in a random order."""
    length = int.from_bytes(content[:_LENGTH_BYTES], "little")
    header = json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length])
    ordered = json.dumps(header, sort_keys=True, separators=(",", ":")).encode().ljust(length)
    return content[:_LENGTH_BYTES] + ordered + content[_LENGTH_BYTES + length :]


def read(path: StrPath) -> dict[str, Any]:
    """The classifier's fields, from a file of this format or any earlier one."""
    if not os.path.isfile(path):
        raise FewpixError(f"{path} is not a file. Give a classifier made by: fewpix fit")
    damaged = FewpixError(f"{path} is damaged, or is not a fewpix classifier. Copy it again, or fit it again.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            text, version = metadata["fewpix"], int(metadata["format"])
            if version > FORMAT:
                raise FewpixError(f"{path} is in format {version}, from a newer fewpix. Upgrade fewpix.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["sha256"] != _checksum(text, arrays):
            raise damaged
        document = json.loads(text)
        for older in range(version, FORMAT):
            document = MIGRATIONS[older](document)
        return dict(CLASSIFIER.read(document, arrays))
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError):
        raise damaged from None


def _checksum(text: str, arrays: dict[str, Array]) -> str:
    whole = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        whole.update(repr(arrays[name].shape).encode() + arrays[name].tobytes())
    return whole.hexdigest()
