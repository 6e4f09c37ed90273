"""What differs between two sides besides their code."""

import contextlib
import tomllib
from collections.abc import Iterator
from pathlib import Path

from bench_core.measure.trees.copies import Copy

_DEPENDENCY_FILES = (
    *("requirements*.txt", "requirements/*.txt", "constraints*.txt", "environment*.y*ml"),
    *("setup.py", "setup.cfg", "Pipfile*", "*.lock", "pylock*.toml"),
)


def caveats(base: Copy, head: Copy) -> Iterator[str]:
    old, new = _dependencies(base.layout.tree), _dependencies(head.layout.tree)
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    if changed:
        advice = " Both sides ran with the same packages; --base-python gives the base its own."
        yield f"Dependencies differ in {', '.join(changed)}." + (advice if base.python == head.python else "")
    if base.environment.python != head.environment.python:
        yield f"The base ran on Python {base.environment.python} and the head on {head.environment.python}."
    if empty := sorted({*base.missing_submodules, *head.missing_submodules}):
        yield f"These submodules are not initialised, so they were empty: {', '.join(empty)}."


def _dependencies(tree: Path) -> dict[str, object]:
    files = (path for pattern in _DEPENDENCY_FILES for path in tree.glob(pattern) if path.is_file())
    found: dict[str, object] = {path.relative_to(tree).as_posix(): path.read_bytes().split() for path in files}
    with contextlib.suppress(OSError, ValueError):
        content = tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8-sig"))
        project, poetry = content.get("project", {}), content.get("tool", {}).get("poetry", {})
        tables = project.get("dependencies"), project.get("optional-dependencies"), poetry.get("dependencies")
        if any(tables):
            found["pyproject.toml"] = tables
    return found
