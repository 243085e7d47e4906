"""The names of a photo's features, and where each lies in its one flat vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")

MAX_STAGES = 6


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
    """One encoder's features. Its tower runs in stages: each adds a pooled vector, and the last the final feature."""

    name: str
    stage_widths: tuple[int, ...]
    final_width: int
    has_text: bool = True  # whether the final feature can be compared with text features
    cost: float = 1.0  # of running the encoder, relative to the other sections
    start: int = 0

    @property
    def stages(self) -> int:
        return len(self.stage_widths)

    @property
    def width(self) -> int:
        return sum(self.stage_widths) + self.final_width

    @property
    def final(self) -> slice:
        return slice(self.start + sum(self.stage_widths), self.start + self.width)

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
