"""What keeps other sites, and the internet, away from patients' data."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD = 200_000_000
TOO_LARGE = (
    f"An upload may be at most {MAX_UPLOAD // 10**6} MB. Compress the file, or name it on the "
    "command line: amrstats dashboard FILE"
)
# Any port, so that an SSH tunnel works. A site that points its own name here keeps that name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: ASGIApp) -> ASGIApp:
    """Let only the dashboard's own page reach `app`, and let that page reach nothing else."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope)
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (refusal or app)(scope, receive, with_headers)

    return guard


def _refusal(scope: Scope) -> PlainTextResponse | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "").lower()
    own = f"http://{host}"
    if not _LOOPBACK.fullmatch(host) or headers.get("origin", own) != own:
        return PlainTextResponse("The dashboard answers only its own page, on 127.0.0.1.", 403)
    if scope.get("method", "GET") in ("GET", "HEAD"):
        return None
    if not scope["path"].startswith("/upload/"):
        return PlainTextResponse("Only an upload may be sent.", 405)
    if "transfer-encoding" in headers or "content-length" not in headers:
        return PlainTextResponse("An upload must state its length.", 411)
    if int(headers["content-length"]) > MAX_UPLOAD:
        return PlainTextResponse(TOO_LARGE, 413)
    return None
