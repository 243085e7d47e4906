"""Commands round a classifier: suggest, serve, export and cache."""

import logging
import os
import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

import fewpix
from fewpix.cli import options as o
from fewpix.cli.show import write_sheet
from fewpix.encoders.table import AUTO, DEFAULT_ENCODER

log = logging.getLogger(__name__)


def suggest(
    photos: o.Photos,
    count: Annotated[int, Option("--count", "-n", help="How many photos to pick.")] = 20,
    classifier: Annotated[str | None, Option(metavar="FILE", help="Pick what this classifier most needs.")] = None,
    output: Annotated[str | None, Option("--output", "-o", help="A CSV to write, in place of standard output.")] = None,
    encoder: o.Encoder = DEFAULT_ENCODER,
    seed: o.Seed = 0,
) -> None:
    """Pick the photos most worth labelling next, as a CSV to fill in and give to fit."""
    from fewpix.cli.labelling import Labelling
    from fewpix.files import check_writable
    from fewpix.output.rows import sheet

    if output:
        check_writable(output)
        if os.path.isfile(output):
            raise fewpix.FewpixError(f"{output} exists, and may hold your labels. Write to another file.")
    loaded = fewpix.load(classifier) if classifier else None
    paths = fewpix.suggest(Labelling(photos).photos(), count, classifier=loaded, encoder=encoder, seed=seed)
    write_sheet(sheet(["path", "label"], ({"path": path} for path in paths)), output)
    log.info("Write each photo's class under 'label', and give the sheet to fit or label as the examples.")


def serve(
    classifier: Annotated[str | None, Argument(help="A .fewpix file to start from.")] = None,
    photos: Annotated[
        list[str] | None,
        Option(metavar="DIR", help="A folder that the page may open. Default: the current one, or with a token none."),
    ] = None,
    examples: Annotated[str | None, Option(metavar="PATH", help=f"Examples to start from. {o.LABELLED}")] = None,
    project: Annotated[str | None, Option(metavar="DIR", help="Where the page keeps classes and corrections.")] = None,
    encoder: o.FittedEncoder = AUTO,
    host: Annotated[str, Option(help="Any but a loopback address needs FEWPIX_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    browser: Annotated[bool, Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Open a page to teach and review, and serve POST /predict."""
    from fewpix.errors import require

    require("serve", "fastapi", "uvicorn", "python_multipart")
    from fewpix.page.server import run

    run(
        classifier,
        photos=photos,
        examples=examples,
        project=project,
        encoder=encoder,
        host=host,
        port=port,
        browser=browser and sys.stderr.isatty(),
    )


def export(
    classifier: o.Saved, output: Annotated[str, Option("--output", "-o", help="The .onnx file to write.")]
) -> None:
    """Write one ONNX file, from RGB pixels of any size to probabilities."""
    from fewpix.deploy.export import export as write

    o.refuse_overwriting([output], [classifier])
    write(fewpix.load(classifier), output)
    log.info("Wrote %s.", output)


class CacheAction(StrEnum):
    show = "show"
    clear = "clear"


def cache(
    action: Annotated[CacheAction, Argument()] = CacheAction.show,
    encoders: Annotated[bool, Option("--encoders", help="With clear, remove the converted encoders too.")] = False,
) -> None:
    """Show the cache's place and size, or clear its features."""
    from fewpix.encoders import cache as store
    from fewpix.files import cache_folder

    if action is CacheAction.clear:
        for part in store.PARTS if encoders else ("features",):
            store.clear(part)
    sizes = store.sizes()
    print(cache_folder())
    print(f"features  {sizes['features'] / 1e6:,.1f} MB of at most {store.size_limit() / 1e6:,.0f} MB")
    print(f"encoders  {sizes['encoders'] / 1e6:,.1f} MB")
