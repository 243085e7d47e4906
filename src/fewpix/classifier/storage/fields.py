"""The kinds of field that the schema is written in. Each turns a value into JSON and back, checking it on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fewpix.arrays import Array

Arrays = dict[str, Array]


class Field(Protocol):
    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        """JSON for `value`. Any array in it goes into `arrays`, named by its `path` in the document."""

    def read(self, stored: Any, arrays: Arrays) -> Any:
        """Raises `KeyError`, `TypeError` or `ValueError` for JSON that does not fit."""


@dataclass(frozen=True)
class Plain:
    kind: type

    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        return self.kind(value)

    def read(self, stored: Any, arrays: Arrays) -> Any:
        if not isinstance(stored, (int, float) if self.kind is float else self.kind):
            raise TypeError(f"expected {self.kind.__name__}")
        return self.kind(stored)


class Tensor:
    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        arrays[path] = np.ascontiguousarray(value)
        return path

    def read(self, stored: Any, arrays: Arrays) -> Any:
        return arrays[stored]


@dataclass(frozen=True)
class Nullable:
    field: Field

    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        return None if value is None else self.field.write(value, path, arrays)

    def read(self, stored: Any, arrays: Arrays) -> Any:
        return None if stored is None else self.field.read(stored, arrays)


@dataclass(frozen=True)
class Many:
    field: Field
    collection: type = tuple

    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        return [self.field.write(item, f"{path}/{position}", arrays) for position, item in enumerate(value)]

    def read(self, stored: Any, arrays: Arrays) -> Any:
        return self.collection(self.field.read(item, arrays) for item in stored)


class Fixed:
    """A tuple with one kind of field in each place."""

    def __init__(self, *fields: Field) -> None:
        self.fields = fields

    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        return [field.write(item, path, arrays) for field, item in zip(self.fields, value, strict=True)]

    def read(self, stored: Any, arrays: Arrays) -> Any:
        return tuple(field.read(item, arrays) for field, item in zip(self.fields, stored, strict=True))


@dataclass(frozen=True)
class Record:
    """An object. Each key of `fields` is a key in the file, and an attribute and keyword of what `build` makes."""

    build: Callable[..., Any]
    fields: Mapping[str, Field]

    def write(self, value: Any, path: str, arrays: Arrays) -> Any:
        return {key: field.write(getattr(value, key), f"{path}/{key}", arrays) for key, field in self.fields.items()}

    def read(self, stored: Any, arrays: Arrays) -> Any:
        return self.build(**{key: field.read(stored[key], arrays) for key, field in self.fields.items()})
