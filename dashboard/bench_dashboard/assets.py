"""Style sheet, scripts and icon. Each is linked with its hash, so that browsers can keep it for good."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

_TYPES = {
    "style.css": "text/css",
    "page.js": "text/javascript",
    "charts.js": "text/javascript",
    "flame.js": "text/javascript",
    "plotly.min.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@cache
def _content(name: str) -> bytes:
    folder = files("plotly") / "package_data" if name == "plotly.min.js" else files(__package__) / "static"
    return (folder / name).read_bytes()


@cache
def _packed(name: str) -> bytes:
    return gzip.compress(_content(name), 4)


@cache
def path_of(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256(_content(name)).hexdigest()[:10]}"


@router.get("/static/{name}")
def asset(request: Request, name: str) -> Response:
    if name not in _TYPES:
        raise HTTPException(404, "there is no such file")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(_packed(name), media_type=_TYPES[name], headers=headers | {"Content-Encoding": "gzip"})
    return Response(_content(name), media_type=_TYPES[name], headers=headers)
