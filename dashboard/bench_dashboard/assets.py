"""Style sheet, scripts and icon. Each is linked with its hash, so that browsers can keep it for good."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePath

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter()

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def sources() -> dict[str, Traversable]:
    """Each file by its name."""
    found = [*(files(__package__) / "static").iterdir(), files("plotly") / "package_data" / "plotly.min.js"]
    return {file.name: file for file in found if PurePath(file.name).suffix in _TYPES}


@cache
def _content(name: str) -> bytes:
    return sources()[name].read_bytes()


@cache
def _packed(name: str) -> bytes:
    return gzip.compress(_content(name), 4)


@cache
def path_of(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256(_content(name)).hexdigest()[:10]}"


@router.get("/static/{name}")
def asset(request: Request, name: str) -> Response:
    if name not in sources():
        raise HTTPException(404, "there is no such file")
    kind = _TYPES[PurePath(name).suffix]
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(_packed(name), media_type=kind, headers=headers | {"Content-Encoding": "gzip"})
    return Response(_content(name), media_type=kind, headers=headers)
