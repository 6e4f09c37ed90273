"""A comparison as GitHub Flavored Markdown: the answer, then what changed, then everything."""

import bisect
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from bench_core import wording
from bench_core.analysis.headlines import FLAGS, NEWS, by_urgency
from bench_core.analysis.moves import Kind, Move, all_moves
from bench_core.analysis.reach import is_folded, label_counts
from bench_core.analysis.repeats import repeat_commands
from bench_core.analysis.trials import PARTIAL, as_reported
from bench_core.records import Comparison, Row, Run, Side, Verdict
from bench_core.report import answers, gfm, leads
from bench_core.report.links import Links, Source

__all__ = ["render_markdown", "render_run_markdown"]

_CHANGE = "Change (95% interval)"
_TEXT = ("Name", "Verdict")
_SECTIONS = (*NEWS, Kind.DOUBTFUL)
_TITLES: dict[str, str] = {Kind.DOUBTFUL: "Metrics in doubt"}
# So that a flood of slower rows does not hide every failure.
_LEADING = 10


@dataclass(frozen=True)
class _Extent:
    """How many findings, most urgent first, are listed above the fold and explained; and how many rows are tabled."""

    listed: int
    explained: int
    tabled: int


def render_markdown(
    comparison: Comparison,
    *,
    limit: int | None = None,
    links: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The report, with `links` (addresses by title) and further `notes` under the answer.

    To fit in `limit` UTF-8 bytes it leaves out whole rows, least urgent first, and says how many.
    """
    report = _Report(comparison, links if isinstance(links, Links) else Links(links or {}), notes, limit or math.inf)
    most = max(len(report.rows), len(report.findings))
    # No row takes fewer than 32 bytes, which bounds the search for a huge suite.
    total = most if limit is None else min(most, limit // 32)
    whole = report.render(_Extent(total, total, total))
    if limit is None or len(whole.encode()) <= limit:
        return whole

    def size(*counts: int) -> int:
        return len(report.render(_Extent(*counts)).encode())

    # The findings come first, but leave a fifth of the room for the reasons behind the worst of them.
    counts = range(1, total + 1)
    listed = bisect.bisect(counts, limit * 0.8, key=lambda n: size(n, 0, 0))
    explained = bisect.bisect(counts[:listed], limit, key=lambda n: size(listed, n, 0))
    tabled = bisect.bisect(counts, limit, key=lambda n: size(listed, explained, n))
    adds_rows = tabled > len(_rows_of(report.findings)) or tabled >= len(report.rows)
    return report.render(_Extent(listed, explained, tabled if adds_rows else 0))


def render_run_markdown(run: Run) -> str:
    cells = ([gfm.code(result.name), *wording.result_cells(result)] for result in run.results)
    table = gfm.table(("Name", *wording.RESULT_HEADERS), cells)
    return f"{table}\n\n> {PARTIAL}" if run.partial else table


class _Report:
    """A finding is a flagged row, or a metric that moved. `room` is in bytes."""

    def __init__(self, comparison: Comparison, links: Links, notes: Sequence[str], room: float) -> None:
        title = _title(comparison)
        self._comparison = comparison = as_reported(comparison)
        self._links, self._source = links, Source(comparison, links.repository)
        self.rows = by_urgency(comparison.rows)
        self.findings = _by_claim([*(row for row in self.rows if row.verdict in FLAGS), *all_moves(self.rows)])
        self._unseen = wording.unseen(comparison)
        self._opening = [title, *_opening(comparison, links), *_notes([*notes, *comparison.notes], room / 4)]
        self._opening += leads.remarks(self.rows, room / 16)
        self._opening += leads.uncovered(comparison.uncovered, self._source, room / 16)
        commands = list(repeat_commands(comparison, self.rows).values())
        self._leads = [*leads.causes(self.rows, room / 16), *leads.commands(commands, room / 16)]

    def render(self, extent: _Extent) -> str:
        return "\n\n".join([*self._opening, *self._changes(extent), *self._everything(extent)])

    def _changes(self, extent: _Extent) -> Iterator[str]:
        for section in _SECTIONS:
            total, listed, explained = (
                [each for each in self.findings[:end] if _section(each) is section]
                for end in (None, extent.listed, extent.explained)
            )
            if not total:
                continue
            yield f"#### {_TITLES.get(section, section.capitalize())}"
            rows, moves = _split(listed)
            if rows and section is Verdict.FAILED:
                yield "\n".join(f"- {self._name(row)}{self._reasons(row)}" for row in rows)
            elif rows:
                cells = ([self._name(row), *_rates(row), _change(row, "**")] for row in rows)
                yield gfm.table(("Name", "Ops", "Ops on base", _CHANGE), cells)
            elif moves:
                headers = ("Name", "Metric", "On base", "On head", _CHANGE)
                yield gfm.table(headers, map(self._move_cells, moves), left=headers[:2])
            if section is not Verdict.FAILED:
                yield from self._explanations(explained)
            if len(listed) < len(total):
                noun = f"{section} {'metric' if isinstance(section, Kind) else 'benchmark'}"
                yield f"{wording.count(len(total) - len(listed), noun)} left out to fit."

    def _everything(self, extent: _Extent) -> Iterator[str]:
        rows, tabled = self.rows, self.rows[: extent.tabled]
        if tabled:
            amount = wording.count(len(rows), "benchmark")
            title = f"Full table: {amount}" if len(tabled) == len(rows) else f"{len(tabled):,} of {amount}"
            measured, folded = list(filterfalse(is_folded, tabled)), list(filter(is_folded, tabled))
            yield f"<details>\n<summary>{title}</summary>"
            if measured:
                yield from self._measured(measured)
            if measured and folded:
                yield f"<details>\n<summary>{wording.count(len(folded), 'untouched benchmark')}</summary>"
            if folded:
                cells = ([leads.code(row.name), *_times(row), *_rates(row), wording.verdict(row)] for row in folded)
                yield gfm.table(("Name", "Max", "Mean", "Ops", "Ops on base", "Verdict"), cells, left=_TEXT)
                yield from (wording.SCREENED, *self._explanations(folded))
            yield from ["</details>"] * (bool(measured) + bool(folded))
        shown = len(_rows_of([*tabled, *self.findings[: extent.listed]]))
        if shown < len(rows):
            yield f"**{len(rows) - shown:,} of {wording.count(len(rows), 'benchmark')} left out to fit.**"

    def _measured(self, rows: Sequence[Row]) -> Iterator[str]:
        watched = self._unseen is not None
        headers = ("Name", "Max", "Mean", "Ops", "Ops on base", _CHANGE, *["Watched"] * watched, "Verdict")
        yield gfm.table(headers, (_cells(row, watched) for row in rows), left=_TEXT)
        yield "Ops is operations per second, and a positive change is better. Max and Mean describe the head."
        yield from filter(None, [self._unseen])
        yield from self._explanations([row for row in rows if row.verdict not in FLAGS])
        yield from self._leads

    def _explanations(self, findings: Sequence[Row | Move]) -> Iterator[str]:
        """A list of notes and hotspots. Rows with the same thing to say share one entry."""
        entries: dict[str, list[Row]] = {}
        for each in findings:
            if reasons := self._reasons(each):
                metric = f", {leads.code(each.name)}" if isinstance(each, Move) else ""
                entries.setdefault(metric + reasons, []).append(_row(each))
        if entries:
            yield "\n".join(f"- {leads.names(sharing)}{reasons}" for reasons, sharing in entries.items())

    def _reasons(self, finding: Row | Move) -> str:
        if isinstance(finding, Move):
            return leads.reasons(finding.metric.hotspots, finding.metric.notes, self._source, finding.metric.unit)
        return leads.reasons(finding.hotspots, finding.notes, self._source)

    def _move_cells(self, move: Move) -> list[str]:
        metric = move.metric
        values = (leads.quantity(wording.quantity(value, metric.unit)) for value in (metric.base, metric.head))
        size, bounds = leads.prose(wording.movement(metric)), wording.movement_interval(metric)
        change = size if move.kind is Kind.DOUBTFUL else f"**{size}**{bounds}"
        return [self._name(move.row), leads.code(move.name), *values, change]

    def _name(self, row: Row) -> str:
        """With a link to its evidence."""
        return leads.linked(leads.code(row.name), self._links.row(self._comparison, row)) + " (muted)" * row.muted


def _section(finding: Row | Move) -> Verdict | Kind:
    return finding.kind if isinstance(finding, Move) else finding.verdict


def _row(finding: Row | Move) -> Row:
    return finding.row if isinstance(finding, Move) else finding


def _rows_of(findings: Sequence[Row | Move]) -> set[tuple[str, str]]:
    return {(row.name, row.unit) for row in map(_row, findings)}


def _split(findings: Sequence[Row | Move]) -> tuple[list[Row], list[Move]]:
    return [each for each in findings if isinstance(each, Row)], [each for each in findings if isinstance(each, Move)]


def _by_claim(findings: Sequence[Row | Move]) -> list[Row | Move]:
    """The order in which they get room: the top of every section, then the rest."""
    sections = [[each for each in findings if _section(each) is section] for section in _SECTIONS]
    return [one for part in (slice(_LEADING), slice(_LEADING, None)) for each in sections for one in each[part]]


def _title(comparison: Comparison) -> str:
    testbed = comparison.testbed
    label = testbed.upper() if testbed in ("cpu", "gpu") else gfm.code(testbed)
    return f"### {label} benchmarks: {answers.brief(comparison, leads.code)}"


def _opening(comparison: Comparison, links: Mapping[str, str]) -> Iterator[str]:
    tally, reach = answers.tally(label_counts(comparison.rows)), answers.reach(comparison)
    yield f"**{reach}** {tally.partition(': ')[2]}." if reach else f"**{tally}.**"
    merged = ", merged with its base," if comparison.head.measured else ""
    method = wording.method(comparison)
    yield f"{_side(comparison.head)}{merged} against {_side(comparison.base)}. {method}"
    if links:
        yield " · ".join(gfm.link(title, address) for title, address in links.items())


def _notes(notes: Sequence[str], room: float) -> Iterator[str]:
    quoted = leads.within((f"> {leads.prose(note)}" for note in notes), room)
    yield from quoted
    if len(quoted) < len(notes):
        yield f"> {wording.count(len(notes) - len(quoted), 'note')} left out to fit."


def _side(side: Side) -> str:
    if side.file:
        return leads.code(side.file)
    name = gfm.code(wording.short_commit(side.commit)) if side.commit else "an unknown commit"
    branch = f" ({gfm.code(side.branch)})" if side.branch else ""
    return name + branch + (" with uncommitted changes" if side.dirty else "")


def _cells(row: Row, watched: bool) -> list[str]:
    numbers = *_times(row), *_rates(row), _change(row), *[wording.watched(row)] * watched
    return [leads.code(row.name), *numbers, wording.verdict(row)]


def _times(row: Row) -> list[str]:
    return [leads.quantity(wording.measure(value, row.unit)) for value in (row.max, row.mean)]


def _rates(row: Row) -> list[str]:
    return [leads.quantity(wording.rate(value, row.unit)) for value in (row.head, row.base)]


def _change(row: Row, emphasis: str = "") -> str:
    change, interval = wording.change(row), wording.interval(row)
    if change == wording.MISSING:
        return change
    change = f"{emphasis}{change}{emphasis}"
    return change if interval == wording.MISSING else f"{change} ({interval})"
