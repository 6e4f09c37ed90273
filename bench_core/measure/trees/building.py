"""A copy's `setup`: run, or replaced by the products of an earlier one that had the same inputs."""

import os
import subprocess
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.measure.progress import Progress
from bench_core.measure.trees import export, inputs, products, shelf
from bench_core.measure.trees.interpreter import Facts
from bench_core.measure.trees.watch import Activity, Watch
from bench_core.measure.workspace import Workspace, last_lines
from bench_core.project.settings import Settings

# Running a quicker one again costs less than any doubt about it.
WORTH_KEEPING_SECONDS = 1.0
_FORMAT = 3
_CODE = (".py", ".so", ".dylib")


class SetUpFailed(BenchError):
    """The command exited with an error."""


class Spoilt(Exception):
    """Old products were put into the copy and did not do, so it must be made anew. The text says why."""


def run_shown(
    workspace: Workspace,
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    label: str,
    progress: Progress,
) -> int:
    """Run a step of a side's preparation, show its last line meanwhile, and give its exit status."""
    started, process = time.monotonic(), workspace.start(command, cwd=cwd, env=env, log=log)
    while process.returncode is None:
        try:
            process.wait(1)
        except subprocess.TimeoutExpired:
            progress.setting_up(label, time.monotonic() - started, last_lines(log, 1))
    workspace.kill(process)
    return process.returncode


@dataclass(frozen=True)
class Built:
    """`files` and `inputs` become a copy's `built` and `built_from`. `earlier` is set if another run made them.

    `outside` says that it also left code outside the tree.
    """

    files: Mapping[str, str] = field(default_factory=dict)
    inputs: str | None = None
    earlier: bool = False
    outside: bool = False


