"""Giving a run of the default branch its lock-step ratios against earlier commits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from bench_core.analysis.chained import ratio_of
from bench_core.analysis.moves import Kind, moves
from bench_core.analysis.partners import choose_partners
from bench_core.errors import BenchError
from bench_core.measure.session import Measurement, Progress, Scope, Session
from bench_core.metrics import FIRST_CALL, GPU_MEMORY, PEAK_MEMORY, Metric
from bench_core.project.git import Repository
from bench_core.project.origin import Origin
from bench_core.project.policy import Policy
from bench_core.project.revisions import identified
from bench_core.records import Comparison, MetricVerdict, Ratio, Reading, Result, Row, Run, Status, Trial, Verdict
from bench_core.store import RunSummary, Store
from bench_core.wording import short_commit
from bench_core.workflows.compare import paired_comparison

# An anchor is there to catch what the single steps missed, so it takes no row for untouched.
_TO_PREVIOUS, _TO_ANCHOR = Scope(trace=True), Scope(trials=False, explain=False)

_Rows = Mapping[tuple[str, str], Row]


@dataclass(frozen=True)
class Pairing:
    repository: Repository
    store: Store
    session: Session
    policy: Policy
    progress: Progress

    def pair(self, run: Run, pushed_onto: str | None = None) -> tuple[Run, list[Comparison]]:
        """The run with its ratios, and the comparison with the last measured commit if that has news.

        A run that cannot be paired comes back as it is, with a warning: it is still worth storing.
        """
        if reason := _why_not(run):
            self.progress.say(f"warning: the run is not paired, because {reason}.")
            return run, []
        assert run.commit is not None  # It has ancestors.
        known = self.store.runs(run.project, testbed=run.testbed, commits=run.ancestors, mainline=True, dirty=False)
        partners = choose_partners(run.ancestors, known, pushed_onto)
        previous = self._compare(partners.previous, run.commit, "an earlier commit", _TO_PREVIOUS)
        if previous is None:
            self.progress.say("warning: the run is not paired, because no earlier commit could be compared with it.")
            return run, []
        anchors = [*self._bridge(run, known, *previous), *partners.anchor]
        anchor = self._compare([each for each in anchors if each != previous[0]], run.commit, "the anchor", _TO_ANCHOR)
        links = dict([previous, anchor] if anchor else [previous])
        rows = [_comparable(measured.rows, measured.edited) for measured in links.values()]
        paired = run.replace(paired=tuple(links), results=[_with_ratios(result, rows) for result in run.results])
        return paired, [self._comparison(run, *previous)] if any(map(_is_news, previous[1].rows)) else []

    def _bridge(self, run: Run, known: Sequence[RunSummary], base: str, measured: Measurement) -> list[str]:
        """Where benchmarks work again, the last commit that measured them all, so that their chain spans the gap."""
        rows = {row.name for row in measured.rows if row.base is None and ratio_of(row.trial or row) is None}
        back = {result.name for result in run.results if result.status is Status.MEASURED and result.name in rows}
        earlier = [each for each in known if each.commit != base]
        table = self.store.values([each.id for each in earlier]) if back and earlier else {}
        held = [~np.isnan(values) for series, values in table.items() if series.name in back]
        if not held:
            return []
        counts = np.sum(held, axis=0)
        return [earlier[np.flatnonzero(counts == counts.max())[-1]].commit or base]

    def _compare(self, bases: Sequence[str], head: str, role: str, scope: Scope) -> tuple[str, Measurement] | None:
        """With the first of `bases` that has a benchmark in common with `head`."""
        for base in bases:
            self.progress.say(f"Comparing {short_commit(head)} with {role}, {short_commit(base)}.")
            try:
                measured = self.session.compare(base, head, self.policy, scope)
                if measured.interruption:
                    raise measured.interruption
            except BenchError as error:
                self.progress.say(f"warning: {error}")
                continue
            if any(row.base is not None or (row.trial and row.trial.base is not None) for row in measured.rows):
                return base, measured
        return None

    def _comparison(self, run: Run, base: str, measured: Measurement) -> Comparison:
        return paired_comparison(
            measured,
            Origin(**run.model_dump(include=set(Origin.model_fields))),
            self.policy,
            base=identified(measured.base, base, self.repository).replace(branch=run.branch),
            head=identified(measured.head, run.commit, self.repository).replace(branch=run.branch),
        ).replace(time=datetime.now(UTC), notes=measured.notes, rows=list(map(brief, measured.rows)))


def brief(row: Row) -> Row:
    """A row without news keeps its verdict and five digits of each number, since every flagged push stores them all."""
    if _is_news(row):
        return row
    numbers = {name: float(f"{value:.5g}") for name, value in row if isinstance(value, float)}
    numbers |= {name: round(numbers[name], 4) for name in ("change", "low", "high") if name in numbers}
    told = {name: each for name, each in row.metrics.items() if each.notes or each.verdict is not MetricVerdict.SAME}
    return row.replace(**numbers | {"metrics": told, "times": (), "cost": None})


def _why_not(run: Run) -> str | None:
    if run.dirty:
        return "the working tree has uncommitted changes"
    if not run.mainline:
        return "it is not of the default branch. `bench compare` measures other branches in lock step"
    return None if run.ancestors else "this clone has no earlier commit"


def _is_news(row: Row) -> bool:
    newly_failed = row.reported is Verdict.FAILED and row.base is not None
    moved = any(move.kind is not Kind.DOUBTFUL for move in moves(row))
    return newly_failed or moved or row.reported in (Verdict.SLOWER, Verdict.FASTER)


def _comparable(rows: Sequence[Row], edited: Collection[str]) -> _Rows:
    """Two definitions of a benchmark may do different work, so only a trial speaks for an edited one."""
    return {(row.name, row.unit): row for row in rows if row.trial or row.name not in edited}


def _with_ratios(result: Result, links: Sequence[_Rows]) -> Result:
    if result.status is not Status.MEASURED:
        return result
    rows = [each.get((result.name, Metric.of(result).shown_unit)) for each in links]
    metrics = {
        name: reading.replace(ratios=[row and _metric_ratio(row, name) for row in rows])
        for name, reading in result.metrics.items()
        if _depends_on_machine(name, reading)
    }
    ratios = [row and (Ratio() if row.untouched else ratio_of(row.trial or row)) for row in rows]
    return result.replace(ratios=ratios, metrics=result.metrics | metrics)


def _depends_on_machine(name: str, reading: Reading) -> bool:
    return not reading.exact and reading.value > 0 and name not in (PEAK_MEMORY.name, GPU_MEMORY.name)


def _metric_ratio(row: Row, name: str) -> Ratio | None:
    judged: Row | Trial = row.trial or row
    if row.untouched:
        return Ratio()
    if (change := judged.metrics.get(name)) is None:
        return None
    # A first call that is `same` may differ many times over, within a few milliseconds.
    return Ratio() if name == FIRST_CALL.name and change.verdict is MetricVerdict.SAME else ratio_of(change)
