"""Which files define the benchmarks, as opposed to the code that they measure, and lending them to the other side."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from bench_core.measure.trees.copies import Copy
from bench_core.project.git import Repository

_SUITE_FOLDERS = ("benchmarks", "benches", "tests")
# A library may be called one of these, so they count only where none of the others lies on a benchmark's path.
_LIKELY_FOLDERS = ("benchmark", "bench", "perf", "performance", "test")


def benchmark_files(
    copies: Collection[Copy],
    holders: Collection[str],
    support: Collection[str],
    project: PurePosixPath,
    more: Collection[PurePosixPath],
) -> set[str]:
    """Paths from the tree's root, in any of the copies.

    They are the `holders` of the benchmarks, the files named in `support` in the folders above those, all in a
    folder of tests or benchmarks that has one, and all under the paths in `more`. `project` holds the settings.
    """
    paths = [PurePosixPath(holder) for holder in holders]
    whole = {*filter(None, (_suite_folder(path, project) for path in paths)), *more}
    single = {*paths, *(folder / name for path in paths for folder in path.parents for name in support)}
    listed = {PurePosixPath(name) for copy in copies for name in _sources(copy.layout.tree)}
    return {str(path) for path in listed if path in single or not whole.isdisjoint((path, *path.parents))}


def _suite_folder(file: PurePosixPath, project: PurePosixPath) -> PurePosixPath | None:
    folders = [folder for folder in file.parents if not project.is_relative_to(folder)]
    outermost = (folder for folder in reversed(folders) if folder.name in _SUITE_FOLDERS)
    return next(outermost, None) or next((folder for folder in folders if folder.name in _LIKELY_FOLDERS), None)


def _sources(tree: Path) -> list[str]:
    """Without ignored files: what the set-up built belongs to that side's code."""
    options = "--cached", "--others", "--exclude-standard", "--exclude=__pycache__/", "--exclude=*.so"
    return [name for name in Repository(tree).paths("ls-files", *options) if (tree / name).is_file()]


def content(copy: Copy, file: str) -> bytes | None:
    path = copy.layout.tree / file
    return path.read_bytes() if path.is_file() else None


@contextmanager
def lent(files: Collection[str], source: Copy, target: Copy) -> Iterator[None]:
    """For a while, `target` has `source`'s version of each file, and lacks those that `source` lacks."""
    with ExitStack() as undo:
        shelf = Path(undo.enter_context(tempfile.TemporaryDirectory(dir=target.home)))
        for number, file in enumerate(sorted(files)):
            if content(source, file) != content(target, file):
                _lend(source.layout.tree / file, target.layout.tree / file, shelf / str(number), undo)
        yield


def _lend(source: Path, target: Path, shelved: Path, undo: ExitStack) -> None:
    # Bytecode is checked by size and whole seconds, which two versions of a file may share.
    bytecode = target.parent / "__pycache__"
    shutil.rmtree(bytecode, ignore_errors=True)
    if target.is_symlink() or target.exists():
        target.rename(shelved)
        undo.callback(shelved.rename, target)
    if source.is_file():
        for folder in reversed([folder for folder in target.parents if not folder.exists()]):
            folder.mkdir()
            undo.callback(shutil.rmtree, folder, ignore_errors=True)
        shutil.copy(source, target)
        undo.callback(target.unlink, missing_ok=True)
    undo.callback(shutil.rmtree, bytecode, ignore_errors=True)
