"""What holds for every request and response: the sub-path, a size limit and the security headers."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bench_core import api
from bench_dashboard.upload import too_large

_MAX_OTHER_BODY = 2**20

# Plotly sets styles inline, and draws a chart's picture through a data or blob URL.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


class Envelope:
    def __init__(self, app: ASGIApp, prefix: str, private: bool = False) -> None:
        self._app = app
        # Back shows a page that the browser kept without asking again, even after signing out.
        self._headers = _HEADERS | {"Cache-Control": "no-store"} if private else _HEADERS
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # Some proxies pass the sub-path on, and some strip it.
        inside = f"{scope['path']}/".startswith(f"{self._prefix}/")
        # A last slash is ignored. A redirect would need the outside address, which a proxy hides.
        path = (scope["path"].removeprefix(self._prefix) if inside else scope["path"]).rstrip("/") or "/"
        is_upload = path == f"{api.PREFIX}/records"
        what, limit = ("the upload", api.MAX_UPLOAD_BYTES) if is_upload else ("the request", _MAX_OTHER_BODY)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        # The limiter's own refusal is plain text that names no limit, so the app words and sends it.
        async def limited(scope: Scope, receive_within_limit: Receive, _send: Send) -> None:
            async def receive_or_explain() -> Message:
                try:
                    return await receive_within_limit()
                except HTTPException as error:
                    raise too_large(what, limit) from error

            await self._app(scope, receive_or_explain, send_with_headers)

        # Monitors and link previews ask with HEAD, for which the server leaves out the body by itself.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        inner = {**scope, "method": method, "root_path": self._prefix, "path": self._prefix + path}
        await RequestBodyLimitMiddleware(limited, limit)(inner, receive, send)
