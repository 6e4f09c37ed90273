"""The time per call that each pair of processes measured."""

from collections.abc import Sequence
from typing import NamedTuple

from bench_core import wording
from bench_core.metrics import TIME
from bench_core.records import Row
from bench_dashboard import plot

_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


class Pair(NamedTuple):
    """Seconds per call. `change` is positive when head is faster, as in a row."""

    pair: int
    base: float
    head: float
    change: float | None


def pairs_of(row: Row) -> list[Pair]:
    return [Pair(at, base, head, TIME.change(base, head)) for at, (base, head) in enumerate(row.times, 1)]


def pairs_chart(pairs: Sequence[Pair], verdict: str) -> plot.Figure:
    """A stroke for each pair, from its base to its head."""
    longest = max(max(each.base, each.head) for each in pairs)
    scale, unit = next((entry for entry in _UNITS if longest >= entry[0]), _UNITS[-1])
    colour = f"--{verdict}-mark" if verdict in ("slower", "faster", "unsure") else "--series-0"
    numbers = [each.pair for each in pairs]
    strokes = {
        "x": [value for at in numbers for value in (at, at, None)],
        "y": [value for each in pairs for value in (each.base / scale, each.head / scale, None)],
        "mode": "lines",
        "line": {"color": colour, "width": 1.5},
        "opacity": 0.4,
        "hoverinfo": "skip",
        "showlegend": False,
    }
    sides = [
        {
            "x": numbers,
            "y": [getattr(each, side) / scale for each in pairs],
            "mode": "markers",
            "name": side,
            "marker": {"size": 8, **marker},
            "hoverinfo": "text",
            "hovertext": [_describe(each) for each in pairs],
        }
        for side, marker in (("base", {"color": "--same-mark", "symbol": "circle-open"}), ("head", {"color": colour}))
    ]
    ticks = numbers[:: -(-len(pairs) // 20)]
    return plot.figure(
        [strokes, *sides],
        height=260,
        xaxis=plot.axis(range=[0.4, len(pairs) + 0.6], tickvals=ticks, ticktext=list(map(str, ticks)), fixedrange=True),
        yaxis=plot.axis(ticksuffix=f" {unit}", fixedrange=True),
    )


def _describe(pair: Pair) -> str:
    times = f"{wording.duration(pair.base)} → {wording.duration(pair.head)}"
    return plot.tooltip(f"Pair {pair.pair}", f"{times}, {wording.percent(pair.change)}")
