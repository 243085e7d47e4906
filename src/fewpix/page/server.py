"""Starting the server."""

import asyncio
import logging
import os
import re
import socket
import webbrowser
from pathlib import Path

import uvicorn

from fewpix.classifier.classifier import load
from fewpix.datasets.labelled import read_labelled
from fewpix.deploy.http.access import is_loopback
from fewpix.encoders.extractor import open_extractor
from fewpix.errors import FewpixError
from fewpix.page.app import create_app
from fewpix.page.start import Start, open_project
from fewpix.page.workbench import Workbench

log = logging.getLogger(__name__)

_GRACE = 5  # seconds for requests to end, once the server is told to stop


def run(
    classifier: str | None,
    *,
    photos: list[str] | None,
    examples: str | None,
    project: str | None,
    encoder: str,
    host: str,
    port: int,
    browser: bool,
) -> None:
    token = os.environ.get("FEWPIX_TOKEN") or None
    if (token or not is_loopback(host)) and not re.fullmatch(r"[\w.~+/=-]{16,}", token or "", re.ASCII):
        raise FewpixError(
            f"To listen on {host} with a token, set FEWPIX_TOKEN to a secret of 16 or more letters and digits. "
            "Any address but loopback needs one."
        )
    # Whoever holds a token for the API is not thereby meant to see the working directory.
    roots = [Path(folder).resolve() for folder in photos or ([] if token else ["."])]
    if missing := [root for root in roots if not root.is_dir()]:
        raise FewpixError(f"{missing[0]} is not a folder. Give --photos a folder of photos.")
    start = Start()
    if classifier:  # nor the photos that a classifier names
        start.add_classifier(load(classifier), None if token else Path(classifier).parent)
    if examples:
        start.add_examples(read_labelled(examples))
    bench = Workbench(open_project(project, classifier, start.taught), start, encoder)
    (start.given or open_extractor(encoder)).warm_up()
    app = create_app(bench, roots, token)
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        page = f"{address}?token=…" if token else address
        log.info("The page is at %s and the API at %sdocs. Ctrl+C stops them.", page, address)
        if browser and not token:
            webbrowser.open(address)
        settings = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=_GRACE)
        logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
        uvicorn.Server(settings).run([listener])


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """A stalled request that is ended on stopping needs no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
