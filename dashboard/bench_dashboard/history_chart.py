"""A benchmark's history in commit order, with one line per testbed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from typing import Any, NamedTuple

from bench_core import wording
from bench_core.analysis.series import Line
from bench_core.analysis.shifts import ShiftGroup
from bench_core.records import OPS, Row
from bench_core.report import levels
from bench_core.store import Point, RunSummary
from bench_dashboard import names, plot
from bench_dashboard.history_marks import Styles, machine_traces, shift_traces


class Links(NamedTuple):
    """Where a click on a point or on a shift's mark leads."""

    run: Callable[[RunSummary], str]
    shift: Callable[[ShiftGroup], str]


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


def line_styles(lines: Sequence[Line], testbeds: Sequence[str]) -> Styles:
    """A number for each lane's colour and mark. A testbed's first lane keeps its own while others are hidden."""
    free, spare = {testbed: place for place, testbed in enumerate(testbeds)}, count(len(testbeds))
    return {(ln.testbed, ln.setting): free.pop(ln.testbed) if ln.testbed in free else next(spare) for ln in lines}


def chained(line: Line) -> dict[int, float]:
    """By run, the level that lock step gives, wherever there is one."""
    own = zip(line.steady, line.levels, line.paired, strict=True)
    return {point.run.id: level for point, level, paired in own if paired and level is not None}


def history_chart(
    lines: Sequence[Line],
    styles: Styles,
    positions: Mapping[int, int],
    unit: str,
    visitor: Visitor | None,
    links: Links,
    metric: str | None = None,
) -> plot.Figure:
    """Each commit has a column. `history.js` fits the axes and the shifts' marks to those in view."""
    shifted = [run for line in lines for group in line.shifts for run in (group.previous, group.run)]
    runs = sorted([*shifted, *(point.run for line in lines for point in line.points)], key=lambda r: positions[r.id])
    commits = {run.commit or run.id: run for run in runs}
    column = {key: at for at, key in enumerate(commits)}
    x_of = {run.id: column[run.commit or run.id] for run in runs}

    traces = [trace for line in lines for trace in _line_traces(line, styles, x_of, unit, links.run)]
    traces += shift_traces(lines, styles, x_of, links.shift) + machine_traces(lines, styles, x_of)
    if visitor:
        traces += _visitor_traces(visitor, len(commits), unit, metric)
    title = "Ops/s" if unit == OPS and not metric else plot.literal(unit)
    return plot.figure(
        traces,
        height=420,
        showlegend=True,
        meta={
            "commits": [plot.literal(_name(run)) for run in commits.values()],
            "dates": [_date(run, runs) for run in commits.values()],
            "visitor": visitor and plot.literal(visitor.label),
        },
        xaxis=plot.axis(showgrid=False, ticks="outside", tickcolor="--line", tickangle=0),
        yaxis=plot.axis(
            title={"text": title, "standoff": 8},
            type="linear",
            exponentformat="SI",
            minexponent=2,
            minorloglabels="complete",
            fixedrange=True,
        ),
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
    )


def _name(run: RunSummary) -> str:
    return wording.short_commit(run.commit) if run.commit else f"Run {run.id}"


def _date(run: RunSummary, runs: Sequence[RunSummary]) -> str:
    time, first, last = (one.commit_time or one.time for one in (run, runs[0], runs[-1]))
    days = abs((last - first).days)
    return f"{time.day} {time:%b}" + (f" {time:%Y}" if days > 180 else f" {time:%H:%M}" if days < 7 else "")


