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

_GIVE_UP_AFTER = 10  # failures in a row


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
            shorten = Shortener(Tokenizer(open_extractor(encoder).main.weights), summariser)
            return _fill(examples, root, folder, ask, template, shorten)
    except Timeout:
        raise FewpixError(f"Another fewpix is writing to {folder}. Wait for it, or choose another folder.") from None


def _fill(examples: Labelled, root: StrPath, folder: Path, ask: Ask, template: str, shorten: Shortener) -> Outcome:
    files = {name: class_file(folder, name) for name in examples.classes}
    lines = {name: read_class_file(file) if file.exists() else {} for name, file in files.items()}
    placed = [(photo, name, Path(os.path.relpath(photo.path, root)).as_posix()) for photo, name in examples.pairs()]
    wanted = [(photo, name, path) for photo, name, path in placed if path not in lines[name]]
    outcome, streak = Outcome(kept=len(placed) - len(wanted)), 0
    answers = ask((photo, template.replace("{}", words(name))) for photo, name, _ in wanted)
    for (photo, name, path), answer in zip(wanted, track(answers, "Describing", len(wanted)), strict=True):
        if isinstance(answer, str) and (text := clean(answer)):
            lines[name][path] = shorten(text)
            write_class_file(files[name], lines[name])
            outcome.written, streak = outcome.written + 1, 0
            continue
        outcome.failed.append((photo.path, "the answer was empty" if isinstance(answer, str) else str(answer)))
        streak += 1
        if streak == _GIVE_UP_AFTER and not outcome.kept + outcome.written:
            raise FewpixError(
                f"The first {streak} photos all failed ({outcome.failed[-1][1]}). Check that the model reads images."
            )
    return outcome