@dataclass(frozen=True)
class SetUp:
    """It runs in `cwd`. `project` is the folder of the settings. `describe` asks the interpreter, if there is one."""

    workspace: Workspace
    settings: Settings
    label: str
    commit: str | None
    home: Path
    tree: Path
    project: Path
    cwd: Path
    env: Mapping[str, str]
    describe: Callable[[], Facts] | None
    progress: Progress

    def run(self) -> float:
        """Returns the seconds that it took."""
        command, log, started = self.settings.setup or "", self.home.with_suffix(".setup.log"), time.monotonic()
        shell = ["/bin/sh", "-c", command]
        if status := run_shown(self.workspace, shell, self.cwd, self.env, log, self.label, self.progress):
            problem = f"the set-up command exited with {status} on {self.label}: {command}\n{last_lines(log)}"
            raise SetUpFailed(problem.rstrip())
        return time.monotonic() - started

    def reuse_or_run(self, *, afresh: bool) -> Built:
        """Unless it is to run `afresh`, this may raise `Spoilt`."""
        export.settle_index(self.tree)
        watch, around = Watch(self.home), self._surroundings()
        declared = self._declared(watch)
        # Asking whether a file exists leaves no trace, so every name counts.
        outlines = {name: watch.outlines[name] for name in (inputs.visible(watch) if declared is None else declared)}
        place = self.workspace.folder.parent, len(products.mark_of(self.home)), self.cwd.relative_to(self.home)
        key = inputs.digest(_FORMAT, self.settings.setup, declared is None, place, around)
        if self.settings.reuse_setup and not afresh and (reused := self._reuse(key, watch, outlines)):
            return reused

        watch.start()
        seconds = self.run()
        try:
            done = inputs.without_by_products(watch, watch.finish())
        except PermissionError:  # It left something that cannot be read, so nothing is known about its products.
            return Built({".": self.home.name}, inputs.digest(self.home))
        manifest = products.Manifest(
            mark=products.mark_of(self.home),
            commit=self.commit,
            seconds=seconds,
            inputs=inputs.depended_on(watch, done, declared),
            outlines=outlines,
            asks_git=declared is None and inputs.asks_git(watch, done),
            written=[(name, status.st_mode, status.st_mtime_ns) for name, status in done.written.items()],
            removed=list(done.removed),
        )
        built = self._built(key, manifest, done.written)
        if seconds >= WORTH_KEEPING_SECONDS:
            lasting = declared is not None or not inputs.may_reach_outside(
                self.settings.setup or "", self.env, watch, done
            )
            remark = self._keep(key, manifest, built, around, lasting=lasting) if self.settings.reuse_setup else ""
            self.progress.say(f"Set up {self.label} in {seconds:.0f} s.{remark}")
        return built

    def _surroundings(self) -> str:
        return inputs.surroundings(self.env, products.mark_of(self.home), self.describe() if self.describe else None)

    def _declared(self, watch: Watch) -> set[str] | None:
        """The files in `setup-inputs`. A misspelt pattern would keep old products for ever, so then there are none."""
        folder = self.project.relative_to(self.home).as_posix()
        found = {pattern: inputs.matching(watch, folder, pattern) for pattern in self.settings.setup_inputs}
        if idle := [pattern for pattern, names in found.items() if not names]:
            self.progress.say(f"`setup-inputs` is ignored on {self.label}, where {idle[0]} matches no file.")
        return set().union(*found.values()) if found and not idle else None

    def _built(self, key: str, manifest: products.Manifest, names: Collection[str]) -> Built:
        files = products.digests(self.home, self.tree, names, self.commit)
        # Git's answers are not among the inputs, and whoever switches reuse off doubts that the inputs decide.
        decided = self.settings.reuse_setup and not manifest.asks_git
        built_from = inputs.digest(key, manifest.inputs, manifest.outlines, None if decided else files)
        outside = any(name.endswith(_CODE) and not (self.home / name).is_relative_to(self.tree) for name in names)
        return Built(files, built_from, outside=outside)

    def _keep(self, key: str, manifest: products.Manifest, built: Built, around: str, *, lasting: bool) -> str:
        """Returns a remark if the products are not kept, or only for this run, whose sides meet the same outside."""
        try:
            if self._surroundings() != around:
                raise products.NotReusable("programs or packages outside the copy changed while it ran")
            if not built.files:
                raise products.NotReusable("it made no file in the copy")
            if manifest.asks_git and (manifest.removed or any(name in manifest.inputs for name in manifest.names)):
                raise products.NotReusable("it asks git, and changes the tree's own files. Set `setup-inputs`")
            file = shelf.put(self.workspace, key, self.home, manifest)
        except (products.NotReusable, OSError) as error:
            return f" Its products cannot be reused: {error}."
        if not lasting:
            return " It may use files outside the copy, so later runs reuse its products only with `setup-inputs`."
        try:
            shelf.keep_for_later(file)
        except OSError as error:
            return f" Its products could not be kept for later runs: {error}."
        return ""

    def _reuse(self, key: str, watch: Watch, outlines: Mapping[str, str]) -> Built | None:
        obstacles: list[tuple[int, str, float]] = []
        for entry in shelf.entries(self.workspace, key):
            manifest = entry.manifest
            touched = {*manifest.inputs, *manifest.names}
            changed = {name for name in touched if watch.contents.get(name) != manifest.inputs.get(name)}
            other = {name for name, _ in outlines.items() ^ manifest.outlines.items()}
            if changed or other:
                obstacles.append((len(changed | other), self._obstacle(changed, other), manifest.seconds))
                continue
            try:
                names = set(products.unpack(entry.archive, manifest, self.home))
            except products.UNREADABLE as error:
                raise Spoilt(f"they could not be unpacked: {error}") from error
            outcome = f"That saves {manifest.seconds:.0f} s."
            if manifest.asks_git:
                done, seconds = self._run_on_top(manifest, names)
                names = (names | done.written.keys()) - set(done.removed)
                outcome = (
                    f"It asks git, so it ran on top of them: {seconds:.0f} s in place of {manifest.seconds:.0f} s."
                )
            source = "an earlier run" if entry.earlier else "this run"
            self.progress.say(f"Reused the set-up's products from {source} for {self.label}. {outcome}")
            return replace(self._built(key, manifest, names), earlier=entry.earlier)
        if obstacles:
            _, why, seconds = min(obstacles)
            self.progress.say(f"The set-up, which took {seconds:.0f} s, runs again for {self.label}: {why}.")
        return None

    def _obstacle(self, changed: Collection[str], other: Collection[str]) -> str:
        """`changed` are inputs with another content, and `other` the files that came, went or changed their kind."""
        name = min(changed or other).removeprefix(f"{self.tree.relative_to(self.home)}/")
        if changed or self.settings.setup_inputs:
            return f"it depends on {name}, which differs"
        return f"it may look for {name}, which was added, removed or replaced. `setup-inputs` can rule that out"

    def _run_on_top(self, manifest: products.Manifest, names: Collection[str]) -> tuple[Activity, float]:
        """It can write this commit's version, while its build tool finds the sources older than what was built."""
        before = min(changed for _, _, changed in manifest.written) - 10**9
        for name in manifest.inputs:
            os.utime(self.home / name, ns=(before, before), follow_symlinks=False)
        watch = Watch(self.home)
        watch.start()
        try:
            seconds = self.run()
            done = inputs.without_by_products(watch, watch.finish())
        except (SetUpFailed, PermissionError) as error:
            raise Spoilt("it fails where they already exist") from error
        if not inputs.asks_git(watch, done):
            raise Spoilt("it does not ask git where they already exist")
        for name in products.that_count(self.home, self.tree, {*names, *done.written}):
            short = (self.home / name).relative_to(self.tree)
            if watch.is_carried_over(name, done):
                raise Spoilt(f"it adds to {short}, or gives it a past time that build tools overlook")
            if manifest.commit != self.commit and products.names_commit(self.home / name, manifest.commit):
                raise Spoilt(f"{short} still names the commit that they were made for")
        return done, seconds
