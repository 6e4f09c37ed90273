"""A comparison of two sides that were not measured in lock step."""

from collections.abc import Mapping, Sequence

from bench_core import wording
from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.matching import Match, Matches, match_head, match_runs
from bench_core.analysis.readings import MetricHistory, judge_metrics, metric_sides
from bench_core.judge.files import ALLOWED, least_flagged
from bench_core.judge.fixed import judge_fixed
from bench_core.judge.history import History, Key
from bench_core.judge.readings import Finding
from bench_core.judge.unpaired import judge_unpaired, row_alpha
from bench_core.project.policy import Policy
from bench_core.records import Comparison, Method, MetricChange, Row, Run, Side, Verdict

__all__ = ["compare_fixed", "compare_head", "compare_runs"]

# Fewer unsure rows than this are read at a glance.
_MANY = 6


def compare_runs(
    base: Run, head: Run, policy: Policy, history: History | None = None, metric_history: MetricHistory | None = None
) -> Comparison:
    """By the `history` method for benchmarks that have enough of it, and by `files` for the rest."""
    return judge_matches(base, head, match_runs(base, head), policy, history or {}, metric_history or {})


def compare_head(
    base: Run, comparison: Comparison, policy: Policy, history: History, metric_history: MetricHistory | None = None
) -> Comparison:
    """The same for the head side of a comparison, in place of a run."""
    return judge_matches(base, comparison, match_head(base, comparison), policy, history, metric_history or {})


def compare_fixed(base: Run, head: Run, policy: Policy) -> Comparison:
    """By the `fixed` method, which also flags changes between different machines."""
    matches = match_runs(base, head, means=True)
    findings = {key: judge_fixed(m.readings, policy.threshold_for(key[0])) for key, m in _comparable(matches).items()}
    differences = ", ".join(obstacles(base, head))
    notes = [f"The fixed rule ignores that the runs differ: {differences}."] if differences else []
    if policy.threshold >= 1:
        notes.append("Ops/s cannot fall by 100%, so at this threshold the fixed rule flags no slowdown.")
    metrics = judge_metrics(metric_sides(base, head), policy, {}, fixed=True)
    return _comparison(base, head, Method.FIXED, policy, _rows(matches, findings, metrics, policy), notes)


def judge_matches(
    base: Run, head: Run | Comparison, matches: Matches, policy: Policy, history: History, metric_history: MetricHistory
) -> Comparison:
    """Those of `matches` that are finished rows already only gain their other metrics."""
    comparable = _comparable(matches)
    # A history of medians says nothing about the noise of means.
    usable = {k: history[k] for k, m in comparable.items() if k in history and m.readings.base.value == m.base.value}
    method, findings = judge_unpaired({key: match.readings for key, match in comparable.items()}, usable, policy)
    differences = ", ".join(obstacles(base, _side(head)))
    metrics = judge_metrics(metric_sides(base, head), policy, metric_history, alike=not differences)
    if differences:
        findings = dict.fromkeys(findings, Finding(Verdict.INCOMPARABLE, None, (f"The runs differ: {differences}.",)))
        notes = [f"No times are compared, because the runs differ: {differences}."]
        return _comparison(base, head, method, policy, _rows(matches, findings, metrics, policy), notes)
    rows = _rows(matches, findings, metrics, policy)
    notes = _files_notes(rows, len(comparable), policy.threshold) if comparable and method is Method.FILES else []
    if any(match.lopsided for match in comparable.values()):
        notes.append("One run has no medians, so means are compared on both sides.")
    return _comparison(base, head, method, policy, rows, notes)


def _comparable(matches: Matches) -> dict[Key, Match]:
    return {key: match for key, match in matches.items() if isinstance(match, Match)}


def _rows(
    matches: Matches, findings: Mapping[Key, Finding], metrics: Mapping[Key, dict[str, MetricChange]], policy: Policy
) -> list[Row]:
    rows = {key: m.row(findings[key]) if isinstance(m, Match) else m for key, m in matches.items()}
    return [policy.mark(row.replace(metrics=metrics[key]) if key in metrics else row) for key, row in rows.items()]


def _files_notes(rows: Sequence[Row], compared: int, threshold: float) -> list[str]:
    """What the `files` method could have shown, and the gist of the unsure rows, which are most of its rows."""
    down, up = least_flagged(row_alpha(compared))
    notes = [f"With no history, {ALLOWED}, so only changes beyond {down:+.0%} or {up:+.0%} can be flagged."]
    unsure = [
        (row.change, row.name)
        for row in rows
        if row.verdict is Verdict.UNSURE and row.change is not None and not row.muted
    ]
    if len(unsure) >= _MANY:
        worse = [(change, name) for change, name in unsure if change < 1 / (1 + threshold) - 1]
        gist = (
            f"Of the unsure benchmarks, {len(worse) or 'none'} measured worse by over {wording.threshold(threshold)}."
        )
        if worse:
            change, name = min(worse)
            gist += f" The worst is {name}, at {change:+.1%}."
        notes.append(gist)
    return notes


def _comparison(
    base: Run, head: Run | Comparison, method: Method, policy: Policy, rows: list[Row], notes: list[str]
) -> Comparison:
    if changed := ", ".join(caveats(base, _side(head))):
        notes = [*notes, f"A change may also come from {changed}."]
    return Comparison(
        method=method,
        threshold=policy.threshold,
        project=head.project,
        testbed=head.testbed,
        pr=head.pr,
        base=_side(base),
        head=_side(head),
        time=head.time,
        partial=base.partial or head.partial,
        notes=tuple(notes),
        rows=tuple(rows),
    )


def _side(record: Run | Comparison) -> Side:
    if isinstance(record, Comparison):
        return record.head
    return Side(**{name: getattr(record, name) for name in Side.model_fields.keys() & Run.model_fields.keys()})
