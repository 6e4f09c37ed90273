"""The `fixed` method: a change of the mean beyond ±threshold. It ignores noise, and is here to be compared with."""

from bench_core.judge.readings import Finding, Readings
from bench_core.judge.verdict import Estimate
from bench_core.records import Verdict


def judge_fixed(readings: Readings, threshold: float) -> Finding:
    change = Estimate(readings.gain, 0.0).change
    # Rounding keeps a change of exactly the threshold inside it.
    if round(abs(change), 12) <= threshold:
        return Finding(Verdict.SAME)
    return Finding(Verdict.FASTER if change > 0 else Verdict.SLOWER)
