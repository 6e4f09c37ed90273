"""A series' values and shifts in words, the same in the terminal and on the pages."""

from collections import Counter
from collections.abc import Sequence

from bench_core import wording
from bench_core.analysis.shifts import Shift
from bench_core.records import OPS


def value(amount: float | None, unit: str, metric: str | None) -> str:
    """For a cell of a table. Ops/s is the column's unit, so only other units are spelled out."""
    return wording.quantity(amount, unit) if metric else wording.rate(amount, unit)


def spelled(amount: float | None, unit: str, metric: str | None) -> str:
    """With its unit in any case."""
    return value(amount, unit, metric) + (" Ops/s" if unit == OPS and not metric else "")


def span(shift: Shift) -> str:
    """Such as `5.840 → 3.282 Ops/s`."""
    return f"{value(shift.before, shift.unit, shift.metric)} → {spelled(shift.after, shift.unit, shift.metric)}"


def size(shift: Shift) -> str:
    """Such as `-43.8%`; for a metric, which way its value went, such as `up 50.0%`."""
    if shift.metric is None:
        return wording.percent(shift.change)
    return moved(shift.before or 0.0, shift.after or 0.0, shift.unit)


def basis(shifts: Sequence[Shift]) -> str:
    """What they were found in, to follow `found`."""
    ways = {"in lock step" if shift.paired else "in recorded runs" for shift in shifts}
    return " and ".join(sorted(ways))


def summary(shifts: Sequence[Shift]) -> str:
    """Such as `2 benchmarks got slower, 1 benchmark drifted faster`."""
    ways = Counter(
        (shift.rank >= 0, bool(shift.metric), "drifted" if shift.drift else "got", shift.verdict) for shift in shifts
    )
    return ", ".join(
        f"{wording.count(amount, 'metric' if metric else 'benchmark')} {verb} {verdict}"
        for (_, metric, verb, verdict), amount in sorted(ways.items())
    )


def moved(old: float, new: float, unit: str) -> str:
    way = "up" if new > old else "down"
    return (
        f"{way} {abs(new / old - 1):,.1%}" if min(old, new) > 0 else f"{way} {wording.quantity(abs(new - old), unit)}"
    )
