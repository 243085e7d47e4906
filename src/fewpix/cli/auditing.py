"""The `audit` and `correct` commands."""

import json
import logging
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fewpix
from fewpix.cli import options as o
from fewpix.cli.show import command_line, plain, print_table, write_sheet
from fewpix.errors import counted

if TYPE_CHECKING:
    from fewpix.auditing.labels import Labels

log = logging.getLogger(__name__)

_USUAL_COUNT = 100


def audit(
    rows: Annotated[str, Argument(metavar="LABELS", help="The output of label or predict.")],
    count: Annotated[
        int | None,
        Option("--count", "-n", min=1, help="How many rows to sample. Default: 100. With --checked, in all."),
    ] = None,
    seed: o.Seed = 0,
    checked: Annotated[
        list[str] | None, Option(metavar="FILE", help="The sample, with its truth column filled in.")
    ] = None,
    target: Annotated[
        float | None, Option(metavar="SHARE", help="List the rows to correct to reach this accuracy, such as 0.98.")
    ] = None,
    catch: Annotated[str | None, Option(metavar="CLASS", help="List the rows to check to find 95% of a class.")] = None,
    output: Annotated[str | None, Option("--output", "-o", help="The CSV to write the sample or the list to.")] = None,
    as_json: o.Json = False,
) -> None:
    """Draw a sample of labels to check; then, with --checked, give the real accuracy and counts."""
    o.refuse_overwriting([output], [rows, *(checked or ())])
    reviews, drawing = (target is not None) + (catch is not None), not checked or count is not None
    if output and not output.lower().endswith(".csv"):
        raise fewpix.FewpixError(f"The sheet is a CSV file. End {output} with .csv.")
    if checked and len(checked) > 1:
        raise fewpix.FewpixError("Give one checked sheet. Paste the others' rows below its own.")
    if drawing and (reviews or as_json):
        raise fewpix.FewpixError("--target, --catch and --json need --checked audit.csv, and no -n.")
    if reviews > 1 or (output and not reviews and not drawing):
        raise fewpix.FewpixError("With --checked, give -o with just one of --target, --catch and -n.")
    found = fewpix.audit(rows, checked[0]) if checked else None
    if found is None or drawing:
        _draw(rows, count or _USUAL_COUNT, seed, output, found)
    else:
        _report(found, target, catch, output, as_json)


def correct(
    rows: Annotated[str, Argument(metavar="LABELS", help="The output of label or predict.")],
    sheets: Annotated[list[str], Argument(metavar="SHEETS...", help="Sheets with a truth column, as from audit.")],
    output: Annotated[str, Option("--output", "-o", help="A .csv, .jsonl or .parquet file for the final rows.")],
) -> None:
    """Write the rows again, with the truths from checked sheets in place of their labels."""
    from fewpix.auditing.correcting import apply_corrections
    from fewpix.output.rows import Columns, check_format, write_rows

    o.refuse_overwriting([output], [rows, *sheets])
    check_format(output)
    found = apply_corrections(rows, *sheets)
    write_rows(found.rows, Columns.of(found.rows), output)
    log.info(
        "Wrote %s to %s. Checked: %s. Changed: %s.",
        *(counted(len(found.rows), "row"), plain(output), f"{found.checked:,}", f"{found.changed:,}"),
    )
    if found.new_classes:
        log.info("Classes that only the sheets have: %s.", plain(", ".join(map(repr, found.new_classes[:10]))))


def _draw(rows: str, count: int, seed: int, output: str | None, earlier: "fewpix.Audit | None") -> None:
    from fewpix.auditing.audit import draw_rows
    from fewpix.auditing.labels import Labels
    from fewpix.auditing.sheets import sample_sheet

    labels, truths = (earlier.labels, earlier.truths) if earlier else (Labels.of(rows), {})
    sample = draw_rows(labels, count, seed)
    _write(sample_sheet(sample, truths), output, labels, earlier)
    wanted = "tags, with ; between them, or none," if labels.are_tags else "class"
    if labels.rest:
        wanted = f"class, {plain(' or '.join(labels.names.values()))},"
    log.info(
        "Look at the %s, and write each one's %s under 'truth'. Then run: %s",
        counted(sum(row not in truths for row in sample), "box" if sample[0].box else "photo"),
        wanted,
        command_line("audit", rows, "--checked", output or "SHEET"),
    )


def _report(found: "fewpix.Audit", target: float | None, catch: str | None, output: str | None, as_json: bool) -> None:
    from fewpix.auditing.sheets import place, review_sheet

    labels, truths = found.labels, found.truths
    review = found.to_reach(target) if target is not None else found.to_catch(catch) if catch is not None else None
    if review is not None and output:
        _write(review_sheet(review, truths, labels.rows[0]), output, labels, found)
    if as_json:
        print(json.dumps(found.to_dict() | ({} if review is None else {"review": list(map(place, review))})))
    else:
        _show(found)
    if labels.unlabelled:
        log.info("Left out, since they have no label: %s.", counted(labels.unlabelled, "row"))
    if found.skipped:
        log.info("Sampled rows that were passed over: %s. Skipping the hard ones flatters the result.", found.skipped)
    if found.new_classes:
        listed = plain(", ".join(found.new_classes[:10]))
        log.info("Counted as classes of their own, and as mistakes unless marked unknown: %s.", listed)
    if labels.rest and found.kinds:
        log.info("Counted as %s: %s.", plain(labels.rest), plain(", ".join(sorted(set(found.kinds.values()))[:10])))
    if review is None:
        return
    goal = f"reach {target:.4g}" if target is not None else f"find 95% of {plain(catch or '')}"
    where = f"They are in {plain(output)}" if output else "-o review.csv lists them"
    more = sum(row not in truths for row in review)
    log.info(
        "To %s, check %s more of the %s rows. %s, after %s from the audit.",
        *(goal, f"{more:,}", f"{len(labels.rows):,}", where, f"{len(review) - more:,}"),
    )
    if output:
        log.info("Fill in its 'truth' column. For the final labels, give both sheets to: fewpix correct")
    if catch is not None and labels.rows[0].probabilities is None and len(labels.names) > 2:
        log.info("Rows written with --probabilities would give a shorter list.")


def _show(found: "fewpix.Audit") -> None:
    accuracy, checked, rows = found.accuracy, len(found.sample.checked), len(found.labels.rows)
    print(
        f"Accuracy {accuracy.estimate:.1%} (95% interval {accuracy.low:.1%} to {accuracy.high:.1%}), "
        f"from {checked:,} checked of {rows:,} rows."
    )
    labelled = found.labelled
    lines = (
        [name, f"{labelled[name]:,}", f"{count.estimate:,.0f}", f"{count.low:,} to {count.high:,}"]
        for name, count in found.counts.items()
    )
    print_table(["Class", "Labelled", "Real count", "95% interval"], lines)


def _write(sheet: str, output: str | None, labels: "Labels", found: "fewpix.Audit | None") -> None:
    from fewpix.auditing.sheets import check_replaceable

    if output:
        truths = {row.path: truth for row, truth in found.truths.items()} if found else {}
        check_replaceable(output, {row.path: row.label or "" for row in labels.rows}, truths)
    write_sheet(sheet, output)
