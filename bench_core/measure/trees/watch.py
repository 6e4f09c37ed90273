"""Which files of a folder a command reads and writes, told by their access times and contents."""

import hashlib
import mmap
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

# Older than any file's last change, so that a `relatime` mount records the next read.
_LONG_AGO = 10**18
FOLDER = "folder"


def walk(root: Path, inside: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Everything under `root` by its path from there, parents first. Links are not followed."""
    for entry in sorted(os.scandir(root / inside), key=lambda entry: entry.name):
        name, status = inside + entry.name, entry.stat(follow_symlinks=False)
        yield name, status
        if stat.S_ISDIR(status.st_mode):
            yield from walk(root, f"{name}/")


def _content(path: Path, status: os.stat_result) -> str:
    if stat.S_ISREG(status.st_mode):
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return f"link to {path.readlink()}" if stat.S_ISLNK(status.st_mode) else FOLDER * stat.S_ISDIR(status.st_mode)


@dataclass(frozen=True)
class Activity:
    """`read` also has the files that were changed, moved or linked, whose content lives on without a read.

    `copied` are the files whose content turns up in a written one.
    """

    read: frozenset[str]
    copied: frozenset[str]
    written: dict[str, os.stat_result]
    removed: tuple[str, ...]


class Watch:
    """A folder as it is now. `contents` has a digest of each file, and `outlines` what is known without reading it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._before = dict(walk(root))
        self.contents = {name: _content(root / name, status) for name, status in self._before.items()}
        self.outlines = {
            name: f"{status.st_mode:o} {status.st_size > 0}" if stat.S_ISREG(status.st_mode) else self.contents[name]
            for name, status in self._before.items()
        }
        self._sees_reads = False
        self._started = 0

    def start(self) -> None:
        """Nothing but the command may touch the folder from here to `finish`."""
        self._sees_reads = records_reads(self.root)
        for name, status in self._before.items():
            if stat.S_ISREG(status.st_mode):
                os.utime(self.root / name, ns=(_LONG_AGO, status.st_mtime_ns))
                self._before[name] = (self.root / name).lstat()
                self._started = self._before[name].st_ctime_ns

    def finish(self) -> Activity:
        after = dict(walk(self.root))
        contents = {name: _content(self.root / name, status) for name, status in after.items()}
        written = {
            name: status
            for name, status in after.items()
            if contents[name] != self.contents.get(name) or status.st_mode != self._before[name].st_mode
        }
        files = {name: status for name, status in self._before.items() if stat.S_ISREG(status.st_mode)}
        untouched = {
            name
            for name, status in files.items()
            if self._sees_reads and name in after and name not in written and _times(after[name]) == _times(status)
        }
        made = {contents[name] for name in written}
        return Activity(
            read=frozenset(files.keys() - untouched),
            copied=frozenset(name for name in files if self.contents[name] in made),
            written=written,
            removed=tuple(name for name in self._before if name not in after),
        )

    def is_carried_over(self, name: str, done: Activity) -> bool:
        """Whether a file that was written grew at its end, or was given a time before the command began."""
        now, then = done.written.get(name), self._before.get(name)
        if now is None or not stat.S_ISREG(now.st_mode):
            return False
        if then is None or not 0 < then.st_size < now.st_size:
            return now.st_mtime_ns < self._started
        with (self.root / name).open("rb") as file:
            grew = hashlib.sha256(file.read(then.st_size)).hexdigest() == self.contents[name]
        return grew or now.st_mtime_ns < self._started


def _times(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_atime_ns, status.st_ctime_ns, status.st_nlink


def records_reads(folder: Path) -> bool:
    """Whether every way of reading a file leaves a trace here. Sharing its blocks with a copy may leave none."""
    ways: list[Callable[[IO[bytes], IO[bytes]], object]] = [
        lambda source, _: os.pread(source.fileno(), 1, 0),
        lambda source, _: mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)[0],
    ]
    if copy := getattr(os, "copy_file_range", None):
        ways.append(lambda source, target: copy(source.fileno(), target.fileno(), 8192, 0, 0))
    for way in ways:
        with tempfile.NamedTemporaryFile(dir=folder) as source, tempfile.NamedTemporaryFile(dir=folder) as target:
            os.write(source.fileno(), b"x" * 8192)
            os.utime(source.name, ns=(_LONG_AGO, os.fstat(source.fileno()).st_mtime_ns))
            try:
                way(source, target)
            except OSError:
                continue  # Then a set-up cannot read that way either.
            if os.fstat(source.fileno()).st_atime_ns == _LONG_AGO:
                return False
    return True
