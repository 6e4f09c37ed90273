"""The Jinja environment, and the small things that templates cannot work out themselves."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from pydantic_core import to_json

from bench_core import wording
from bench_core.analysis.headlines import most_urgent, outcome
from bench_core.analysis.moves import moves, remarks
from bench_core.analysis.rows import shown_value
from bench_core.analysis.trends import Track
from bench_core.metrics import Metric
from bench_core.records import DETACHED, OPS, SECONDS, Cause, Hotspot, Verdict
from bench_core.report import answers, levels
from bench_core.report.links import Source
from bench_dashboard import names, plot

_STEPS = ((86400, "day"), (3600, "hour"), (60, "minute"))
_LEADING = ("slower", "failed", "worse", "faster", "better", "doubtful", "unsure", "same")


def when(time: datetime) -> str:
    """Such as `3 hours ago` for the last week, and the date before that."""
    age = (datetime.now(UTC) - time).total_seconds()
    if not -60 < age < 7 * 86400:
        return f"{time.day} {time:%b %Y}"
    size, noun = next(((size, noun) for size, noun in _STEPS if age >= size), (0, ""))
    return f"{wording.count(int(age // size), noun)} ago" if size else "just now"


def sentence(text: str) -> str:
    """An error's message, which is written to follow `error:`, standing alone."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def named(branch: str | None) -> str | None:
    """A pull request is usually measured on a detached head, which tells its reader nothing."""
    return None if branch == DETACHED else branch


def code(text: str) -> Markup:
    """A message or a note, with its `commands` set as code. A backtick without a partner stays."""
    if "`" not in text:
        return escape(text)
    pieces = enumerate(re.split(r"`([^`\n]+)`", text))
    return Markup("").join(Markup("<code>{}</code>").format(piece) if n % 2 else piece for n, piece in pieces)


def all_timed(units: Iterable[str]) -> bool:
    """Whether a column may be headed Ops/s, so that its cells need no unit."""
    return all(unit in (OPS, SECONDS) for unit in units)


def cause(which: Cause) -> Markup:
    return Markup(wording.cause(which, lambda name: f"<code>{escape(name)}</code>", escape))


def blame(spot: Hotspot, source: Source) -> Markup:
    """All of its own text is numbers and fixed words."""

    def span(text: str, first: int, last: int) -> str:
        address = source.address(spot.file, first, last, spot.side)
        return f'<a href="{escape(address)}">{text}</a>' if address else text

    return Markup(wording.blame(spot, span))


def breakable(name: str) -> str:
    """A long name may wrap after its underscores."""
    return Markup("_<wbr>").join(name.split("_")) if len(name) > 22 else name


def sparkline(track: Track) -> str:
    """The points of a polyline in a box of 100 by 24. Changes of a few percent stay nearly flat."""
    logs = np.log(np.maximum(track.recent, 1e-300)) * (-1 if track.metric.rate_unit else 1)
    span = max(float(np.ptp(logs)), 0.2)
    heights = 12 - 20 * (logs - (logs.max() + logs.min()) / 2) / span
    heights = heights.repeat(2) if len(heights) == 1 else heights
    points = np.column_stack([np.linspace(1, 99, len(heights)), heights]).ravel()
    return ("%.0f,%.1f " * len(heights)) % tuple(points.tolist())


def script_json(figure: plot.Figure) -> Markup:
    """JSON that cannot end the `script` element that holds it."""
    return Markup(to_json(figure, inf_nan_mode="null").decode().replace("<", "\\u003c"))


templates = Environment(
    loader=PackageLoader("bench_dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    when=when,
    all_timed=all_timed,
    breakable=breakable,
    blame=blame,
    cause=cause,
    code=code,
    lane=lambda what: names.lane(what.testbed, what.setting),
    named=named,
    pair=lambda value: (value, value),
    sentence=sentence,
    sparkline=sparkline,
    script_json=script_json,
)
templates.globals.update(
    wording=wording,
    answers=answers,
    levels=levels,
    split=names.split,
    most_urgent=most_urgent,
    moves=moves,
    outcome=outcome,
    remarks=remarks,
    shown_value=shown_value,
    Metric=Metric,
    OPS=OPS,
    LABELS=list(dict.fromkeys([*_LEADING, *Verdict, wording.UNTOUCHED])),
)


def compile_templates() -> None:
    """Ahead of the first reader, who would wait about as long for this as for the page itself."""
    for name in templates.list_templates():
        templates.get_template(name)
