"""Taking in a request's whole body before it is handled, within limits on size, waiting and time."""

import asyncio
from collections import deque
from email.message import Message as Header

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fewpix.deploy.http.access import refusal

MAX_BODY_BYTES = 100 * 2**20
MAX_FILES = 1000
MAX_WAITING_BYTES = 4 * MAX_BODY_BYTES
MAX_WAITING_REQUESTS = 64
STALL_SECONDS = 15.0
_SLOWEST_BYTES_PER_SECOND = 20_000


class _RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.response = refusal(status, message)


class Bodies:
    """Only bytes that have arrived count against the limits, so an upload that stalls holds no one else up."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._bytes = self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        headers, body = Headers(scope=scope), bytearray()
        try:
            await self._take_in(headers, receive, body)
            _check_multipart(headers, body)
            await self._handle(scope, receive, send, body)
        except _RefusedError as refused:
            await refused.response(scope, receive, send)
        finally:
            self._bytes -= len(body)

    async def _take_in(self, headers: Headers, receive: Receive, body: bytearray) -> None:
        if "transfer-encoding" in headers:
            raise _RefusedError(411, "Send the body with a Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise _RefusedError(413, f"A request may hold at most {MAX_BODY_BYTES >> 20} MiB. Send fewer photos.")
        clock, more = asyncio.get_running_loop().time, True
        started = clock()
        while more:
            allowed = started + STALL_SECONDS + len(body) / _SLOWEST_BYTES_PER_SECOND - clock()
            try:
                message = await asyncio.wait_for(receive(), min(STALL_SECONDS, allowed))
            except TimeoutError:
                raise _RefusedError(408, "The upload stalled. Send it again.") from None
            if message["type"] != "http.request":
                raise _RefusedError(400, "The upload was cut off. Send it again.")
            body += (chunk := message.get("body", b""))
            self._bytes, more = self._bytes + len(chunk), message.get("more_body", False)
            if body and (self._bytes > MAX_WAITING_BYTES or self._requests >= MAX_WAITING_REQUESTS):
                raise _RefusedError(503, "Too many requests are waiting. Try again shortly.")

    async def _handle(self, scope: Scope, receive: Receive, send: Send, body: bytearray) -> None:
        starts = deque(range(0, len(body) + 1, 2**20))

        async def replay() -> Message:
            if not starts:
                return await receive()
            start = starts.popleft()
            return {"type": "http.request", "body": bytes(body[start : start + 2**20]), "more_body": bool(starts)}

        self._requests += 1
        try:
            await self._app(scope, replay, send)
        finally:
            self._requests -= 1


def _check_multipart(headers: Headers, body: bytearray) -> None:
    """Starlette drops a last part that has no end without a word."""
    header = Header()
    header["Content-Type"] = headers.get("content-type", "")
    if header.get_content_type() != "multipart/form-data" or not (boundary := header.get_boundary()):
        return
    delimiter = b"--" + boundary.encode("latin-1")
    if not body.startswith(b"--", body.rfind(delimiter) + len(delimiter)):
        raise _RefusedError(400, "The body ends before its last file does. Send it again.")
