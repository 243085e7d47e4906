"""Reading users' text and JSON files, with errors that name the file and the place."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import kind_of_file

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")

_FORMULA = re.compile(r"'*[=+\-@＝＋－＠\t\r\n]")


def read_text(path: StrPath, errors: str = "strict", newline: str | None = None) -> str:
    if kind_of_file(os.fspath(path)) and os.path.isfile(path):
        raise not_utf8(path)
    try:
        with open(path, encoding="utf-8-sig", errors=errors, newline=newline) as file:
            return file.read()
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except OSError as error:
        raise FewpixError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def not_utf8(path: StrPath) -> FewpixError:
    if kind := kind_of_file(os.fspath(path)):
        advice = "Unpack it, and give the folder." if kind == "archive" else "Check the order of the arguments."
        return FewpixError(f"{path} is {'an' if kind[0] in 'aeiou' else 'a'} {kind}, not a text file. {advice}")
    return FewpixError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in a spreadsheet: 'CSV UTF-8').")


def read_json(path: StrPath, shape: "TypeAdapter[T]", what: str) -> T:
    from pydantic import ValidationError

    try:
        return shape.validate_json(read_text(path))
    except ValidationError as error:
        raise invalid(path, what, error) from None


def invalid(path: StrPath, what: str, error: "ValidationError", within: Sequence[object] = ()) -> FewpixError:
    first = error.errors()[0]
    place = "/".join(map(str, [*within, *first["loc"]]))
    return FewpixError(f"{path} is not {what}{place and f' at {place}'}: {first['msg']}. Mend the file there.")


def protect_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def restore_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text
