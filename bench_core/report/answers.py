"""A comparison's headline and counts, in words."""

from collections import Counter
from collections.abc import Mapping

from bench_core.analysis.headlines import FLAGS, URGENCY, headline
from bench_core.records import Comparison, Verdict
from bench_core.wording import count


def brief(comparison: Comparison) -> str:
    """For a title, such as `2 slower (1 muted), 1 faster`."""
    counts, muted = comparison.reported, _muted(comparison)
    match headline(comparison):
        case Verdict.UNSURE if comparison.partial:
            return "cut short, with no clear change so far"
        case Verdict.UNSURE:
            return f"no clear change, {counts[Verdict.UNSURE]:,} unsure"
        case Verdict.SAME:
            return "no change"
        case Verdict.INCOMPARABLE:
            return "nothing could be compared"
    return ", ".join(f"{counts[v]:,} {v}{muted.get(v, '')}" for v in FLAGS if counts[v])


def sentence(comparison: Comparison) -> str:
    """For the top of a page, such as `2 benchmarks got slower, and 1 failed`."""
    counts, lead = comparison.reported, headline(comparison)
    failed = counts[Verdict.FAILED]
    match lead:
        case Verdict.UNSURE:
            return f"No change found, with {counts[lead]:,} unsure"
        case Verdict.SAME:
            return "No change past the threshold"
        case Verdict.INCOMPARABLE:
            return "Nothing could be compared"
    also = f", and {failed} failed" if failed and lead is Verdict.SLOWER else ""
    what = "failed" if lead is Verdict.FAILED else f"got {lead}"
    return f"{count(counts[lead], 'benchmark')} {what}{also}{_muted(comparison).get(lead, '')}"


def tally(counts: Mapping[Verdict, int]) -> str:
    """Such as `43 benchmarks: 1 slower, 0 faster, 2 unsure, 40 same`."""
    always = (Verdict.SLOWER, Verdict.FASTER, Verdict.UNSURE)
    parts = [f"{counts[v]:,} {v}" for v in URGENCY if v in always or counts[v]]
    return f"{count(sum(counts.values()), 'benchmark')}: {', '.join(parts)}"


def _muted(comparison: Comparison) -> dict[Verdict, str]:
    found = Counter(row.reported for row in comparison.rows if row.muted)
    return {verdict: f" ({amount:,} muted)" for verdict, amount in found.items()}
