"""The CoOp protocol over any sets, encoders, methods, shots and seeds. Features come from the cache; runs resume."""

import hashlib
import json
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fewpix import __version__
from fewpix.arrays import in_chunks
from fewpix.classifier.naming import TEMPLATES, Wording, text_features
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.datasets.descriptions import read_descriptions
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import Extractor, open_extractor
from fewpix.files import write_text
from fewpix.methods import find_method
from fewpix.methods.task import Rows
from fewpix.progress import shown, track
from fewpix.research.layouts.coop import DataSet


@dataclass(frozen=True)
class Run:
    data_set: str
    encoder: str
    method: str
    shots: int
    seed: int
    settings: Mapping[str, float] = field(default_factory=dict)
    variant: str = ""  # its name in an ablation


@dataclass(frozen=True)
class Protocol:
    validation: bool = True  # the set's whole validation split, for the methods that search
    test_size: int | None = None
    descriptions: Path | None = None  # with a folder for each set, or the folder of the only set


def held_out_sample(data: DataSet, size: int | None) -> Labelled:
    """The same photos in every run."""
    total = len(data.test.photos)
    return (
        data.test if size is None else data.test.take(sorted(random.Random(0).sample(range(total), min(size, total))))
    )


class Bench:
    def __init__(self, sets: Mapping[str, DataSet], protocol: Protocol, output: Path) -> None:
        self._sets, self._protocol, self._output = sets, protocol, output
        self._loaded: tuple[object, Rows, Rows | None] | None = None
        self._read_descriptions = lru_cache(maxsize=1)(read_descriptions)

    def run(self, runs: Sequence[Run]) -> list[dict[str, Any]]:
        """One result for each run. Those finished earlier under the same conditions are read back."""
        for name, encoder in dict.fromkeys((run.method, run.encoder) for run in runs):
            method, extractor = find_method(name), open_extractor(encoder)
            method.check_installed()
            method.check_encoders(len(extractor.passes), extractor.main.weights.has_text)
        results = []
        for run in track(runs, "Runs", len(runs)):
            with shown(False):
                results.append(self._result(run))
        return results

    def _result(self, run: Run) -> dict[str, Any]:
        extractor, data = open_extractor(run.encoder), self._sets[run.data_set]
        examples = data.train.draw(run.shots, run.seed)
        texts = self._descriptions(run, examples)
        identity = [each.identity for each in extractor.passes]
        conditions = (__version__, replace(run, variant=""), identity, self._protocol.validation, texts)
        splits = (examples, data.validation, held_out_sample(data, self._protocol.test_size))
        photos = [(photo.path, name) for split in splits for photo, name in split.pairs()]
        place = self._output / "runs" / f"{hashlib.sha256(ascii((conditions, photos)).encode()).hexdigest()[:24]}.json"
        try:
            measured = json.loads(place.read_bytes())
        except (OSError, ValueError):
            measured = self._measure(run, extractor, data, examples, texts)
            write_text(place, json.dumps(measured))
        return {**asdict(run), **measured}

    def _descriptions(self, run: Run, examples: Labelled) -> list[str] | None:
        root = self._protocol.descriptions
        if root is None or not find_method(run.method).takes_descriptions:
            return None
        own = root / run.data_set
        return self._read_descriptions(own if own.is_dir() or len(self._sets) > 1 else root).of(examples)

    def _held_out(self, extractor: Extractor, data: DataSet) -> tuple[Rows, Rows | None]:
        if self._loaded is None or self._loaded[0] != (data.name, extractor.specs):
            test, validation = (
                Rows(extractor.images(part.photos), np.array(part.labels)) if part and part.photos else None
                for part in (
                    held_out_sample(data, self._protocol.test_size),
                    self._protocol.validation and data.validation,
                )
            )
            assert test is not None
            self._loaded = (data.name, extractor.specs), test, validation
        return self._loaded[1:]

    def _measure(
        self, run: Run, extractor: Extractor, data: DataSet, examples: Labelled, texts: list[str] | None
    ) -> dict[str, Any]:
        method, (test, validation) = find_method(run.method), self._held_out(extractor, data)
        wording = Wording(data.templates or TEMPLATES)
        options = FitOptions(method, settings=run.settings, wording=wording, seed=run.seed)
        features = extractor.images(examples.photos)
        # The protocol takes names as they are, though ImageNet has two alike and aircraft have only numbers.
        text = text_features(extractor.main, examples.classes, wording)
        task = build_task(extractor, examples, features, options, text=text, descriptions=texts, validation=validation)
        started = time.perf_counter()
        fitted = method.fit(task)
        seconds = time.perf_counter() - started
        right = in_chunks(fitted.head.scores, test.values).argmax(1) == test.labels
        return {
            "accuracy": float(right.mean()),
            "count": len(right),
            "validation": validation is not None,
            "chosen": fitted.settings,
            "fit_seconds": round(seconds, 2),
        }
