"""A client for an OpenAI-compatible server that talks to that server alone."""

import os
from typing import Any
from urllib.parse import urlsplit

from fewpix.errors import FewpixError, require

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class RefusedError(FewpixError):
    """This request came to nothing, but others may not."""


def connect(address: str, extra: str, retries: int = 3) -> Any:
    require(extra, "openai")
    import openai

    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise FewpixError(f"'{address}' is not a server's address. Give one such as http://localhost:11434/v1")
    # OpenAI's own credentials are for OpenAI, not for whichever server is named.
    official = parts.scheme == "https" and parts.hostname == "api.openai.com"
    key = os.environ.get("FEWPIX_API_KEY") or (os.environ.get("OPENAI_API_KEY") if official else None) or "none"
    transport = openai.DefaultHttpxClient(
        follow_redirects=False,
        trust_env=parts.hostname not in _LOOPBACK,
        event_hooks={"response": [_mark_billing_stop]},
    )
    withheld: Any = {"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()}
    return openai.OpenAI(
        base_url=address if parts.path.strip("/") else address.rstrip("/") + "/v1",
        api_key=key,
        max_retries=retries,
        timeout=300,
        http_client=transport,
        default_headers=None if official else withheld,
    )


def _mark_billing_stop(response: Any) -> None:
    if response.status_code == 429 and b"insufficient_quota" in response.read():
        response.headers["x-should-retry"] = "false"


def explain(error: Exception, address: str) -> FewpixError:
    """What to raise for a client error that outlived its retries."""
    status = getattr(error, "status_code", None)
    body = getattr(error, "body", None)
    said = " ".join(str((body.get("message") if isinstance(body, dict) else body) or error).split())[:300]
    if status is None:
        return FewpixError(f"No usable answer from {address}: {said} Check the server, then run this again to resume.")
    if status in (401, 403):
        return FewpixError(f"{address} refused the key ({said}). Set FEWPIX_API_KEY.")
    if status == 404 or 300 <= status < 400:
        return FewpixError(f"{address} answered {status} ({said}). Check the address and --model.")
    if "insufficient_quota" in str(getattr(error, "body", "")):
        return FewpixError(f"{address} says that the quota is spent. Add credit, then run this again to resume.")
    return RefusedError(said)
