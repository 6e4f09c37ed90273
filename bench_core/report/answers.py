"""A comparison's headline, counts and reach, in words."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from bench_core.analysis.headlines import FLAGS, URGENCY, cannot_tell, headline, largest_unsure
from bench_core.analysis.moves import Kind, Move, all_moves
from bench_core.analysis.reach import reach_of
from bench_core.names import parts
from bench_core.records import Code, Comparison, Row, Verdict
from bench_core.wording import UNTOUCHED, count, percent

_MOST_METRICS = 2


def brief(comparison: Comparison, code: Callable[[str], str] = str) -> str:
    """For a title, such as `2 slower (1 muted), 1 faster, peak-memory worse in 3`. Metrics' names go through `code`."""
    counts, muted = comparison.reported, _muted(comparison)
    match headline(comparison):
        case Verdict.UNSURE if comparison.partial:
            return "cut short, with no clear change so far"
        case Verdict.UNSURE:
            return f"no clear change, {_doubts(comparison, code)}"
        case Verdict.SAME:
            return "no change"
        case Verdict.INCOMPARABLE:
            return "nothing could be compared"
    flags = [f"{counts[v]:,} {v}{muted.get(v, '')}" for v in FLAGS if counts[v]]
    for kind in (Kind.WORSE, Kind.BETTER):
        if found := _moves(comparison, kind):
            flags.append(f"{_metrics(found, code)} {kind} in {_rows(found):,}{_muted_moves(found)}")
    return ", ".join(flags)


def sentence(comparison: Comparison) -> str:
    """For the top of a page, such as `2 benchmarks got slower, and 1 failed`."""
    counts, lead = comparison.reported, headline(comparison)
    match lead:
        case Verdict.UNSURE:
            return _undecided(comparison)
        case Verdict.SAME:
            return "No change past the threshold"
        case Verdict.INCOMPARABLE:
            return "Nothing could be compared"
        case Kind():
            return _got(_moves(comparison, lead))
    failed, worse = counts[Verdict.FAILED], _moves(comparison, Kind.WORSE)
    also = f", and {failed} failed" if failed and lead is Verdict.SLOWER else ""
    what = "failed" if lead is Verdict.FAILED else f"got {lead}"
    opening = f"{count(counts[lead], 'benchmark')} {what}{also}{_muted(comparison).get(lead, '')}"
    return f"{opening}; {_got(worse)}" if worse else opening


def moved(comparison: Comparison) -> list[str]:
    """Such as `peak-memory got worse in 2 benchmarks`, and the same for what got better."""
    return [_got(found) for kind in (Kind.WORSE, Kind.BETTER) if (found := _moves(comparison, kind))]


def tally(counts: Mapping[Verdict, int] | Mapping[str, int]) -> str:
    """Such as `43 benchmarks: 1 slower, 0 faster, 2 unsure, 9 same, 31 untouched`."""
    always, found = (Verdict.SLOWER, Verdict.FASTER, Verdict.UNSURE), Counter[str](dict(counts.items()))
    told = [f"{found[word]:,} {word}" for word in (*URGENCY, UNTOUCHED) if word in always or found[word]]
    return f"{count(found.total(), 'benchmark')}: {', '.join(told)}"


def reach(comparison: Comparison) -> str | None:
    """Such as `The change reaches 12 of 135 benchmarks.`, if that was worked out."""
    found = reach_of(comparison)
    if found is None:
        return None
    unknown = f", and may reach {found.unknown:,} more" if found.unknown else ""
    total = count(found.traced + found.unknown, "benchmark")
    surprises = f" Tracing did not find the cause of {count(found.surprises, 'flagged benchmark')}."
    return f"The change reaches {found.reached:,} of {total}{unknown}." + surprises * bool(found.surprises)


def all_reached(rows: Sequence[Row]) -> str:
    return "Both reached benchmarks" if len(rows) == 2 else f"All {len(rows):,} reached benchmarks"


def uncovered(functions: Sequence[Code]) -> str:
    """What comes before a list of them."""
    these = "this changed function" if len(functions) == 1 else f"these {len(functions):,} changed functions"
    return f"No compared benchmark runs {these}"


def _moves(comparison: Comparison, kind: Kind) -> list[Move]:
    return [move for move in all_moves(comparison.rows) if move.kind is kind]


def _got(found: Sequence[Move]) -> str:
    return f"{_metrics(found, str)} got {found[0].kind} in {count(_rows(found), 'benchmark')}{_muted_moves(found)}"


def _undecided(comparison: Comparison) -> str:
    opening = "Cannot tell" if cannot_tell(comparison) else "No change found"
    answer = f"{opening}, with {_doubts(comparison, str)}"
    if largest := largest_unsure(comparison):
        name = parts(largest.name)
        answer += f". The largest is {name.own}{name.parameters}, at {percent(largest.change)}"
    return answer


def _doubts(comparison: Comparison, code: Callable[[str], str]) -> str:
    unsure, doubtful = comparison.reported[Verdict.UNSURE], _moves(comparison, Kind.DOUBTFUL)
    told = [f"{unsure:,} unsure"] if unsure or not doubtful else []
    return " and ".join([*told, f"{_metrics(doubtful, code)} in doubt in {_rows(doubtful):,}"] if doubtful else told)


def _metrics(found: Sequence[Move], code: Callable[[str], str]) -> str:
    names = sorted({move.name for move in found})
    if len(names) > _MOST_METRICS:
        return count(len(names), "metric")
    return " and ".join(map(code, names))


def _rows(found: Sequence[Move]) -> int:
    return len({(move.row.name, move.row.unit) for move in found})


def _muted_moves(found: Sequence[Move]) -> str:
    muted = _rows([move for move in found if move.row.muted])
    return f" ({muted:,} muted)" if muted else ""


def _muted(comparison: Comparison) -> dict[Verdict, str]:
    found = Counter(row.reported for row in comparison.rows if row.muted)
    return {verdict: f" ({amount:,} muted)" for verdict, amount in found.items()}