def _line_traces(
    line: Line, styles: Styles, x_of: Mapping[int, int], unit: str, link: Callable[[RunSummary], str]
) -> list[dict[str, Any]]:
    """Where lock step gives a commit's level, that leads, and what its runs timed is drawn faintly behind."""
    style, label = styles[line.testbed, line.setting], names.lane(line.testbed, line.setting)
    chain = chained(line)
    columns = {x_of[run_id] for run_id in chain}
    measured = [point for point in line.points if line.shown(point) is not None]
    leading = [point for point in measured if point.run.id in chain or x_of[point.run.id] not in columns]
    behind = [point for point in measured if x_of[point.run.id] in columns]

    def marks(points: Sequence[Point], instead: Mapping[int, float], name: str) -> dict[str, Any]:
        mark = plot.SERIES_SYMBOLS[style % len(plot.SERIES_SYMBOLS)]
        return {
            "x": [x_of[point.run.id] for point in points],
            "y": [instead.get(point.run.id, line.shown(point)) for point in points],
            "mode": "markers",
            "name": plot.literal(name),
            "marker": {
                "color": plot.series_colour(style),
                "size": 7 if len(points) <= 60 else 5 if len(points) <= 300 else 3,
                "symbol": [f"{mark}-open" if point.run.dirty else mark for point in points],
            },
            "hoverinfo": "text",
            "hovertext": [_describe(line, point, instead.get(point.run.id), unit) for point in points],
            "customdata": [link(point.run) for point in points],
        }

    quiet = {"mode": "lines", "hoverinfo": "skip", "showlegend": False, "legendgroup": str(style)}
    trail = {
        "x": [x_of[point.run.id] for point in line.steady],
        "y": [chain.get(point.run.id, line.shown(point)) for point in line.steady],
        "opacity": 0.55,
        "line": {"color": plot.series_colour(style), "width": 1.2},
    }
    traces = [quiet | band | {"fillcolor": plot.series_colour(style)} for band in _bands(line, x_of)]
    traces.append(quiet | trail)
    traces.append(marks(leading, chain, f"{label}, in lock step" if chain else label) | {"legendgroup": str(style)})
    if behind:
        faint = {"legendgroup": f"{style} timed", "meta": {"line": str(style)}, "opacity": 0.22}
        traces.append(marks(behind, {}, f"{label}, as timed") | faint)
    return traces


def _bands(line: Line, x_of: Mapping[int, int]) -> list[dict[str, Any]]:
    """Twice the noise about each level, for each stretch of commits that lock step does not cover."""
    if line.noise is None:
        return []
    reach = math.exp(min(2 * line.noise, 10))
    bands = []
    for paired, stretch in groupby(zip(line.paired, line.steady, line.levels, strict=True), lambda each: each[0]):
        places = {x_of[point.run.id]: level for _, point, level in stretch}
        upper = [level and min(level * reach, 1e300) for level in places.values()]
        lower = [level and level / reach for level in places.values()]
        outline = {"x": [*places, *reversed(places)], "y": upper + lower[::-1], "line": {"width": 0, "shape": "hvh"}}
        if not paired:
            bands.append(outline | {"fill": "toself", "opacity": 0.14})
    return bands


def _describe(line: Line, point: Point, level: float | None, unit: str) -> str:
    run, metric = point.run, line.series.metric
    per_call = f", {wording.duration(point.result.value)} per call" if unit == OPS and not metric else ""
    timed = levels.spelled(line.shown(point), unit, metric) + per_call
    return plot.tooltip(
        timed if level is None else f"{levels.spelled(level, unit, metric)} in lock step",
        f"{_name(run)} {run.message or ''}",
        f"{names.lane(line.testbed, line.setting)}, {run.commit_time or run.time:%Y-%m-%d}",
        "With uncommitted changes" if run.dirty else None,
    )


def _visitor_traces(visitor: Visitor, x: float, unit: str, metric: str | None) -> list[dict[str, Any]]:
    shared = {"x": [x], "mode": "markers", "hoverinfo": "text", "cliponaxis": False, "meta": {"visitor": True}}
    verdict = f"{visitor.change or wording.MISSING}, {visitor.outcome}"
    base = {
        "y": [visitor.base],
        "name": "its base",
        "legendgroup": "base",
        "marker": {"color": "--muted", "symbol": "circle-open", "size": 10, "line": {"width": 2}},
        "hovertext": [plot.tooltip(levels.spelled(visitor.base, unit, metric), f"The base of {visitor.label}")],
    }
    head = {
        "y": [visitor.head],
        "name": plot.literal(visitor.label),
        "legendgroup": "head",
        "marker": {"color": "--text", "symbol": "star", "size": 15},
        "hovertext": [plot.tooltip(levels.spelled(visitor.head, unit, metric), f"{visitor.label}: {verdict}")],
    }
    return [shared | side for side, value in ((base, visitor.base), (head, visitor.head)) if value is not None]
