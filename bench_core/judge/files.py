"""The `files` method: two runs, and no history that could show how far runs differ by chance."""

import math

from bench_core.judge.readings import Finding, Readings
from bench_core.judge.verdict import Estimate, verdict
from bench_core.records import Verdict

ALLOWANCE = 0.07
"""The standard deviation assumed for the log ratio of two runs of the same code."""

ALLOWED = f"a standard deviation of {ALLOWANCE:.0%} is allowed for the noise between runs"

_UNSURE = "Two runs are too few to tell. A stored history or `bench compare` can settle it."


def judge_files(readings: Readings, threshold: float, alpha: float) -> Finding:
    estimate = Estimate(readings.gain, math.hypot(readings.spread, ALLOWANCE))
    found = verdict(estimate, threshold, alpha)
    return Finding(found, estimate, (_UNSURE,) if found is Verdict.UNSURE else ())


def least_flagged(alpha: float) -> tuple[float, float]:
    """The smallest changes for the worse and for the better that this method could flag."""
    least = Estimate(0.0, ALLOWANCE).margin(alpha)
    return math.expm1(-least), math.expm1(least)
