"""One pretrained model on this machine's device: pixels, and texts if it reads them, to features."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.encoders.backends import Backend, Output
from fewpix.encoders.cache import FeatureCache, Stored
from fewpix.encoders.devices import choose_device, full_precision
from fewpix.encoders.layout import Section, stages_at
from fewpix.encoders.sources import find_weights
from fewpix.encoders.table import DEFAULT_ENCODER, cost_at
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError, UnreadableError
from fewpix.files import cache_folder
from fewpix.images.decode import decode
from fewpix.images.photo import Photo
from fewpix.parallel import batched, cores, thread_map

_FEATURES_VERSION = 4  # raise it with any change to decoding, resizing, pooling or a readout


class Encoder:
    def __init__(self, weights: Weights, device: str, int8: bool = False) -> None:
        """`int8` allows 8-bit arithmetic, which is then used where it is faster."""
        self.weights, self.device = weights, device
        weight_bits = _weight_bits(weights, device) if int8 else None
        self.int8 = weight_bits is not None
        self.cache = FeatureCache()
        self.backend: Backend
        if device == "cpu":
            from fewpix.encoders.backends.openvino import OpenVinoBackend

            self.backend = OpenVinoBackend(weights, weight_bits)
        else:
            from fewpix.encoders.backends.torch import TorchBackend

            self.backend = TorchBackend(weights, device)
        self.identity = repr((_FEATURES_VERSION, weights.revision, weights.preprocessing, self.backend.name)).encode()

    @cached_property
    def section(self) -> Section:
        """The names and widths of its image features."""
        facts, name = self.backend.facts, self.weights.name
        cost = cost_at(name, self.weights.size)
        return Section(Path(name).name, facts.stage_widths, facts.final_width, self.weights.has_text, cost)

    def grid_shape(self) -> tuple[int, int]:
        """The rows and columns of the last patch grid."""
        (output,) = self.backend.images([self.weights.resize.blank], patch_stages=self.patch_stages([1]))
        rows, columns, _ = output.patches[0].shape
        return rows, columns

    def patch_stages(self, depths: Sequence[float]) -> list[int]:
        if not self.section.stages:
            raise FewpixError(f"fewpix cannot read the inner layers of {self.weights.name}. Use another encoder.")
        return stages_at(depths, self.section.stages)

    def with_patches(self, photos: Iterable[Photo], depths: Sequence[float]) -> Iterator[Output | UnreadableError]:
        """Each photo's features, with its patch grids at these fractions of the tower's depth. Grids are not cached."""
        stages, resize = self.patch_stages(depths), self.weights.resize

        def read(photo: Photo) -> Array | UnreadableError:
            try:
                return resize(decode(photo, resize.decode_side))
            except UnreadableError as error:
                return error

        def run(batch: list[Array | UnreadableError]) -> list[Output | UnreadableError]:
            pixels = [each for each in batch if isinstance(each, np.ndarray)]
            outputs = iter(self.backend.images(pixels, patch_stages=stages) if pixels else ())
            return [each if isinstance(each, UnreadableError) else next(outputs) for each in batch]

        batches = batched(thread_map(read, photos, cores(), 2 * cores()), self.backend.batch_size)
        workers = self.backend.workers + 1
        return chain.from_iterable(thread_map(run, batches, workers, workers + 1))

    def too_long(self, texts: Iterable[str]) -> list[str]:
        """Those that `texts` would cut. The tokenizer is slow to load, and a token seldom has under two bytes."""
        context = self.weights.text_config.get("context_length", 77)
        doubtful = [text for text in texts if len(text.encode()) > 2 * context]
        return list(filterfalse(Tokenizer(self.weights).fits, doubtful)) if doubtful else []

    def texts(self, texts: Sequence[str]) -> Array:
        """float32 `(len(texts), final width)`, with rows of unit length."""
        keys = {text: hashlib.sha256(self.identity + b"text" + ascii(text).encode()).digest() for text in texts}
        found: dict[bytes, Stored] = {}
        for some in batched(keys.values(), 500):
            found |= self.cache.get(some)
        if missing := [text for text, key in keys.items() if key not in found]:
            tokens = Tokenizer(self.weights)(missing)  # not kept: a large vocabulary takes hundreds of megabytes
            rows = unit(self.backend.texts(tokens)).astype(np.float16)
            if not np.isfinite(rows).all():
                raise FewpixError("The text encoder gave values that are not numbers. Set FEWPIX_PRECISION=f32.")
            fresh = {keys[text]: Stored(row, b"") for text, row in zip(missing, rows, strict=True)}
            self.cache.put(fresh)
            found |= fresh
        return unit(np.array([found[keys[text]].features for text in texts]).reshape(-1, self.section.final_width))


def open_encoder(
    name: str = DEFAULT_ENCODER, revision: str | None = None, *, int8: bool = False, size: int | None = None
) -> Encoder:
    """Classifiers on the same encoder share it, so that it is compiled once.

    `int8` holds only where it is faster, and `size` only for an encoder that takes any.
    """
    weights, device = find_weights(name, revision), choose_device()
    if weights.size and size:
        weights = replace(weights, size=size)
    int8 = int8 and _weight_bits(weights, device) is not None
    return _shared(weights, device, int8, full_precision(), cache_folder())


def _weight_bits(weights: Weights, device: str) -> int | None:
    if device != "cpu" or not weights.is_transformer or full_precision():
        return None
    from fewpix.encoders.backends.int8_trial import weight_bits

    return weight_bits()


@lru_cache(maxsize=8)
def _shared(weights: Weights, device: str, int8: bool, *_settings: Any) -> Encoder:
    return Encoder(weights, device, int8)
