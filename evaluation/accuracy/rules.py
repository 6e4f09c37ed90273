"""Each rule, as a function from one recorded trial to a row, with at least a verdict, for each benchmark."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from evaluation.accuracy import repository
from evaluation.kept import Record

Rule = Callable[[Record], dict[str, dict[str, Any]]]
_Plain = dict[str, Any]


def ours(trial: Record) -> dict[str, dict[str, Any]]:
    """What the command said."""
    return repository.rows(trial)


def _on_plain_runs(rule: Callable[[_Plain, _Plain], str]) -> Rule:
    def verdicts(trial: Record) -> dict[str, dict[str, Any]]:
        base, head = trial["plain"]
        return {name: {"verdict": rule(base[name], head[name])} for name in base}

    return verdicts


def _direction(base: _Plain, head: _Plain) -> str:
    return "slower" if np.median(head["rounds"]) > np.median(base["rounds"]) else "faster"


def _rank_test(base: _Plain, head: _Plain) -> float:
    return float(stats.mannwhitneyu(base["rounds"], head["rounds"]).pvalue)


@_on_plain_runs
def fixed(base: _Plain, head: _Plain) -> str:
    """Mean Ops/s beyond ±5%."""
    change = base["mean"] / head["mean"] - 1
    return "slower" if change < -0.05 else "faster" if change > 0.05 else "same"


@_on_plain_runs
def asv(base: _Plain, head: _Plain) -> str:
    """Medians a factor of 1.1 apart, and a rank test under 0.002.

    With too few rounds to reach that, asv asks for disjoint 99% intervals, which are then the whole ranges.
    """
    old, new = base["rounds"], head["rounds"]
    if math.comb(min(len(old), 20) + min(len(new), 20), min(len(old), len(new), 20)) > 500:
        differ = _rank_test(base, head) < 0.002
    else:
        differ = max(old) < min(new) or max(new) < min(old)
    far = abs(math.log(np.median(new) / np.median(old))) > math.log(1.1)
    return _direction(base, head) if differ and far else "same"


@_on_plain_runs
def benchstat(base: _Plain, head: _Plain) -> str:
    """A rank test at 0.05, whatever the size."""
    return _direction(base, head) if _rank_test(base, head) <= 0.05 else "same"


RIVALS = {"Fixed ±5%": fixed, "asv": asv, "benchstat": benchstat}
