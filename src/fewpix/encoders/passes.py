"""A pass: one run of one encoder over a photo, which gives one section of its features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fewpix.arrays import Array
from fewpix.encoders.backends import ExitTest
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.layout import Section


@dataclass(frozen=True)
class PassSpec:
    """All that a classifier must remember of a pass to run it again."""

    encoder: str
    revision: str
    preprocessing: dict[str, Any]
    int8: bool = False  # whether it may use 8-bit arithmetic
    inner_layers: bool = True  # if not, the section is the final feature alone

    def open(self) -> "Pass":
        return Pass(open_encoder(self.encoder, self.revision, self.int8), self.inner_layers)


@dataclass(frozen=True)
class Pass:
    encoder: Encoder
    inner_layers: bool = True

    @property
    def spec(self) -> PassSpec:
        weights = self.encoder.weights
        return PassSpec(weights.name, weights.revision, weights.preprocessing, self.encoder.int8, self.inner_layers)

    @cached_property
    def section(self) -> Section:
        return self.encoder.section if self.inner_layers else replace(self.encoder.section, stage_widths=())

    @cached_property
    def identity(self) -> bytes:
        """All that the features depend on besides the picture."""
        return self.encoder.identity if self.inner_layers else self.encoder.identity + b"final"

    def run(self, pixels: Sequence[Array], exit_tests: Sequence[ExitTest]) -> list[Array]:
        if self.inner_layers:
            return [output.features for output in self.encoder.backend.images(pixels, exit_tests=exit_tests)]
        return [output.features[self.encoder.section.final] for output in self.encoder.backend.images(pixels)]
