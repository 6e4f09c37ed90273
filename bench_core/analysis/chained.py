"""Two commits compared through the lock-step ratios between them, so that their machines do not matter."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from bench_core import wording
from bench_core.judge.chain import judge_ratio
from bench_core.judge.unpaired import row_alpha
from bench_core.judge.verdict import Estimate
from bench_core.metrics import Metric
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, MetricChange, MetricVerdict, Ratio, Row, Trial, Verdict
from bench_core.store import RunSummary, Store

MOST_LINKS = 200
"""How many of the default branch's runs are looked through for a way between two commits."""

_Key = tuple[str, str]
Path = Sequence[tuple[RunSummary, int]]
"""The runs whose ratios lead from one commit to another, each with 1, or with -1 where it is walked backwards."""

_NORMAL_MARGIN = Estimate(0.0, 1.0).margin(0.05)


def ratio_of(found: Row | Trial | MetricChange) -> Ratio | None:
    """A lock-step result as a link of the chain. Its error gives the same interval as the result's own."""
    if found.change is None or found.low is None or found.high is None or min(found.low, found.change) <= -1:
        return None
    log, error = math.log1p(found.change), abs(math.log1p(found.high) - math.log1p(found.low)) / 2 / _NORMAL_MARGIN
    flagged = found.verdict in (Verdict.SLOWER, Verdict.FASTER, MetricVerdict.WORSE, MetricVerdict.BETTER)
    return Ratio(log=round(log, 4), error=round(error, 4), flagged=flagged) if max(abs(log), error) <= 50 else None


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


def _ratios_along(store: Store, path: Path) -> dict[_Key, tuple[Metric, Ratio]]:
    """The whole way's ratio, by name and shown unit, for each benchmark that has one at every link."""
    signs, found = np.array([sign for _, sign in path]), {}
    for series, table in store.ratios([run.id for run, _ in path]).items():
        logs, errors, flags = table[:, 0].T
        log, error = float(logs @ signs), math.sqrt(errors @ errors)
        if abs(log) <= 50 and error <= 50:  # Neither is NaN.
            metric = Metric.of(series)
            found[series.name, metric.shown_unit] = metric, Ratio(log=log, error=error, flagged=bool(flags.any()))
    return found


def along(store: Store, plain: Comparison, path: Path, policy: Policy) -> Comparison:
    """`plain` compares the two ends of `path` by their own values. Its rows give way to the chain's."""
    ratios, alpha = _ratios_along(store, path), row_alpha(len(plain.rows)) if len(path) > 1 else None
    rows = {
        (row.name, row.unit): _from_ratio(row, *found, policy, alpha)
        for row in plain.rows
        if row.head and row.base and (found := ratios.get((row.name, row.unit)))
    }
    how = "in lock step" if len(path) == 1 else f"through a chain of {len(path)} lock-step comparisons"
    return _with_rows(plain, rows, f"The two commits were compared {how}, so their machines do not matter.")


def rebased(store: Store, plain: Comparison, own: Comparison, path: Path, policy: Policy) -> Comparison:
    """`own` is a change against its base, and `plain` the same against the commit to which `path` leads from there."""
    since, alpha, rows = _ratios_along(store, path), row_alpha(len(own.rows)), {}
    for row in own.rows:
        metric, moved = since.get((row.name, row.unit), (None, Ratio()))
        ratio = Ratio() if row.untouched else ratio_of(row)
        if (path and metric is None) or ratio is None or not row.head:
            continue
        if metric and moved != Ratio():
            log, error = ratio.log - moved.log, math.hypot(ratio.error, moved.error)
            both = Ratio.model_construct(log=log, error=error, flagged=ratio.flagged or moved.flagged)
            row = _from_ratio(row, metric, both, policy, alpha)
        rows[row.name, row.unit] = row
    note = "The default branch's side comes from its lock-step history, so the machine does not matter."
    return _with_rows(plain, rows, note)


def _from_ratio(row: Row, metric: Metric, ratio: Ratio, policy: Policy, alpha: float | None) -> Row:
    """The head's own number, and a base that stands to it in exactly the ratio."""
    estimate, head = Estimate(ratio.log, ratio.error), row.head or 0.0
    rises = metric.higher_is_better != bool(metric.rate_unit)
    return policy.mark(
        Row(
            **row.model_dump(include={"name", "unit", "head", "mean", "max"}),
            base=head * math.exp(-ratio.log if rises else ratio.log),
            change=estimate.change,
            low=estimate.low,
            high=estimate.high,
            verdict=judge_ratio(estimate, policy.threshold_for(row.name), alpha, flagged=ratio.flagged),
        )
    )


def _with_rows(plain: Comparison, rows: Mapping[_Key, Row], note: str) -> Comparison:
    if not rows:
        return plain
    left = sum(row.base is not None and row.head is not None for row in plain.rows if (row.name, row.unit) not in rows)
    notes = [note]
    if left:
        notes.append(f"That leaves out {wording.count(left, 'benchmark')}, judged by the runs' own numbers instead.")
    merged = [
        new.replace(metrics=new.metrics or row.metrics) if (new := rows.get((row.name, row.unit))) else row
        for row in plain.rows
    ]
    return plain.replace(method=Method.PAIRED, rows=merged, notes=notes)
