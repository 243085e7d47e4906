"""The command line: thin callers of the library. Each imports what it needs when run, which keeps help quick."""

import io
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from fewpix import __version__, progress
from fewpix.cli import auditing, classify, research, tools
from fewpix.cli.options import LOCAL_RAY
from fewpix.errors import FewpixError

app = typer.Typer(
    help="Build an image classifier from a few examples or class names, and label folders of photos.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (classify.label, classify.fit, classify.predict):
    app.command()(_command)
app.command("eval")(classify.evaluate)
for _other in (
    auditing.audit,
    auditing.correct,
    tools.suggest,
    tools.serve,
    tools.export,
    research.describe,
    research.synth,
    research.bongard,
    research.bench,
    tools.cache,
):
    app.command()(_other)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fewpix {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _with_ray_address(arguments: list[str]) -> list[str]:
    """Typer has no options whose value may be left out, so `--ray` alone gets one here."""
    following = [*arguments[1:], ""]
    return [
        f"--ray={LOCAL_RAY}" if word == "--ray" and not _is_ray_address(after) else word
        for word, after in zip(arguments, following, strict=False)
    ]


def _is_ray_address(word: str) -> bool:
    return (
        word in ("auto", LOCAL_RAY)
        or word.startswith("ray://")
        or (word.rpartition(":")[2].isdecimal() and ":" in word)
    )


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("fewpix")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that scratch files are removed
    try:
        with progress.shown():
            app(_with_ray_address(sys.argv[1:] if arguments is None else arguments), prog_name="fewpix")
    except FewpixError as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except OSError as error:
        place = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        log.error("Error: %s%s. Mend that, then run the command again.", error.strerror or error, place)
        sys.exit(1)
