"""An encoder: photos and texts to features, through the cache."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.encoders.backend import Backend, Summary, choose_device, full_precision, has_fast_int8
from fewpix.encoders.cache import FeatureCache, Stored
from fewpix.encoders.layout import Layout
from fewpix.encoders.pipeline import Encoded, Pipeline, Plan
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.encoders.weights import DEFAULT_ENCODER, Weights, find_weights
from fewpix.errors import FewpixError
from fewpix.files import cache_folder
from fewpix.images.photo import Photo
from fewpix.parallel import batched
from fewpix.progress import track

_FEATURES_VERSION = 1  # raise it with any change to decoding, resizing or pooling


class Encoder:
    def __init__(self, weights: Weights, device: str, int8: bool = False) -> None:
        self.weights, self.device, self.int8 = weights, device, int8
        self.cache = FeatureCache()
        self.backend: Backend
        if device == "cpu":
            from fewpix.encoders.openvino_backend import OpenVinoBackend

            self.backend = OpenVinoBackend(weights, int8)
        else:
            from fewpix.encoders.torch_backend import TorchBackend

            self.backend = TorchBackend(weights, device)
        self.identity = repr((_FEATURES_VERSION, weights.revision, weights.preprocessing, self.backend.name)).encode()

    @property
    def layout(self) -> Layout:
        return self.backend.layout

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.weights)

    def stream(
        self, photos: Iterable[Photo], plan: Plan | None = None, summary: Summary | None = None
    ) -> Iterator[Encoded]:
        """Each photo's features or error, in order. With a `plan`, the features may be a prefix."""
        identity = self.identity + b"int8" * self.int8 + (summary.__name__.encode() if summary else b"")
        return Pipeline(self.backend, self.cache, self.weights.resize, identity, plan, summary).run(photos)

    def images(self, photos: Sequence[Photo], title: str = "Encoding", summary: Summary | None = None) -> Array:
        """`(len(photos), width)` for photos that must all be readable."""
        encoded = track(self.stream(photos, summary=summary), title, len(photos))
        return self.stack([item.required() for item in encoded])

    def warm_up(self) -> None:
        """Convert and compile now, so that the first photo does not wait."""
        self.backend.images(
            [np.zeros((self.weights.resize.height, self.weights.resize.width, 3), np.uint8)], None, None
        )

    def stack(self, rows: Sequence[Array]) -> Array:
        return np.stack(rows) if len(rows) else np.zeros((0, self.layout.width), np.float16)

    def texts(self, texts: Sequence[str]) -> Array:
        """`(len(texts), final width)`, unit length."""
        keys = {text: hashlib.sha256(self.identity + b"text" + ascii(text).encode()).digest() for text in texts}
        found: dict[bytes, Stored] = {}
        for some in batched(keys.values(), 500):
            found |= self.cache.get(some)
        if missing := [text for text, key in keys.items() if key not in found]:
            rows = unit(self.backend.texts(self.tokenizer(missing))).astype(np.float16)
            if not np.isfinite(rows).all():
                raise FewpixError("The text encoder gave values that are not numbers. Set FEWPIX_PRECISION=f32.")
            fresh = {keys[text]: Stored(row, b"") for text, row in zip(missing, rows, strict=True)}
            self.cache.put(fresh)
            found |= fresh
        return unit(np.array([found[keys[text]].features for text in texts]).reshape(-1, self.layout.final_width))


def open_encoder(name: str = DEFAULT_ENCODER, revision: str | None = None, int8: bool = False) -> Encoder:
    """Classifiers on the same encoder share it, so that it is compiled once. `int8` holds only where it is faster."""
    weights, device = find_weights(name, revision), choose_device()
    int8 = int8 and device == "cpu" and weights.is_transformer and has_fast_int8()
    return _shared(weights, device, int8, full_precision(), cache_folder())


@lru_cache(maxsize=3)
def _shared(weights: Weights, device: str, int8: bool, *_settings: Any) -> Encoder:
    return Encoder(weights, device, int8)
