"""Two copies compared: the suite as each side has it, and then the trials."""

import posixpath
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from bench_core.errors import BenchError
from bench_core.measure.collecting import Collector
from bench_core.measure.harness.protocol import Harness
from bench_core.measure.lockstep import LockStep
from bench_core.measure.progress import Progress
from bench_core.measure.reach.difference import Difference, between
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.scope import Scope
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun, Suite
from bench_core.measure.trials import files
from bench_core.measure.trials.edits import Edits
from bench_core.measure.trials.trying import awaiting_trial, not_run, remarks, wants_trial, with_trial
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy
from bench_core.records import Code, Row, Verdict
from bench_core.wording import count

_OTHER = {BASE: HEAD, HEAD: BASE}
_MOST_NAMED = 5


class Comparing:
    """`main` is set once the benchmarks are known. From then on `rows` answers, also after an interruption."""

    def __init__(
        self,
        workspace: Workspace,
        suite: Suite,
        copies: Collection[Copy],
        harnesses: Mapping[str, Harness],
        policy: Policy,
        progress: Progress,
    ) -> None:
        self._suite, self._harnesses = suite, harnesses.values()
        self._support = {name for harness in self._harnesses for name in harness.support_files}
        self._copies, self._policy, self._progress = {copy.side: copy for copy in copies}, policy, progress
        self._rows: dict[str, Row] = {}
        self._trials: dict[str, LockStep] = {}
        self._collector = Collector(workspace, suite.settings, self._copies, harnesses)
        self._narrowed = False
        self.main: LockStep | None = None
        self.notes: list[str] = []
        self.edited: set[str] = set()

    @property
    def uncovered(self) -> tuple[Code, ...]:
        return self.main.reach.uncovered if self.main else ()

    def rows(self) -> tuple[Row, ...]:
        return tuple(self._rows.values())

    def evidence(self) -> dict[str, Evidence]:
        """By benchmark, with a trial's under a name of its own."""
        tried = {f"{n} (the {side}'s definition)": e for side, s in self._trials.items() for n, e in s.evidence.items()}
        return (self.main.evidence if self.main else {}) | tried

    def run(self, scope: Scope, started: float) -> None:
        """The budget began at `started`."""
        self._narrowed = scope.narrowed or scope.only is not None
        if scope.benchmarks:
            self._all_from(scope.benchmarks, scope, started)
        else:
            self._each_its_own(scope, started)

    def _each_its_own(self, scope: Scope, started: float) -> None:
        """Each side runs its own benchmarks."""
        self._progress.phase("Collecting benchmarks")
        difference = self._difference(scope)
        pairs = self._collector.both(traced=bool(difference and difference.needs_tracing))
        self.notes += [f"The {side} has no benchmarks of its own." for side in _OTHER if not pairs.found[side]]
        defining = self._benchmark_files(pairs)
        edited = self.edited = self._edited(pairs, defining)
        notes, definitions = remarks(pairs.found, edited), (BASE, HEAD) if scope.trials else ()
        self.main = self._lock_step(pairs, scope)
        try:
            try:
                self._measure(self.main, difference, edited, started)
            finally:
                for row in self.main.rows():
                    self._rows[row.name] = (
                        row.replace(notes=(notes[row.name], *row.notes)) if row.name in notes else row
                    )
            # The base's definition goes first, since it is the one that the change cannot have shrunk.
            for definition in definitions:
                if names := [name for name, row in self._rows.items() if wants_trial(row, definition, edited)]:
                    self._try(names, definition, defining, started if self._suite.settings.budget else time.monotonic())
        finally:
            if definitions:
                self._rows = {name: awaiting_trial(row, edited) for name, row in self._rows.items()}

    def _all_from(self, definition: str, scope: Scope, started: float) -> None:
        """Both sides run one side's benchmarks."""
        other = _OTHER[definition]
        self._progress.phase("Collecting benchmarks")
        own = self._collector.alone(definition)
        self.notes.append(f"Both sides ran the {definition}'s benchmark files.")
        with suppress(DoesNotRun):  # The other side's own files may be the reason for this mode.
            theirs = self._collector.alone(other, lenient=True)
            if left := [name for name in theirs.found[other] if name not in own.found[definition]]:
                named = ", ".join(left[:_MOST_NAMED]) + ", …" * (len(left) > _MOST_NAMED)
                self.notes.append(f"That leaves out {count(len(left), 'benchmark')} that only the {other} has: {named}")
        with files.lent(self._benchmark_files(own), self._copies[definition], self._copies[other]):
            difference = self._difference(scope)
            pairs = self._collector.lent(definition, traced=bool(difference and difference.needs_tracing))
            names = [name for name in own.found[definition] if scope.only is None or name in scope.only]
            self.main = self._lock_step(pairs, replace(scope, only=names))
            try:
                self._measure(self.main, difference, (), started)
            finally:
                for row in self.main.rows():
                    reason = _not_loaded(pairs, row.name, definition)
                    self._rows[row.name] = not_run(row, definition, reason) if reason else row

    def _difference(self, scope: Scope) -> Difference | None:
        """None if everything in `scope` is to be measured in full."""
        if not scope.trace or scope.only is not None:
            return None
        patterns = [posixpath.normpath(self._project() / each) for each in self._suite.settings.reaches_all]
        return between(self._copies[BASE], self._copies[HEAD], patterns)

    def _measure(self, main: LockStep, difference: Difference | None, edited: Collection[str], started: float) -> None:
        if not self._narrowed:
            names = {name for found in main.pairs.found.values() for name in found}
            for warning in self._policy.idle_patterns(names):
                self._progress.say(f"warning: {warning}")
                self.notes.append(warning)
        if difference:
            main.trace(difference, edited)
            self.notes += main.reach.notes
        main.run(started)

    def _try(self, names: list[str], definition: str, defining: set[str], started: float) -> None:
        self._progress.phase(f"Trying the {definition}'s benchmarks on the {_OTHER[definition]}'s code")
        reasons: dict[str, str] = {}
        with files.lent(defining, self._copies[definition], self._copies[_OTHER[definition]]):
            try:
                pairs = self._collector.lent(definition)
                reasons = {name: reason for name in names if (reason := _not_loaded(pairs, name, definition))}
                others = self.main.size if self.main else 0
                self._trials[definition] = self._lock_step(pairs, Scope(only=set(names) - set(reasons)), others)
                self._trials[definition].run(started)
                pairs.close()
                reasons = dict.fromkeys(names, "It was not collected again.") | reasons
            except BenchError as error:
                reasons = dict.fromkeys(names, _gist(error)) | reasons
            finally:
                rows = self._trials[definition].rows() if definition in self._trials else ()
                judged = {row.name: row for row in rows if row.change is not None or row.verdict is not Verdict.UNSURE}
                tried: dict[str, Row | str] = {**reasons, **judged}
                for name, outcome in tried.items():
                    self._rows[name] = with_trial(self._rows[name], definition, outcome)

    def _lock_step(self, pairs: Pairs, scope: Scope, others: int = 0) -> LockStep:
        return LockStep(pairs, self._suite.settings, self._policy, scope, progress=self._progress, others=others)

    def _project(self) -> PurePosixPath:
        """The folder that paths in the settings start from."""
        anchor, repository = self._suite.anchor, self._suite.repository
        return PurePosixPath(anchor.relative_to(repository.root) if anchor and repository else "")

    def _benchmark_files(self, pairs: Pairs) -> set[str]:
        holders = {each.file for found in pairs.found.values() for each in found.values() if each.file}
        project, own = self._project(), [PurePosixPath(each) for harness in self._harnesses for each in harness.folders]
        more = [*own, *(project / path for path in self._suite.settings.benchmark_paths)]
        return files.benchmark_files(self._copies.values(), holders, self._support, project, more)

    def _edited(self, pairs: Pairs, defining: set[str]) -> set[str]:
        base, head = (partial(files.content, self._copies[side]) for side in (BASE, HEAD))
        edits, suite = Edits(defining, base, head, self._support), self._suite
        # Other arguments or variables may mean other sizes.
        rearranged = suite.base_settings is not None and suite.base_settings.pytest_args != suite.settings.pytest_args
        rearranged |= self._copies[BASE].asv.env != self._copies[HEAD].asv.env
        old, new = pairs.found[BASE], pairs.found[HEAD]
        return {
            name
            for name in old.keys() & new.keys()
            if rearranged
            or (old[name].definition, old[name].parameters) != (new[name].definition, new[name].parameters)
            or ((file := new[name].file) and edits.touch(name, file, new[name].names))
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
    errors = (found[1] for line in reversed(lines) if (found := re.match(r"(?:E +|(?=\w+Error: ))(.*)", line)))
    return next(errors, lines[0].rstrip(":"))
