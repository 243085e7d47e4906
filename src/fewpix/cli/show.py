"""What the commands tell the person at the terminal."""

import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import fewpix
from fewpix.errors import counted
from fewpix.files import printable, write_bytes

if TYPE_CHECKING:
    from fewpix.classifier.classifier import Classifier
    from fewpix.classifier.evaluation import Evaluation
    from fewpix.classifier.tag_evaluation import TagEvaluation

log = logging.getLogger(__name__)

_LISTED = 5
_MATRIX_CLASSES = 16


def plain(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], printable(text))


def command_line(*arguments: str) -> str:
    """A fewpix command for the user to copy, quoted for this platform's shell."""
    return plain((subprocess.list2cmdline if os.name == "nt" else shlex.join)(["fewpix", *arguments]))


def write_sheet(text: str, output: str | None) -> None:
    """The caller has checked that `output` holds nobody's work."""
    if output:
        from fewpix.output.rows import for_spreadsheets

        write_bytes(output, for_spreadsheets(text))
    else:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


def _listed(title: str, lines: Sequence[str], total: int | None = None) -> None:
    if lines:
        more = (total or len(lines)) - len(lines[:_LISTED])
        ending = [f"and {more:,} more"] if more else []
        log.info("\n  ".join([title, *map(plain, lines[:_LISTED]), *ending]))


def show_unreadable(
    failures: Sequence[tuple[str, str]], total: int | None = None, title: str = "Could not read:"
) -> None:
    _listed(title, [f"{path}: {reason}" for path, reason in failures], total)


def show_fit(classifier: "Classifier", exact: bool) -> None:
    from fewpix.heads.exit_planning import MIN_PHOTOS

    report, classes = classifier.report, classifier.classes
    sampled = f" and {counted(report.unlabelled, 'unlabelled photo')}" if report.unlabelled else ""
    listed = f" ({plain(', '.join(classes))})" if len(classes) <= _LISTED else ""
    what, examples = f"{len(classes):,} classes{listed}", sum(report.counts)
    if classifier.model.tags:
        what, examples = f"{len(classes):,} tags", len(classifier.memory.paths) if classifier.memory else 0
    if len(classes) == 1:
        what = f"one {'tag' if classifier.model.tags else 'class'}, '{plain(classes[0])}'"
    log.info("Fitted %s on %s, from %s%s.", classifier.method, what, counted(examples, "example"), sampled)
    log.info("It looks at: %s.", plain(classifier.looks_at))
    for scale in classifier.rendering.scales:
        log.info("In %s pictures, %.6g is black and %.6g is white.", scale.kind, scale.low, scale.high)
    if classifier.settings:
        log.info("Settings: %s.", ", ".join(f"{name} {value:.3g}" for name, value in classifier.settings.items()))
    if any(report.counts):
        _listed("Going by name alone:", [name for name, count in zip(classes, report.counts, strict=True) if not count])
    log.info("%s", plain(report.verdict))
    _listed("It confuses:", [f"{true} taken for {given}: {count}" for true, given, count in report.confusions])
    _listed(
        "Possibly mislabelled:",
        [f"{path} is under {filed}, but looks like {seen}" for path, filed, seen in report.mislabelled],
    )
    _listed("The same picture twice:", [f"{one} and {other}" for one, other in report.duplicates])
    show_unreadable(report.unreadable)
    shortcuts = ["8-bit arithmetic"] if classifier.int8 else []
    if classifier.drafts or classifier.model.exits:
        kind = "drafts from a small encoder" if classifier.drafts else "early exits"
        shortcuts.append(f"{kind}, which cut the work {report.saving:.1f} times")
    if shortcuts:
        log.info("Speed plan: %s. --exact turns that off.", " and ".join(shortcuts))
    elif len(classes) > 1 and not classifier.model.tags and classifier.plain is None:
        reason = "as asked" if exact else "since no shortcut would safely save time here"
        if report.unlabelled < MIN_PHOTOS and not exact:
            reason = f"since trying shortcuts takes {MIN_PHOTOS} unlabelled photos"
        log.info("Speed plan: the full model, %s.", reason)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(headings[0], *(Column(plain(heading), justify="right") for heading in headings[1:]), box=SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(plain(str(cell)) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=240).print(table)


def show_evaluation(evaluation: "Evaluation | TagEvaluation") -> None:
    from fewpix.output.summary import sentences, tables

    print(*map(plain, sentences(evaluation)), sep="\n")
    for table in tables(evaluation):
        print_table(table.headings, table.rows)
    if isinstance(evaluation, fewpix.Evaluation) and len(evaluation.classes) > 1:
        _show_confusion(evaluation)


def _show_confusion(evaluation: "Evaluation") -> None:
    from fewpix.output.summary import most_confused

    shown = most_confused(evaluation, _MATRIX_CLASSES)
    part = f", for the {len(shown)} most confused classes" if len(shown) < len(evaluation.classes) else ""
    print(f"Confusion matrix{part}. Rows are true classes, and columns labels.")
    rows = (
        [f"{n} {evaluation.classes[i]}", *(count or "·" for count in evaluation.confusion[i, shown])]
        for n, i in enumerate(shown, 1)
    )
    print_table(["", *(str(n + 1) for n in range(len(shown)))], rows)
