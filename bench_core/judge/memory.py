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
_IN_DOUBT = "The verdict depends on memory that the call may not have held at its peak."
_TOO_FINE = "The change is smaller than this kind of memory can be measured to."


def judge_memory(metric: Metric, values: Values, threshold: float, error: float = 0.0, floors: Values = ()) -> Judged:
    """A flag needs every pass, and at least two. `error` is how far the method may be off, in bytes.

    `floors` are the least that the `values` may truly be. A verdict has to hold for them too.
    """
    judged = _judge(metric, values, threshold, error)
    found = judged.change.verdict
    if not floors or floors == values or found is MetricVerdict.UNSURE:
        return judged
    (base, head), (least_base, least_head) = medians(values), medians(floors)
    if found is MetricVerdict.SAME:
        # Where the peaks are the same, the floors can only differ by what is in doubt.
        holds = abs((head - least_head) - (base - least_base)) <= max(error, metric.slack(base, head, threshold))
        doubt = max(_PAGE, error, base - least_base, head - least_head)
        judged = Judged(by_difference(metric, values, found, least_margin=doubt))
    else:
        holds = judge_exact(metric, least_base, least_head, threshold).verdict is found
    unsure = Judged(judged.change.replace(verdict=MetricVerdict.UNSURE, low=None, high=None))
    return judged if holds else unsure.noting(_IN_DOUBT)


def _judge(metric: Metric, values: Values, threshold: float, error: float) -> Judged:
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
