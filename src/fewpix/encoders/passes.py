"""A pass: one run of one encoder over a photo, which gives one section of its features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.anomaly import PatchBank, measure
from fewpix.encoders.backends import ExitTest, Output
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.layout import Section
from fewpix.encoders.patch_names import Matches, Queries, match
from fewpix.encoders.subject import DEPTHS, Background, crop_edges, crop_share, locate
from fewpix.images.decode import Picture
from fewpix.images.photo import Box
from fewpix.parallel import parallel_map


@dataclass(frozen=True)
class PassSpec:
    """All that a classifier must remember of a pass to run it again."""

    encoder: str
    revision: str
    preprocessing: dict[str, Any]
    int8: bool = False  # whether it may use 8-bit arithmetic
    inner_layers: bool = True  # if not, the section is the final feature alone
    background: Background | None = None  # if given, the pass also finds the subject
    close_up: bool = False  # whether it sees a crop round the subject that the first pass found
    bank: PatchBank | None = None  # if given beside a background, the pass also scores anomalies
    queries: Queries | None = None  # if given, the pass also scores the tags' names


@dataclass(frozen=True)
class Pass:
    """Over the whole frame."""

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
        """float16 features for each picture: the whole section, or a prefix after an early exit."""
        if self.inner_layers:
            return [output.features for output in self.encoder.backend.images(pixels, exit_tests=exit_tests)]
        return [output.features[self.encoder.section.final] for output in self.encoder.backend.images(pixels)]


@dataclass(frozen=True, kw_only=True)
class SubjectPass(Pass):
    """Over the whole frame, adding the features and the box of what stands out from the background."""

    background: Background
    bank: PatchBank | None = None

    @property
    def spec(self) -> PassSpec:
        return replace(super().spec, background=self.background, bank=self.bank)

    @cached_property
    def section(self) -> Section:
        whole = self.encoder.section
        widths = tuple(whole.stage_widths[stage] for stage in self.encoder.patch_stages(DEPTHS))
        return replace(whole, subject_widths=widths, scores_width=int(self.bank is not None))

    @cached_property
    def identity(self) -> bytes:
        return self.encoder.identity + self.background.fingerprint + (self.bank.fingerprint if self.bank else b"")

    def run(self, pixels: Sequence[Array], exit_tests: Sequence[ExitTest]) -> list[Array]:
        stages = self.encoder.patch_stages(DEPTHS)
        return parallel_map(
            self._with_subject, self.encoder.backend.images(pixels, exit_tests=exit_tests, patch_stages=stages)
        )

    def _with_subject(self, output: Output) -> Array:
        if len(output.patches) < len(DEPTHS) or not np.isfinite(output.features).all():
            return output.features
        subject = locate(output.patches, self.background)
        anomaly = measure(output.patches, self.bank).score if self.bank else []
        return np.concatenate([output.features, subject.features, subject.box, anomaly], dtype=np.float16)


@dataclass(frozen=True, kw_only=True)
class TagPass(Pass):
    """Over the whole frame, adding how well its patches, and all of it, match each tag's name."""

    queries: Queries

    @property
    def spec(self) -> PassSpec:
        return replace(super().spec, queries=self.queries)

    @cached_property
    def section(self) -> Section:
        return replace(self.encoder.section, scores_width=2 * len(self.queries.directions))

    @cached_property
    def identity(self) -> bytes:
        return self.encoder.identity + self.queries.fingerprint

    def run(self, pixels: Sequence[Array], exit_tests: Sequence[ExitTest]) -> list[Array]:
        stages = self.encoder.patch_stages([1])
        return parallel_map(
            self._with_scores, self.encoder.backend.images(pixels, exit_tests=exit_tests, patch_stages=stages)
        )

    def _with_scores(self, output: Output) -> Array:
        if not output.patches:  # it left by an early exit
            return output.features
        return np.concatenate([output.features, self.matches(output).scores], dtype=np.float16)

    def matches(self, output: Output) -> Matches:
        return match(output.patches[0], output.features[self.section.final], self.encoder.weights, self.queries)


@dataclass(frozen=True, kw_only=True)
class CloseUpPass(Pass):
    """Over a crop of the full-size photo, round the subject. `locator` is the extractor's first pass."""

    locator: SubjectPass

    @property
    def spec(self) -> PassSpec:
        return replace(super().spec, close_up=True)

    @cached_property
    def section(self) -> Section:
        return replace(self.encoder.section, name=f"{self.encoder.section.name}/close-up", close_up=True)

    @cached_property
    def identity(self) -> bytes:
        return self.encoder.identity + b"close-up" + self.locator.identity

    def pixels(self, picture: Picture, frame: Box | None, earlier: Array) -> Array:
        """`earlier` holds the photo's features from the locator's on."""
        box, resize = earlier[self.locator.section.box].astype(np.float64), self.encoder.weights.resize
        image = picture.image(math.ceil(resize.decode_side / crop_share(box)), frame)
        return resize(image.crop(tuple(crop_edges(box, np.array(image.size)).tolist())))


def open_passes(specs: Sequence[PassSpec]) -> tuple[Pass, ...]:
    passes: list[Any] = []
    for spec in specs:
        encoder = open_encoder(spec.encoder, spec.revision, int8=spec.int8, size=spec.preprocessing.get("width"))
        if spec.background is not None:
            passes.append(SubjectPass(encoder, background=spec.background, bank=spec.bank))
        elif spec.queries is not None:
            passes.append(TagPass(encoder, queries=spec.queries))
        elif spec.close_up:
            passes.append(CloseUpPass(encoder, locator=passes[0]))
        else:
            passes.append(Pass(encoder, spec.inner_layers))
    return tuple(passes)
