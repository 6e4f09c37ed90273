"""A comparison as GitHub Flavored Markdown: the answer, then what changed, then everything."""

import bisect
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bench_core import wording
from bench_core.analysis.headlines import FLAGS, by_urgency
from bench_core.analysis.trials import PARTIAL, as_reported
from bench_core.records import Comparison, Row, Run, Side, Verdict
from bench_core.report import answers, gfm

__all__ = ["render_markdown", "render_run_markdown"]

_CHANGE = "Change (95% interval)"
# So that no single row or note can crowd out the others.
_MAX_TEXT = 400
_MAX_NOTES = 5
_MAX_NAMES = 5
# So that a flood of slower rows does not hide every failure.
_LEADING = 10


@dataclass(frozen=True)
class _Extent:
    """How many rows, most urgent first, are listed above the fold, explained, and in the full table."""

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
    title, comparison = _title(comparison), as_reported(comparison)
    rows = by_urgency(comparison.rows)
    changed, unseen = _by_claim(rows), wording.unseen(comparison)
    opening = [title, *_opening(comparison, links or {}), *_notes([*notes, *comparison.notes], limit)]

    def render(extent: _Extent) -> str:
        return "\n\n".join([*opening, *_changes(changed, extent), *_everything(rows, extent, unseen)])

    # No row takes fewer than 32 bytes, which bounds the search for a huge suite.
    total = len(rows) if limit is None else min(len(rows), limit // 32)
    whole = render(_Extent(total, total, total))
    if limit is None or len(whole.encode()) <= limit:
        return whole

    def size(*counts: int) -> int:
        return len(render(_Extent(*counts)).encode())

    # The changed rows come first, but leave a fifth of the room for the reasons behind the worst of them.
    counts = range(1, total + 1)
    listed = bisect.bisect(counts, limit * 0.8, key=lambda n: size(n, 0, 0))
    explained = bisect.bisect(counts[:listed], limit, key=lambda n: size(listed, n, 0))
    tabled = bisect.bisect(counts, limit, key=lambda n: size(listed, explained, n))
    return render(_Extent(listed, explained, tabled if tabled > len(changed) else 0))


def render_run_markdown(run: Run) -> str:
    cells = ([gfm.code(result.name), *wording.result_cells(result)] for result in run.results)
    table = gfm.table(("Name", *wording.RESULT_HEADERS), cells)
    return f"{table}\n\n> {PARTIAL}" if run.partial else table


def _by_claim(rows: Sequence[Row]) -> list[Row]:
    """The changed rows in the order in which they get room: the top of every section, then the rest."""
    sections = [[row for row in rows if row.verdict is verdict] for verdict in FLAGS]
    return [row for part in (slice(_LEADING), slice(_LEADING, None)) for each in sections for row in each[part]]


def _title(comparison: Comparison) -> str:
    testbed = comparison.testbed
    label = testbed.upper() if testbed in ("cpu", "gpu") else gfm.code(testbed)
    return f"### {label} benchmarks: {answers.brief(comparison)}"


def _opening(comparison: Comparison, links: Mapping[str, str]) -> Iterator[str]:
    yield f"**{answers.tally(comparison.counts)}.**"
    merged = ", merged with its base," if comparison.head.measured else ""
    method = wording.method(comparison)
    yield f"{_side(comparison.head)}{merged} against {_side(comparison.base)}. {method}"
    if links:
        yield " · ".join(gfm.link(title, address) for title, address in links.items())


def _notes(notes: Sequence[str], limit: int | None) -> Iterator[str]:
    room = math.inf if limit is None else limit / 4
    for position, note in enumerate(notes):
        quoted = f"> {gfm.prose(_clip(note))}"
        room -= len(quoted.encode()) + 2
        if room < 0:
            yield f"> {wording.count(len(notes) - position, 'note')} left out to fit."
            return
        yield quoted


def _side(side: Side) -> str:
    if side.file:
        return gfm.code(_clip(side.file))
    name = gfm.code(wording.short_commit(side.commit)) if side.commit else "an unknown commit"
    branch = f" ({gfm.code(side.branch)})" if side.branch else ""
    return name + branch + (" with uncommitted changes" if side.dirty else "")


def _changes(rows: Sequence[Row], extent: _Extent) -> Iterator[str]:
    for verdict in FLAGS:
        total = sum(row.verdict is verdict for row in rows)
        listed = [row for row in rows[: extent.listed] if row.verdict is verdict]
        if not total:
            continue
        yield f"#### {verdict.capitalize()}"
        if listed and verdict is Verdict.FAILED:
            yield "\n".join(f"- {_name(row)}{_muted(row)}{_reasons(row)}" for row in listed)
        elif listed:
            cells = ([_name(row) + _muted(row), *_rates(row), _change(row, "**")] for row in listed)
            yield gfm.table(("Name", "Ops", "Ops on base", _CHANGE), cells)
            yield from _explanations([row for row in rows[: extent.explained] if row.verdict is verdict])
        if len(listed) < total:
            yield f"{wording.count(total - len(listed), f'{verdict} benchmark')} left out to fit."


def _everything(rows: Sequence[Row], extent: _Extent, unseen: str | None) -> Iterator[str]:
    tabled = rows[: extent.tabled]
    if tabled:
        amount = wording.count(len(rows), "benchmark")
        title = f"Full table: {amount}" if len(tabled) == len(rows) else f"{len(tabled):,} of {amount}"
        yield f"<details>\n<summary>{title}</summary>"
        headers = ("Name", "Max", "Mean", "Ops", "Ops on base", _CHANGE, *(["Watched"] if unseen else []), "Verdict")
        yield gfm.table(headers, (_cells(row, bool(unseen)) for row in tabled), left=("Name", "Verdict"))
        yield "Ops is operations per second, and a positive change is better. Max and Mean describe the head."
        yield from filter(None, [unseen])
        yield from _explanations([row for row in tabled if row.verdict not in FLAGS])
        yield "</details>"
    shown = max(len(tabled), sum(row.verdict in FLAGS for row in rows[: extent.listed]))
    if shown < len(rows):
        yield f"**{len(rows) - shown:,} of {wording.count(len(rows), 'benchmark')} left out to fit.**"


def _cells(row: Row, watched: bool) -> list[str]:
    described = (_quantity(wording.measure(value, row.unit)) for value in (row.max, row.mean))
    return [_name(row), *described, *_rates(row), _change(row), *[wording.watched(row)] * watched, wording.verdict(row)]


def _explanations(rows: Sequence[Row]) -> Iterator[str]:
    """A list of notes and hotspots. Rows with the same thing to say share one entry."""
    entries: dict[str, list[Row]] = {}
    for row in rows:
        if reasons := _reasons(row):
            entries.setdefault(reasons, []).append(row)
    if entries:
        yield "\n".join(f"- {_names(sharing)}{reasons}" for reasons, sharing in entries.items())


def _reasons(row: Row) -> str:
    spots = (f"{wording.growth(spot)} in {gfm.code(_clip(wording.place(spot)))}" for spot in row.hotspots[:_MAX_NOTES])
    notes = (gfm.prose(_clip(note)) for note in row.notes[:_MAX_NOTES])
    return "".join(f"\n  - {line}" for line in (*spots, *notes) if line)


def _names(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - _MAX_NAMES:,} more" if len(rows) > _MAX_NAMES else ""
    return ", ".join(map(_name, rows[:_MAX_NAMES])) + more


def _name(row: Row) -> str:
    return gfm.code(_clip(row.name))


def _muted(row: Row) -> str:
    return " (muted)" if row.muted else ""


def _rates(row: Row) -> list[str]:
    return [_quantity(wording.rate(value, row.unit)) for value in (row.head, row.base)]


def _quantity(text: str) -> str:
    """A number and its unit, which comes from the result file."""
    number, space, unit = text.partition(" ")
    return number + space + gfm.prose(unit)


def _change(row: Row, emphasis: str = "") -> str:
    if row.change is None:
        return wording.MISSING
    interval = wording.interval(row)
    change = f"{emphasis}{wording.percent(row.change)}{emphasis}"
    return change if interval == wording.MISSING else f"{change} ({interval})"


def _clip(text: str) -> str:
    """Shorten in the middle, since benchmark ids tend to differ at their ends."""
    half = _MAX_TEXT // 2
    return text if len(text) <= _MAX_TEXT else f"{text[:half]}…{text[-half:]}"
