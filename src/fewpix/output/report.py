"""An evaluation as one HTML file that needs nothing else."""

import base64
from collections.abc import Iterable
from html import escape

from fewpix.classifier.evaluation import Answer, Evaluation
from fewpix.files import StrPath, printable, write_text
from fewpix.images.decode import thumbnail

_MISTAKES = 48
_MATRIX_CLASSES = 40
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2329; margin: 2rem auto; max-width: 72rem; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border: 1px solid #dde2e6; padding: .2rem .6rem; text-align: right } th { font-weight: 600 }
.matrix tr:first-child th { writing-mode: vertical-rl; rotate: 180deg; text-align: left }
.mistakes { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(11rem, 1fr)) }
figure { margin: 0; overflow-wrap: anywhere }
img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #eef1f3 }
small { color: #5b6670 }
"""


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def most_confused(evaluation: Evaluation, count: int) -> list[int]:
    """The classes to show in a matrix that has room for `count`, in their usual order."""
    matrix = evaluation.confusion
    errors = matrix.sum(0) + matrix.sum(1) - 2 * matrix.diagonal()
    return sorted((-errors).argsort(kind="stable")[:count].tolist())


def write_report(evaluation: Evaluation, path: StrPath) -> None:
    per_class = (
        [name, each["count"], *(percent(each[figure]) for figure in ("recall", "precision", "f1"))]
        for name, each in evaluation.per_class.items()
    )
    groups = [[name, each["count"], percent(each["accuracy"])] for name, each in evaluation.groups.items()]
    mistakes = evaluation.mistakes
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation</title><style>{_STYLE}</style>',
        f"<h1>{percent(evaluation.accuracy)} right on {evaluation.count:,} photos</h1>",
        f"<p>Balanced accuracy {percent(evaluation.balanced_accuracy)}, unreadable {len(evaluation.unreadable)}.</p>",
        "<h2>Classes</h2>" + _table(["Class", "Photos", "Recall", "Precision", "F1"], per_class),
        "<h2>Groups</h2>" + _table(["Group", "Photos", "Accuracy"], groups) if groups else "",
        "<h2>Confusion matrix</h2><p>Rows are true classes, and columns labels.</p>" + _matrix(evaluation),
        f"<h2>The most confident of {len(mistakes):,} mistakes</h2>" if mistakes else "",
        f'<div class="mistakes">{"".join(map(_figure, mistakes[:_MISTAKES]))}</div>',
    ]
    write_text(path, printable("\n".join(parts)))


def _table(headings: list[str], rows: Iterable[list[object]]) -> str:
    lines = ["".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows]
    top = "".join(f"<th>{heading}</th>" for heading in headings)
    return f"<table><tr>{top}</tr>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _matrix(evaluation: Evaluation) -> str:
    shown = most_confused(evaluation, _MATRIX_CLASSES)
    names = [f"<th>{escape(evaluation.classes[i])}</th>" for i in shown]
    lines = []
    for name, true in zip(names, shown, strict=True):
        counts, cells = evaluation.confusion[true], []
        for given in shown:
            hue, strength = 160 if given == true else 15, 0.7 * (counts[given] / max(counts.sum(), 1)) ** 0.5
            cells.append(f'<td style="background:hsl({hue} 70% 45% / {strength:.2f})">{counts[given] or ""}</td>')
        lines.append(f"<tr>{name}{''.join(cells)}</tr>")
    note = f"<p>The {len(shown)} most confused classes.</p>" if len(shown) < len(evaluation.classes) else ""
    return f'{note}<table class="matrix"><tr><th></th>{"".join(names)}</tr>{"".join(lines)}</table>'


def _figure(answer: Answer) -> str:
    picture = base64.b64encode(thumbnail(answer.photo, 224)).decode()
    return (
        f'<figure><img alt="" src="data:image/jpeg;base64,{picture}"><figcaption>{escape(answer.true)}, taken for '
        f"<b>{escape(answer.row.label or '')}</b> ({percent(answer.row.confidence)})<br>"
        f"<small>{escape(answer.photo.path)}</small></figcaption></figure>"
    )
