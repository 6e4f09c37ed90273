"""The Markdown that leads from a verdict to the code: hotspots, causes, and what no benchmark runs."""

from collections.abc import Iterable, Iterator, Sequence

from bench_core import wording
from bench_core.analysis import moves
from bench_core.analysis.reach import shared_causes
from bench_core.records import Cause, Code, Hotspot, Row
from bench_core.report import answers, gfm
from bench_core.report.links import Source

# So that no single row or note can crowd out the others.
MAX_TEXT = 400
MAX_NOTES = 5
_MAX_NAMES = 5
_MAX_LISTED = 10
_MAX_ADDRESS = 1000


def clip(text: str) -> str:
    """Shorten in the middle, since benchmark ids tend to differ at their ends."""
    half = MAX_TEXT // 2
    return text if len(text) <= MAX_TEXT else f"{text[:half]}…{text[-half:]}"


def code(text: str) -> str:
    return gfm.code(clip(text))


def prose(text: str) -> str:
    return gfm.prose(clip(text))


def linked(markdown: str, address: str | None) -> str:
    return gfm.linked(markdown, address) if address and len(address) <= _MAX_ADDRESS else markdown


def quantity(text: str) -> str:
    """A number and its unit, which comes from the result file."""
    number, space, unit = text.partition(" ")
    return number + space + gfm.prose(unit)


def names(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - _MAX_NAMES:,} more" if len(rows) > _MAX_NAMES else ""
    return ", ".join(code(row.name) for row in rows[:_MAX_NAMES]) + more


def bullets(lines: Iterable[str]) -> str:
    """A list inside the item that it is appended to."""
    return "".join(f"\n  - {line}" for line in lines if line)


def reasons(hotspots: Sequence[Hotspot], notes: Sequence[str], source: Source, unit: str | None = None) -> str:
    """Of a row's time or, with `unit`, of one of its metrics."""
    spots = (_hotspot(spot, source, unit) for spot in hotspots[:MAX_NOTES])
    return bullets((*spots, *map(prose, notes[:MAX_NOTES])))


def remarks(rows: Sequence[Row], room: float) -> Iterator[str]:
    sharing: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        for remark in moves.remarks(row):
            sharing.setdefault(remark, []).append(row)
    lines = [f"> {code(metric)} of {names(own)}: {prose(note)}" for (metric, note), own in sharing.items()]
    yield from (listed := within(lines[:_MAX_LISTED], room))
    if len(listed) < len(lines):
        yield f"> {wording.count(len(lines) - len(listed), 'note')} on metrics left out to fit."


def causes(rows: Sequence[Row], room: float) -> Iterator[str]:
    shared = shared_causes(rows)
    items = (
        f"- {answers.all_reached(each.rows) if each.everywhere else names(each.rows)}"
        + bullets([*map(_cause, each.causes[:MAX_NOTES]), wording.more(len(each.causes) - MAX_NOTES)])
        for each in shared[:_MAX_LISTED]
    )
    if listed := within(items, room):
        yield "How the change reaches them:"
        left = sum(len(each.causes) for each in shared[len(listed) :])
        yield "\n".join([*listed, *[f"- and {wording.count(left, 'more cause')}"] * bool(left)])


def uncovered(functions: Sequence[Code], source: Source, room: float) -> Iterator[str]:
    if functions:
        places = (linked(code(wording.place(f)), source.address(f.file, f.line)) for f in functions[:_MAX_LISTED])
        listed = within(places, room)
        rest = f"{', '.join(listed)} {wording.more(len(functions) - len(listed))}".rstrip()
        yield answers.uncovered(functions) + (f": {rest}." if listed else ".")


def commands(lines: Sequence[str], room: float) -> Iterator[str]:
    """A command is never shortened, which could undo its quoting."""
    if listed := within((f"- {gfm.code(line)}" for line in lines), room):
        yield "To measure one again:"
        left = wording.more(len(lines) - len(listed))
        yield "\n".join([*listed, *[f"- {left}"] * bool(left)])


def within(pieces: Iterable[str], room: float) -> list[str]:
    """The first pieces, as many as fit in `room` bytes with two between them."""
    kept = []
    for piece in pieces:
        room -= len(piece.encode()) + 2
        if room < 0:
            break
        kept.append(piece)
    return kept


def _hotspot(spot: Hotspot, source: Source, unit: str | None) -> str:
    def span(text: str, first: int, last: int) -> str:
        return linked(text, source.address(spot.file, first, last, spot.side))

    return f"{quantity(wording.growth(spot, unit))} in {code(wording.place(spot))}{wording.blame(spot, span)}"


def _cause(cause: Cause) -> str:
    return wording.cause(cause, code, prose)
