"""A comparison or a run for the terminal."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bench_core import wording
from bench_core.analysis.headlines import by_urgency
from bench_core.analysis.moves import Kind, moves, remarks
from bench_core.analysis.reach import is_folded, label_counts, shared_causes
from bench_core.analysis.repeats import repeat_commands
from bench_core.analysis.trials import PARTIAL, as_reported
from bench_core.records import Code, Comparison, Row, Run, Verdict
from bench_core.report import answers

_GAP = 2
_MOST_NAMED = 5
_MOST_LISTED = 10
_STYLES: dict[str, str] = {
    Verdict.SLOWER: "bold red",
    Verdict.FAILED: "bold red",
    Verdict.FASTER: "bold green",
    Verdict.UNSURE: "yellow",
    Kind.WORSE: "bold red",
    Kind.BETTER: "bold green",
    Kind.DOUBTFUL: "yellow",
}


def literal(text: str, style: str = "") -> Text:
    """Text that can neither be read as markup nor send the terminal a control code."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text), style=style)


def plain_table(*headers: str, left: Sequence[str] = ("Name",)) -> Table:
    """The table style of every command. Columns in `left` hold text and may wrap; the rest hold numbers."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        if header in left:
            table.add_column(header, overflow="fold")
        else:
            table.add_column(header, justify="right", no_wrap=True)
    return table


def render_comparison(comparison: Comparison, width: int) -> RenderableType:
    """To fit `width`, the names lose what they share, then Max and Mean go, and only then do names wrap."""
    comparison = as_reported(comparison)
    rows = by_urgency(filterfalse(is_folded, comparison.rows))
    columns = _number_columns(rows)
    names = [row.name for row in rows]
    folder = "" if _fits(names, _room(columns, width)) else _shared_folder(names)
    names = [name.removeprefix(folder) for name in names]
    if not _fits(names, _room(columns, width)):
        del columns["Max"], columns["Mean"]
    title = f"{wording.side(comparison.head)} against {wording.side(comparison.base)} on {comparison.testbed}"
    return Group(
        literal(title, "bold"),
        *([literal(reach, "bold")] if (reach := answers.reach(comparison)) else []),
        literal(wording.method(comparison), "dim"),
        *([literal(f"Names begin with {folder}", "dim")] if folder else []),
        "",
        *([_fitted(names, columns, width)] if rows or not comparison.rows else []),
        *_folded(len(comparison.rows) - len(rows)),
        *_explanations(by_urgency(comparison.rows), folder, width),
        *_causes(rows, folder, width),
        *_uncovered(comparison.uncovered, width),
        *_commands(list(repeat_commands(comparison, rows).values())),
        "",
        *([literal(unseen, "dim")] if (unseen := wording.unseen(comparison)) else []),
        *(literal(f"Note: {note}") for note in comparison.notes),
        literal("; ".join([answers.tally(label_counts(comparison.rows)), *answers.moved(comparison)]), "bold"),
    )


def render_run(run: Run, width: int) -> RenderableType:
    cells = zip(*(map(literal, wording.result_cells(result)) for result in run.results), strict=True)
    columns = dict(zip(wording.RESULT_HEADERS, cells, strict=True))
    table = _fitted([result.name for result in run.results], columns, width)
    notes = [literal(f"{result.name}: {result.note}") for result in run.results if result.note]
    notes += [literal(f"Note: {PARTIAL}")] * run.partial
    return Group(table, *([Text(), *notes] if notes else []))


def _fitted(names: Sequence[str], columns: Mapping[str, Sequence[Text]], width: int) -> Table:
    room = _room(columns, width)
    table = plain_table("Name", *columns)
    for name, *cells in zip(names, *columns.values(), strict=True):
        table.add_row(_wrapped(name, room), *cells)
    return table


def _number_columns(rows: Sequence[Row]) -> dict[str, list[Text]]:
    watched = [literal(wording.watched(row), "dim") for row in rows]
    return {
        "Max": [literal(wording.measure(row.max, row.unit)) for row in rows],
        "Mean": [literal(wording.measure(row.mean, row.unit)) for row in rows],
        "Ops/s": [literal(wording.rate(row.head, row.unit)) for row in rows],
        "On base": [literal(wording.rate(row.base, row.unit)) for row in rows],
        "Change": [literal(wording.change(row), _STYLES.get(row.verdict, "")) for row in rows],
        "95% interval": [literal(wording.interval(row), "dim") for row in rows],
        **({"Watched": watched} if any(row.watched for row in rows) else {}),
        "Verdict": [literal(wording.verdict(row), _STYLES.get(row.verdict, "")) for row in rows],
    }


def _folded(amount: int) -> Iterator[RenderableType]:
    if amount:
        yield literal(f"Not listed: {wording.count(amount, 'untouched benchmark')}. See --format markdown.", "dim")


def _room(columns: Mapping[str, Sequence[Text]], width: int) -> int:
    """What `columns` leave for the names."""
    widths = (max([len(header), *(cell.cell_len for cell in cells)]) for header, cells in columns.items())
    return width - sum(each + _GAP for each in widths)


def _fits(names: Sequence[str], room: int) -> bool:
    return all(literal(name).cell_len <= room for name in names)


def _wrapped(name: str, room: int) -> Text:
    """A name broken between its words, with an indent that tells its later lines from the next row."""
    lines = [""]
    for word in re.split(r"(?<=[/_ -])|(?<=::)|(?=\[)", literal(name).plain):
        if lines[-1].strip() and cell_len(lines[-1] + word) > room:
            lines.append("  ")
        lines[-1] += word
    return Text("\n".join(lines))


def _explanations(rows: Sequence[Row], folder: str, width: int) -> Iterator[RenderableType]:
    """Notes and hotspots under the table. Rows with the same thing to say share one entry."""
    entries: dict[tuple[tuple[str, str], ...], list[Row]] = {}
    for row in rows:
        if lines := tuple(_reasons(row)):
            entries.setdefault(lines, []).append(row)
    verdicts = Counter(row.verdict for row in rows)
    for lines, sharing in entries.items():
        yield ""
        verdict, count = sharing[0].verdict, len(sharing)
        if count > _MOST_NAMED and Counter(row.verdict for row in sharing) == {verdict: verdicts[verdict]}:
            yield literal(f"All {count:,} {verdict} benchmarks", "bold")
        else:
            yield from _named(sharing, folder)
        yield from (_indented(line, width, style) for line, style in lines)


def _reasons(row: Row) -> Iterator[tuple[str, str]]:
    """Lines with their styles."""
    yield from ((line, "") for line in (*row.notes, *map(wording.hotspot, row.hotspots)))
    yield from ((f"{name}: {note}", "") for name, note in remarks(row))
    for move in moves(row):
        yield wording.metric_change(move.name, move.metric), _STYLES[move.kind]
        spots = (wording.hotspot(spot, move.metric.unit) for spot in move.metric.hotspots)
        yield from ((f"  {line}", "") for line in (*move.metric.notes, *spots))


def _causes(rows: Sequence[Row], folder: str, width: int) -> Iterator[RenderableType]:
    shared = shared_causes(rows)
    if shared:
        yield from ("", literal("How the change reaches them", "bold"))
    for each in shared[:_MOST_LISTED]:
        names = [answers.all_reached(each.rows)] if each.everywhere else [t.plain for t in _named(each.rows, folder)]
        yield from (_indented(name, width) for name in names)
        yield from (_indented(f"  {line}", width) for line in _first(list(map(wording.cause, each.causes))))
    if left := sum(len(each.causes) for each in shared[_MOST_LISTED:]):
        yield _indented(f"and {wording.count(left, 'more cause')}, which --format json has", width)


def _uncovered(functions: Sequence[Code], width: int) -> Iterator[RenderableType]:
    if functions:
        yield from ("", literal(answers.uncovered(functions), "bold"))
        yield from (_indented(line, width) for line in _first(list(map(wording.place, functions)), _MOST_LISTED))


def _commands(lines: Sequence[str]) -> Iterator[RenderableType]:
    if lines:
        yield from ("", literal(f"To measure {'it' if len(lines) == 1 else 'one'} again", "bold"))
        # The terminal wraps these itself, so that a copy of one is still a single line.
        yield from (Text(f"  {line}", no_wrap=True, overflow="ignore") for line in _first(lines))


def _named(rows: Sequence[Row], folder: str) -> list[Text]:
    return [literal(name, "bold") for name in _first([row.name.removeprefix(folder) for row in rows])]


def _first(lines: Sequence[str], most: int = _MOST_NAMED) -> list[str]:
    return [*lines[:most], *filter(None, [wording.more(len(lines) - most)])]


def _indented(line: str, width: int, style: str = "") -> Text:
    """Its own indent is kept, and its later lines get a deeper one."""
    indent = "  " * (1 + line.startswith("  "))
    parts = textwrap.wrap(literal(line).plain.lstrip(), max(width - len(indent) - 2, 1), break_on_hyphens=False)
    return Text(indent + f"\n{indent}  ".join(parts), style)


def _shared_folder(names: Sequence[str]) -> str:
    """The folder or file that begins every pytest id, with its separator."""
    if not all("::" in name for name in names):
        return ""
    shared = re.match(r"[^\[]*(/|::)", os.path.commonprefix(list(names)))  # noqa: RUF071
    return shared[0] if shared else ""
