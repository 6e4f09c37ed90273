"""The verdict on a peak of memory, which most benchmarks repeat to the page in every process."""

from dataclasses import replace

from bench_core.judge.exact import judge_exact
from bench_core.judge.metrics import Judged, Values, by_difference, medians, stands_out
from bench_core.metrics import Metric
from bench_core.records import MetricVerdict

MOST_PASSES = 5
_ALPHA = 0.004
_PAGE = 4096
_VARIES = "It varies too much from one process to the next to tell."
_TOO_FINE = "The change is smaller than this kind of memory can be measured to."


def judge_memory(metric: Metric, values: Values, threshold: float, error: float = 0.0) -> Judged:
    """A flag needs every pass, and at least two. `error` is how far the method may be off, in bytes."""
    coarse = replace(metric, least=max(metric.least, error))
    seen = {judge_exact(coarse, base, head, threshold).verdict for base, head in values}

    def judged(found: MetricVerdict, *, suspect: bool = False) -> Judged:
        return Judged(by_difference(metric, values, found, least_margin=max(_PAGE, error)), suspect)

    if len(seen) == 1 and MetricVerdict.SAME not in seen:
        if len(values) > 1 and stands_out([head - base for base, head in values], _ALPHA):
            return judged(seen.pop())
        if len(values) < MOST_PASSES:
            return judged(MetricVerdict.UNSURE, suspect=True)
    if judge_exact(metric, *medians(values), threshold).verdict is MetricVerdict.SAME:
        return judged(MetricVerdict.SAME)
    if seen == {MetricVerdict.SAME}:
        return judged(MetricVerdict.UNSURE).noting(_TOO_FINE)
    return judged(MetricVerdict.UNSURE).noting(_VARIES)
