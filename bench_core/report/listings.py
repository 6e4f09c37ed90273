"""Histories and shifts as titled tables, for the terminal or as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType

from bench_core import wording
from bench_core.analysis.history import BenchmarkHistory, Entry
from bench_core.analysis.shifts import Shift, ShiftGroup
from bench_core.records import OPS, Status
from bench_core.report import gfm, levels
from bench_core.report.terminal import literal, plain_table
from bench_core.store import RunSummary

__all__ = ["history_listing", "shift_listing", "to_markdown", "to_terminal"]

_TEXT_COLUMNS = ("Name", "Commit", "Date", "Note", "Who", "Edit", "Reason")
_MAX_MESSAGE = 60
_CHAINED = "The level is chained from lock-step comparisons, so it does not depend on the machine. Shifts go by it."


@dataclass(frozen=True)
class Listing:
    """Every string is plain text."""

    title: str
    lines: Sequence[str]
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


def history_listings(histories: Iterable[BenchmarkHistory]) -> list[Listing]:
    """Each history, followed by those of its other metrics that shifted."""
    return [
        history_listing(each)
        for history in histories
        for each in (history, *(other for other in history.metrics if _has_shifted(other)))
    ]


def history_listing(history: BenchmarkHistory) -> Listing:
    where = "of the default branch" if history.mainline else "of other branches; the default branch has none"
    scatter = "" if history.noise is None else f" They scatter by ±{history.noise:.1%} about their level."
    lines = [f"{wording.count(len(history.points), 'run')} {where}.{scatter}"]
    if history.metric:
        return _metric_listing(history, lines)
    if steady := ", ".join(dict.fromkeys(other.metric or "" for other in history.metrics if not _has_shifted(other))):
        lines.append(f"No shift was found in {steady}. --metric NAME lists one.")
    paired = any(point.level is not None for point in history.points)
    lines += [_CHAINED] * paired
    value = "Ops/s" if history.unit == OPS else "Value"
    return Listing(
        f"{history.name} on {_place(history)}",
        lines,
        ("Commit", "Date", "Max", "Mean", value, *["Level"] * paired, "Shift", "Note"),
        [
            (
                _commit(point) + ("+" if point.dirty else ""),
                f"{point.time:%Y-%m-%d}",
                wording.measure(point.max, history.unit),
                wording.measure(point.mean, history.unit),
                wording.rate(point.value, history.unit) if point.status is Status.MEASURED else point.status,
                *[wording.rate(point.level, history.unit)] * paired,
                "" if point.shift is None else wording.percent(point.shift),
                ", ".join(point.differences) or _subject(point.message),
            )
            for point in history.points
        ],
    )


def _metric_listing(history: BenchmarkHistory, lines: Sequence[str]) -> Listing:
    return Listing(
        f"{history.metric} of {history.name} on {_place(history)}",
        lines,
        ("Commit", "Date", "Value", "Shift", "Note"),
        [
            (
                _commit(point) + ("+" if point.dirty else ""),
                f"{point.time:%Y-%m-%d}",
                wording.quantity(point.value, history.unit),
                f"{point.moved.verdict}, {levels.size(point.moved)}" if point.moved else "",
                ", ".join(point.differences) or _subject(point.message),
            )
            for point in history.points
        ],
    )


def _has_shifted(history: BenchmarkHistory) -> bool:
    return any(point.moved for point in history.points)


def shift_listing(group: ShiftGroup) -> Listing:
    run = group.run
    lines = [f"{run.commit_time or run.time:%Y-%m-%d} {_subject(run.message)}".rstrip()]
    if group.commits > 1:
        lines.append(f"That is the last of {group.commits} measured commits in this range.")
    if group.differences:
        lines.append(f"The cause may not be the code: {', '.join(group.differences)}.")
    if paired := sum(shift.paired for shift in group.shifts):
        which = "Found" if paired == len(group.shifts) else f"{paired} of these were found"
        lines.append(f"{which} in lock step, so the machine plays no part.")
    lines += dict.fromkeys(f"Accepted: {shift.accepted}" for shift in group.shifts if shift.accepted)
    mixed = any(shift.metric for shift in group.shifts)
    level = levels.spelled if mixed else levels.value
    return Listing(
        f"{_commit(group.previous)}..{_commit(run)} on {_place(group)}",
        lines,
        ("Name", "Before" if mixed else "Ops/s before", "After", "Change", "Verdict"),
        [
            (
                f"{shift.name} ({shift.metric})" if shift.metric else shift.name,
                level(shift.before, shift.unit, shift.metric),
                level(shift.after, shift.unit, shift.metric),
                levels.size(shift),
                _verdict(shift),
            )
            for shift in group.shifts
        ],
    )


def _verdict(shift: Shift) -> str:
    marks = ", ".join(mark for mark in ("drift", "accepted", "muted") if getattr(shift, mark))
    return f"{shift.verdict} ({marks})" if marks else shift.verdict


def to_terminal(listings: Iterable[Listing]) -> RenderableType:
    parts: list[RenderableType] = []
    for listing in listings:
        table = plain_table(*listing.headers, left=_TEXT_COLUMNS)
        for row in listing.rows:
            table.add_row(*map(literal, row))
        parts += [
            "",
            literal(listing.title, "bold"),
            *(literal(line, "dim") for line in listing.lines),
            table,
        ]
    return Group(*parts[1:])


def to_markdown(listings: Iterable[Listing]) -> str:
    parts = []
    for listing in listings:
        writers = [gfm.code if header in ("Name", "Commit") else gfm.prose for header in listing.headers]
        rows = ([write(cell) for write, cell in zip(writers, row, strict=True)] for row in listing.rows)
        parts += [
            f"### {gfm.code(listing.title)}",
            *map(gfm.prose, listing.lines),
            gfm.table(listing.headers, rows, left=_TEXT_COLUMNS),
        ]
    return "\n\n".join(parts)


def _place(what: BenchmarkHistory | ShiftGroup) -> str:
    return f"{what.testbed} ({what.setting})" if what.setting else what.testbed


def _commit(run: RunSummary | Entry) -> str:
    return wording.short_commit(run.commit) if run.commit else wording.MISSING


def _subject(message: str | None) -> str:
    line = (message or "").partition("\n")[0]
    return line if len(line) <= _MAX_MESSAGE else line[: _MAX_MESSAGE - 1] + "…"
