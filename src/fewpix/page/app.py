"""The application that `fewpix serve` runs: the page, on top of the API."""

import mimetypes
import os
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.recall import recalled_by_path
from fewpix.datasets.labelled import Labelled
from fewpix.deploy.http.app import create_api
from fewpix.encoders.extractor import Extractor
from fewpix.images.photo import Photo
from fewpix.page.project import Project
from fewpix.page.routes import Page
from fewpix.page.workbench import Workbench

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}


def create_app(
    extractor: Extractor,
    *,
    choose: bool,
    given: Classifier | None,
    examples: Labelled | None,
    roots: list[Path],
    project_folder: Path,
    token: str | None,
) -> FastAPI:
    """With a `given` classifier the API always answers with that one, whatever is taught on the page."""
    named = {os.path.abspath(photo.path) for photo in examples.photos} if examples else set()
    start = _starting_examples(given, examples)
    paths: dict[str, list[str]] = {name: [] for name in start.classes}
    for photo, name in start.pairs():
        paths[name].append(os.path.abspath(photo.path))
    project = Project(project_folder, [{"do": "label", "name": name, "paths": own} for name, own in paths.items()])
    bench = Workbench(project, extractor, choose=choose, given=given)
    page = Page(bench, roots, named)
    if project.opened and os.path.isdir(project.opened) and page.allowed(project.opened):
        bench.open(project.opened, page.allowed)

    app = create_api((lambda: given) if given else bench.classifier, token)
    app.include_router(page.router)
    for ending, kind in _TYPES.items():  # on Windows the registry may say otherwise
        mimetypes.add_type(kind, ending)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(_STATIC / "docs.html"))
    return app


def _starting_examples(given: Classifier | None, examples: Labelled | None) -> Labelled:
    """A classifier's own list of examples may come from anyone, so the page shows only those under its folders."""
    examples = examples or Labelled()
    if given is None:
        return examples
    recalled = {} if given.model.tags else recalled_by_path(given)
    kept = [(Photo(path), given.classes[each.label]) for path, each in recalled.items()]
    return Labelled.of(kept + examples.pairs(), [*given.classes, *examples.classes])
