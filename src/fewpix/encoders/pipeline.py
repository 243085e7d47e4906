"""Streaming photos through the cache, the decoders and a backend, all at once and in bounded memory."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.backend import Backend, Summary
from fewpix.encoders.cache import FeatureCache, Stored
from fewpix.errors import FewpixError
from fewpix.images.decode import decode
from fewpix.images.photo import Content, Photo, UnreadableError, digest
from fewpix.images.resize import Resize
from fewpix.parallel import batched, cores, thread_map

_GROUP = 8  # photos handed to a thread at once: singly, the hand-over would cost more than a cached photo
_MAX_READERS = 32


class Plan(Protocol):
    """Decides whether a prefix of a photo's features is enough to label it."""

    @property
    def fingerprint(self) -> bytes: ...

    def stops_at(self, features: Array) -> bool:
        """Whether the photo leaves at the stage that ends this prefix."""

    def settles(self, features: Array) -> bool:
        """Whether it leaves at that stage or an earlier one."""


@dataclass
class Encoded:
    photo: Photo
    features: Array | None = None
    error: str | None = None
    key: bytes = b""  # equal for equal pictures
    pixels: Array | None = None  # only while it waits for the backend

    def required(self) -> Array:
        if self.features is None:
            raise FewpixError(f"Cannot read {self.photo.path}: {self.error}. Replace or remove it.")
        return self.features


@dataclass(frozen=True)
class Pipeline:
    backend: Backend
    cache: FeatureCache
    resize: Resize
    identity: bytes
    plan: Plan | None = None
    summary: Summary | None = None

    def run(self, photos: Iterable[Photo]) -> Iterator[Encoded]:
        readers = min(cores(), _MAX_READERS)
        prepared = chain.from_iterable(thread_map(self._prepare_all, batched(photos, _GROUP), readers, readers + 2))
        # One more thread than the backend has room for, so that it never waits for a cache write.
        workers = self.backend.workers + 1
        return chain.from_iterable(thread_map(self._finish, self._jobs(prepared), workers, 8 * workers))

    def _prepare_all(self, photos: list[Photo]) -> list[Encoded]:
        return [self._prepare(photo) for photo in photos]

    def _prepare(self, photo: Photo) -> Encoded:
        try:
            content = photo.read()
            picture = digest(content) + repr((photo.box, photo.augmentation)).encode()
            key = hashlib.sha256(self.identity + picture).digest()
            stored = self.cache.get([key]).get(key)
            if stored and self._suffices(stored):
                return Encoded(photo, stored.features, key=key)
            return Encoded(photo, key=key, pixels=self._pixels(photo, content, picture))
        except UnreadableError as error:
            return Encoded(photo, error=str(error))

    def _suffices(self, stored: Stored) -> bool:
        if not stored.plan:
            return True
        return self.plan is not None and (stored.plan == self.plan.fingerprint or self.plan.settles(stored.features))

    def _pixels(self, photo: Photo, content: Content, seed: bytes) -> Array:
        if photo.augmentation:
            return self.resize.augmented(decode(content, 2 * self.resize.decode_side, photo.box), seed)
        return self.resize(decode(content, self.resize.decode_side, photo.box))

    def _jobs(self, prepared: Iterable[Encoded]) -> Iterator[list[Encoded]]:
        """Runs of photos that each hold at most one batch for the backend."""
        job: list[Encoded] = []
        waiting = 0
        for item in prepared:
            job.append(item)
            waiting += item.pixels is not None
            if waiting == self.backend.batch_size or len(job) >= 64 * self.backend.batch_size:
                yield job
                job, waiting = [], 0
        if job:
            yield job

    def _finish(self, job: list[Encoded]) -> list[Encoded]:
        waiting = [(item, item.pixels) for item in job if item.pixels is not None]
        if not waiting:
            return job
        enough = self.plan.stops_at if self.plan else None
        results = self.backend.images([pixels for _, pixels in waiting], enough, self.summary)
        fresh = {}
        for (item, _), features in zip(waiting, results, strict=True):
            item.pixels = None
            if np.isfinite(features).all():
                item.features = features
                partial = len(features) < self.backend.layout.width
                fresh[item.key] = Stored(features, self.plan.fingerprint if self.plan and partial else b"")
            else:
                item.error = "the encoder gave values that are not numbers"
        self.cache.put(fresh)
        return job
