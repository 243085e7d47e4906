"""An evaluation as one HTML file that needs nothing else."""

import base64
from html import escape

from fewpix.classifier.evaluation import Answer, Evaluation
from fewpix.classifier.tag_evaluation import TagEvaluation
from fewpix.files import StrPath, printable
from fewpix.images.decode import thumbnail
from fewpix.output.summary import Table, most_confused, percent, sentences, tables
from fewpix.saving import Kind, save_bytes

_MISTAKES = 48
_MATRIX_CLASSES = 40
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2329; margin: 2rem auto; max-width: 72rem; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border: 1px solid #dde2e6; padding: .2rem .6rem; text-align: right } th { font-weight: 600 }
.matrix tr:first-child th { writing-mode: vertical-rl; rotate: 180deg; text-align: left }
.gallery { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(11rem, 1fr)) }
figure { margin: 0; overflow-wrap: anywhere }
polyline { fill: none; stroke: #16805c; stroke-width: 2 }
img, svg { width: 100%; aspect-ratio: 1; object-fit: contain; background: #eef1f3 }
small { color: #5b6670 }
"""


def write_report(evaluation: Evaluation | TagEvaluation, path: StrPath) -> None:
    mistakes, (headline, *details) = evaluation.mistakes, map(escape, sentences(evaluation))
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation</title><style>{_STYLE}</style>',
        f"<h1>Evaluation</h1><p><b>{headline}</b> {' '.join(details)} Unreadable: {len(evaluation.unreadable):,}.</p>",
        *map(_table, tables(evaluation)),
    ]
    if isinstance(evaluation, TagEvaluation):
        parts.append(_curves(evaluation, evaluation.classes[:_MATRIX_CLASSES]))
    elif len(evaluation.classes) > 1:
        shown = most_confused(evaluation, _MATRIX_CLASSES)
        parts.append(_curves(evaluation, [evaluation.classes[position] for position in shown]))
        parts.append("<h2>Confusion matrix</h2><p>Rows are true classes, and columns labels.</p>")
        parts.append(_matrix(evaluation, shown))
    if mistakes:
        parts.append(f"<h2>The most confident of {len(mistakes):,} mistakes</h2>")
        parts.append(f'<div class="gallery">{"".join(map(_figure, mistakes[:_MISTAKES]))}</div>')
    save_bytes(path, Kind.REPORT, printable("\n".join(parts)).encode())


def _curves(evaluation: Evaluation | TagEvaluation, classes: list[str]) -> str:
    curves = "".join(_curve(name, evaluation.per_class[name]["precision_recall"]) for name in classes)
    return (
        "<h2>Precision against recall</h2><p>Precision runs up from 0 to 1, and recall to the right.</p>"
        f'<div class="gallery">{curves}</div>'
    )


def _table(table: Table) -> str:
    lines = ["".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in table.rows]
    top = "".join(f"<th>{heading}</th>" for heading in table.headings)
    return f"<h2>{table.title}</h2><table><tr>{top}</tr>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _curve(name: str, points: list[dict[str, float]]) -> str:
    if not points:
        return ""
    corners = [(0.0, points[0]["precision"]), *((point["recall"], point["precision"]) for point in points)]
    line = " ".join(f"{100 * recall:.0f},{100 * (1 - precision):.0f}" for recall, precision in corners)
    return (
        f'<figure><svg viewBox="-2 -2 104 104" role="img"><polyline points="{line}"/></svg>'
        f"<figcaption>{escape(name)}</figcaption></figure>"
    )


def _matrix(evaluation: Evaluation, shown: list[int]) -> str:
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
    true, given = (escape(label or "no tags") for label in (answer.true, answer.row.label))
    return (
        f'<figure><img alt="" src="data:image/jpeg;base64,{picture}"><figcaption>{true}, taken for <b>{given}</b> '
        f"({percent(answer.row.confidence)})<br><small>{escape(answer.photo.path)}</small></figcaption></figure>"
    )
