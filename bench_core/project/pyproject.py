"""Reading a `pyproject.toml`, and other TOML files."""

import tomllib
from pathlib import Path
from typing import Any

from bench_core.errors import BenchError
from bench_core.text import EncodingError, decode


def parse_pyproject(content: bytes, source: str) -> dict[str, Any]:
    """The document in `content`, which errors call `source`."""
    try:
        return tomllib.loads(decode(content))
    except EncodingError as error:
        raise BenchError(f"{source} {error}") from error
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{source} is not valid TOML: {error}") from error


def read_pyproject(folder: Path) -> dict[str, Any]:
    """The folder's own `pyproject.toml`, or an empty document if it has none."""
    return read_toml(folder / "pyproject.toml")


def read_toml(path: Path) -> dict[str, Any]:
    """An empty document if there is no such file."""
    try:
        return parse_pyproject(path.read_bytes(), str(path)) if path.is_file() else {}
    except OSError as error:
        raise BenchError(f"{path} cannot be read: {error.strerror}") from error


def table(document: Any, *keys: str) -> dict[str, Any]:
    """The table under `keys`, or an empty one if something else is there."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
