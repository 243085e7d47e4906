"""Solving Bongard problems: a benchmark's files with any method, or a user's own two folders."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.fitting import fit
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.datasets.classes import key
from fewpix.datasets.descriptions import Described
from fewpix.datasets.labelled import Labelled, read_labelled
from fewpix.encoders.backends import ExitTest
from fewpix.encoders.extractor import Extractor, open_extractor
from fewpix.encoders.passes import Pass
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.find import Sources
from fewpix.methods import Method, find_method
from fewpix.methods.task import Rows, Task
from fewpix.parallel import batched
from fewpix.research.layouts.bongard import Problem, locate

SIDES = ("false", "true")
_OWN_SIDES = ("negative", "positive")
ABLATION: dict[str, tuple[str, dict[str, float]]] = {
    "zero-shot": ("zero-shot", {}),
    "tt-dna": ("tt-dna", {}),
    "+ textual adapter": ("tt-dna-f", {"query_model": 0, "cache_weight": 0}),
    "+ query model": ("tt-dna-f", {"textual_adapter": 0}),
    "+ both": ("tt-dna-f", {}),
}
BACKBONE_METHODS = ("tt-dna", "tt-dna-f")
_TASKS_AT_ONCE = 512


def prompts(phrase: str) -> list[str]:
    return [f"a photo that a person {phrase}, it is {side}" for side in SIDES]


@dataclass(frozen=True)
class Score:
    accuracy: float
    count: int  # queries, two for each problem
    seconds: float  # fitting and answering, without encoding; a method's first run also imports its libraries


@dataclass(frozen=True, kw_only=True)
class _WithPatchFeatures(Pass):
    """The usual features, then those that a method makes from the last patch grid."""

    method: Method

    @cached_property
    def identity(self) -> bytes:
        return self.encoder.identity + self.method.name.encode()

    def run(self, pixels: Sequence[Array], exit_tests: Sequence[ExitTest]) -> list[Array]:
        outputs = self.encoder.backend.images(pixels, patch_stages=self.encoder.patch_stages([1]))
        parts = ([output.features, self.method.patch_features(output.patches[0])] for output in outputs)
        return [np.concatenate(each, dtype=np.float16) for each in parts]


class Benchmark:
    """The problems of all splits, with each picture encoded once however many of them use it."""

    def __init__(
        self,
        splits: Mapping[str, Sequence[Problem]],
        root: StrPath,
        *,
        encoder: str,
        crop: bool = True,
        descriptions: Described | None = None,
        synthetic: StrPath | None = None,
    ) -> None:
        self.splits, self._descriptions, self._synthetic = splits, descriptions, synthetic
        places: dict[Any, int] = {}
        self._rows = {
            name: [
                [
                    [places.setdefault(locate(each, root, crop), len(places)) for each in side]
                    for side in (p.negatives, p.positives)
                ]
                for p in problems
            ]
            for name, problems in splits.items()
        }
        self._photos = list(places)
        if missing := [photo.path for photo in self._photos if not os.path.isfile(photo.path)]:
            raise FewpixError(
                f"{len(missing):,} of {len(places):,} pictures are not under {root}, such as {missing[0]}. "
                "--images must be the folder that the annotations' paths start from."
            )
        self._extractor = open_extractor(encoder)
        self._features: dict[str | None, Array] = {}  # by what the method makes from patches

    def encode(self, methods: Sequence[Method]) -> None:
        """Those that need patches go first, since the others can share their features."""
        for method in sorted(methods, key=lambda each: each.from_patches is None):
            method.check_installed()
            method.check_encoders(len(self._extractor.passes), self._extractor.layout.main.has_text)
            if method.from_patches in self._features:
                continue
            if method.from_patches is None:
                self._features[None] = self._extractor.images(self._photos)
            else:
                extended = Extractor((_WithPatchFeatures(self._extractor.main, method=method),))
                features = self._features[method.from_patches] = extended.images(self._photos)
                self._features.setdefault(None, features[:, : self._extractor.layout.width])

    def table(
        self, runs: Mapping[str, tuple[str, dict[str, float]]], fixed: dict[str, float], hidings: Sequence[bool]
    ) -> list[dict[str, Any]]:
        """`runs` has a method and its settings for each title. Each runs with the concept given, hidden or both."""
        methods = {title: find_method(name, bongard=True) for title, (name, _) in runs.items()}
        if not all(hidings):
            self._check_reads_concepts()
        self.encode(list(methods.values()))
        return [
            {**self.summary(methods[title], hidden, fixed | settings), "title": title}
            for title, (_, settings) in runs.items()
            for hidden in hidings
        ]

    def _check_reads_concepts(self) -> None:
        if not (weights := self._extractor.main.weights).has_text:
            raise FewpixError(f"{weights.name} reads no text, and so cannot be given concepts. Add --hide-concept.")

    @cached_property
    def _texts(self) -> dict[str, Array]:
        phrases = list({problem.phrase for problems in self.splits.values() for problem in problems})
        rows = self._extractor.main.texts([prompt for phrase in phrases for prompt in prompts(phrase)])
        return dict(zip(phrases, rows.reshape(len(phrases), 2, -1), strict=True))

    @cached_property
    def _drawn(self) -> dict[str, Rows]:
        """A folder for each concept holds positives, and one named `not <concept>` negatives."""
        assert self._synthetic is not None
        drawn = read_labelled(self._synthetic)
        features, owners = self._extractor.images(drawn.photos), np.array([key(name) for _, name in drawn.pairs()])
        found = {}
        for phrase in self._texts:
            sides = [features[owners == key(name)] for name in (f"not {phrase}", phrase)]
            if not all(map(len, sides)):
                raise FewpixError(f"{self._synthetic} needs pictures in the folders '{phrase}' and 'not {phrase}'.")
            found[phrase] = Rows(np.concatenate(sides), np.repeat([0, 1], list(map(len, sides))))
        return found

    def score(self, split: str, method: Method, hide_concept: bool, settings: Mapping[str, float]) -> Score:
        """Each query is judged on its own. A tie, as for zero-shot without a concept, goes to the negative side."""
        self.encode([method])
        features = self._features[method.from_patches].astype(np.float32)
        blank = np.zeros((2, self._extractor.layout.final_width), np.float32)
        options = FitOptions(method, settings=settings)
        shared = build_task(self._extractor, Labelled(list(SIDES)), features[:0], options, text=blank)
        described = None
        if self._descriptions is not None and method.takes_descriptions:
            supports = sorted({row for sides in self._rows[split] for side in sides for row in side[:-1]})
            listed = Labelled([""], [self._photos[row] for row in supports], [0] * len(supports))
            described = np.zeros((len(features), blank.shape[1]), np.float32)
            described[supports] = self._extractor.main.texts(self._descriptions.of(listed))
        texts = {} if hide_concept else self._texts
        drawn = self._drawn if self._synthetic is not None and method.takes_synthetic else {}

        def task(problem: Problem, sides: list[list[int]]) -> Task:
            rows, labels = sides[0][:-1] + sides[1][:-1], np.repeat([0, 1], [len(side) - 1 for side in sides])
            text, own = texts.get(problem.phrase, blank), None if described is None else described[rows]
            extras: dict[str, Any] = {"descriptions": own, "synthetic": drawn.get(problem.phrase)}
            return replace(shared, text=text, features=features[rows], labels=labels, shots=0, **extras)

        started, right = time.perf_counter(), 0
        for batch in batched(zip(self.splits[split], self._rows[split], strict=True), _TASKS_AT_ONCE):
            tasks = sorted(((task(*pair), [side[-1] for side in pair[1]]) for pair in batch), key=_shape)
            for _, alike in groupby(tasks, _shape):
                some, queries = zip(*alike, strict=True)
                for head, rows in zip(method.fit_many(some), queries, strict=True):
                    right += int((head.scores(features[rows]).argmax(1) == (0, 1)).sum())
        count = 2 * len(self.splits[split])
        return Score(right / count, count, time.perf_counter() - started)

    def summary(self, method: Method, hide_concept: bool, settings: Mapping[str, float]) -> dict[str, Any]:
        """`accuracy` is the unweighted mean over the splits, as in the papers."""
        scores = {split: self.score(split, method, hide_concept, settings) for split in self.splits}
        count = sum(score.count for score in scores.values())
        return {
            "accuracy": float(np.mean([score.accuracy for score in scores.values()])),
            "count": count,
            "method": method.name,
            "hide_concept": hide_concept,
            "splits": {split: {"accuracy": score.accuracy, "count": score.count} for split, score in scores.items()},
            "problems_per_second": round(count / 2 / sum(score.seconds for score in scores.values()), 1),
        }


def _shape(pair: tuple[Task, list[int]]) -> tuple[int, int]:
    return len(pair[0].labels), len(pair[0].synthetic.labels) if pair[0].synthetic else 0


def fit_problem(
    positives: Sources, negatives: Sources, concept: str | None = None, synthetic: StrPath | None = None, **options: Any
) -> Classifier:
    """A classifier of `negative` and `positive`. `concept` says what the positives show, such as `ride bicycle`."""
    classes = dict(zip("01", prompts(concept), strict=True)) if concept else None
    drawn = None
    if synthetic is not None:
        drawn = replace(read_labelled(synthetic).under(_OWN_SIDES, "The synthetic examples"), classes=["0", "1"])
    fitted = fit({"0": negatives, "1": positives}, classes=classes, synthetic=drawn, **options)
    if not all(fitted.report.counts):
        raise FewpixError("A Bongard problem needs a photo or more on each side.")
    return replace(fitted, classes=list(_OWN_SIDES))
