"""What the Plotly figures share.

A figure is plain JSON. A colour is written `--name`, and the page looks it up in the theme that is showing.
"""

import html
import textwrap
from typing import Any

from bench_core.records import Verdict

Figure = dict[str, Any]

LEGEND = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "itemsizing": "constant"}

SERIES_SYMBOLS = ("circle", "square", "diamond", "cross", "x", "pentagon")

_SYMBOLS = {Verdict.SLOWER: "triangle-down", Verdict.FASTER: "triangle-up", Verdict.UNSURE: "diamond-open"}


def literal(text: str) -> str:
    """Plotly reads tags and entities in every label."""
    return html.escape(text, quote=False)


def tooltip(title: str, *lines: str | None) -> str:
    def wrapped(text: str) -> str:
        return "<br>".join(map(literal, textwrap.wrap(text[:280], 70) if len(text) > 70 else [text]))

    return "<br>".join([f"<b>{wrapped(title)}</b>", *(wrapped(line) for line in lines if line)])


def symbol(verdict: Verdict) -> str:
    return _SYMBOLS.get(verdict, "circle")


def series_colour(style: int) -> str:
    return f"--series-{style % len(SERIES_SYMBOLS)}"


def axis(**settings: Any) -> dict[str, Any]:
    lines = {"gridcolor": "--grid", "linecolor": "--line", "showline": False, "zeroline": False}
    return lines | {"automargin": True, "ticklabelstandoff": 6} | settings


def figure(traces: list[dict[str, Any]], *, height: int, **layout: Any) -> Figure:
    shared = {
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "paper_bgcolor": "--card",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"color": "--muted", "size": 12},
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": "--card",
            "bordercolor": "--line",
            "font": {"color": "--text"},
            "align": "left",
        },
        "legend": LEGEND,
        "modebar": {
            "orientation": "v",
            "bgcolor": "rgba(0,0,0,0)",
            "color": "--muted",
            "activecolor": "--accent",
        },
    }
    return {"data": [{"type": "scatter", **trace} for trace in traces], "layout": shared | layout}
