"""The application that `fewpix serve` runs: the page, on top of the API."""

import contextlib
import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from fewpix.deploy.http.app import create_api
from fewpix.errors import FewpixError
from fewpix.page.routes.folders import Folders
from fewpix.page.routes.photos import Photos
from fewpix.page.routes.state import State
from fewpix.page.routes.teaching import Teaching
from fewpix.page.workbench import Workbench

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}


def create_app(bench: Workbench, roots: list[Path], token: str | None) -> FastAPI:
    """With a given classifier the API always answers with that one, whatever is taught on the page."""
    folders, given = Folders(bench, roots), bench.start.given
    with contextlib.suppress(FewpixError):  # the list of folders shows one that is gone
        folders.go_to(next(iter(bench.project.folders), None))
    bench.begin()

    app = create_api((lambda: given) if given else bench.classifier, token)
    for routes in (folders, State(bench, folders), Photos(bench), Teaching(bench, folders)):
        app.include_router(routes.router)
    for ending, kind in _TYPES.items():  # on Windows the registry may say otherwise
        mimetypes.add_type(kind, ending)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(_STATIC / "docs.html"))
    return app
