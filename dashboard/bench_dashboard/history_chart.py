"""A benchmark's history in commit order, with one line per testbed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from bench_core import wording
from bench_core.analysis.series import Line
from bench_core.analysis.shifts import ShiftGroup
from bench_core.records import OPS, Row, Verdict
from bench_core.report import levels
from bench_core.store import Point, RunSummary
from bench_dashboard import names, plot

_SYMBOLS = ("circle", "square", "diamond", "cross", "x", "pentagon")
_LOG_RATIO = 12


@dataclass(frozen=True)
class Visitor:
    """A pull request's or another comparison's two values, drawn to the right of the history."""

    label: str
    base: float | None
    head: float | None
    verdict: str
    muted: bool
    change: str | None

    @staticmethod
    def of(label: str, row: Row, metric: str | None) -> "Visitor":
        """`metric`, if given, is one that the row has."""
        if metric is None:
            change = None if row.change is None else wording.percent(row.change)
            return Visitor(label, row.base, row.head, row.verdict, row.muted, change)
        own = row.metrics[metric]
        change = (
            None
            if own.base is None or own.head in (None, own.base)
            else levels.moved(own.base, own.head or 0.0, own.unit)
        )
        return Visitor(label, own.base, own.head, own.verdict, row.muted, change)

    @property
    def outcome(self) -> str:
        return f"{self.verdict} (muted)" if self.muted else self.verdict


Styles = dict[tuple[str, str | None], int]


def line_styles(lines: Sequence[Line], testbeds: Sequence[str]) -> Styles:
    """A number for each lane's colour and mark. A testbed's first lane keeps its own while others are hidden."""
    free, spare = {testbed: place for place, testbed in enumerate(testbeds)}, count(len(testbeds))
    return {(ln.testbed, ln.setting): free.pop(ln.testbed) if ln.testbed in free else next(spare) for ln in lines}


def history_chart(
    lines: Sequence[Line],
    styles: Styles,
    positions: Mapping[int, int],
    unit: str,
    visitor: Visitor | None,
    link: Callable[[RunSummary], str],
    metric: str | None = None,
) -> plot.Figure:
    runs = sorted((point.run for line in lines for point in line.points), key=lambda r: positions[r.id])
    commits = {run.commit or run.id: run for run in runs}
    column = {key: at for at, key in enumerate(commits)}
    shifted = [run for line in lines for group in line.shifts for run in (group.previous, group.run)]
    x_of = {run.id: column[run.commit or run.id] for run in (*runs, *shifted)}

    traces = [trace for line in lines for trace in _line_traces(line, styles, x_of, unit, link)]
    traces += _shift_traces(lines, styles, x_of) + _machine_traces(lines, x_of)
    every = math.ceil(len(commits) / 6) or 1
    dated = list(enumerate(commits.values()))[every // 3 :: every]
    ticks = {float(at): _date(run, list(commits.values())) for at, run in dated}
    values = [value for line in lines for point in line.points if (value := line.shown(point)) is not None]
    end = len(commits) - 1.0
    if visitor:
        end += max(1.0, 0.07 * len(commits))
        traces += _visitor_traces(visitor, end, unit, metric)
        ticks[end] = f"<b>{plot.literal(visitor.label)}</b>"
        values += [value for value in (visitor.base, visitor.head) if value is not None]

    wide = bool(values) and min(values) > 0 and max(values) > _LOG_RATIO * min(values)
    pad = max(0.5, 0.02 * end)
    title = ("Ops/s" if unit == OPS and not metric else plot.literal(unit)) + (", log scale" if wide else "")
    return plot.figure(
        traces,
        height=420,
        showlegend=True,
        xaxis=plot.axis(
            range=[min(0, end) - pad, end + pad],
            tickvals=list(ticks),
            ticktext=list(ticks.values()),
            showgrid=False,
            ticks="outside",
            tickcolor="--line",
        ),
        yaxis=plot.axis(
            title={"text": title, "standoff": 8},
            type="log" if wide else "linear",
            exponentformat="SI",
            minexponent=2,
            minorloglabels="complete",
            **({"autorangeoptions": {"include": _headroom(values, log=wide)}} if shifted else {}),
            **({"dtick": "D2"} if wide and max(values) < 1e3 * min(values) else {}),
        ),
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    )


def _headroom(values: Sequence[float], *, log: bool) -> float:
    """How high the axis must reach for the shifts' marks to stand clear of the points."""
    low, high = min(values), max(values)
    return high * math.pow(high / low, 0.16) if log else high + 0.16 * (high - low)


def _date(run: RunSummary, runs: Sequence[RunSummary]) -> str:
    time, first, last = (one.commit_time or one.time for one in (run, runs[0], runs[-1]))
    days = abs((last - first).days)
    return f"{time.day} {time:%b}" + (f" {time:%Y}" if days > 180 else f" {time:%H:%M}" if days < 7 else "")


def _colour(style: int) -> str:
    return f"--series-{style % len(_SYMBOLS)}"


