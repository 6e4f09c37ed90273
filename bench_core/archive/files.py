"""What the branch holds: a file for each record, numbered in the order of arrival, and a note on the format."""

import hashlib
import json
import lzma
import re
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from bench_core.archive.branch import BRANCH, Branch
from bench_core.edits import Edit
from bench_core.errors import BenchError
from bench_core.formats.problems import explain
from bench_core.records import Comparison, Run
from bench_core.store import Storable

_FORMAT = 1
_MARKER = "bench-archive.json"
_README = """\
# Benchmark history

`bench archive push` adds runs, comparisons and edits to this branch, and `bench archive pull` reads them.
Each file under `records/` is one record, as JSON compressed with xz. Nothing here is ever changed or removed.
"""
FIRST_FILES = {
    _MARKER: json.dumps({"generator": "rlcore-bench", "format": _FORMAT}).encode() + b"\n",
    "README.md": _README.encode(),
}

_KINDS: dict[str, type[Storable]] = {"run": Run, "comparison": Comparison, "edit": Edit}
_TIME = r"\d{8}T\d{6}\.\d{6}Z"
_PATH = re.compile(
    rf"records/\d+/(?P<number>\d+)-(?P<kind>run|comparison|edit)-(?P<time>{_TIME})-(?P<key>[0-9a-f]{{64}})"
    rf"-(?P<project>[0-9a-f]{{8}})-(?P<testbed>[0-9a-f]{{8}})(?:-(?P<committed>{_TIME}))?\.json\.xz"
)
# Each commit writes its folder's listing anew.
_PER_FOLDER = 100
# GitHub refuses a file of over 100 MiB.
_MAX_PACKED = 100 * 2**20
_MAX_UNPACKED = 2**30


@dataclass(frozen=True)
class Entry:
    """A record as a file's name describes it, so that nothing need be opened to see what is missing on either side.

    `time` is its place in the store that it came from, which matters where the record has no time of its own.
    """

    kind: str
    time: datetime
    key: str


@dataclass(frozen=True)
class Place:
    """The rest of a file's name, by which a pull chooses. `project` and `testbed` are digests.

    Only a run of the default branch has `committed`, its commit's time.
    """

    project: str
    testbed: str
    committed: datetime | None


@dataclass(frozen=True)
class File:
    number: int
    entry: Entry
    place: Place
    path: str
    content_id: str


def short_digest(label: str) -> str:
    return hashlib.sha256(label.encode(errors="backslashreplace")).hexdigest()[:8]


def place_of(record: Storable, entry: Entry) -> Place:
    committed = (record.commit_time or entry.time) if isinstance(record, Run) and record.mainline else None
    testbed = "" if isinstance(record, Edit) else record.testbed
    return Place(short_digest(record.project), short_digest(testbed), committed)


def path_of(number: int, entry: Entry, place: Place) -> str:
    parts = [f"{number:07}", entry.kind, _spelled(entry.time), entry.key, place.project, place.testbed]
    parts += [_spelled(place.committed)] if place.committed else []
    return f"records/{number // _PER_FOLDER:05}/{'-'.join(parts)}.json.xz"


def require_archive(branch: Branch, tip: str) -> None:
    """Refuse a branch that only has the same name, and one that a later release has laid out."""
    try:
        marker = json.loads(branch.repository.read(tip, _MARKER) or b"")
        version = marker["format"] if marker["generator"] == "rlcore-bench" else None
    except (ValueError, KeyError, TypeError):
        version = None
    if version is None:
        raise BenchError(
            f"the branch {BRANCH} is not an archive of bench, since it has no valid {_MARKER}. It is left as it is. "
            "Rename that branch, or restore the file if it was lost"
        )
    if version != _FORMAT:
        raise BenchError(f"the branch {BRANCH} is in format {version!r}, and this bench reads {_FORMAT}. Upgrade it")


def list_records(branch: Branch, tip: str | None) -> list[File]:
    """In the order of arrival."""
    if tip is None:
        return []
    require_archive(branch, tip)
    files = [_file(path, content_id) for path, content_id in branch.files(tip).items() if path.startswith("records/")]
    return sorted(files, key=lambda file: file.number)


def pack(record: Storable) -> bytes:
    text = record.model_dump_json(exclude_none=True).encode()
    packed = lzma.compress(text)
    if len(packed) > _MAX_PACKED or len(text) > _MAX_UNPACKED:
        raise BenchError(f"a record of {record.project} has {len(text):,} bytes, which is too large for the archive")
    return packed


def unpack(branch: Branch, file: File) -> Storable:
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_XZ)
    try:
        text = decompressor.decompress(branch.read(file.content_id), _MAX_UNPACKED)
    except lzma.LZMAError as error:
        raise _damaged(file.path, f"it cannot be decompressed ({error})") from error
    if not decompressor.eof:
        raise _damaged(file.path, "it is cut short" if decompressor.needs_input else "it unpacks to over 1 GiB")
    try:
        return _KINDS[file.entry.kind].model_validate_json(text)
    except ValidationError as error:
        raise _damaged(file.path, f"it is no valid {file.entry.kind} ({explain(error, None)})") from error


def _file(path: str, content_id: str) -> File:
    parts = _PATH.fullmatch(path)
    if parts is None:
        raise _damaged(path, "its name is not that of a record")
    try:
        entry = Entry(parts["kind"], datetime.fromisoformat(parts["time"]), parts["key"])
        committed = datetime.fromisoformat(parts["committed"]) if parts["committed"] else None
    except ValueError as error:
        raise _damaged(path, "its name holds no valid time") from error
    return File(int(parts["number"]), entry, Place(parts["project"], parts["testbed"], committed), path, content_id)


def _spelled(time: datetime) -> str:
    return f"{time.year:04}{time:%m%dT%H%M%S.%f}Z"


def _damaged(path: str, why: str) -> BenchError:
    return BenchError(
        f"{path!r} on the branch {BRANCH} is damaged: {why}. Nothing was stored. "
        "Restore the file from that branch's history, or remove it"
    )
