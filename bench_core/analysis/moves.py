"""Which of a benchmark's other metrics a reader is told of. The rest stay silent."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from bench_core.records import MetricChange, MetricVerdict, Row


class Kind(StrEnum):
    """Most urgent first. A `DOUBTFUL` metric is `unsure`, with a note that says why."""

    WORSE = "worse"
    BETTER = "better"
    DOUBTFUL = "doubtful"


_ORDER = list(Kind)


@dataclass(frozen=True)
class Move:
    row: Row
    name: str
    metric: MetricChange
    kind: Kind


def reported_metrics(row: Row) -> dict[str, MetricChange]:
    """The trial's metrics, if there is one. Those from two definitions count only where they are bad news."""
    if row.trial is None:
        return row.metrics
    found = dict(row.trial.metrics)
    for name, own in row.metrics.items():
        tried = _kind(found[name]) if name in found else None
        silent = name not in found or not (tried or found[name].notes)
        if (_kind(own) is Kind.WORSE and tried is not Kind.WORSE) or (
            own.notes and silent and _kind(own) is not Kind.BETTER
        ):
            found[name] = own
    return found


def moves(row: Row) -> list[Move]:
    """Most urgent first."""
    if not row.metrics and row.trial is None:
        return []
    found = [Move(row, name, each, kind) for name, each in reported_metrics(row).items() if (kind := _kind(each))]
    return sorted(found, key=_urgency)


def all_moves(rows: Iterable[Row]) -> list[Move]:
    return sorted((move for row in rows if row.metrics or row.trial for move in moves(row)), key=_urgency)


def remarks(row: Row) -> list[tuple[str, str]]:
    """Each note on a metric that is `same`, after its name. Many hold for every change, so they are no news."""
    same = {name: each for name, each in reported_metrics(row).items() if each.verdict is MetricVerdict.SAME}
    return [(name, note) for name, each in same.items() for note in each.notes]


def _kind(metric: MetricChange) -> Kind | None:
    if metric.verdict in (MetricVerdict.WORSE, MetricVerdict.BETTER):
        return Kind(metric.verdict)
    return Kind.DOUBTFUL if metric.notes and metric.verdict is MetricVerdict.UNSURE else None


def _urgency(move: Move) -> tuple[int, bool, float]:
    """A change that has no ratio, such as from zero, comes before any that has."""
    change = move.metric.change
    return _ORDER.index(move.kind), change is not None, -abs(change or 0.0)