def _line_traces(
    line: Line, styles: Styles, x_of: Mapping[int, int], unit: str, link: Callable[[RunSummary], str]
) -> list[dict[str, Any]]:
    style, label = styles[line.testbed, line.setting], names.lane(line.testbed, line.setting)
    colour, mark = _colour(style), _SYMBOLS[style % len(_SYMBOLS)]
    points = [point for point in line.points if line.shown(point) is not None]
    quiet = {"mode": "lines", "hoverinfo": "skip", "showlegend": False, "legendgroup": str(style)}
    steady_x = [x_of[point.run.id] for point in line.steady]
    traces = []
    if line.noise is not None:
        reach = math.exp(min(2 * line.noise, 10))
        upper = [level and min(level * reach, 1e300) for level in line.levels]
        lower = [level and level / reach for level in line.levels]
        outline = {
            "x": steady_x + steady_x[::-1],
            "y": upper + lower[::-1],
            "line": {"width": 0, "shape": "hvh"},
        }
        traces.append(quiet | outline | {"fill": "toself", "fillcolor": colour, "opacity": 0.14})
    trail = {"x": steady_x, "y": [line.shown(point) for point in line.steady], "opacity": 0.55}
    traces.append(quiet | trail | {"line": {"color": colour, "width": 1.2}})
    traces.append(
        {
            "x": [x_of[point.run.id] for point in points],
            "y": [line.shown(point) for point in points],
            "mode": "markers",
            "name": plot.literal(label),
            "legendgroup": str(style),
            "marker": {
                "color": colour,
                "size": 7 if len(points) <= 60 else 5 if len(points) <= 300 else 3,
                "symbol": [f"{mark}-open" if point.run.dirty else mark for point in points],
            },
            "hoverinfo": "text",
            "hovertext": [_describe(line, point, label, unit) for point in points],
            "customdata": [link(point.run) for point in points],
        }
    )
    return traces


def _describe(line: Line, point: Point, label: str, unit: str) -> str:
    run, metric = point.run, line.series.metric
    per_call = f", {wording.duration(point.result.value)} per call" if unit == OPS and not metric else ""
    commit = wording.short_commit(run.commit) if run.commit else f"Run {run.id}"
    return plot.tooltip(
        levels.spelled(line.shown(point), unit, metric) + per_call,
        f"{commit} {run.message or ''}",
        f"{label}, {run.commit_time or run.time:%Y-%m-%d}",
        "With uncommitted changes" if run.dirty else None,
    )


def _shift_traces(lines: Sequence[Line], styles: Styles, x_of: Mapping[int, int]) -> list[dict[str, Any]]:
    """A mark at the top of the chart for each shift, with a rule down from it in its own line's colour.

    Where labels would collide the page keeps the first, so slower comes before faster and large before small.
    """

    def middle(group: ShiftGroup) -> float:
        return (x_of[group.previous.id] + x_of[group.run.id]) / 2

    largest = sorted((group for line in lines for group in line.shifts), key=lambda g: -abs(g.shifts[0].rank))
    traces = []
    for verdict in sorted({group.shifts[0].verdict for group in largest}, reverse=True):
        own = [(group, group.shifts[0]) for group in largest if group.shifts[0].verdict is verdict]
        tone = Verdict.SLOWER if own[0][1].rank < 0 else Verdict.FASTER
        shared = {"yaxis": "y2", "legendgroup": verdict.value}
        for line in lines:
            if places := [middle(group) for group in line.shifts[::-1] if group.shifts[0].verdict is verdict]:
                traces.append(shared | _rules(places, _colour(styles[line.testbed, line.setting])))
        marks = {
            "x": [middle(group) for group, _ in own],
            "y": [0.93] * len(own),
            "mode": "markers+text",
            "name": f"shift, {verdict}",
            "text": [plot.literal(levels.size(shift)) for _, shift in own],
            "textposition": "top center",
            "textfont": {"color": f"--{tone}"},
            "cliponaxis": False,
            "marker": {"color": f"--{tone}-mark", "symbol": plot.symbol(tone), "size": 10},
            "hoverinfo": "text",
            "hovertext": [
                plot.tooltip(
                    f"{levels.size(shift)} on {group.run.testbed}",
                    levels.span(shift),
                    f"{wording.short_commit(group.run.commit or '')} {group.run.message or ''}",
                )
                for group, shift in own
            ],
        }
        traces.append(shared | marks)
    return traces


def _rules(places: Sequence[float], colour: str) -> dict[str, Any]:
    return {
        "x": [x for place in places for x in (place, place, None)],
        "y": [0, 0.93, None] * len(places),
        "mode": "lines",
        "line": {"color": colour, "width": 1, "dash": "dot"},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _machine_traces(lines: Sequence[Line], x_of: Mapping[int, int]) -> list[dict[str, Any]]:
    """Along the bottom edge, since a pool of runners can change the machine at nearly every commit."""
    changes = [change for line in lines for change in line.machine_changes]
    marks = {
        "x": [x_of[point.run.id] for point, _ in changes],
        "y": [0.025] * len(changes),
        "yaxis": "y2",
        "mode": "markers",
        "name": "machine changed",
        "marker": {"color": "--unsure-mark", "symbol": "hexagram", "size": 11},
        "hoverinfo": "text",
        "hovertext": [plot.tooltip(f"{point.run.testbed} changed", what) for point, what in changes],
    }
    return [marks] if changes else []


def _visitor_traces(visitor: Visitor, x: float, unit: str, metric: str | None) -> list[dict[str, Any]]:
    shared = {"x": [x], "mode": "markers", "hoverinfo": "text", "cliponaxis": False}
    verdict = f"{visitor.change or wording.MISSING}, {visitor.outcome}"
    base = {
        "y": [visitor.base],
        "name": "its base",
        "marker": {"color": "--muted", "symbol": "circle-open", "size": 10, "line": {"width": 2}},
        "hovertext": [plot.tooltip(levels.spelled(visitor.base, unit, metric), f"The base of {visitor.label}")],
    }
    head = {
        "y": [visitor.head],
        "name": plot.literal(visitor.label),
        "marker": {"color": "--text", "symbol": "star", "size": 15},
        "hovertext": [plot.tooltip(levels.spelled(visitor.head, unit, metric), f"{visitor.label}: {verdict}")],
    }
    return [shared | side for side, value in ((base, visitor.base), (head, visitor.head)) if value is not None]
