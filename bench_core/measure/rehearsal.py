"""What a runner would meet: the project installed in a clean copy, its suite collected, and each benchmark called."""

import os
import shutil
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.harness.choice import harness_for
from bench_core.measure.harness.worker import WorkerProcess
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.sampler import PATIENCE
from bench_core.measure.trees import export
from bench_core.measure.trees.advice import UNBUILT
from bench_core.measure.trees.building import run_shown
from bench_core.measure.trees.caveats import unbuilt
from bench_core.measure.trees.copies import HEAD, Copy, Suite, prepare
from bench_core.measure.trees.isolate.uv import Uv
from bench_core.measure.workspace import Workspace, last_lines
from bench_core.project.git import Repository, plain_environment
from bench_core.records import Status
from bench_core.wording import count, more

_SECONDS = 60.0
_LABEL = "the clean copy"


@dataclass
class Rehearsal:
    """`problems` would stop the job or spoil its result. `endings` has the benchmarks by how they ended, and why."""

    found: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    endings: dict[tuple[Status, str | None], list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def needs_a_build(self) -> bool:
        """Whether the suite misses files that only installing the project makes."""
        return any(UNBUILT in text for text in (*self.problems, *(reason or "" for _, reason in self.endings)))

    def report(self) -> list[str]:
        ran, tried = len(self.endings.get((Status.MEASURED, None), ())), sum(map(len, self.endings.values()))
        lines = [f"\nwarning: this would go wrong on the runner. {problem}" for problem in self.problems]
        if self.found:
            untried = f" There was no time to try {self.found - tried:,} more." if tried < self.found else ""
            lines.append(f"\nIn a clean copy, {ran:,} of {count(self.found, 'benchmark')} ran.{untried}")
        for (status, reason), names in self.endings.items():
            if status is not Status.MEASURED:
                lines.append(f"  {status.capitalize()}: {names[0]} {more(len(names) - 1)}".rstrip() + f"\n    {reason}")
        return [*lines, *self.notes]


def rehearse(suite: Suite, install: str | None, python: str, progress: Progress) -> Rehearsal:
    """`install` is the job's script, for the version `python`. With None, the suite's own interpreter stands in."""
    rehearsal = Rehearsal()
    if suite.repository and (loose := export.untracked(suite.repository)):
        rehearsal.notes.append(
            f"The copy has files that git does not track yet: {loose[0]} {more(len(loose) - 1)}".rstrip()
        )
    # A copy may load nothing from its own workspace, so the runner's packages need another.
    with Workspace() as runner, Workspace() as workspace:
        if install is not None and not suite.settings.isolate:
            try:
                suite = _installed(runner, suite, install, python, progress, rehearsal)
            except BenchError as error:
                rehearsal.problems.append(str(error))
                rehearsal.notes.append("So the suite was tried with the packages that are installed here.")
        try:
            progress.phase("Trying the suite in a clean copy")
            copy = replace(prepare(workspace, suite, HEAD, None, progress), label=_LABEL)
            rehearsal.problems += unbuilt(copy, copy)
            _try_each(workspace, suite, copy, rehearsal)
        except BenchError as error:
            rehearsal.problems.append(str(error))
    return rehearsal


def _installed(
    workspace: Workspace, suite: Suite, install: str, python: str, progress: Progress, rehearsal: Rehearsal
) -> Suite:
    """The suite in a checkout of its own, with the interpreter that the script leaves first on PATH."""
    assert suite.repository is not None
    progress.phase("Installing the project in a clean copy")
    home = workspace.folder / "runner"
    checkout = Repository(home / "work" / suite.root.name)
    export.export(suite.repository, None, checkout.root)
    folder, anchor = (
        checkout.root / each.relative_to(suite.root) for each in (suite.folder, suite.anchor or suite.folder)
    )
    env = {
        name: value
        for name, value in plain_environment().items()
        if name not in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "UV_PROJECT_ENVIRONMENT")
    }
    uv, fresh = Uv(workspace, _LABEL, home, home, env, progress), home / "python" / "bin" / "python"
    version = sys.executable if python == "{}.{}".format(*sys.version_info) else python
    uv(f"get Python {python}", "venv", "--no-project", "--python", version, fresh.parents[1])

    added, log, before = home / "path", home / "install.log", set(export.untracked(checkout))
    added.touch()
    path = [str(home / "python" / "bin"), env.get("PATH", os.defpath)]
    env |= {"PATH": os.pathsep.join(path), "GITHUB_PATH": str(added), "RUNNER_TEMP": str(home), "PWD": str(anchor)}
    if status := run_shown(
        workspace, ["bash", "-e", "-c", f"python -m ensurepip\n{install}"], anchor, env, log, _LABEL, progress
    ):
        raise BenchError(f"The install step exited with {status}:\n{last_lines(log, 15)}")
    if left := sorted(set(export.untracked(checkout)) - before):
        rehearsal.problems.append(
            f"The install leaves {Path(left[0]).parent if '/' in left[0] else left[0]} in the checkout, so each result "
            "would be marked as having uncommitted changes. Add it to .gitignore."
        )
    found = shutil.which("python", path=os.pathsep.join([*reversed(added.read_text().splitlines()), *path]))
    settings = suite.settings.model_copy(update={"python": found})
    return replace(suite, repository=checkout, folder=folder, anchor=anchor, settings=settings)


def _try_each(workspace: Workspace, suite: Suite, copy: Copy, rehearsal: Rehearsal) -> None:
    """As many as fit in the time. After a crash a new worker goes on."""
    harness, waiting, deadline = harness_for(copy), None, 0.0
    while waiting is None or (waiting and time.monotonic() < deadline):
        worker = WorkerProcess(workspace, harness, copy, hash_seed=0)
        worker.collect(PATIENCE)
        if waiting is None:
            waiting, deadline = list(worker.benchmarks), time.monotonic() + _SECONDS
            rehearsal.found = len(waiting)
            rehearsal.notes += worker.notes
        waiting = [name for name in waiting if name in worker.benchmarks]
        worker.queue(waiting, PATIENCE)
        while waiting and worker.alive and time.monotonic() < deadline:
            name = waiting.pop(0)
            allowed = suite.settings.timeout or worker.benchmarks[name].time_limit or PATIENCE
            limit = min(allowed, deadline - time.monotonic())
            worker.begin(limit)
            outcome = worker.finish(limit)
            if limit == allowed or not outcome.hung:
                rehearsal.endings[outcome.status, outcome.reason].append(name)
        worker.dismiss()
        worker.close()
