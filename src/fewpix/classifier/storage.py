"""The `.fewpix` file: safetensors, with JSON metadata that refers to its arrays. docs/formats.md describes it."""

import hashlib
import json
import os
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fewpix.arrays import Array
from fewpix.classifier.exits import Exit
from fewpix.classifier.guard import Guard
from fewpix.classifier.model import Model
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.head import Adapter, Head, Kernel, Lens, Prior, View

FORMAT = 1
# The names of these classes and of their fields are part of the format.
_PARTS = {part.__name__: part for part in (Adapter, Exit, Guard, Head, Kernel, Lens, Model, Prior, View)}


def serialise(model: Model, facts: dict[str, Any]) -> bytes:
    arrays: dict[str, Array] = {}

    def pack(item: Any, name: str) -> Any:
        if isinstance(item, np.ndarray):
            arrays[name] = np.ascontiguousarray(item)
            return {"array": name}
        if isinstance(item, tuple):
            return [pack(part, f"{name}.{position}") for position, part in enumerate(item)]
        if is_dataclass(item):
            packed = {field.name: pack(getattr(item, field.name), f"{name}.{field.name}") for field in fields(item)}
            return {"part": type(item).__name__, **packed}
        return item.item() if isinstance(item, np.generic) else item

    text = json.dumps({**facts, "model": pack(model, "model")})
    return safetensors.numpy.save(arrays, {"format": str(FORMAT), "fewpix": text, "sha256": _checksum(text, arrays)})


def read(path: StrPath) -> tuple[Model, dict[str, Any]]:
    if not os.path.isfile(path):
        raise FewpixError(f"{path} is not a file. Give a classifier made by: fewpix fit")
    damaged = FewpixError(f"{path} is damaged, or is not a fewpix classifier. Copy it again, or fit it again.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "fewpix" in metadata and int(metadata["format"]) > FORMAT:
                raise FewpixError(f"{path} is in format {metadata['format']}, from a newer fewpix. Upgrade fewpix.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

        def unpack(item: Any) -> Any:
            if isinstance(item, list):
                return tuple(map(unpack, item))
            if not isinstance(item, dict):
                return item
            if "array" in item:
                return arrays[item["array"]]
            return _PARTS[item.pop("part")](**{name: unpack(value) for name, value in item.items()})

        if metadata["sha256"] != _checksum(metadata["fewpix"], arrays):
            raise damaged
        facts = json.loads(metadata["fewpix"])
        return unpack(facts.pop("model")), facts
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise damaged from None


def _checksum(text: str, arrays: dict[str, Array]) -> str:
    whole = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        whole.update(repr(arrays[name].shape).encode() + arrays[name].tobytes())
    return whole.hexdigest()
