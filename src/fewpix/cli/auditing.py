"""The `audit` command."""

import json
import logging
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fewpix
from fewpix.cli import options as o
from fewpix.cli.show import command_line, plain, print_table, write_sheet

if TYPE_CHECKING:
    from fewpix.auditing.labels import Labels

log = logging.getLogger(__name__)

_USUAL_COUNT = 100


def audit(
    rows: Annotated[str, Argument(metavar="LABELS", help="The output of label or predict.")],
    count: Annotated[int | None, Option("--count", "-n", min=1, help="How many rows to sample. Default: 100.")] = None,
    seed: o.Seed = 0,
    checked: Annotated[str | None, Option(metavar="FILE", help="The sample, with its truth column filled in.")] = None,
    target: Annotated[
        float | None, Option(metavar="SHARE", help="List the rows to correct to reach this accuracy, such as 0.98.")
    ] = None,
    catch: Annotated[str | None, Option(metavar="CLASS", help="List the rows to check to find 95% of a class.")] = None,
    output: Annotated[str | None, Option("--output", "-o", help="The CSV to write the sample or the list to.")] = None,
    as_json: o.Json = False,
) -> None:
    """Draw a sample of labels to check; then, with --checked, give the real accuracy and counts."""
    o.refuse_overwriting([output], [rows, checked])
    reviews = (target is not None) + (catch is not None)
    if output and not output.lower().endswith(".csv"):
        raise fewpix.FewpixError(f"The sheet is a CSV file. End {output} with .csv.")
    if checked is None and (reviews or as_json):
        raise fewpix.FewpixError("--target, --catch and --json need a checked sample. Add --checked audit.csv.")
    if checked is not None and (count or reviews > 1 or (output and not reviews)):
        raise fewpix.FewpixError("With --checked, leave out -n, and give -o only with one of --target and --catch.")
    if checked is None:
        _draw(rows, count or _USUAL_COUNT, seed, output)
    else:
        _report(fewpix.audit(rows, checked), target, catch, output, as_json)


def _draw(rows: str, count: int, seed: int, output: str | None) -> None:
    from fewpix.auditing.sheets import sample_sheet

    sample = fewpix.audit_sample(rows, count, seed=seed)
    _write(sample_sheet(sample), output, None)
    log.info(
        "Look at each of these %s, and write its class under 'truth'. Then run: %s",
        f"{len(sample):,} {'boxes' if sample[0].box else 'photos'}",
        command_line("audit", rows, "--checked", output or "SHEET"),
    )


def _report(found: "fewpix.Audit", target: float | None, catch: str | None, output: str | None, as_json: bool) -> None:
    from fewpix.auditing.sheets import review_sheet

    review = found.to_reach(target) if target is not None else found.to_catch(catch) if catch is not None else None
    if review is not None and output:
        _write(review_sheet(review, found.truths, found.labels.rows[0]), output, found.labels)
    if as_json:
        print(json.dumps(found.to_dict() | ({} if review is None else {"review": [row.path for row in review]})))
    else:
        _show(found)
    if found.skipped:
        log.info("%s of the sampled rows have no truth. Skipping the hard ones flatters the result.", found.skipped)
    if new := found.classes[len(found.labels.classes) :]:
        log.info("Counted as classes of their own, since no row has them: %s.", plain(", ".join(new[:10])))
    if review is None:
        return
    goal = f"reach {target:.4g}" if target is not None else f"find 95% of {plain(catch or '')}"
    where = f"They are in {plain(output)}." if output else "Add -o review.csv to list them."
    log.info("To %s, check %s of the %s rows. %s", goal, f"{len(review):,}", f"{len(found.labels.rows):,}", where)
    if catch is not None and found.labels.rows[0].probabilities is None and len(found.labels.classes) > 2:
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


def _write(sheet: str, output: str | None, labels: "Labels | None") -> None:
    from fewpix.auditing.sheets import check_replaceable

    if output:
        check_replaceable(output, {row.path: row.label or "" for row in labels.rows} if labels else {})
    write_sheet(sheet, output)
