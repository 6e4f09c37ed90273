"""The project itself: built as its users get it, and then put back into its tree, where tracing can see it."""

import email
import filecmp
import os
import re
import shutil
import tempfile
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bench_core.measure.cache import DAY, cache_folder, replacing, trim
from bench_core.measure.janitor import remove
from bench_core.measure.trees.isolate.uv import Uv
from bench_core.measure.trees.watch import walk

_ELSEWHERE = "_installed"
_MOST_BYTES, _MOST_SECONDS = 2**31, 7 * DAY
_ASKS_FOR_EXTRA = re.compile(r'extra == "([^"]*)"')
_MARKERS = {True: 'python_version >= "0"', False: 'python_version < "0"'}
# A project may have maturin make unoptimised builds for its developers.
_OPTIMISED = {"MATURIN_PEP517_ARGS": "--profile release"}


def build(uv: Uv, folder: Path, tree: Path, python: str, key: str | None) -> tuple[Path, bool]:
    """The wheel of the project in `folder`, and whether an earlier run built it. It is kept under `key`, if any."""
    out, kept = Path(tempfile.mkdtemp(dir=uv.home)), cache_folder("wheels")
    for file in kept.glob(f"{key}-*.whl") if key else ():
        with suppress(OSError):
            wheel = Path(shutil.copy(file, out / file.name.removeprefix(f"{key}-")))
            uv.progress.say(f"Reused an earlier run's build of {name_of(wheel)} for {uv.label}.")
            return wheel, True
    before, started = {name for name, _ in walk(tree)}, time.monotonic()
    env = {name: uv.env.get(name, value) for name, value in _OPTIMISED.items()}
    uv("build the project", "build", "--wheel", "--python", python, "--out-dir", out, folder, env=env)
    for name in sorted({name for name, _ in walk(tree)} - before):
        remove(tree / name) if (tree / name).is_dir() and not (tree / name).is_symlink() else (tree / name).unlink(
            missing_ok=True
        )
    wheel = next(out.glob("*.whl"))
    uv.progress.say(f"Built {name_of(wheel)} for {uv.label} in {time.monotonic() - started:.0f} s.")
    if key:
        with suppress(OSError):
            with wheel.open("rb") as source, replacing(kept / f"{key}-{wheel.name}") as target:
                shutil.copyfileobj(source, target)
            trim(kept, ".whl", size=_MOST_BYTES, age=_MOST_SECONDS)
    return wheel, False


def name_of(wheel: Path) -> str:
    return canonicalize_name(wheel.name.partition("-")[0])


def is_compiled(wheel: Path) -> bool:
    """A platform's tag is not enough: an optional extension may have failed to build."""
    with zipfile.ZipFile(wheel) as archive:
        built = any(name.endswith((".so", ".dylib")) or ".data/scripts/" in name for name in archive.namelist())
    return built and not wheel.name.endswith("-any.whl")


def requirements(wheel: Path, extras: Collection[str]) -> list[str]:
    """What it needs with those extras. An extra may name the project itself, with others."""
    with zipfile.ZipFile(wheel) as archive:
        name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        listed = [
            Requirement(text) for text in email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])
        ]
    chosen = {canonicalize_name(extra) for extra in extras}
    itself = [each for each in listed if canonicalize_name(each.name) == name_of(wheel)]
    for each in itself * len(itself):
        if not chosen.isdisjoint(map(canonicalize_name, _ASKS_FOR_EXTRA.findall(str(each)))):
            chosen.update(map(canonicalize_name, each.extras))
    others = (str(each) for each in listed if each not in itself)
    return [_ASKS_FOR_EXTRA.sub(lambda found: _MARKERS[canonicalize_name(found[1]) in chosen], text) for text in others]


def move_into_tree(wheel: Path, site: Path, folder: Path) -> Path:
    """Move its installed files to where their sources are, as a build in place would. Gives that import root."""
    with zipfile.ZipFile(wheel) as archive:
        tops = {PurePosixPath(name).parts[0] for name in archive.namelist()}
    tops = {top for top in tops if not top.endswith((".dist-info", ".data", ".pth"))}
    names = [name for name, _ in walk(site) if PurePosixPath(name).parts[0] in tops and (site / name).is_file()]
    root = _root_of(names, site, folder) or folder / _ELSEWHERE
    root.mkdir(exist_ok=True)
    for name in names:
        if not _equal(site / name, root / name):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).replace(root / name)
    for top in tops:
        remove(site / top) if (site / top).is_dir() else (site / top).unlink(missing_ok=True)
    return root


def _root_of(names: Sequence[str], site: Path, folder: Path) -> Path | None:
    """The folder in which most of the modules lie as they were installed."""
    by_name = defaultdict(list)
    for place, _, files in os.walk(folder):
        for file in files:
            by_name[file].append(Path(place, file))
    votes = Counter(
        path.parents[name.count("/")]
        for name in names
        for path in by_name[PurePosixPath(name).name]
        if name.endswith(".py") and path.as_posix().endswith(f"/{name}") and _equal(site / name, path)
    )
    inside = (root for root, _ in votes.most_common() if root.is_relative_to(folder))
    return next(inside, None)


def _equal(one: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(one, other, shallow=False)
