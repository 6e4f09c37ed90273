"""A comparison's changes with their intervals."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from bench_core import wording
from bench_core.records import Row, Verdict
from bench_dashboard import names, plot
from bench_dashboard.scale import ChangeScale

MAX_NAMED_ROWS = 24
_MAX_ROWS = 2000


def change_chart(
    rows: Sequence[Row], scale: ChangeScale, threshold: float, link: Callable[[Row], str]
) -> plot.Figure | None:
    """A few rows get a named line each. Many are ranked from worst to best, so that the ends stand out."""
    ranked = sorted((row for row in rows if row.change is not None), key=lambda row: row.change or 0.0)
    if not ranked:
        return None
    named = len(ranked) <= MAX_NAMED_ROWS
    along, across = ("x", "y") if named else ("y", "x")
    # Past a few thousand marks the browser crawls, and the middle of the ranking is a solid line anyway.
    every = -(-len(ranked) // _MAX_ROWS)
    flags = (Verdict.SLOWER, Verdict.FASTER)
    drawn = [(at, row) for at, row in enumerate(ranked, 1) if at % every == 0 or row.verdict in flags]

    traces = []
    for verdict in sorted({row.verdict for row in ranked}, key=lambda v: (v in flags, v is Verdict.UNSURE, v)):
        own = [(at, row) for at, row in drawn if row.verdict is verdict]
        traces += _traces(own, verdict, scale, (along, across), len(drawn), link)

    ticks = scale.ticks(7)
    edge = scale.place(threshold)
    change_axis = plot.axis(
        range=[scale.low, scale.high],
        tickvals=[scale.place(tick) for tick in ticks],
        ticktext=[f"{tick * 100:+,g}%" if tick else "0" for tick in ticks],
        tickangle=0,
        zeroline=True,
        zerolinecolor="--muted",
        fixedrange=True,
    )
    if named:
        labels = [plot.literal("".join(names.split(row.name)[1:])[:200]) for row in ranked]
        places = list(range(1, len(ranked) + 1))
        row_axis = plot.axis(range=[len(ranked) + 0.7, 0.3], tickvals=places, ticktext=labels, fixedrange=True)
    else:
        title = {"text": f"{wording.count(len(ranked), 'benchmark')}, from worst to best", "standoff": 6}
        pad = 0.012 * len(ranked)
        row_axis = plot.axis(range=[0.5 - pad, len(ranked) + 0.5 + pad], showticklabels=False, title=title)
    band: dict[str, Any] = {"type": "rect", "layer": "below", "fillcolor": "--band", "line": {"width": 0}}
    band |= {f"{along}0": -edge, f"{along}1": edge, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    return plot.figure(
        traces,
        height=76 + 22 * len(ranked) if named else 330,
        shapes=[band],
        showlegend=True,
        legend=plot.LEGEND | {"x": 1, "xanchor": "right", "traceorder": "reversed"},
        **{f"{along}axis": change_axis, f"{across}axis": row_axis | {"showgrid": False}},
    )


def _traces(
    rows: Sequence[tuple[int, Row]],
    verdict: Verdict,
    scale: ChangeScale,
    axes: tuple[str, str],
    crowd: int,
    link: Callable[[Row], str],
) -> list[dict[str, Any]]:
    """All the intervals as one broken line, which draws far faster than error bars; then the estimates."""
    along, across = axes
    flagged = verdict in (Verdict.SLOWER, Verdict.FASTER)
    spans = [(at, row.low, row.high) for at, row in rows if row.low is not None and row.high is not None]
    intervals = {
        along: [v for _, *ends in spans for v in (*(round(scale.place(end), 4) for end in ends), None)],
        across: [v for at, *_ in spans for v in (at, at, None)],
        "mode": "lines",
        "line": {"color": f"--{verdict}-mark", "width": 2 if crowd <= 200 or flagged else 1},
        "opacity": 0.7 if flagged else 0.45 if crowd <= 60 else 0.3,
        "hoverinfo": "skip",
        "legendgroup": verdict.value,
        "showlegend": False,
    }
    size = 10 if flagged else 8 if crowd <= 60 else 5 if crowd <= 300 else 3
    estimates = {
        along: [round(scale.place(row.change or 0.0), 4) for _, row in rows],
        across: [at for at, _ in rows],
        "mode": "markers",
        "name": verdict.value,
        "legendgroup": verdict.value,
        "marker": {"color": f"--{verdict}-mark", "symbol": plot.symbol(verdict), "size": size},
        "hoverinfo": "text",
        "hovertext": [_describe(row) for _, row in rows],
        "customdata": [link(row) for _, row in rows],
    }
    return [intervals, estimates]


def _describe(row: Row) -> str:
    interval = "" if row.low is None else f" ({wording.interval(row)})"
    return f"{_title(row.name)}<br>{wording.percent(row.change)}{interval}, {wording.verdict(row)}"


@lru_cache(maxsize=2**13)
def _title(name: str) -> str:
    return plot.tooltip("".join(names.split(name)[1:]))
