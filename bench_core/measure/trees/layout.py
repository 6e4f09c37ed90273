"""Which files are a side's own, and how paths into the user's checkout map onto its tree."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench_core.measure.trees.interpreter import Facts


def _within(path: Path, folders: Sequence[Path]) -> Path | None:
    return next((folder for folder in folders if path.is_relative_to(folder)), None)


@dataclass(frozen=True)
class Layout:
    """`foreign` holds other copies of the project: the workspace outside `home`, and an install that sides share."""

    home: Path
    tree: Path
    checkouts: tuple[Path, ...]
    facts: Facts
    foreign: tuple[Path, ...] = ()

    @property
    def is_installed(self) -> bool:
        """Whether the interpreter, without our PYTHONPATH, would import the project from outside this copy."""
        reachable = [*(path for path in self.facts.path if self.mirror(path)), *self.facts.own]
        return any(not path.is_relative_to(self.tree) for path in reachable)

    def _is_library(self, path: Path) -> bool:
        """An environment may live inside the checkout without being part of the project."""
        return _within(path, self.facts.libraries) is not None or "site-packages" in path.parts

    def mirror(self, path: Path) -> Path | None:
        """The same place in this side's tree, for a path into the user's project."""
        checkout = _within(path, self.checkouts)
        return None if checkout is None or self._is_library(path) else self.tree / path.relative_to(checkout)

    @property
    def twins(self) -> list[Path]:
        """The twin of every root through which the interpreter sees the checkout."""
        installed = [*self.facts.path, *(package.parent for package in self.facts.own)]
        return [root for root in dict.fromkeys(map(self.mirror, installed)) if root]

    def import_roots(self, project: Path, configured: Sequence[str]) -> list[Path]:
        """The usual roots and the twins. `project` is the folder in this tree that holds the settings."""
        roots = [*(project / root for root in configured), *self.twins]
        for top in (project, self.tree):
            roots += [top] if (top / "src" / "__init__.py").exists() else [top / "src", top]
        return [root for root in dict.fromkeys(roots) if root.is_dir()]

    def remap(self, argument: str) -> str:
        """Point an absolute path in an argument at this side's tree, if the tree has it."""
        match = re.fullmatch(r"(-[^=/]*=|)(/.*?)(::.*|)", argument, re.DOTALL)
        mirrored = self.mirror(Path(os.path.realpath(match[2]))) if match else None
        if match is None or mirrored is None:
            return argument
        # An option may name ignored data, which no tree has. A test path must never reach into the checkout.
        is_data = not mirrored.exists() and Path(match[2]).exists() and bool(match[1])
        return argument if is_data else f"{match[1]}{mirrored}{match[3]}"

    def leaks(self, modules: Mapping[str, str]) -> dict[str, Path]:
        """The loaded modules that belong to the project but not to this side."""
        paths = {name: Path(os.path.realpath(file)) for name, file in modules.items() if file.startswith(os.sep)}
        return {
            name: path
            for name, path in paths.items()
            if not _within(path, (self.tree, self.home)) and (self.mirror(path) or _within(path, self.foreign))
        }

    def own_file(self, file: str) -> str | None:
        """The path from the project's root, for a file of the project."""
        path = Path(file)
        own = path.is_relative_to(self.tree) and not self._is_library(path)
        return path.relative_to(self.tree).as_posix() if own else None
