"""Listening on a port."""

import errno
import gc
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from bench_core.errors import BenchError

_USUAL_PORT = 8000


def listen(host: str, port: int | None) -> socket.socket:
    """A listening socket. Without a port: the usual one, or a free one if that is taken."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = _USUAL_PORT if port is None else port
    try:
        listener = socket.create_server((host, wanted), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        if port is None and isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise BenchError(f"cannot listen on {host}, port {wanted}: {cause}. Try another --host or --port") from error
    # Connections inherit it. Without it, a small answer waits 40 ms for the client's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(app, log_level="warning", server_header=False, timeout_graceful_shutdown=10)
    # A page makes thousands of objects, and each full collection would walk everything that was imported.
    gc.freeze()
    # More than a page makes. They are freed with the page, so most pages then meet no collection at all.
    gc.set_threshold(100_000)
    # Uvicorn finishes what it is doing, and then raises Ctrl-C again. For a server that is the normal end.
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
