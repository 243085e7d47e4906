"""The names of a photo's features, and where each lies in its one flat vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TypeVar

T = TypeVar("T")

MAX_STAGES = 6
_BOX_WIDTH = 4


def stage_groups(blocks: Sequence[T]) -> list[list[T]]:
    """A tower's blocks, shared evenly among its stages."""
    count = min(MAX_STAGES, len(blocks))
    return [list(blocks[i * len(blocks) // count : (i + 1) * len(blocks) // count]) for i in range(count)]


def main_position(has_text: list[bool]) -> int:
    """The main encoder, whose final feature meets the class names, is the first that reads text, or else the first."""
    return has_text.index(True) if any(has_text) else 0


def stages_at(depths: Iterable[float], stages: int) -> list[int]:
    """The stages that end nearest to these fractions of a tower's depth, without repeats."""
    return sorted({max(round(depth * stages), 1) - 1 for depth in depths}) if stages else []


@dataclass(frozen=True)
class Section:
    """One pass's features. Its tower runs in stages: each adds a pooled vector, and the last the final feature.

    A pass that finds the subject then adds the subject's features from some layers, and its box. Last come any
    scores: of how anomalous the photo is, or of the tags' names.
    """

    name: str
    stage_widths: tuple[int, ...]
    final_width: int
    has_text: bool = True  # whether the final feature can be compared with text features
    cost: float = 1.0  # of running the encoder, relative to the other sections
    subject_widths: tuple[int, ...] = ()
    scores_width: int = 0
    close_up: bool = False  # whether it saw a crop round the subject
    start: int = 0

    @property
    def stages(self) -> int:
        return len(self.stage_widths)

    @property
    def width(self) -> int:
        return self.scores.stop - self.start

    @property
    def scores(self) -> slice:
        start = (self.box if self.subject_widths else self.final).stop
        return slice(start, start + self.scores_width)

    @property
    def final(self) -> slice:
        start = self.start + sum(self.stage_widths)
        return slice(start, start + self.final_width)

    @property
    def subject(self) -> list[slice]:
        edges = list(accumulate(self.subject_widths, initial=self.final.stop))
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @property
    def box(self) -> slice:
        start = self.final.stop + sum(self.subject_widths)
        return slice(start, start + _BOX_WIDTH)

    def stage(self, number: int) -> slice:
        start = self.start + sum(self.stage_widths[:number])
        return slice(start, start + self.stage_widths[number])

    def at_depths(self, *depths: float) -> list[slice]:
        return [self.stage(number) for number in stages_at(depths, self.stages)]


@dataclass(frozen=True)
class Layout:
    """The sections in the order in which they are computed, so a photo that exits early has a prefix of the vector.

    Features are float16 and not normalised.
    """

    sections: tuple[Section, ...]

    @classmethod
    def of(cls, *sections: Section) -> "Layout":
        placed, start = [], 0
        for section in sections:
            placed.append(replace(section, start=start))
            start += section.width
        return cls(tuple(placed))

    @property
    def width(self) -> int:
        return sum(section.width for section in self.sections)

    @property
    def columns(self) -> dict[str, slice]:
        """Every feature by name, such as `dinov2-s14/stage2` or `siglip2-b16/final`."""
        named: dict[str, slice] = {}
        for section in self.sections:
            named |= {f"{section.name}/stage{number + 1}": section.stage(number) for number in range(section.stages)}
            named[f"{section.name}/final"] = section.final
            if section.subject:
                named |= {f"{section.name}/subject{number}": each for number, each in enumerate(section.subject, 1)}
                named[f"{section.name}/box"] = section.box
        return named

    @property
    def main(self) -> Section:
        return self.sections[main_position([section.has_text for section in self.sections])]

    @property
    def final(self) -> slice:
        return self.main.final

    @property
    def final_width(self) -> int:
        return self.main.final_width
