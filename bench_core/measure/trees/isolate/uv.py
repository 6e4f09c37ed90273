"""uv, run for one side."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from bench_core.measure.progress import Progress
from bench_core.measure.trees.building import SetUpFailed, run_shown
from bench_core.measure.workspace import Workspace, last_lines

# These would make uv act on the user's own environment.
_ELSEWHERE = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "UV_PYTHON", "UV_SYSTEM_PYTHON", "PYTHONPATH")


@dataclass(frozen=True)
class Uv:
    """`home` is the side's folder in the workspace, and `project` the folder in its tree in which uv runs."""

    workspace: Workspace
    label: str
    home: Path
    project: Path
    env: Mapping[str, str]
    progress: Progress

    def __call__(self, purpose: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
        """Gives its last line. `purpose` continues "uv could not"."""
        command, log = (
            [find_uv_bin(), "--color=never", "--no-progress", *map(str, arguments)],
            self.home.with_suffix(".uv.log"),
        )
        own = {name: value for name, value in self.env.items() if name not in _ELSEWHERE} | dict(env or {})
        if run_shown(self.workspace, command, self.project, own, log, self.label, self.progress):
            raise SetUpFailed(f"uv could not {purpose} for {self.label}:\n{last_lines(log)}")
        return last_lines(log, 1)
