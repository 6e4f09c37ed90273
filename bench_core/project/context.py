"""Where a command runs: a folder, with its settings, its repository and the CI job, if there are such."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.project.event import Event, read_event
from bench_core.project.git import Repository
from bench_core.project.settings import Settings, find_settings, load_settings


@dataclass(frozen=True)
class Context:
    """Each part is read when it is first needed, so a command does not fail on what it has no use for."""

    folder: Path = field(default_factory=lambda: Path.cwd().resolve())
    env: Mapping[str, str] = field(default_factory=lambda: os.environ)

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.folder)

    @cached_property
    def settings_folder(self) -> Path | None:
        file = find_settings(self.folder)
        return file.parent if file else None

    @cached_property
    def repository(self) -> Repository | None:
        return Repository.find(self.folder)

    @cached_property
    def event(self) -> Event | None:
        return read_event(self.env)

    def require_repository(self) -> Repository:
        return self.repository or Repository.require(self.folder)

    def project(self, named: str | None = None) -> str | None:
        """The project that is named, or else the one that the settings or the repository name."""
        return named or self.settings.project or (self.repository.project() if self.repository else None)

    def local_folder(self) -> Path:
        """`.bench` at the repository's root, which git ignores. It is made if need be."""
        folder = (self.repository.root if self.repository else self.folder) / ".bench"
        try:
            folder.mkdir(exist_ok=True)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise BenchError(f"{folder} cannot be made: {error.strerror}. Name another store with --db") from error
        return folder
