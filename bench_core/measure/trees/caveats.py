"""What differs between two sides besides their code."""

import contextlib
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.trees.copies import Copy
from bench_core.measure.trees.inputs import COMPILED_SOURCES
from bench_core.project.pyproject import read_pyproject, table

_MOST_PACKAGES = 10
_DEPENDENCY_FILES = (
    *("requirements*.txt", "requirements/*.txt", "constraints*.txt", "environment*.y*ml"),
    *("setup.py", "setup.cfg", "Pipfile*", "*.lock", "pylock*.toml"),
)


def caveats(base: Copy, head: Copy) -> Iterator[str]:
    if changed := _declared_differently(base, head):
        advice = " Both sides ran with the same packages; --isolate gives each its own."
        yield f"Dependencies differ in {', '.join(changed)}." + (advice if base.python == head.python else "")
    if names := _differing(old := base.dependencies, new := head.dependencies):
        # Those that moved come before those that came or went.
        names.sort(key=lambda name: name not in old or name not in new)
        moves = [f"{name} {old.get(name, 'absent')} → {new.get(name, 'absent')}" for name in names]
        yield f"The sides' packages differ: {_some(moves, _MOST_PACKAGES)}."
    if base.environment.python != head.environment.python:
        yield f"The base ran on Python {base.environment.python} and the head on {head.environment.python}."
    if empty := sorted({*base.missing_submodules, *head.missing_submodules}):
        yield f"These submodules are not initialised, so they were empty: {', '.join(empty)}."
    yield from unbuilt(base, head)
    kept = " and the ".join(copy.side for copy in (base, head) if copy.built_earlier)
    if kept and base.built_from != head.built_from:
        yield (
            f"The sides were built at different times: the {kept} reused an earlier run's `setup`. If that reads "
            "something outside the repository which has changed since, measure again with --no-reuse-setup."
        )
    if base.isolated and head.isolated and head.isolated.compiled and base.isolated.reused != head.isolated.reused:
        yield (
            "The sides were built at different times. If a package that the build needs, such as Cython, has had a "
            "release since, measure again with --no-reuse-setup."
        )
    if head.environment.system != "Linux":
        yield (
            f"On {head.environment.system}, other programs' time is not taken out and the allocator is not held still, "
            "so results are noisier than on Linux."
        )


def changed_dependencies(base: Copy, head: Copy) -> list[str]:
    """The files that declare other dependencies, and then the packages that are installed in another version."""
    return [*_declared_differently(base, head), *_differing(base.dependencies, head.dependencies)]


def _declared_differently(base: Copy, head: Copy) -> list[str]:
    files = _differing(_dependencies(base.layout.tree), _dependencies(head.layout.tree))
    return files + ["asv's matrix"] * (base.asv.packages != head.asv.packages and base.suite.asv == head.suite.asv)


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))


def unbuilt(base: Copy, head: Copy) -> Iterator[str]:
    """A package that lacks its extension may fall back to Python, and then neither side runs the compiled code."""
    advice = f"Build it in each copy with {'' if head.isolated else '--isolate, or with '}`setup` under [tool.bench]."
    lacks_builds = not head.isolated.compiled if head.isolated else base.python == head.python
    if missing := head.missing_builds:
        yield f"Compiled code in your checkout is ignored by git, so it was not measured: {_some(missing)}. {advice}"
    elif not head.set_up and lacks_builds:
        old, new = _compiled_sources(base.layout.tree), _compiled_sources(head.layout.tree)
        if changed := _differing(old, new):
            yield f"Source of compiled code differs, and no `setup` built it: {_some(changed)}. {advice}"


def _compiled_sources(tree: Path) -> dict[str, int]:
    files = (
        Path(folder, name) for folder, _, names in os.walk(tree) for name in names if name.endswith(COMPILED_SOURCES)
    )
    return {path.relative_to(tree).as_posix(): zlib.crc32(path.read_bytes()) for path in files if path.is_file()}


def _some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _dependencies(tree: Path) -> dict[str, object]:
    files = (path for pattern in _DEPENDENCY_FILES for path in tree.glob(pattern) if path.is_file())
    found: dict[str, object] = {path.relative_to(tree).as_posix(): path.read_bytes().split() for path in files}
    with contextlib.suppress(BenchError):
        content = read_pyproject(tree)
        project, poetry = table(content, "project"), table(content, "tool", "poetry")
        tables = project.get("dependencies"), project.get("optional-dependencies"), poetry.get("dependencies")
        if any(tables):
            found["pyproject.toml"] = tables
    return found
