"""Two copies compared: the suite as each side has it, and then the trials."""

import time
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from bench_core.errors import BenchError
from bench_core.measure.harness.protocol import Harness
from bench_core.measure.lockstep import LockStep
from bench_core.measure.progress import Progress
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun, Suite
from bench_core.measure.trials import edits, files
from bench_core.measure.trials.trying import not_run, remarks, wants_trial, with_trial
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy
from bench_core.records import Row

_OTHER = {BASE: HEAD, HEAD: BASE}


class Comparing:
    """`main` is set once the benchmarks are known. From then on `rows` answers, also after an interruption."""

    def __init__(
        self,
        workspace: Workspace,
        suite: Suite,
        copies: Collection[Copy],
        harness: Harness,
        policy: Policy,
        progress: Progress,
    ) -> None:
        self._workspace, self._suite, self._harness = workspace, suite, harness
        self._copies, self._policy, self._progress = {copy.side: copy for copy in copies}, policy, progress
        self._rows: dict[str, Row] | None = None
        self._apart = "*" in suite.settings.exclusive
        self.main: LockStep | None = None
        self.notes: list[str] = []

    def rows(self) -> tuple[Row, ...]:
        return tuple(self._rows.values()) if self._rows is not None else self.main.rows() if self.main else ()

    def each_its_own(self, started: float, shard: tuple[int, int] | None, only: Collection[str] | None) -> None:
        """Each side runs its own benchmarks. With `only`, there are no trials."""
        pairs = self._collect_own()
        defining = self._benchmark_files(pairs)
        edited = self._edited(pairs, defining)
        self.main = self._lock_step(pairs, shard=shard, only=only)
        self.main.run(started)
        notes = remarks(pairs.found, edited)
        self._rows = {
            row.name: row.replace(notes=(notes[row.name], *row.notes)) if row.name in notes else row
            for row in self.main.rows()
        }
        # The base's definition goes first, since it is the one that the change cannot have shrunk.
        for definition in (BASE, HEAD) if only is None else ():
            if names := [name for name, row in self._rows.items() if wants_trial(row, definition, edited)]:
                since = started if self._suite.settings.budget else time.monotonic()
                self._try(self._rows, names, definition, defining, since)

    def all_from(self, definition: str, started: float, shard: tuple[int, int] | None) -> None:
        """Both sides run one side's benchmarks."""
        own = self._pairs(self._harness, [self._copies[definition]])
        own.close()
        with files.lent(self._benchmark_files(own), self._copies[definition], self._copies[_OTHER[definition]]):
            pairs = self._pairs(self._harness.lenient(definition))
            self.main = self._lock_step(pairs, shard=shard, only=own.found[definition])
            self.notes.append(f"Both sides ran the {definition}'s benchmark files.")
            self.main.run(started)
        self._rows = {row.name: row for row in self.main.rows()}
        for name, row in self._rows.items():
            if reason := _not_loaded(pairs, name, definition):
                self._rows[name] = not_run(row, definition, reason)

    def _try(self, rows: dict[str, Row], names: list[str], definition: str, defining: set[str], started: float) -> None:
        self._progress.phase(f"Trying the {definition}'s benchmarks on the {_OTHER[definition]}'s code")
        with files.lent(defining, self._copies[definition], self._copies[_OTHER[definition]]):
            try:
                pairs = self._pairs(self._harness.lenient(definition))
                missing = {name: reason for name in names if (reason := _not_loaded(pairs, name, definition))}
                step = self._lock_step(pairs, only=set(names) - set(missing), rows=self.main.size if self.main else 0)
                step.run(started)
                pairs.close()
                tried: dict[str, Row | str] = {**missing, **{row.name: row for row in step.rows()}}
            except BenchError as error:
                tried = dict.fromkeys(names, _gist(error))
        for name in names:
            rows[name] = with_trial(rows[name], definition, tried.get(name, "It was not collected again."))

    def _collect_own(self) -> Pairs:
        """One side may lack some or all of what was selected, as when a change adds the suite."""
        self._progress.phase("Collecting benchmarks")
        try:
            return self._pairs(self._harness)
        except DoesNotRun as error:
            refusal = error
        pairs = self._pairs(self._harness.lenient())
        if nowhere := pairs.gaps[BASE].missing & pairs.gaps[HEAD].missing:
            raise DoesNotRun(f"neither side has {', '.join(sorted(nowhere))}: it was not found")
        for side, gaps in pairs.gaps.items():
            for file, why in gaps.unloaded.items():
                # The first refusal has pytest's whole output, but may be about a path that only one side has.
                own = self._copies[side].label in str(refusal) and not gaps.missing
                raise refusal if own else DoesNotRun(f"{self._copies[side].label} cannot load {file}: {why}")
        if not any(pairs.found.values()):
            raise refusal
        self.notes += [f"The {side} has no benchmarks of its own." for side in _OTHER if not pairs.found[side]]
        return pairs

    def _pairs(self, harness: Harness, copies: Sequence[Copy] = ()) -> Pairs:
        settings, sides = self._suite.settings, copies or list(self._copies.values())
        pairs = Pairs(
            self._workspace, harness, sides, timeout=settings.timeout, apart=self._apart, exclusive=settings.exclusive
        )
        pairs.collect()
        self._apart = pairs.apart
        return pairs

    def _lock_step(
        self, pairs: Pairs, *, only: Collection[str] | None, shard: tuple[int, int] | None = None, rows: int = 0
    ) -> LockStep:
        settings = self._suite.settings
        return LockStep(pairs, settings, self._policy, progress=self._progress, shard=shard, only=only, others=rows)

    def _benchmark_files(self, pairs: Pairs) -> set[str]:
        suite = self._suite
        holders = {each.file for found in pairs.found.values() for each in found.values() if each.file}
        project = suite.anchor.relative_to(suite.repository.root) if suite.anchor and suite.repository else ""
        support, more = self._harness.support_files, suite.settings.benchmark_paths
        return files.benchmark_files(self._copies.values(), holders, support, PurePosixPath(project), more)

    def _edited(self, pairs: Pairs, defining: set[str]) -> set[str]:
        base, head = ({file: files.content(self._copies[side], file) for file in defining} for side in (BASE, HEAD))
        old, new = pairs.found[BASE], pairs.found[HEAD]
        return {
            name
            for name in old.keys() & new.keys()
            if old[name].definition != new[name].definition
            or (base != head and (file := new[name].file) and edits.is_edited(name, file, base, head))
        }


def _not_loaded(pairs: Pairs, name: str, definition: str) -> str | None:
    """Why the side that borrowed a benchmark did not collect it."""
    borrower, benchmark = _OTHER[definition], pairs.found[definition].get(name)
    if benchmark is None or name in pairs.found[borrower]:
        return None
    return pairs.gaps[borrower].unloaded.get(benchmark.file or "", "It is not collected there.")


def _gist(error: BenchError) -> str:
    """The exception that a failed start ended on, or else the message's first line."""
    lines = str(error).splitlines()
    return next((line[1:].strip() for line in reversed(lines) if line.startswith("E ")), lines[0].rstrip(":"))
