"""The routes behind the page. The browser never sends a path: it knows each photo and folder by an id."""

from collections.abc import Callable, Iterable
from typing import Any

from fastapi import APIRouter


def router_of(reads: Iterable[Callable[..., Any]] = (), writes: Iterable[Callable[..., Any]] = ()) -> APIRouter:
    """Each function is served under its own name."""
    router = APIRouter(prefix="/page", include_in_schema=False)
    for method, functions in (("GET", reads), ("POST", writes)):
        for function in functions:
            router.add_api_route(f"/{function.__name__}", function, methods=[method], response_model=None)
    return router
