"""The folder in which things are kept from one run to the next. Anything in it may vanish at any time."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

DAY = 24 * 3600
_UNFINISHED = ".unfinished"


def cache_folder(kind: str) -> Path:
    usual = os.environ.get("XDG_CACHE_HOME") or ("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    return Path(os.path.expanduser(os.environ.get("BENCH_CACHE") or f"{usual}/rlcore-bench"), kind)  # noqa: PTH111


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, so that no reader ever meets a part of it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(_UNFINISHED, dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def trim(folder: Path, suffix: str, *, size: int, age: float) -> None:
    """Keep the newest files of a `suffix` that fit in `size` bytes, and none older than `age` seconds.

    What a killed run left unfinished goes the same way. Whoever has a file open can still read it.
    """
    found = []
    for path in (*folder.glob(f"*{suffix}"), *folder.glob(f"*{_UNFINISHED}")):
        with contextlib.suppress(FileNotFoundError):
            found.append((path.stat(), path))
    for status, path in sorted(found, key=lambda each: -each[0].st_mtime_ns):
        size -= status.st_size
        if size < 0 or time.time() - status.st_mtime > age:
            path.unlink(missing_ok=True)
