"""The verdict on what a benchmark's first call costs beyond a later one."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench_core.judge.blocks import Blocks
from bench_core.judge.metrics import PAIRS_TO_FLAG, PAIRS_TO_JUDGE, Judged, by_difference, medians, stands_out
from bench_core.metrics import FIRST_CALL
from bench_core.records import MetricVerdict

# One full garbage collection of a large process takes nearly this long, and a harmless edit can move it to any call.
_METRIC = replace(FIRST_CALL, least=0.1)
# One pair has no spread to go by, so its difference must be this many times the least that matters.
_LONE = 2.5
_ALPHA = 0.002
# Cold caches make a first call cost up to this many later ones more. That part grows with the call itself.
_COLD_CALLS = 3
_ONLY_ONCE = "Head's first process spent longer on it and later ones did not, as when code is compiled to a disk cache."
_ELSEWHERE = "It depends on which benchmarks ran before, so the cost has moved from one benchmark to another."


@dataclass(frozen=True)
class FirstCall:
    """In one process: the seconds of a `usual` call, and the `extra` seconds of the first."""

    usual: float
    extra: float

    @classmethod
    def of(cls, seconds: float, calls: int, later: Blocks) -> "FirstCall":
        """From the first block, of `calls` calls. A cost that comes back in `later` blocks is part of the time."""
        typical = statistics.median_low(later.seconds)
        recurring = max(0.0, sorted(later.seconds)[-2:][0] - typical)
        usual = typical / later.calls
        return cls(usual, max(0.0, seconds - usual * calls - recurring))


def judge_first_call(pairs: Sequence[tuple[FirstCall, FirstCall]], threshold: float) -> Judged:
    """A flag needs the first pairs, where most of the suite ran, and the later ones, which played no part in choosing.

    Later pairs run fewer benchmarks, so there a row may pay for an import that another pays for in the whole suite.
    """
    values = [(base.extra, head.extra) for base, head in pairs]
    added = [head.extra - base.extra - _explained_by_time(base, head) for base, head in pairs]
    slack = _METRIC.slack(*medians(values), threshold)
    early, overall = added[:PAIRS_TO_JUDGE], statistics.median(added)
    if len(pairs) < PAIRS_TO_JUDGE:
        off = min(added) > _LONE * slack or max(added) < -_LONE * slack
        return Judged(by_difference(_METRIC, values, MetricVerdict.UNSURE if off else MetricVerdict.SAME), off)
    sign = 1 if statistics.median(early) > 0 else -1
    if sign * statistics.median(early) > slack / 2 and sign * overall > slack:
        if len(pairs) >= PAIRS_TO_FLAG and stands_out(added, _ALPHA):
            return Judged(by_difference(_METRIC, values, MetricVerdict.WORSE if sign > 0 else MetricVerdict.BETTER))
        agreed = 3 * sum(sign * each > slack / 2 for each in added) >= 2 * len(added)
        return Judged(by_difference(_METRIC, values, MetricVerdict.UNSURE), agreed)
    if min(early) > _LONE * slack:
        return Judged(by_difference(_METRIC, values[:PAIRS_TO_JUDGE], MetricVerdict.UNSURE)).noting(_ELSEWHERE)
    if added[0] > max(_LONE * slack, values[0][0]):
        return Judged(by_difference(_METRIC, values[:1], MetricVerdict.UNSURE)).noting(_ONLY_ONCE)
    return Judged(by_difference(_METRIC, values[:PAIRS_TO_JUDGE], MetricVerdict.SAME))


def _explained_by_time(base: FirstCall, head: FirstCall) -> float:
    return min(base.extra, _COLD_CALLS * base.usual) * (head.usual / base.usual - 1) if base.usual > 0 else 0.0
