"""What a set-up made in one copy, packed so that it can be put into another.

Products often hold their copy's path. Two copies' paths differ only in a *mark*, such as `bench-k2j4h6g8/base0`, and
all marks are equally long, so one can take another's place even in a compiled file.
"""

import hashlib
import json
import os
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from bench_core.measure.janitor import remove

LARGEST = 2**30
UNREADABLE = (OSError, zipfile.BadZipFile, KeyError, TypeError, ValueError, RuntimeError, EOFError)
_MANIFEST = "manifest.json"
# What tools note for themselves. It differs from one build to the next, and no benchmark runs it.
_BOOKKEEPING = re.compile(r"(^|/)(__pycache__/|\.git/|CMakeFiles/|CMakeCache\.txt$|\.ninja_\w+$)")
_SHORTEST_COMMIT = 7
_COMPRESSED = (b"PK\x03\x04", b"\x1f\x8b\x08", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18")
# macOS refuses to load code that differs from its signature.
_SIGNED = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class NotReusable(Exception):
    """Its text says why."""


@dataclass(frozen=True)
class Manifest:
    """`inputs` has the digest that each file must have, and `outlines` all the files that there must be.

    `written` has the path, mode and time of each product. Its content is in the archive, under its position. Paths
    start at the copy's home.
    """

    mark: str
    commit: str | None
    seconds: float
    inputs: dict[str, str]
    outlines: dict[str, str]
    asks_git: bool
    written: list[tuple[str, int, int]]
    removed: list[str]

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self.written]


def mark_of(home: Path) -> str:
    return f"{home.parent.name}/{home.name}"


def _read(path: Path) -> bytes:
    return os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else b""


def that_count(home: Path, tree: Path, names: Iterable[str]) -> Iterator[str]:
    """The files in the tree that a benchmark could use."""
    for name in sorted(names):
        path = home / name
        is_file = path.is_relative_to(tree) and (path.is_symlink() or path.is_file())
        if is_file and not _BOOKKEEPING.search(path.relative_to(tree).as_posix()):
            yield name


def digests(home: Path, tree: Path, names: Iterable[str], commit: str | None) -> dict[str, str]:
    """Of the products that count, by their paths from the tree's root. The copy's own path and commit are left out."""
    found = {}
    for path in (home / name for name in that_count(home, tree, names)):
        if path.lstat().st_size > LARGEST:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        else:
            content = _read(path).replace(os.fsencode(mark_of(home)), b"\0")
            digest = hashlib.sha256(_abbreviations(commit).sub(b"\0", content) if commit else content)
        found[path.relative_to(tree).as_posix()] = digest.hexdigest()
    return found


def names_commit(path: Path, commit: str | None) -> bool:
    return commit is not None and _abbreviations(commit).search(_read(path)) is not None


def _abbreviations(commit: str) -> re.Pattern[bytes]:
    rest = "".join(f"(?:{digit}" for digit in commit[_SHORTEST_COMMIT:]) + ")?" * (len(commit) - _SHORTEST_COMMIT)
    return re.compile(f"{commit[:_SHORTEST_COMMIT]}{rest}".encode())


def check_movable(name: str, content: bytes, mark: str) -> None:
    """A path that is left behind would make one side use the other's files."""
    whole = os.fsencode(mark)
    if content.startswith(_COMPRESSED):
        raise NotReusable(f"{name} is compressed, and may hold the copy's path")
    # A compiler may cut a string into words of 8 bytes. One of them then has half or more of the mark's random part.
    end, rest = whole.index(b"/"), content.replace(whole, b"\0")
    pieces = (whole[start : start + 8] for start in range(end - 12, end - 3))
    if any(piece in rest for piece in pieces) or (content.startswith(_SIGNED) and whole in content):
        raise NotReusable(f"{name} holds the copy's path in a form that cannot be replaced")


def pack(output: IO[bytes], home: Path, manifest: Manifest) -> None:
    if sum((home / name).lstat().st_size for name in manifest.names) > LARGEST:
        raise NotReusable("they take more than 1 GiB")
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(asdict(manifest)))
        for position, (name, mode, _) in enumerate(manifest.written):
            if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):
                raise NotReusable(f"{name} is a socket, a pipe or a device")
            content = _read(home / name)
            check_movable(name, content, manifest.mark)
            archive.writestr(str(position), content)


def read_manifest(archive: zipfile.ZipFile) -> Manifest:
    return Manifest(**json.loads(archive.read(_MANIFEST)))


def unpack(archive: zipfile.ZipFile, manifest: Manifest, home: Path) -> list[str]:
    """Do to a copy what the set-up did to its own. Returns the products' paths."""
    old, new = manifest.mark, mark_of(home)
    for name in reversed(manifest.removed):
        _clear(home / name)
    # A build folder may repeat the copy's path, and the mark spans two of its levels.
    names = [name.replace(old, new) for name in manifest.names]
    for position, (name, (_, mode, changed)) in enumerate(zip(names, manifest.written, strict=True)):
        path, content = home / name, archive.read(str(position)).replace(os.fsencode(old), os.fsencode(new))
        if not (stat.S_ISDIR(mode) and path.is_dir() and not path.is_symlink()):
            _clear(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISDIR(mode):
            path.mkdir(exist_ok=True)
        elif stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(mode))
            os.utime(path, ns=(changed, changed))
    for name, (_, mode, _) in zip(names, manifest.written, strict=True):
        if stat.S_ISDIR(mode):
            (home / name).chmod(stat.S_IMODE(mode))
    return names


def _clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove(path)
    else:
        path.unlink(missing_ok=True)
