"""The folder of a site: knowing that it is ours, and replacing it in one step."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench_core.errors import BenchError

MARKER = "bench-site.json"
GENERATOR = "rlcore-bench"

_LITTER = ".DS_Store"


@contextmanager
def replacing(folder: Path, project: str) -> Iterator[Path]:
    """An empty folder to write into, which takes the place of `folder` if all goes well."""
    try:
        target = folder.resolve()
        _require_ours(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".bench-site-", dir=target.parent) as beside:
            new, old = Path(beside, "new"), Path(beside, "old")
            new.mkdir()
            yield new
            marker = {"generator": GENERATOR, "project": project, "files": _files(new)}
            (new / MARKER).write_text(json.dumps(marker, indent=0), "utf-8")
            _require_ours(target)  # Writing may have taken minutes.
            try:
                if target.exists():
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    except OSError as error:
        raise BenchError(f"the site cannot be written to {folder}: {error.strerror or error}") from error


def _require_ours(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise BenchError(f"{folder} is a file. Name a new or empty folder")
    if Path.cwd().is_relative_to(folder):
        raise BenchError(f"the site would replace the current folder. Name a new one, such as {folder / 'site'}")
    if foreign := sorted(set(_files(folder)) - _written(folder)):
        raise BenchError(
            f"{folder} holds {foreign[0]!r}, which `bench site` did not write. "
            "Name a new or empty folder, or move that out of the way"
        )


def _files(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found if path.name != _LITTER)


def _written(folder: Path) -> set[str]:
    """The files that the folder's marker lists, if it has one of ours."""
    try:
        marker = json.loads((folder / MARKER).read_bytes())
        return {MARKER, *marker["files"]} if marker["generator"] == GENERATOR else set()
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return set()
