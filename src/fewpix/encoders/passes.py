"""A pass: one run of one encoder over a photo, which gives one section of its features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.anomaly import PatchBank, find_anomaly
from fewpix.encoders.backends import ExitTest, Readout
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.layout import Section
from fewpix.encoders.patch_names import Queries, find_matches
from fewpix.encoders.subject import DEPTHS, Background, crop_edges, crop_share, find_subject, patch_tokens
from fewpix.images.decode import Picture
from fewpix.images.photo import Box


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


class ReadoutPass(Pass, Readout):
    """Its section ends in features that a formula reads out of the patches."""

    def run(self, pixels: Sequence[Array], exit_tests: Sequence[ExitTest]) -> list[Array]:
        return self.encoder.backend.with_readout(pixels, self, exit_tests)


@dataclass(frozen=True, kw_only=True)
class SubjectPass(ReadoutPass):
    """Over the whole frame, adding the features and the box of what stands out from the background."""

    background: Background
    bank: PatchBank | None = None

    @property
    def spec(self) -> PassSpec:
        return replace(super().spec, background=self.background, bank=self.bank)

    @cached_property
    def section(self) -> Section:
        whole = self.encoder.section
        widths = tuple(whole.stage_widths[stage] for stage in self.patch_stages)
        return replace(whole, subject_widths=widths, scores_width=int(self.bank is not None))

    @cached_property
    def identity(self) -> bytes:
        return self.encoder.identity + self.background.fingerprint + (self.bank.fingerprint if self.bank else b"")

    @property
    def patch_stages(self) -> list[int]:
        return self.encoder.patch_stages(DEPTHS)

    def read_out(self, features: Any, layers: Sequence[Any], grid: tuple[int, int]) -> Any:
        subject = find_subject(patch_tokens(layers), grid, self.background)
        anomaly = [find_anomaly(layers, self.bank).score] if self.bank else []
        return np.concatenate([subject.features, subject.box, *anomaly], axis=1)


@dataclass(frozen=True, kw_only=True)
class TagPass(ReadoutPass):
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

    @property
    def patch_stages(self) -> list[int]:
        return self.encoder.patch_stages([1])

    def read_out(self, features: Any, layers: Sequence[Any], grid: tuple[int, int]) -> Any:
        return find_matches(layers[0], features[:, self.section.final], self.encoder.weights, self.queries).scores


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
