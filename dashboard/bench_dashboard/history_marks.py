"""What the history chart marks along its edges: shifts, and changes of machine.

Each trace's `meta` names the line that it or each of its marks belongs to, so that they are hidden with it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bench_core import wording
from bench_core.analysis.series import Line
from bench_core.analysis.shifts import ShiftGroup
from bench_core.records import Verdict
from bench_core.report import levels
from bench_dashboard import names, plot

Styles = dict[tuple[str, str | None], int]


def shift_traces(
    lines: Sequence[Line], styles: Styles, x_of: Mapping[int, int], link: Callable[[ShiftGroup], str]
) -> list[dict[str, Any]]:
    """A mark at the top for each shift, with a rule down from it in its own line's colour. A drift is shaded.

    The first marks get the best places, so slower comes before faster and large before small.
    """
    largest = sorted((group for line in lines for group in line.shifts), key=lambda g: -abs(g.shifts[0].rank))
    traces = []
    for verdict in sorted({group.shifts[0].verdict for group in largest}, reverse=True):
        own = [group for group in largest if group.shifts[0].verdict is verdict]
        shared = {"yaxis": "y2", "legendgroup": verdict.value}
        for (testbed, setting), style in styles.items():
            its = [group for group in own if (group.testbed, group.setting) == (testbed, setting)]
            traces += [shared | trace for trace in _rules(its, x_of, style)]
        tone = Verdict.SLOWER if own[0].shifts[0].rank < 0 else Verdict.FASTER
        marks = {
            "x": [_middle(group, x_of) for group in own],
            "y": [1] * len(own),
            "mode": "markers+text",
            "name": f"shift, {verdict}",
            "text": [plot.literal("drift " * g.shifts[0].drift + levels.size(g.shifts[0])) for g in own],
            "textfont": {"color": f"--{tone}"},
            "cliponaxis": False,
            "marker": {"color": f"--{tone}-mark", "symbol": plot.symbol(tone), "size": 11},
            "hoverinfo": "text",
            "hovertext": list(map(_describe, own)),
            "customdata": list(map(link, own)),
            "meta": {"lines": [str(styles[group.testbed, group.setting]) for group in own]},
        }
        traces.append(shared | marks)
    return traces


def machine_traces(lines: Sequence[Line], styles: Styles, x_of: Mapping[int, int]) -> list[dict[str, Any]]:
    """Along the bottom edge, since a pool of runners can change the machine at nearly every commit."""
    changes = [(line, point, what) for line in lines for point, what in line.machine_changes]
    marks = {
        "x": [x_of[point.run.id] for _, point, _ in changes],
        "y": [0.025] * len(changes),
        "yaxis": "y2",
        "mode": "markers",
        "name": "machine changed",
        "legendgroup": "machine",
        "marker": {"color": "--unsure-mark", "symbol": "hexagram", "size": 11},
        "hoverinfo": "text",
        "hovertext": [plot.tooltip(f"{line.testbed} changed", what) for line, _, what in changes],
        "meta": {"lines": [str(styles[line.testbed, line.setting]) for line, _, _ in changes]},
    }
    return [marks] if changes else []


def _middle(group: ShiftGroup, x_of: Mapping[int, int]) -> float:
    return (x_of[group.previous.id] + x_of[group.run.id]) / 2


def _rules(groups: Sequence[ShiftGroup], x_of: Mapping[int, int], style: int) -> list[dict[str, Any]]:
    colour = plot.series_colour(style)
    quiet = {"mode": "lines", "hoverinfo": "skip", "showlegend": False, "meta": {"line": str(style)}}
    places = [_middle(group, x_of) for group in groups if not group.shifts[0].drift]
    spans = [(x_of[group.previous.id], x_of[group.run.id]) for group in groups if group.shifts[0].drift]
    rules = {
        "x": [x for place in places for x in (place, place, None)],
        "y": [0, 1, None] * len(places),
        "line": {"color": colour, "width": 1, "dash": "dot"},
    }
    shades = {
        "x": [x for start, end in spans for x in (start, start, end, end, None)],
        "y": [0, 1, 1, 0, None] * len(spans),
        "line": {"width": 0},
        "fill": "toself",
        "fillcolor": colour,
        "opacity": 0.08,
    }
    return [quiet | trace for trace, own in ((rules, places), (shades, spans)) if own]


def _describe(group: ShiftGroup) -> str:
    shift, several = group.shifts[0], f"In {group.commits} commits, up to " * (group.commits > 1)
    return plot.tooltip(
        f"{levels.size(shift)} on {names.lane(group.testbed, group.setting)}",
        f"{levels.span(shift)}, found {levels.basis([shift])}",
        f"{several}{wording.short_commit(group.run.commit or '')} {group.run.message or ''}",
        f"Accepted: {shift.accepted}" if shift.accepted else None,
    )
