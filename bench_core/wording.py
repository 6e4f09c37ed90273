"""How numbers, sides and rows are put into words, the same in the terminal, the comment and the pages.

Everything here is plain text. Each medium escapes it in its own way.
"""

from bench_core.metrics import Metric
from bench_core.records import OPS, SECONDS, Comparison, Hotspot, Method, Result, Row, Side, Status

BYTES = "bytes"
MISSING = "–"
RESULT_HEADERS = ("Max", "Mean", "Median", "Ops/s")

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_METHODS = {
    Method.PAIRED: "measured in lock step over fresh process pairs",
    Method.HISTORY: "judged against each benchmark's recent history",
    Method.FILES: "judged from two runs, with an allowance for run-to-run noise",
    Method.FIXED: "judged by the fixed rule on mean Ops/s, which ignores noise",
}


def number(value: float | None) -> str:
    """Four significant digits, with a k, M or G."""
    if value is None:
        return MISSING
    rounded = float(f"{value:.4g}")
    scale, prefix = next((entry for entry in _PREFIXES if abs(rounded) >= entry[0]), (1.0, ""))
    return f"{rounded / scale:#.4g}".rstrip(".") + prefix


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    rounded = float(f"{seconds:.4g}")
    scale, unit = next((entry for entry in _TIME_UNITS if abs(rounded) >= entry[0]), _TIME_UNITS[-1])
    return f"{rounded / scale:#.4g}".rstrip(".") + f" {unit}"


def size(amount: float | None) -> str:
    """Bytes, in steps of 1,000."""
    if amount is None:
        return MISSING
    rounded = float(f"{amount:.4g}")
    scale, prefix = next((entry for entry in _PREFIXES if abs(rounded) >= entry[0]), (1.0, ""))
    return f"{rounded / scale:#.4g}".rstrip(".") + f" {prefix}B" if prefix else f"{rounded:z.4g} B"


def quantity(value: float | None, unit: str) -> str:
    """A value in any unit, such as `12.58 MB`, `510.0 ms` or `1,001 calls`. Whole numbers keep all their digits."""
    if value is None:
        return MISSING
    if unit == BYTES:
        return size(value)
    if unit == SECONDS:
        return duration(value) if value else "0 s"
    return f"{f'{value:z,.0f}' if value == int(value) and abs(value) < 1e9 else number(value)} {unit}"


def measure(value: float | None, unit: str) -> str:
    """A result's statistic, or a row's `mean` or `max`."""
    return duration(value) if unit in (SECONDS, OPS) else rate(value, unit)


def rate(value: float | None, unit: str) -> str:
    """A row's `base` or `head`. Ops/s is the column's unit, so only other units are spelled out."""
    return number(value) if unit == OPS or value is None else f"{number(value)} {unit}"


def percent(change: float | None) -> str:
    return MISSING if change is None else f"{change:+z,.1%}"


def threshold(value: float) -> str:
    return f"{value * 100:g}%"


def interval(row: Row) -> str:
    return MISSING if row.low is None or row.high is None else f"{percent(row.low)} to {percent(row.high)}"


def watched(row: Row) -> str:
    return MISSING if row.watched is None else f"{row.watched:,}"


def unseen(comparison: Comparison) -> str | None:
    """How rare a cost could have been missed, if the rows say."""
    counts = [row.watched for row in comparison.rows if row.watched is not None]
    if not counts:
        return None
    span = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    return (
        f"Watched counts the consecutive calls that were timed, here {span}. "
        "A cost that comes less often, or builds up over more calls, can be missed."
    )


def verdict(row: Row) -> str:
    return f"{row.verdict} (muted)" if row.muted else str(row.verdict)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "s")


def short_commit(commit: str) -> str:
    return commit[:8] if len(commit) >= 40 else commit


def side(which: Side) -> str:
    if which.file:
        return which.file
    name = short_commit(which.commit) if which.commit else "an unknown commit"
    return f"{name} with uncommitted changes" if which.dirty else name


def method(comparison: Comparison) -> str:
    return f"Threshold {threshold(comparison.threshold)}, {_METHODS[comparison.method]}."


def place(hotspot: Hotspot) -> str:
    """Such as `scan (rlcore/scan.py:12)`."""
    return f"{hotspot.function} ({hotspot.file}:{hotspot.line})" if hotspot.file else hotspot.function


def growth(hotspot: Hotspot) -> str:
    return f"+{duration(hotspot.head - hotspot.base)} per call"


def result_cells(result: Result) -> list[str]:
    """One cell for each of `RESULT_HEADERS`."""
    times = [measure(value, result.unit) for value in (result.max, result.mean, result.median)]
    metric = Metric.of(result)
    shown = rate(metric.shown(result.value), metric.shown_unit)
    return [*times, shown if result.status is Status.MEASURED else str(result.status)]
