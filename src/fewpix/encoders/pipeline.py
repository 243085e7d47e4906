"""Streaming photos through the cache, the decoders and the encoders, all at once and in bounded memory."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, chain, groupby, pairwise, takewhile
from typing import Protocol

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.cache import FeatureCache, Stored
from fewpix.encoders.passes import CloseUpPass, Pass
from fewpix.errors import UnreadableError
from fewpix.images.decode import Picture, open_picture
from fewpix.images.opening import capture_time
from fewpix.images.photo import Photo, picture_key
from fewpix.images.resize import Resize
from fewpix.parallel import cores, parallel_map, thread_map

_GROUP = 8  # photos handed to a thread at once: singly, the hand-over would cost more than a cached photo
_MOST_VIEWS = 512  # crops of one photo, from one decoding
_MAX_READERS = 32
_KEPT_PIXELS = 3_000_000  # over the cores: the largest picture that waits, not yet resized, for a pass it may not need


class ExitPolicy(Protocol):
    """Decides whether a prefix of a photo's features is enough to label it."""

    @property
    def fingerprint(self) -> bytes: ...

    @property
    def stops(self) -> Sequence[int]:
        """The lengths of the prefixes that it judges."""

    def takes(self, features: Array, after: int) -> bool:
        """Whether the photo leaves at a stage that ends within this prefix, past its first `after` columns."""


def _no_features() -> Array:
    return np.empty(0, np.float16)


@dataclass(frozen=True)
class Encoded:
    photo: Photo
    features: Array | None = None
    error: str | None = None
    key: bytes = b""  # equal for equal pictures
    drafts: Array = field(default_factory=_no_features)  # from any passes that went before the classifier's own

    @cached_property
    def capture_time(self) -> float:
        return capture_time(self.photo)

    def required(self) -> Array:
        if self.features is None:
            raise self.photo.unreadable(self.error)
        return self.features


@dataclass
class _Work:
    """A photo on its way through the passes."""

    photo: Photo
    picture: bytes = b""
    rendered_as: bytes = b""
    cached: list[Stored | None] = field(default_factory=list)  # for each pass
    pixels: dict[Resize, Callable[[], Array]] = field(default_factory=dict)
    features: Array = field(default_factory=_no_features)
    judged: int = 0  # how many of the features the exits have seen
    next_pass: int | None = 0  # `None` once it has all that it needs
    error: str | None = None

    def fail(self, reason: str) -> None:
        self.error, self.next_pass = reason, None

    def result(self) -> Encoded:
        if self.error:
            return Encoded(self.photo, error=self.error)
        return Encoded(self.photo, self.features, key=self.picture)


