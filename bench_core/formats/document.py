"""From a file on disk to its JSON value, whatever compression and encoding it was saved with."""

import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import Any

from bench_core.formats.problems import FormatError
from bench_core.text import EncodingError, decode

MAX_FILE_BYTES = 256 * 2**20

_GZIP = b"\x1f\x8b"
_SCRIPT_START = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")


def load_document(path: Path, max_bytes: int) -> Any:
    try:
        text = decode(_content(path, max_bytes))
    except EncodingError as error:
        raise FormatError(str(error)) from error
    if not text.strip():
        raise FormatError(
            "is empty, so no benchmarks ran. pytest-benchmark leaves an empty file when it measures nothing; "
            "check for --benchmark-skip, --benchmark-disable or -n"
        )
    if text.startswith("version https://git-lfs"):
        raise FormatError("is a Git LFS pointer. Run `git lfs pull` to get its content")
    if script := _SCRIPT_START.match(text):
        # Blanks in place of the prefix keep the lines and columns of errors true.
        text = re.sub(r"\S", " ", script[0]) + text[script.end() :].rstrip().removesuffix(";")
    try:
        return json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        found = f"{error.msg.removesuffix(' at')}, at {text[error.pos : error.pos + 20]!r}"
        cause = "it ends too early, as if it was cut off" if cut else found
        raise FormatError(f"is not valid JSON: line {error.lineno}, column {error.colno}: {cause}") from error
    except RecursionError as error:
        raise FormatError("is nested too deeply to be a result file") from error
    except ValueError as error:
        raise FormatError("holds a number with thousands of digits") from error


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is given two values is refused, because either could be the one that was meant."""
    found = dict(pairs)
    if len(found) == len(pairs):
        return found
    found = {}
    for key, value in pairs:
        if key in found and found[key] is not value and found[key] != value:
            # Google Benchmark writes the user's counters after its own fields, whatever their names are.
            if not ("name" in found and found.keys() & {"time_unit", "rms"}):
                raise FormatError(f"gives the key {key[:200]!r} two different values in one object")
            key = f"{key} #2"
        found[key] = value
    return found


def _content(path: Path, max_bytes: int) -> bytes:
    too_large = f"is larger than the limit of {max_bytes / 2**20:g} MiB"
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except FileNotFoundError as error:
        raise FormatError("does not exist") from error
    except OSError as error:
        raise FormatError(f"cannot be read: {error.strerror}") from error
    if len(content) <= max_bytes and content.startswith(_GZIP):
        too_large += " once it is decompressed"
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(max_bytes + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise FormatError(f"is a damaged gzip file: {error}") from error
    if len(content) > max_bytes:
        raise FormatError(f"{too_large}. Large parameters or raw samples are the usual cause")
    if content.startswith(b"PK\x03\x04"):
        raise FormatError("is a zip archive. Unpack it first")
    return content
