"""How numbers, sides and rows are put into words, the same in the terminal, the comment and the pages.

Everything here is plain text. Each medium escapes it in its own way.
"""

from collections.abc import Callable, Iterable

from bench_core.metrics import BYTES, Metric
from bench_core.records import (
    OPS,
    SECONDS,
    Cause,
    Code,
    Comparison,
    Hotspot,
    Method,
    MetricChange,
    MetricVerdict,
    Result,
    Row,
    Side,
    Status,
)

MISSING = "–"
RESULT_HEADERS = ("Max", "Mean", "Median", "Ops/s")
UNTOUCHED = "untouched"
SCREENED = (
    "An untouched benchmark runs no changed code, as far as tracing can see. It gets one short pair, and more only "
    "if that looks off, so its speed is rough and a small change can be missed."
)

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_MOST_SPANS = 4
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
    return f"{f'{value:z,.0f}' if abs(value) < 1e9 and value == int(value) else number(value)} {unit}"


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


def change(row: Row) -> str:
    """An untouched row shows none, since one short pair is no finding."""
    return MISSING if row.untouched else percent(row.change)


def interval(row: Row) -> str:
    if row.low is None or row.high is None or row.untouched:
        return MISSING
    return f"{percent(row.low)} to {percent(row.high)}"


def watched(row: Row) -> str:
    return MISSING if row.watched is None or row.untouched else f"{row.watched:,}"


def unseen(comparison: Comparison) -> str | None:
    """How rare a cost could have been missed, if the rows say."""
    counts = [row.watched for row in comparison.rows if row.watched is not None and not row.untouched]
    if not counts:
        return None
    span = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    return (
        f"Watched counts the consecutive calls that were timed, here {span}. "
        "A cost that comes less often, or builds up over more calls, can be missed."
    )


def label(row: Row) -> str:
    return UNTOUCHED if row.untouched else row.verdict.value


def verdict(row: Row) -> str:
    return f"{label(row)} (muted)" if row.muted else label(row)


def more(amount: int) -> str:
    """The end of a list that was cut by `amount`, if it was."""
    return f"and {amount:,} more" if amount > 0 else ""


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


def place(code: Code) -> str:
    """Such as `scan (rlcore/scan.py:12)`."""
    return f"{code.function} ({_where(code.file, code.line)})" if code.file else code.function


def _where(file: str, line: int | None) -> str:
    return file if line is None else f"{file}:{line}"


def cause(which: Cause, code: Callable[[str], str] = str, prose: Callable[[str], str] = str) -> str:
    """Such as `Runs the changed scan (scan.py:12)`. The record's names go through `code`, its words through `prose`."""
    where = _where(which.file, which.line) if which.file else None
    named = f"{which.name} ({where})" if where and which.name not in (None, "<module>") else where or which.name
    why = f": {prose(which.why)}" if which.why else ""
    if which.how == "doubt":
        return "May be reached" + (f" by {code(named)}" if named else "") + why
    return f"{which.how.capitalize()} the changed {code(named) if named else 'code'}{why}"


def difference(base: float, head: float, unit: str = SECONDS) -> str:
    return ("-" if head < base else "+") + quantity(abs(head - base), unit)


def growth(hotspot: Hotspot, unit: str | None = None) -> str:
    """Of a row's time or, with `unit`, of one of its metrics."""
    return difference(hotspot.base, hotspot.head, unit or SECONDS) + ("" if unit else " per call")


def spans(lines: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive lines."""
    found: list[tuple[int, int]] = []
    for line in sorted(set(lines)):
        if found and found[-1][1] == line - 1:
            found[-1] = found[-1][0], line
        else:
            found.append((line, line))
    return found


def blame(hotspot: Hotspot, span: Callable[[str, int, int], str] = lambda text, _first, _last: text) -> str:
    """What follows a hotspot's place, such as `, 92% of the change, lines 14–16, 20`. `span` can link each run."""
    share = "" if hotspot.share is None else f", {hotspot.share:z.0%} of the change"
    return share + (f", {touched(hotspot, span)}" if hotspot.lines else "")


def touched(hotspot: Hotspot, span: Callable[[str, int, int], str]) -> str:
    runs = spans(hotspot.lines)
    noun = "line " if len(set(hotspot.lines)) == 1 else "lines "
    texts = [
        span(noun * (at == 0) + (f"{first}–{last}" if last > first else str(first)), first, last)
        for at, (first, last) in enumerate(runs[:_MOST_SPANS])
    ]
    left = sum(last - first + 1 for first, last in runs[_MOST_SPANS:])
    return " ".join(filter(None, [", ".join(texts), more(left), "of the base" * (hotspot.side == "base")]))


def hotspot(spot: Hotspot, unit: str | None = None) -> str:
    return f"{growth(spot, unit)} in {place(spot)}{blame(spot)}"


def movement(metric: MetricChange) -> str:
    """Which way the value itself went, such as `up 50.0%`. It has no sign to take for a verdict."""
    base, head = metric.base, metric.head
    if base is None or head is None:
        return MISSING
    if base == head:
        return "equal"
    size = f"{abs(head / base - 1):,.1%}" if min(base, head) > 0 else quantity(abs(head - base), metric.unit)
    return f"{'up' if head > base else 'down'} {size}"


def movement_interval(metric: MetricChange) -> str:
    """What follows `movement` for a noisy metric that got better or worse, such as ` (48.0% to 52.0%)`."""
    base, head, low, high = metric.base, metric.head, metric.low, metric.high
    if base is None or head is None or low is None or high is None or min(base, head) <= 0 or not -1 < low < high:
        return ""
    if metric.verdict not in (MetricVerdict.WORSE, MetricVerdict.BETTER):
        return ""
    higher_is_better = (metric.verdict is MetricVerdict.BETTER) == (head > base)
    growths = (gain if higher_is_better else 1 / (1 + gain) - 1 for gain in (low, high))
    ends = sorted(each if head > base else -each for each in growths)
    return f" ({ends[0]:z,.1%} to {ends[1]:z,.1%})"


def metric_change(name: str, metric: MetricChange) -> str:
    """Such as `peak-memory is worse: 8.000 MB → 12.00 MB, up 50.0%`."""
    state = "the same" if metric.verdict is MetricVerdict.SAME else metric.verdict
    values = f"{quantity(metric.base, metric.unit)} → {quantity(metric.head, metric.unit)}"
    moved = movement(metric) + movement_interval(metric)
    return f"{name} is {state}: {values}" + ("" if moved == MISSING else f", {moved}")


def result_cells(result: Result) -> list[str]:
    """One cell for each of `RESULT_HEADERS`."""
    times = [measure(value, result.unit) for value in (result.max, result.mean, result.median)]
    metric = Metric.of(result)
    shown = rate(metric.shown(result.value), metric.shown_unit)
    return [*times, shown if result.status is Status.MEASURED else str(result.status)]
