"""A request's body into records, within the limits, and with one record in memory at a time."""

import gzip
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any

from fastapi import HTTPException, Request
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from bench_core import api
from bench_core.edits import ACTIONS, Edit
from bench_core.formats.problems import explain
from bench_core.records import MAX_BENCHMARKS, Comparison, Record, Run, Time
from bench_core.store import Storable
from bench_core.text import EncodingError, decode

_CHUNK = 2**20


class _Origin(Record):
    """What a record that comes from another store may bring along."""

    stored: Time | None = None


def too_large(what: str, limit: int) -> HTTPException:
    return HTTPException(413, f"{what} is larger than the limit of {limit / 2**20:g} MiB")


async def receive(request: Request, spool: IO[bytes]) -> None:
    """Copy the body as it was sent. `Envelope` limits its size."""
    if request.headers.get("Content-Encoding", "identity").lower() not in ("identity", "gzip"):
        raise HTTPException(415, "the only Content-Encoding is gzip")
    try:
        async for chunk in request.stream():
            spool.write(chunk)
    except ClientDisconnect as error:
        raise HTTPException(400, "the upload was cut off") from error


def unpack(spool: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    """The body, decompressed if it is gzip. Its size is checked before anything is parsed or locked."""
    spool.seek(0)
    packed = spool.read(2) == b"\x1f\x8b"
    spool.seek(0)
    if not packed:
        return spool
    body = gzip.GzipFile(fileobj=spool, mode="rb")
    try:
        while body.read(_CHUNK):
            if body.tell() > api.MAX_UPLOAD_BYTES:
                raise too_large("once it is decompressed, the upload", api.MAX_UPLOAD_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise HTTPException(400, f"the upload is damaged gzip: {error}") from error
    body.seek(0)
    return body


def records(
    body: IO[bytes] | gzip.GzipFile, *, lines: bool, project: str
) -> Iterator[tuple[Storable, datetime | None]]:
    """One record, or with `lines` one on each line, with when it was first stored if it says.

    One that names no project is for `project`.
    """
    read = body.readline if lines else body.read
    number = 0
    while content := read(api.MAX_RECORD_BYTES + 1):
        if len(content) > api.MAX_RECORD_BYTES:
            raise too_large(f"record {number + 1}", api.MAX_RECORD_BYTES)
        if content.isspace():
            continue
        number += 1
        record, stored = _record(_document(content, f"record {number}"), f"record {number}")
        if record.project == "default" != project:
            record = record.replace(project=project)
        if record.project != project:
            raise HTTPException(
                403,
                f"the token is for the project {project!r}, and record {number} is for {record.project!r}",
            )
        yield record, stored
    if not number:
        raise HTTPException(422, "the upload is empty")


def _document(content: bytes, which: str) -> dict[str, Any]:
    # Counted on the bytes, since it is parsing that takes the memory. Marks inside strings count too.
    if content.count(b",") > api.MAX_RECORD_VALUES:
        raise HTTPException(413, f"{which} has more than {api.MAX_RECORD_VALUES:,} values")
    if content.count(b"{") + content.count(b"[") > api.MAX_RECORD_CONTAINERS:
        raise HTTPException(413, f"{which} has more than {api.MAX_RECORD_CONTAINERS:,} objects and arrays")
    too_deep = HTTPException(413, f"{which} is nested more than {api.MAX_NESTING} levels deep")
    try:
        document = from_json(decode(content))
    except EncodingError as error:
        raise HTTPException(422, f"{which} {error}") from error
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep from error
        raise HTTPException(422, f"{which} is not valid JSON: {error}") from error
    if not isinstance(document, dict) or not document.keys() & {"results", "rows", *ACTIONS}:
        raise HTTPException(
            422,
            f"{which} is neither a run, with `results`, nor a comparison, with `rows`, nor an edit. "
            "Send other tools' files with `bench ingest FILE --server URL`",
        )
    level: list[Any] = [document]
    for _ in range(api.MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise too_deep
    return document


def _record(document: dict[str, Any], which: str) -> tuple[Storable, datetime | None]:
    benchmarks = document.get("rows", document.get("results"))
    if isinstance(benchmarks, list) and len(benchmarks) > MAX_BENCHMARKS:
        raise HTTPException(413, f"{which} has more than {MAX_BENCHMARKS:,} benchmarks")
    shape: type[Storable] = Comparison if "rows" in document else Run if "results" in document else Edit
    try:
        return shape.model_validate(document), _Origin.model_validate(document).stored
    except ValidationError as error:
        raise HTTPException(422, f"{which}: {explain(error, document)}") from error
