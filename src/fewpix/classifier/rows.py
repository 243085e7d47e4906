"""The answer for one photo. The tables, the HTTP API and Ray's shards all take their fields from here."""

from dataclasses import dataclass, field
from typing import Any

from fewpix.errors import FewpixError
from fewpix.images.photo import Box


def _described(description: str, column: str | None = None, default: Any = None) -> Any:
    """`column` is the Arrow type of a field that every table has."""
    return field(default=default, metadata={"description": description, "column": column})


@dataclass(frozen=True)
class Row:
    """Either `label` or `error` is `None`."""

    path: str = field(metadata={"description": "The photo's path, or the uploaded file's name.", "column": "string"})
    label: str | None = _described(
        "The best class, or the tags with ; between them, unless the photo is unreadable.", "string"
    )
    confidence: float | None = _described("The probability that the label is right, if any class is.", "double")
    error: str | None = _described("Why the photo could not be read.", "string")
    unknown: bool | None = _described("Whether it looks like none of the classes.", "bool")
    familiarity: float | None = _described("Below zero where unknown is true.", "double")
    runners_up: tuple[tuple[str, float], ...] = _described("The next classes, with top above 1.", default=())
    nearest: tuple[str, ...] = ()  # the examples of its class that it is most like
    box: Box | None = None
    tags: dict[str, float] | None = field(
        default=None, hash=False, metadata={"description": "With tags: those in the label, and their probabilities."}
    )
    probabilities: dict[str, float] | None = field(
        default=None, hash=False, metadata={"description": "Every class's probability, if asked for."}
    )
    detected: str | None = None  # with boxes, the detector's own category


@dataclass(frozen=True)
class Detail:
    """What rows hold besides the label. `top` counts the label and its runners-up."""

    top: int = 1
    nearest: int = 0
    probabilities: bool = False

    def __post_init__(self) -> None:
        if self.top < 1 or self.nearest < 0:
            raise FewpixError("top must be 1 or more, and nearest 0 or more.")


LABEL_ONLY = Detail()
