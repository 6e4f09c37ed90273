"""The verdict on a metric whose two values are taken at their word, however they were measured."""

from bench_core.metrics import Metric
from bench_core.records import MetricChange, MetricVerdict


def judge_exact(metric: Metric, base: float, head: float, threshold: float) -> MetricChange:
    """`same` up to the threshold and the metric's least change. Zero and negative values are judged like any other."""
    change = metric.change(base, head)
    # The factor keeps a change of exactly the threshold inside it.
    if abs(head - base) <= metric.slack(base, head, threshold) * (1 + 1e-12):
        verdict = MetricVerdict.SAME
    else:
        verdict = MetricVerdict.BETTER if metric.is_better(base, head) else MetricVerdict.WORSE
    return MetricChange(unit=metric.unit, base=base, head=head, change=change, low=change, high=change, verdict=verdict)
