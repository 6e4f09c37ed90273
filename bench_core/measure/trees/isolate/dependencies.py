"""A side's third-party packages: resolved from its files, and installed once for all sides that resolve alike."""

import fcntl
import hashlib
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bench_core.errors import BenchError
from bench_core.measure.cache import DAY, cache_folder
from bench_core.measure.janitor import remove
from bench_core.measure.trees.inputs import digest
from bench_core.measure.trees.isolate.uv import Uv
from bench_core.project.requirements import Needs, find_uv_lock, locked_versions, pipenv_packages

_FORMAT = 1
_READY, _UNUSED_SECONDS = "last-used", 7 * DAY
_PATH = re.compile(r"(?:-e |[\w.\[\],-]+ @ )?(file:\S+|\.\S*|/\S+)")
_PLAIN = ("--no-header", "--no-annotate")


@dataclass(frozen=True)
class Resolved:
    """`pins` has every third-party package, and `local` the folders in the tree that are to be built.

    `steps` are uv's arguments that install the pins.
    """

    pins: str
    local: tuple[Path, ...]
    steps: tuple[tuple[str | Path, ...], ...]

    def has(self, name: str) -> bool:
        return bool(re.search(rf"^{name}(==| @)", self.pins, re.MULTILINE))


def resolve(uv: Uv, tree: Path, python: str, own: Sequence[str], needs: Needs) -> Resolved:
    """`own` are the project's requirements. uv's lock is followed to the letter, and any other for its versions."""
    if lock := find_uv_lock(uv.project):
        return _from_lock(uv, lock, tree, needs)
    wanted, constraints, out = (uv.home / name for name in ("wanted.in", "locked.txt", "pins.txt"))
    wanted.write_text("\n".join([*own, *needs.packages, *pipenv_packages(uv.project)]), encoding="utf-8")
    constraints.write_text("\n".join(locked_versions(uv.project)), encoding="utf-8")
    options = ["--constraints", "constraints.txt"] if (uv.project / "constraints.txt").is_file() else []
    options += [f"--group={group}" for group in needs.groups]
    options += [*_PLAIN, "--emit-index-url", "--emit-find-links", "--python", python]
    uv(
        "resolve the dependencies",
        "pip",
        "compile",
        wanted,
        *needs.files,
        "--constraints",
        constraints,
        "--output-file",
        out,
        "--quiet",
        *options,
    )
    lines, local = _split(out.read_text(encoding="utf-8"), uv.project)
    out.write_text("\n".join(lines), encoding="utf-8")
    pins = "\n".join(_described(lines, uv.project, tree))
    return Resolved(pins, local, (("pip", "install", "--no-deps", "--requirements", out),))


def _from_lock(uv: Uv, lock: Path, tree: Path, needs: Needs) -> Resolved:
    chosen = (
        "--frozen",
        "--no-default-groups",
        *(f"--extra={n}" for n in needs.extras),
        *(f"--group={n}" for n in needs.groups),
    )
    out = uv.home / "pins.txt"
    uv(f"read {lock.name}", "export", *chosen, *_PLAIN, "--no-hashes", "--quiet", "--output-file", out)
    lines, local = _split(out.read_text(encoding="utf-8"), lock.parent)
    steps: list[tuple[str | Path, ...]] = [("sync", *chosen, "--no-install-local")]
    files = [lock.parent / path for line in lines if (path := _path(line))]
    steps += [("pip", "install", "--no-deps", *files)] if files else []
    if more := [*needs.packages, *(f"--requirements={file}" for file in needs.files)]:
        steps.append(("pip", "install", *more))
    contents = [_digest(uv.project / file) for file in needs.files]
    return Resolved("\n".join([*_described(lines, lock.parent, tree), *more, *contents]), local, tuple(steps))


def _split(text: str, folder: Path) -> tuple[list[str], tuple[Path, ...]]:
    """The lines that name no folder, and the folders."""
    paths = {line: folder / path if (path := _path(line)) else None for line in text.splitlines() if line.strip()}
    folders = {line: path.resolve() for line, path in paths.items() if path and path.is_dir()}
    return [line for line in paths if line not in folders], tuple(dict.fromkeys(folders.values()))


def _path(line: str) -> str | None:
    found = _PATH.match(line)
    return found and (url2pathname(urlsplit(found[1]).path) if found[1].startswith("file:") else found[1])


def _described(lines: Sequence[str], folder: Path, tree: Path) -> Iterator[str]:
    """The same for any copy that would install the same."""
    for line in lines:
        yield line.replace(tree.as_uri(), "").replace(str(tree), "")
        if path := _path(line):
            yield _digest(folder / path)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def install(uv: Uv, python: str, resolved: Resolved, tools: Sequence[str]) -> Path:
    """The environment that has the pins and `tools`. It is shared, so nothing else may be installed into it."""
    shelf, interpreter = cache_folder("environments"), Path(python).resolve()
    folder = shelf / digest(_FORMAT, interpreter, interpreter.stat().st_mtime_ns, resolved.pins, tools)
    try:
        shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (folder / _READY).exists():
                uv.progress.say(f"Reused an environment with the same dependencies for {uv.label}.")
            else:
                _make(uv, python, folder, [*resolved.steps, *[("pip", "install", *tools)] * bool(tools)])
            (folder / _READY).touch()
    except OSError as error:
        raise BenchError(
            f"--isolate cannot write to {shelf}: {error.strerror}. BENCH_CACHE names another folder"
        ) from error
    _trim(shelf)
    return folder


def _make(uv: Uv, python: str, folder: Path, steps: Sequence[Sequence[str | Path]]) -> None:
    started = time.monotonic()
    remove(folder)
    uv("make an environment", "venv", "--no-project", "--python", python, folder)
    for step in steps:
        there = ("--python", folder / "bin" / "python")
        uv("install the dependencies", *step, *there, env={"UV_PROJECT_ENVIRONMENT": str(folder)})
    uv.progress.say(f"Installed the dependencies of {uv.label} in {time.monotonic() - started:.0f} s.")


def _trim(shelf: Path) -> None:
    for file in shelf.glob("*.lock"):
        # A lock file is written at each use. One that is held belongs to an install that is under way.
        with suppress(OSError), file.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - file.stat().st_mtime > _UNUSED_SECONDS:
                (file.with_suffix("") / _READY).unlink(missing_ok=True)
                remove(file.with_suffix(""))
                file.unlink()
