"""The web application: `POST /predict`, its documentation, a health route and the page."""

import asyncio
import os
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, UploadFile
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from fewpix import __version__
from fewpix.classifier.classifier import Classifier
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.encoder import Encoder
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo
from fewpix.web.access import MAX_BODY_BYTES, Gate, refusal
from fewpix.web.batcher import Batcher
from fewpix.web.page import Page
from fewpix.web.project import Project
from fewpix.web.workbench import Workbench

_STATIC = Path(__file__).with_name("static")


class Answer(BaseModel):
    path: str = Field(description="The uploaded file's name.")
    label: str | None = Field(description="The best class, or null if the photo could not be read.")
    confidence: float | None = Field(description="The chance that the label is right, if the photo is of some class.")
    error: str | None = Field(description="Why the photo could not be read.")
    unknown: bool | None = Field(description="Whether it looks like none of the classes.")
    familiarity: float | None = Field(description="Below zero where unknown is true.")
    runners_up: list[tuple[str, float]] = Field(description="The next classes and their confidences, with top above 1.")


def create_app(
    encoder: Encoder,
    given: Classifier | None,
    examples: Labelled | None,
    roots: list[Path],
    project_folder: Path,
    token: str | None = None,
) -> FastAPI:
    """With a `given` classifier the API always answers with that one, whatever is taught on the page."""
    page, bench = _open_page(encoder, given, examples, roots, project_folder)
    batcher = Batcher((lambda: given) if given else bench.classifier)
    # FastAPI's own documentation pages load scripts from other sites.
    app = FastAPI(title="fewpix", version=__version__, docs_url=None, redoc_url=None)
    app.middleware("http")(Gate(token))
    app.include_router(page.router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.exception_handler(FewpixError)
    def mendable(request: Request, error: FewpixError) -> JSONResponse:
        return refusal(409, str(error).encode(errors="replace").decode())

    @app.exception_handler(OSError)
    def failed(request: Request, error: OSError) -> JSONResponse:
        return refusal(500, f"{error.strerror}. Mend that on the computer that runs fewpix, then try again.")

    refusals: dict[int | str, dict[str, Any]] = {
        401: {"description": "The token is missing or wrong."},
        409: {"description": "There is no classifier yet."},
        413: {"description": f"The body is larger than {MAX_BODY_BYTES >> 20} MiB."},
        503: {"description": "Too many requests are waiting."},
    }

    @app.post("/predict", responses=refusals)
    async def predict(file: list[UploadFile], top: Annotated[int, Query(ge=1, le=100)] = 1) -> list[Answer]:
        """Label one or more photos, each sent as a multipart field named `file`. One row comes back for each."""
        photos = [Photo(each.filename or "", await each.read()) for each in file]
        return [Answer(**vars(row)) for row in await asyncio.wrap_future(batcher.submit(photos, top))]

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers when the server is up. It needs no token."""
        return {"status": "ok"}

    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(_STATIC / "docs.html"))
    return app


def _open_page(
    encoder: Encoder, given: Classifier | None, examples: Labelled | None, roots: list[Path], folder: Path
) -> tuple[Page, Workbench]:
    named = {os.path.abspath(photo.path) for photo in examples.photos} if examples else set()
    frozen = False
    if examples is None and given is not None:
        # A classifier's own list of examples may come from anyone, so the page shows only those under its folders.
        kept = [(Photo(path), given.classes[label]) for path, label in given.examples]
        frozen = len(kept) < sum(given.report.counts) or not all(os.path.isfile(photo.path) for photo, _ in kept)
        examples = Labelled.of([] if frozen else kept, given.classes)
    examples = Labelled.of(
        examples.pairs() if examples else [],
        [*(given.classes if given else ()), *(examples.classes if examples else ())],
    )
    paths: dict[str, list[str]] = {name: [] for name in examples.classes}
    for photo, name in examples.pairs():
        paths[name].append(os.path.abspath(photo.path))
    project = Project(folder, [{"do": "label", "name": name, "paths": own} for name, own in paths.items()])
    bench = Workbench(project, encoder, given, frozen)
    page = Page(bench, roots, named)
    if project.opened and os.path.isdir(project.opened) and page.allowed(project.opened):
        bench.open(project.opened, page.allowed)
    return page, bench
