"""The API: `POST /predict` and a health route."""

import asyncio
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response, UploadFile
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import JSONResponse
from pydantic import Field, create_model
from starlette.exceptions import HTTPException

from fewpix import __version__
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.rows import Detail, Row
from fewpix.deploy.http.access import Gate, refusal
from fewpix.deploy.http.batcher import Batcher
from fewpix.deploy.http.bodies import MAX_BODY_BYTES, MAX_FILES, Bodies
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo

_ANSWER_FIELDS: dict[str, Any] = {
    each.name: (each.type, Field(description=each.metadata["description"])) for each in fields(Row) if each.metadata
}
Answer = create_model("Answer", **_ANSWER_FIELDS)


def create_api(classifier: Callable[[], Classifier], token: str | None = None) -> FastAPI:
    """`classifier` is asked anew for each batch of requests."""
    batcher = Batcher(classifier)
    # FastAPI's own documentation pages load scripts from other sites.
    app = FastAPI(title="fewpix", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Bodies)
    app.middleware("http")(Gate(token))

    @app.exception_handler(FewpixError)
    def mendable(request: Request, error: FewpixError) -> JSONResponse:
        return refusal(409, str(error).encode(errors="replace").decode())

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if str(error.detail).startswith("Too many files"):  # Starlette's limit is the same as ours
            return refusal(413, f"A request may hold at most {MAX_FILES:,} files. Send fewer photos at once.")
        return await http_exception_handler(request, error)

    @app.exception_handler(OSError)
    def failed(request: Request, error: OSError) -> JSONResponse:
        return refusal(500, f"{error.strerror}. Mend that on the computer that runs fewpix, then try again.")

    refusals: dict[int | str, dict[str, Any]] = {
        401: {"description": "The token is missing or wrong."},
        408: {"description": "The upload stalled."},
        409: {"description": "There is no classifier yet."},
        413: {"description": f"The body is larger than {MAX_BODY_BYTES >> 20} MiB, or has over {MAX_FILES:,} files."},
        503: {"description": "Too many requests are waiting."},
    }

    @app.post("/predict", response_model=list[Answer], responses=refusals)  # type: ignore[valid-type]
    async def predict(
        file: list[UploadFile], top: Annotated[int, Query(ge=1, le=100)] = 1, probabilities: bool = False
    ) -> list[Any]:
        """Label one or more photos, each sent as a multipart field named `file`. One row comes back for each."""
        photos = [Photo(each.filename or "", await each.read()) for each in file]
        rows = await asyncio.wrap_future(batcher.submit(photos, Detail(top, probabilities=probabilities)))
        return [Answer(**vars(row)) for row in rows]

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers when the server is up. It needs no token."""
        return {"status": "ok"}

    return app
