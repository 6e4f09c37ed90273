"""Two commits compared through the lock-step ratios between them, so that their machines do not matter."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bench_core import wording
from bench_core.analysis.matching import Match, Matches
from bench_core.judge.chain import judge_ratio
from bench_core.judge.history import Key
from bench_core.judge.readings import Finding
from bench_core.judge.unpaired import row_alpha
from bench_core.judge.verdict import Estimate
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, MetricChange, MetricVerdict, Ratio, Row, Trial, Verdict
from bench_core.store import RunSummary, Store

MOST_LINKS = 200
"""How many of the default branch's runs are looked through for a way between two commits."""

Path = Sequence[tuple[RunSummary, int]]
"""The runs whose ratios lead from one commit to another, each with 1, or with -1 where it is walked backwards."""

_NORMAL_MARGIN = Estimate(0.0, 1.0).margin(0.05)
_LARGEST_LOG = 50


class _Sum(NamedTuple):
    """Several ratios in a row. It is `flagged` if any of them is."""

    log: float
    error: float
    flagged: bool


_STILL = _Sum(0.0, 0.0, False)


def ratio_of(found: Row | Trial | MetricChange) -> Ratio | None:
    """A lock-step result as a link of the chain. Its error gives the same interval as the result's own."""
    if found.change is None or found.low is None or found.high is None or min(found.low, found.change) <= -1:
        return None
    log, error = math.log1p(found.change), abs(math.log1p(found.high) - math.log1p(found.low)) / 2 / _NORMAL_MARGIN
    flagged = found.verdict in (Verdict.SLOWER, Verdict.FASTER, MetricVerdict.WORSE, MetricVerdict.BETTER)
    return (
        Ratio(log=round(log, 4), error=round(error, 4), flagged=flagged)
        if max(abs(log), error) < _LARGEST_LOG
        else None
    )


def find_path(runs: Sequence[RunSummary], base: str | None, head: str | None) -> Path | None:
    """The shortest way between two commits. Anchors are left out, since they would add noise to untouched rows."""
    neighbours: dict[str, list[tuple[str, RunSummary, int]]] = {}
    for run in reversed(runs):
        if run.paired and run.commit and not run.dirty:
            neighbours.setdefault(run.paired[0], []).append((run.commit, run, 1))
            neighbours.setdefault(run.commit, []).append((run.paired[0], run, -1))
    if base is None or head is None or base not in neighbours:
        return None
    paths: dict[str, Path] = {base: ()}
    waiting = deque([base])
    while waiting and head not in paths:
        here = waiting.popleft()
        for there, run, sign in neighbours[here]:
            if there not in paths:
                paths[there] = (*paths[here], (run, sign))
                waiting.append(there)
    return paths.get(head)


def along(store: Store, matches: Matches, path: Path, policy: Policy) -> dict[Key, Row]:
    """Rows for those `matches` of the two ends of `path` that have a ratio at every link."""
    ratios, alpha = _ratios_along(store, path), row_alpha(len(matches)) if len(path) > 1 else None
    return {
        key: _row(match, ratios[key], policy, alpha)
        for key, match in matches.items()
        if isinstance(match, Match) and key in ratios
    }


def rebased(store: Store, matches: Matches, own: Comparison, path: Path, policy: Policy) -> dict[Key, Row]:
    """The same for the head of `own`, a lock-step comparison from whose base `path` leads to the base of `matches`."""
    since, alpha = _ratios_along(store, path), row_alpha(len(matches))
    own_rows, rows = {(row.name, row.unit): row for row in own.rows}, {}
    for key, match in matches.items():
        if not isinstance(match, Match) or (path and key not in since):
            continue
        row, moved = own_rows[key[0], match.readings.metric.shown_unit], since.get(key, _STILL)
        if moved == _STILL:
            rows[key] = row
        elif ratio := Ratio() if row.untouched else ratio_of(row):
            both = _Sum(ratio.log - moved.log, math.hypot(ratio.error, moved.error), ratio.flagged or moved.flagged)
            rows[key] = _row(match, both, policy, alpha)
    return rows


def as_paired(comparison: Comparison, rows: Collection[Key], matches: Matches, how: str) -> Comparison:
    """A comparison in which `rows` come from the chain, with notes that say so in place of those on plain runs."""
    notes = [how]
    if left := sum(isinstance(match, Match) and key not in rows for key, match in matches.items()):
        notes.append(f"That leaves out {wording.count(left, 'benchmark')}, judged by the runs' own numbers instead.")
    return comparison.model_copy(update={"method": Method.PAIRED, "notes": tuple(notes)})


def _ratios_along(store: Store, path: Path) -> dict[Key, _Sum]:
    found = store.ratios([run.id for run, _ in path]) if path else {}
    if not found:
        return {}
    logs, errors, flags = np.array([table[:, 0] for table in found.values()]).transpose(2, 0, 1)
    columns = logs @ np.array([sign for _, sign in path]), np.sqrt((errors**2).sum(axis=1)), flags.any(axis=1)
    sums = map(_Sum._make, zip(*(column.tolist() for column in columns), strict=True))
    # A benchmark that lacks a link has NaN, which is not below anything.
    return {(one.name, one.unit): each for one, each in zip(found, sums, strict=True) if abs(each.log) < _LARGEST_LOG}


def _row(match: Match, ratio: _Sum, policy: Policy, alpha: float | None) -> Row:
    """The head's own number, and a base that stands to it in exactly the ratio."""
    estimate, readings = Estimate(ratio.log, ratio.error), match.readings
    verdict = judge_ratio(estimate, policy.threshold_for(match.head.name), alpha, flagged=ratio.flagged)
    level = readings.head.value * math.exp(-ratio.log if readings.metric.higher_is_better else ratio.log)
    return match.row(Finding(verdict, estimate, level=level))
