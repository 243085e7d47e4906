"""A benchmark's results as JSON, a Markdown table and plots."""

import io
import json
from pathlib import Path
from statistics import mean
from typing import Any

from fewpix.datasets.classes import file_name
from fewpix.files import write_bytes, write_text

Curves = dict[tuple[str, str], dict[str, dict[int, float]]]  # (set, encoder) → method → shots → accuracy


def curves(results: list[dict[str, Any]]) -> Curves:
    """Means over the seeds, and then over the sets if there are several."""
    cells: dict[tuple[str, str, str, int], list[float]] = {}
    for each in results:
        method = each["method"] + (f" ({each['variant']})" if each["variant"] else "")
        cells.setdefault((each["data_set"], each["encoder"], method, each["shots"]), []).append(100 * each["accuracy"])
    if len({name for name, *_ in cells}) > 1:
        for (_, encoder, method, shots), values in list(cells.items()):
            cells.setdefault(("mean", encoder, method, shots), []).append(mean(values))
    found: Curves = {}
    for (name, encoder, method, shots), values in cells.items():
        found.setdefault((name, encoder), {}).setdefault(method, {})[shots] = mean(values)
    return found


def table(results: list[dict[str, Any]]) -> str:
    shots = sorted({each["shots"] for each in results})
    lines = [["Set", "Encoder", "Method", *(f"{count}-shot" for count in shots)], ["---"] * (3 + len(shots))]
    for (name, encoder), methods in curves(results).items():
        for method, points in methods.items():
            lines.append([name, encoder, method, *(f"{points[k]:.1f}" if k in points else "" for k in shots)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_results(results: list[dict[str, Any]], folder: Path) -> None:
    from matplotlib.figure import Figure

    write_text(folder / "results.json", json.dumps(results, indent=1))
    write_text(folder / "results.md", table(results))
    for (name, encoder), methods in curves([each for each in results if not each["variant"]]).items():
        figure, buffer = Figure(figsize=(7, 4.5), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        for method, points in methods.items():
            axes.plot(*zip(*sorted(points.items()), strict=True), marker="o", label=method)
        axes.set(xlabel="Examples for each class", ylabel="Accuracy (%)", xticks=sorted({r["shots"] for r in results}))
        axes.set_title(f"{name}, {Path(encoder).name}", parse_math=False)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper")
        figure.savefig(buffer, format="png", dpi=130)
        write_bytes(folder / f"{file_name(name)}-{file_name(Path(encoder).name)}.png", buffer.getvalue())
