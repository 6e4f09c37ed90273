"""What a reader is told of an address that makes no sense, and of a fault in the server."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from bench_dashboard.view import View

_FAULT = "the server met a fault of its own. Its log has the details"
_SHOWN = 60


def bad_address(error: RequestValidationError) -> HTTPException:
    """In plain words. All that a page's address is checked for is that its parts are there, and its numbers."""
    first = error.errors()[0]
    name, limits = first["loc"][1], first.get("ctx", {})
    if first["type"] == "missing":
        return HTTPException(422, f"the address needs `{name}=`")
    what = "the address" if first["loc"][0] == "path" else f"`{name}`"
    beyond = limits["le"] + 1 if "le" in limits else limits.get("lt")
    wanted = f"a number less than {beyond:,}" if beyond else "a whole number, 1 or more"
    return HTTPException(422, f"{what} needs {wanted}, not {str(first['input'])[:_SHOWN]!r}")


def server_error(request: Request, _error: Exception) -> Response:
    """The store may be the cause, so this reads nothing from it. The error goes on to the server's log."""
    if request.scope["path"].startswith(f"{request.scope['root_path']}/api/"):
        return JSONResponse({"detail": _FAULT}, 500)
    view = View(request, request.app.state.site, None)
    return view.render("error.html", status=500, problem=HTTPException(500, _FAULT), choices=[])