@dataclass(frozen=True)
class Pipeline:
    passes: Sequence[Pass]
    cache: FeatureCache
    exits: ExitPolicy | None = None

    def run(self, photos: Iterable[Photo]) -> Iterator[Encoded]:
        readers = min(cores(), _MAX_READERS)
        prepared = chain.from_iterable(thread_map(self._prepare_all, _groups(photos), readers, readers + 2))
        backend = self.passes[0].encoder.backend
        workers = backend.workers + 1  # one more than it has room for, so that it never waits for a cache write
        jobs = _jobs(prepared, backend.batch_size)
        return chain.from_iterable(thread_map(self._finish, jobs, workers, 8 * workers))

    def warm_up(self) -> None:
        for each, stops in zip(self.passes, self._stops_inside, strict=True):
            each.run([each.encoder.weights.resize.blank], [lambda _: False] if stops else [])

    @cached_property
    def _stops_inside(self) -> list[bool]:
        """For each pass, whether a photo may leave before its end."""
        edges = accumulate((each.section.width for each in self.passes), initial=0)
        return [bool(self.exits and any(start < at < end for at in self.exits.stops)) for start, end in pairwise(edges)]

    def _start_of(self, wanted: Pass) -> int:
        """The column at which its features start. Drafts may stand before a classifier's first pass."""
        return sum(each.section.width for each in takewhile(lambda each: each is not wanted, self.passes))

    def _key(self, number: int, work: _Work) -> bytes:
        return hashlib.sha256(self.passes[number].identity + work.picture + work.rendered_as).digest()

    def _prepare_all(self, photos: list[Photo]) -> list[_Work]:
        works = [_Work(photo) for photo in photos]
        for views in (list(same) for _, same in groupby(works, lambda work: _source(work.photo))):
            try:
                with open_picture(views[0].photo) as picture:
                    for work in views:
                        self._prepare(work, picture)
            except UnreadableError as error:
                for work in views:
                    work.fail(str(error))
        return works

    def _prepare(self, work: _Work, picture: Picture) -> None:
        """Take what the cache has, and decode the photo for the passes that are left."""
        try:
            work.picture, work.rendered_as = picture_key(work.photo, picture.digest), picture.rendered_as
            keys = [self._key(number, work) for number in range(len(self.passes))]
            found = self.cache.get(keys)
            work.cached = [found.get(key) for key in keys]
            self._advance(work)
            self._decode(work, picture)
        except UnreadableError as error:
            work.fail(str(error))

    def _decode(self, work: _Work, picture: Picture) -> None:
        """A pass that an exit may spare gets no decoding of its own yet, unless a photo's boxes share that."""
        if work.next_pass is None:
            return
        may_read_again = work.photo.is_local and work.photo.box is None
        for position, resize in enumerate(self._resizes_left(work, work.next_pass)):
            may_wait = bool(position and self.exits)
            if not (may_wait and may_read_again) or picture.has_decoded(resize.decode_side):
                work.pixels[resize] = _pixels(work, picture, resize, may_wait)

    def _resizes_left(self, work: _Work, first: int) -> list[Resize]:
        left = zip(self.passes[first:], work.cached[first:], strict=True)
        unfinished = [each for each, stored in left if stored is None or stored.plan]
        resizes = (each.encoder.weights.resize for each in unfinished if not isinstance(each, CloseUpPass))
        return list(dict.fromkeys(resizes))

    def _advance(self, work: _Work) -> None:
        """Add cached sections, up to the first pass that must be run."""
        while work.next_pass is not None:
            if work.next_pass == len(self.passes):
                work.next_pass = None
                return
            stored = work.cached[work.next_pass]
            if stored is not None and not stored.plan:
                work.features = np.concatenate([work.features, stored.features])
                work.next_pass += 1
                continue
            if self.exits is not None:
                known = work.features if stored is None else np.concatenate([work.features, stored.features])
                left_here_before = stored is not None and stored.plan == self.exits.fingerprint
                if left_here_before or self.exits.takes(known, work.judged):
                    work.features, work.next_pass = known, None
                work.judged = len(work.features)
            return

    def _finish(self, job: list[_Work]) -> list[Encoded]:
        fresh: dict[bytes, Stored] = {}
        for number, each in enumerate(self.passes):
            due = [work for work in job if work.next_pass == number]
            if isinstance(each, CloseUpPass):
                parallel_map(partial(_read_again, partial(_crop, each, self._start_of(each.locator))), due)
            elif undecoded := [work for work in due if each.encoder.weights.resize not in work.pixels]:
                parallel_map(partial(_read_again, self._decode), undecoded)
            if waiting := [work for work in job if work.next_pass == number]:
                pixels = [work.pixels[each.encoder.weights.resize]() for work in waiting]
                exits = self.exits if self._stops_inside[number] else None
                tests = [partial(_exits_after, exits, work.features) for work in waiting] if exits else []
                for work, section in zip(waiting, each.run(pixels, tests), strict=True):
                    fresh |= self._accept(work, number, section)
        self.cache.put(fresh)
        return [work.result() for work in job]

    def _accept(self, work: _Work, number: int, section: Array) -> dict[bytes, Stored]:
        """Add a section that was just computed. Returns what the cache should keep."""
        if not np.isfinite(section).all():
            work.fail("the encoder gave values that are not numbers")
            return {}
        whole = len(section) >= self.passes[number].section.width
        stored = work.cached[number] = Stored(section, b"" if whole or not self.exits else self.exits.fingerprint)
        self._advance(work)
        return {self._key(number, work): stored}


def _exits_after(exits: ExitPolicy, earlier: Array, section: Array) -> bool:
    return exits.takes(features := np.concatenate([earlier, section]), after=len(features) - 1)


def _read_again(prepare: Callable[[_Work, Picture], None], work: _Work) -> None:
    """Keeping every photo in flight at full size would take too much memory."""
    try:
        with open_picture(work.photo) as picture:
            if picture_key(work.photo, picture.digest) != work.picture:
                raise UnreadableError("it changed while it was being read")
            prepare(work, picture)
    except UnreadableError as error:
        work.fail(str(error))


def _crop(close_up: CloseUpPass, locator_start: int, work: _Work, picture: Picture) -> None:
    pixels = close_up.pixels(picture, work.photo.box, work.features[locator_start:])
    work.pixels = {close_up.encoder.weights.resize: lambda: pixels}


def _pixels(work: _Work, picture: Picture, resize: Resize, may_wait: bool) -> Callable[[], Array]:
    """Each size is taken from the photo itself, so that one pass's pixels never depend on which others are needed."""
    if work.photo.augmentation:
        pixels = resize.augmented(picture.image(2 * resize.decode_side, work.photo.box), work.picture)
        return lambda: pixels
    image = picture.image(resize.decode_side, work.photo.box)
    if may_wait and image.width * image.height <= _KEPT_PIXELS // cores():
        return partial(resize, image)
    pixels = resize(image)
    return lambda: pixels


def _source(photo: Photo) -> object:
    """Equal for the crops and augmented views of one picture."""
    return photo.path, id(photo.content), photo.problem, photo.rendering


def _groups(photos: Iterable[Photo]) -> Iterator[list[Photo]]:
    """A few photos each, but with neighbouring views of one picture together."""
    group: list[Photo] = []
    for photo in photos:
        if len(group) >= (_MOST_VIEWS if group and _source(photo) == _source(group[-1]) else _GROUP):
            yield group
            group = []
        group.append(photo)
    if group:
        yield group


def _jobs(prepared: Iterable[_Work], batch_size: int) -> Iterator[list[_Work]]:
    """Runs of photos that each hold at most one batch for the backend."""
    job: list[_Work] = []
    waiting = 0
    for work in prepared:
        job.append(work)
        waiting += work.next_pass is not None
        if waiting == batch_size or len(job) >= 64 * batch_size:
            yield job
            job, waiting = [], 0
    if job:
        yield job
