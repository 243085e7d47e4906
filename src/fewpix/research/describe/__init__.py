"""IDEA's pipeline for describing examples: ask a vision-language model, clean the answer, shorten it to fit."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from fewpix.datasets.classes import words
from fewpix.datasets.descriptions import class_file, read_class_file, write_class_file
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import open_extractor
from fewpix.encoders.table import DEFAULT_ENCODER
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.errors import FewpixError
from fewpix.files import StrPath
from fewpix.images.photo import Photo
from fewpix.progress import track
from fewpix.research.describe.questions import find_question
from fewpix.research.describe.wording import DEFAULT_SUMMARISER, Shortener, clean

# For each photo and question in order, the whole answer or why there is none.
Ask = Callable[[Iterable[tuple[Photo, str]]], Iterator[str | FewpixError]]

_GIVE_UP_AFTER = 10  # failures before any success
_SUMMARIES_AT_ONCE = 24


@dataclass
class Outcome:
    kept: int = 0
    written: int = 0
    failed: list[tuple[str, str]] = field(default_factory=list)


def describe(
    examples: Labelled,
    root: StrPath,
    output: StrPath,
    ask: Ask,
    *,
    question: str = "general",
    encoder: str = DEFAULT_ENCODER,
    summariser: str = DEFAULT_SUMMARISER,
) -> Outcome:
    """Add a line to `output` for each example that lacks one. Paths there are relative to `root`."""
    template, folder = find_question(question), Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            shortener = Shortener(Tokenizer(open_extractor(encoder).main.weights), summariser)
            return _fill(examples, root, _Writer(folder, examples.classes, shortener), ask, template)
    except Timeout:
        raise FewpixError(f"Another fewpix is writing to {folder}. Wait for it, or choose another folder.") from None


class _Writer:
    """Each class's file. An answer that fits is written at once; longer ones wait to be summarised together."""

    def __init__(self, folder: Path, classes: list[str], shortener: Shortener) -> None:
        self._files = {name: class_file(folder, name) for name in classes}
        self._lines = {name: read_class_file(file) if file.exists() else {} for name, file in self._files.items()}
        self._shortener = shortener
        self._long: dict[tuple[str, str], str] = {}

    def has(self, name: str, path: str) -> bool:
        return path in self._lines[name]

    def add(self, name: str, path: str, text: str) -> None:
        if self._shortener.fits(text):
            self._write(name, path, text)
            return
        self._long[name, path] = text
        if len(self._long) == _SUMMARIES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        long, self._long = self._long, {}
        if long:
            for (name, path), text in zip(long, self._shortener.summarise(list(long.values())), strict=True):
                self._write(name, path, text)

    def _write(self, name: str, path: str, text: str) -> None:
        self._lines[name][path] = text
        write_class_file(self._files[name], self._lines[name])


def _fill(examples: Labelled, root: StrPath, writer: _Writer, ask: Ask, template: str) -> Outcome:
    placed = [(photo, name, Path(os.path.relpath(photo.path, root)).as_posix()) for photo, name in examples.pairs()]
    wanted = [(photo, name, path) for photo, name, path in placed if not writer.has(name, path)]
    outcome = Outcome(kept=len(placed) - len(wanted))
    answers = ask((photo, template.replace("{}", words(name))) for photo, name, _ in wanted)
    try:
        for (photo, name, path), answer in zip(wanted, track(answers, "Describing", len(wanted)), strict=True):
            if isinstance(answer, str) and (text := clean(answer)):
                writer.add(name, path, text)
                outcome.written += 1
                continue
            reason = "the answer was empty" if isinstance(answer, str) else str(answer)
            outcome.failed.append((photo.path, reason))
            if len(outcome.failed) == _GIVE_UP_AFTER and not outcome.kept + outcome.written:
                raise FewpixError(
                    f"The first {_GIVE_UP_AFTER} photos all failed ({reason}). Check that the model reads images."
                )
    finally:
        writer.flush()  # answers may have been paid for
    return outcome
