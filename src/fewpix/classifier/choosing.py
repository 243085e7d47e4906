"""Choosing what to compute for a task: which encoders, whether to find the subject, and how closely to look.

Each step costs time on every photo, so it is taken only where the photos allow it and the examples leave room for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fewpix.arrays import Array
from fewpix.classifier.examples import encode_examples, encode_unlabelled
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import CloseUpPass, Pass, SubjectPass
from fewpix.encoders.survey import Survey, survey
from fewpix.encoders.table import SUBJECT_ENCODER
from fewpix.errors import UnreadableError
from fewpix.heads.ridge import spread_evenly
from fewpix.images.decode import decode
from fewpix.images.photo import Photo
from fewpix.methods import auto
from fewpix.methods.task import Task

_SIZES = (224, 336, 448)
_SURVEYED = 48  # photos
_ENOUGH_UNLABELLED = 16  # to learn the background from them alone
_LARGE_SUBJECT = 0.25  # of the frame: such a subject has patches enough at the smallest size
_CUT_OUT_SUBJECT = 0.09  # of the frame: on a plain ground, whole frames describe such a subject better
_PLAIN_MARGIN = 3  # grey levels by which a typical pixel at the edge may differ from the usual one
_CLOSE_UP_SIDE = 672  # pixels on a photo's long side, from which a crop shows much that the whole frame does not
_MEASURED_PHOTOS = 9
_JUDGED_EXAMPLES = 1000
_GOOD_AGREEMENT = 0.65  # where the names explain the examples this well, a second encoder adds nothing
_ENOUGH_EXAMPLES = 24  # to judge by leave-one-out
_ENOUGH_SHOTS = 6  # for leave-one-out to show a small gain
_SOLVED_ERROR = 0.01


@dataclass(frozen=True)
class Chooser:
    """Without `text`, the class names' features, the examples have no say, and all that the photos allow is kept."""

    main: Pass
    examples: Labelled
    sample: Sequence[Photo]  # of the unlabelled photos
    options: FitOptions
    text: Array | None = None
    int8: bool = False  # for the small encoder at its smallest size

    def choose(self) -> Extractor:
        """The small encoder goes first, so that a photo which exits early spares the large one."""
        small = open_encoder(SUBJECT_ENCODER, int8=self.int8)
        photos, groups, found = self.survey(small)
        # From more examples, `auto` can tell for itself how little the subject's features should count.
        few = self.text is not None and len(self.examples.photos) < _ENOUGH_SHOTS * len(self.examples.classes)
        if found is None or not found.shares_background or (few and _is_cut_out(found, photos)):
            both = Extractor((Pass(small), self.main))
            return both if self._second_encoder_helps(both) else Extractor((self.main,))

        locator = SubjectPass(small, background=found.background)
        side = typical_long_side(photos)
        size = next((size for size in _SIZES if size >= side), _SIZES[-1])
        if size > _SIZES[0] and found.subject_area <= _LARGE_SUBJECT and not self._is_solved(self._with(locator)):
            # A subject that needs this look is faint, and the rounding of 8 bits would stand out as much.
            larger = open_encoder(SUBJECT_ENCODER, size=size)
            if finer := survey(larger, photos, groups):
                locator = SubjectPass(larger, background=finer.background)
            closer = self._with(locator, CloseUpPass(self.main.encoder, locator=locator))
            if side >= _CLOSE_UP_SIDE and self._uses_close_up(closer):
                return closer
        return self._with(locator)

    def with_subject(self) -> Extractor | None:
        """The subject at the smallest size, if the photos share a background."""
        small = open_encoder(SUBJECT_ENCODER, int8=self.int8)
        found = self.survey(small)[2]
        return (
            self._with(SubjectPass(small, background=found.background)) if found and found.shares_background else None
        )

    def _with(self, locator: SubjectPass, *later: Pass) -> Extractor:
        return Extractor((locator, self.main, *later))

    def survey(self, encoder: Encoder) -> tuple[list[Photo], list[int], Survey | None]:
        """The photos surveyed, their groups, and what was found.

        Where the folder alone will do, new examples leave its cached features good.
        """
        photos = evenly_spaced(self.sample, _SURVEYED)
        groups = [-1 - position for position in range(len(photos))]
        if len(photos) >= _ENOUGH_UNLABELLED:
            found = survey(encoder, photos, groups)
            if (found is not None and not found.is_one_scene) or not self.examples.photos:
                return photos, groups, found
            photos, groups = photos[:1], groups[:1]
        examples = self._some_examples(_SURVEYED - len(photos))
        photos, groups = photos + examples.photos, groups + examples.labels
        return photos, groups, survey(encoder, photos, groups)

    def _some_examples(self, count: int) -> Labelled:
        return self.examples.take(spread_evenly(np.array(self.examples.labels, int), count).tolist())

    def _task(self, extractor: Extractor) -> Task:
        many = len(self.examples.photos) > _JUDGED_EXAMPLES
        found = encode_examples(extractor, self._some_examples(_JUDGED_EXAMPLES) if many else self.examples)
        others = extractor.stack(encode_unlabelled(extractor, evenly_spaced(self.sample, _SURVEYED), found))
        return build_task(
            extractor,
            found.labelled,
            found.features,
            self.options,
            text=self.text,
            unlabelled=others,
            times=found.times,
        )

    def _second_encoder_helps(self, both: Extractor) -> bool:
        """Where the examples are too few to tell, it usually does."""
        if self.text is None:
            return True
        task = self._task(Extractor((self.main,)))
        rows = task.independent
        alone = _learn(task.subset(rows))
        if alone.agreement > _GOOD_AGREEMENT or _is_nearly_perfect(alone):
            return False
        few = len(rows) < _ENOUGH_SHOTS * task.classes
        return few or alone.is_beaten_by(_learn(self._task(both).subset(rows)).left_out)

    def _is_solved(self, extractor: Extractor) -> bool:
        if self.text is None or len(self.examples.photos) < _ENOUGH_EXAMPLES:
            return False
        task = self._task(extractor)
        return _is_nearly_perfect(_learn(task.subset(task.independent)))

    def _uses_close_up(self, extractor: Extractor) -> bool:
        if self.text is None:
            return True
        learner = _learn(self._task(extractor))
        starts = [learner.prior.start, *(normaliser.start for normaliser, _ in learner.mixture)]
        return max(starts) >= extractor.layout.sections[-1].start


