"""Verdicts on a suite that was not measured in lock step: the best method that each benchmark allows."""

from collections.abc import Mapping

from bench_core.judge.files import ALLOWED, judge_files
from bench_core.judge.history import MIN_RUNS, History, Key, Past, judge_history, summarise
from bench_core.judge.readings import Finding, Readings
from bench_core.judge.verdict import Estimate, verdict
from bench_core.project.policy import Policy
from bench_core.records import Method, Verdict

_ALPHA = 0.05


def row_alpha(rows: int) -> float:
    """One row's share of the chance of a false flag in a comparison."""
    return _ALPHA / max(rows, 1)


def judge_unpaired(
    suite: Mapping[Key, Readings], history: History, policy: Policy
) -> tuple[Method, dict[Key, Finding]]:
    """By the `history` method for benchmarks that have enough of it, and by `files` for the rest."""
    pasts, alpha = summarise(history, suite), row_alpha(len(suite))
    method = Method.HISTORY if pasts else Method.FILES
    return method, {
        key: _judge(readings, pasts.get(key), method, policy.threshold_for(key[0]), alpha)
        for key, readings in suite.items()
    }


def _judge(readings: Readings, past: Past | None, method: Method, threshold: float, alpha: float) -> Finding:
    if readings.metric.exact:
        estimate = Estimate(readings.gain, 0.0)
        return Finding(verdict(estimate, threshold, alpha), estimate)
    if readings.base.single_round or readings.head.single_round:
        return Finding(Verdict.UNSURE, None, ("A single round cannot be told from a stall. Measure more rounds.",))
    if past:
        return judge_history(readings, past, threshold, alpha)
    found = judge_files(readings, threshold, alpha)
    if method is Method.FILES:
        return found
    note = f"It has fewer than {MIN_RUNS} runs of history, so {ALLOWED}."
    return Finding(found.verdict, found.estimate, (note, *found.notes))
