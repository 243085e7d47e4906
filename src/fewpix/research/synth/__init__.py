"""TT-DNA's synthetic examples: draw candidates for each class, and keep those that best match its text."""

import hashlib
import io
import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from fewpix.arrays import unit
from fewpix.classifier.examples import distinct
from fewpix.datasets.classes import file_name, is_placeholder, words
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import Extractor
from fewpix.errors import FewpixError
from fewpix.files import write_bytes
from fewpix.images.decode import decode
from fewpix.images.find import Finder
from fewpix.images.photo import Photo
from fewpix.progress import track
from fewpix.research.layouts.bongard import Problem

log = logging.getLogger(__name__)

_PREFIX = "synth-"
_PAPERS_SUPPORTS = 6


class Generator(Protocol):
    identity: str  # all that shapes its pictures besides the prompt
    per_request: int

    def draw(self, prompt: str, count: int, first: int) -> list[bytes]:
        """Up to `count` pictures. `first` is how many of this prompt exist already."""


@dataclass(frozen=True)
class Order:
    """What one class needs."""

    name: str
    prompt: str
    keep: int
    candidates: int


def make_orders(
    examples: Labelled, sentences: Mapping[str, str | None], prompt: str, keep: int | None, oversample: int
) -> list[Order]:
    """By default a class keeps as many as it has real examples, as in the paper."""
    if "{}" not in prompt:
        raise FewpixError(f"The prompt '{prompt}' has no {{}} for the class name. Add one.")
    if not examples.classes:
        raise FewpixError("There are no classes. Give a folder of examples, or --classes with --keep.")
    orders = []
    for label, name in enumerate(examples.classes):
        if not (count := keep or examples.labels.count(label)):
            raise FewpixError(f"'{name}' has no examples to say how many pictures it needs. Give --keep.")
        if is_placeholder(name) and not sentences.get(name):
            raise FewpixError(
                f"The class name '{name}' says nothing to draw. Describe it: --classes '{name}: a sentence'"
            )
        orders.append(Order(name, sentences.get(name) or prompt.replace("{}", words(name)), count, count * oversample))
    return orders


def orders_for_problems(problems: Iterable[Problem], keep: int | None, oversample: int) -> list[Order]:
    """For each concept and its opposite. Queries have no say in the prompts."""
    other_actions: dict[str, Counter[str]] = {}
    for problem in problems:
        actions = (words(each.act_class) for each in problem.negatives[:-1] if each.act_class)
        other_actions.setdefault(problem.concept, Counter()).update(actions)
    orders, count = [], keep or _PAPERS_SUPPORTS
    for concept, others in other_actions.items():
        action, _, thing = map(words, concept.partition("++"))
        instead = next((each for each, _ in others.most_common() if each != action), f"does not {action}")
        for name, shown in ((action, action), (f"not {action}", instead)):
            orders.append(
                Order(
                    words(f"{name} {thing}"), words(f"a photo that person {shown} {thing}"), count, count * oversample
                )
            )
    return orders


class Drawings:
    """Candidates, kept in a hidden folder of the output so that none is paid for twice."""

    def __init__(self, generator: Generator, output: Path) -> None:
        self._generator, self._root = generator, output / ".candidates"

    def _folder(self, order: Order) -> Path:
        return self._root / hashlib.sha256(ascii((self._generator.identity, order.prompt)).encode()).hexdigest()[:16]

    def of(self, order: Order) -> list[Photo]:
        return list(Finder(self._folder(order))) if self._folder(order).exists() else []

    def requests(self, orders: Sequence[Order]) -> list[tuple[Order, int]]:
        """The requests still to make, each with its number of pictures."""
        size = self._generator.per_request
        by_prompt = {order.prompt: order for order in sorted(orders, key=lambda order: order.candidates)}
        missing = [(order, order.candidates - len(self.of(order))) for order in by_prompt.values()]
        return [(order, min(size, n - i * size)) for order, n in missing for i in range(math.ceil(n / size))]

    def fill(self, orders: Sequence[Order]) -> None:
        """It makes the announced requests and no more, even where a server sends fewer pictures than asked."""
        requests = self.requests(orders)
        for order, count in track(requests, "Drawing", len(requests)):
            for picture in self._generator.draw(order.prompt, count, len(self.of(order))):
                write_bytes(self._folder(order) / f"{hashlib.sha256(picture).hexdigest()[:16]}.png", picture)


def keep_best(extractor: Extractor, order: Order, candidates: Sequence[Photo], output: Path) -> int:
    """Write the class's best candidates in place of those that an earlier run kept. Returns how many."""
    readable = distinct(extractor.stream(candidates))
    if not readable:
        raise FewpixError(f"There is no readable candidate for '{order.name}'. Add some, or run this again.")
    features = unit(extractor.stack(readable)[:, extractor.layout.final])
    matches = features @ extractor.main.texts([order.prompt])[0]
    best = [readable[i] for i in np.argsort(-matches, kind="stable")[: order.keep]]
    folder, names = output / file_name(order.name), []
    for item in best:
        buffer = io.BytesIO()
        decode(item.photo, 1024).save(buffer, "PNG", compress_level=1)
        names.append(f"{_PREFIX}{hashlib.sha256(buffer.getvalue()).hexdigest()[:16]}.png")
        write_bytes(folder / names[-1], buffer.getvalue())
    for stale in folder.glob(f"{_PREFIX}{'[0-9a-f]' * 16}.png"):
        if stale.name not in names:
            stale.unlink()
    if len(best) < order.keep:
        log.warning("'%s' has only %d of the %d pictures wanted.", order.name, len(best), order.keep)
    return len(best)
