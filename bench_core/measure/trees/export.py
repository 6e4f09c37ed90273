"""Copies of a revision, or of the working tree, that write nothing into the user's repository.

A copy is a repository of its own that borrows the user's objects, so `git describe` works in it. Unlike a
linked worktree it needs no entry under the user's `.git`: two comparisons cannot collide, and none can be left.
"""

import os
import re
import shutil
import time
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.project.git import Repository

_SUBMODULE_MODE = "160000"
_OUR_JSON = re.compile(rb'\{\s*("schema": 1,\s*"(method|benchmarks)"|"project": ".*",\s*"testbed")')
_WHOLE_AND_QUIET = (
    *("-c", "core.sparseCheckout=false"),
    *("-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false"),
    *("-c", "submodule.recurse=false"),
    *("-c", f"core.hooksPath={os.devnull}"),
)


def is_dirty(repository: Repository) -> bool:
    """Whether the working tree differs from its commit in more than what running the suite leaves behind."""
    edited = repository.git("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=none")
    return bool(edited) or not all(_is_output(repository.root / name) for name in untracked(repository))


def _is_output(path: Path) -> bool:
    """A result that `bench` saved, or a file that the shell has just opened for one."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(400)
    except OSError:
        return False
    return bool(_OUR_JSON.match(start)) if start else path.suffix in (".json", ".md", ".txt", ".log")


def untracked(repository: Repository) -> list[str]:
    """Untracked files that are not ignored, without virtual environments and bytecode."""
    names = repository.paths("ls-files", "--others", "--exclude-standard", "--exclude=__pycache__/")
    environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
    return [name for name in names if not name.startswith(environments)]


def export(repository: Repository, commit: str | None, tree: Path) -> list[str]:
    """Copy a commit, or the working tree for None. Returns the submodules that are not initialised."""
    head = commit or repository.lookup("HEAD")
    tree.mkdir(parents=True, exist_ok=True)
    if head:
        _borrow(repository, head, tree)
        # The user's repository writes the files, since only it has their LFS objects and lazily fetched blobs.
        sparse = set() if commit else _left_out(repository)
        update = ("-u", "--reset") if commit or sparse else ()
        index = {"GIT_INDEX_FILE": str(tree / ".git" / "index")}
        repository.git(*_WHOLE_AND_QUIET, f"--work-tree={tree}", "read-tree", *update, head, env=index)
        # Of the commit's files, a sparse working tree's copy keeps only those that the checkout leaves out.
        for name in set(Repository(tree).paths("ls-files")) - sparse if sparse else ():
            if (tree / name).is_symlink() or (tree / name).is_file():
                (tree / name).unlink()
    submodules = _submodules(repository, commit) if commit else _copy_working_files(repository, tree)
    missing = []
    for path, pinned in submodules.items():
        inner = Repository(repository.root / path)
        if not (inner.root / ".git").exists():
            missing.append(path)
        elif pinned and not inner.lookup(pinned):
            raise BenchError(f"the submodule {path} lacks commit {pinned[:8]}; run `git fetch` inside it")
        else:
            missing += [f"{path}/{deeper}" for deeper in export(inner, pinned, tree / path)]
    return missing


def settle_index(tree: Path) -> None:
    """Let git tell from sizes and times that a copy's files are unchanged. Else `git describe --dirty` reads all."""
    index = tree / ".git" / "index"
    if not index.exists():
        return
    Repository(tree).git("config", "core.trustCtime", "false")
    Repository(tree).ask(*_WHOLE_AND_QUIET, "update-index", "-q", "--refresh")
    # Git reads a file all the same if it was written in the same second as the index.
    os.utime(index, (time.time() + 1,) * 2)


def _left_out(repository: Repository) -> set[str]:
    """The tracked files that a sparse checkout does not show."""
    skipped = (entry[2:] for entry in repository.paths("ls-files", "-t") if entry.startswith("S "))
    return {name for name in skipped if not os.path.lexists(repository.root / name)}


def _borrow(repository: Repository, commit: str, tree: Path) -> None:
    object_format = repository.git("rev-parse", "--show-object-format")
    Repository(tree).git("init", "--quiet", "--template=", f"--object-format={object_format}")
    theirs, ours = repository.root / repository.git("rev-parse", "--git-common-dir"), tree / ".git"
    (ours / "objects" / "info" / "alternates").write_bytes(os.fsencode((theirs / "objects").resolve()) + b"\n")
    if (theirs / "shallow").exists():
        shutil.copy(theirs / "shallow", ours)
    (ours / "packed-refs").write_bytes(
        repository.output("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    )
    Repository(tree).git("update-ref", "--no-deref", "HEAD", commit)


def _submodules(repository: Repository, commit: str) -> dict[str, str | None]:
    entries = (entry.partition("\t") for entry in repository.paths("ls-tree", "-r", commit))
    return {path: facts.split()[2] for facts, _, path in entries if facts.startswith(_SUBMODULE_MODE)}


def _copy_working_files(repository: Repository, tree: Path) -> dict[str, str | None]:
    """Copy tracked files, and untracked ones that are not ignored. Returns the repositories among them."""
    submodules: dict[str, str | None] = {}
    # In git's order: some file systems list a folder by age, and a suite may number its parameters by that list.
    for name in sorted({*repository.paths("ls-files", "--cached"), *untracked(repository)}, key=os.fsencode):
        source = repository.root / name
        if source.is_symlink() or source.is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                shutil.copy(source, tree / name, follow_symlinks=False)
            except OSError as error:
                raise BenchError(f"{source}: {error.strerror}") from error
        elif source.is_dir() and ((source / ".git").exists() or not any(source.iterdir())):
            submodules[name.rstrip("/")] = None
    return submodules


def ignored_builds(repository: Repository) -> list[str]:
    """Compiled libraries that git ignores among the project's own files, as an in-place build leaves them."""
    ignored = repository.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return [name for name in ignored if name.endswith((".so", ".dylib", ".pyd"))]


def checkouts(repository: Repository) -> tuple[Path, ...]:
    """The user's checkout and its linked worktrees, any of which an editable install may point at."""
    lines = repository.git("worktree", "list", "--porcelain").splitlines()
    linked = [Path(line.removeprefix("worktree ")).resolve() for line in lines if line.startswith("worktree ")]
    return tuple(sorted({repository.root, *linked}, key=lambda path: -len(path.parts)))
