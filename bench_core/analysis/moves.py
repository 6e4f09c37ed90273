"""Which of a benchmark's other metrics a reader is told of. The rest stay silent."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from bench_core.records import MetricChange, MetricVerdict, Row


class Kind(StrEnum):
    """Most urgent first. A `NOTED` metric is `same` or `unsure`, but has a note, as when memory keeps growing."""

    WORSE = "worse"
    BETTER = "better"
    NOTED = "noted"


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
        if (_kind(own) is Kind.WORSE and tried is not Kind.WORSE) or (_kind(own) is Kind.NOTED and tried is None):
            found[name] = own
    return found


def moves(row: Row) -> list[Move]:
    """Most urgent first."""
    found = [Move(row, name, each, kind) for name, each in reported_metrics(row).items() if (kind := _kind(each))]
    return sorted(found, key=_urgency)


def all_moves(rows: Iterable[Row]) -> list[Move]:
    return sorted((move for row in rows for move in moves(row)), key=_urgency)


def _kind(metric: MetricChange) -> Kind | None:
    if metric.verdict in (MetricVerdict.WORSE, MetricVerdict.BETTER):
        return Kind(metric.verdict)
    return Kind.NOTED if metric.notes else None


def _urgency(move: Move) -> tuple[int, bool, float]:
    """A change that has no ratio, such as from zero, comes before any that has."""
    change = move.metric.change
    return _ORDER.index(move.kind), change is not None, -abs(change or 0.0)
