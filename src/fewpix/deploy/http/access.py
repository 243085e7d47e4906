"""Who may call the server."""

import hmac
import ipaddress
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

_COOKIE = "fewpix-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status, {"Retry-After": "1"} if status == 503 else None)


class Gate:
    """Without a token it answers only to loopback names, which defeats DNS rebinding."""

    def __init__(self, token: str | None) -> None:
        self._token = token

    async def __call__(self, request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._check_caller(request) or await handle(request)
        response.headers.update(_HEADERS)
        return response

    def _check_caller(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        following_a_link = request.method == "GET" and path in ("/", "/docs")
        origin = headers.get("origin")
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if not following_a_link and (foreign or (origin and origin.partition("://")[2] != headers.get("host"))):
            return refusal(403, "Other sites may not use this server.")
        if self._token is None:
            local = is_loopback(urlsplit("//" + headers.get("host", "")).hostname or "")
            return None if local else refusal(403, "Use the address that fewpix printed, or set FEWPIX_TOKEN.")
        if following_a_link and self._is_token(request.query_params.get("token")):
            response = RedirectResponse(path, 303)
            response.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
            return response
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if path == "/health" or self._is_token(bearer) or self._is_token(request.cookies.get(_COOKIE)):
            return None
        return refusal(401, "Send 'Authorization: Bearer <token>', or open /?token=<token> in a browser.")

    def _is_token(self, given: str | None) -> bool:
        return hmac.compare_digest((given or "").encode(), (self._token or "").encode())