def _learn(task: Task) -> auto.Learner:
    return auto.Learner(task, auto.CONSTANTS)


def _is_nearly_perfect(learner: auto.Learner) -> bool:
    """Enough examples of every class, and nearly all right when left out."""
    task = learner.task
    error = np.mean(learner.left_out.argmax(1) != task.labels)
    return bool(len(task.labels) >= _ENOUGH_EXAMPLES and task.counts.all() and error <= _SOLVED_ERROR)


def evenly_spaced(photos: Sequence[Photo], count: int) -> list[Photo]:
    """Frames of one burst are neighbours in a folder, so this takes few of them."""
    count = min(count, len(photos))
    return [photos[position * len(photos) // count] for position in range(count)]


def _is_cut_out(found: Survey, photos: Sequence[Photo]) -> bool:
    """A large subject on a plain ground, as in a catalogue, has little background to take away."""

    def unevenness(image: Image.Image) -> float:
        grey = np.asarray(image.convert("L").resize((64, 64)), np.float32)
        edge = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
        return float(np.median(np.abs(edge - np.median(edge))))

    return found.subject_area > _CUT_OUT_SUBJECT and _typical(unevenness, photos) <= _PLAIN_MARGIN


def typical_long_side(photos: Sequence[Photo]) -> float:
    """In pixels. A large photo is decoded only as far as it takes to tell that it is large."""
    return _typical(lambda image: max(image.size), photos)


def _typical(measure: Callable[[Image.Image], float], photos: Sequence[Photo]) -> float:
    values = []
    for photo in evenly_spaced(photos, _MEASURED_PHOTOS):
        try:
            values.append(measure(decode(photo, _CLOSE_UP_SIDE)))
        except UnreadableError:
            continue
    return float(np.median(values)) if values else 0.0
