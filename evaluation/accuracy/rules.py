"""Each rule, as a function from one recorded trial to a verdict per benchmark."""

import math

import numpy as np
from scipy import stats

from bench_core.judge import paired
from bench_core.judge.blocks import Blocks
from bench_core.project.policy import Policy


def ours(trial):
    """What the command said."""
    return {row["name"]: row for row in trial["comparison"]["rows"]}


def ours_again(trial):
    """What today's judge says of the recorded samples."""
    evidence = {
        name: [paired.pair(_blocks(v["base"]), _blocks(v["head"]), alternated=v["alternated"]) for v in visits]
        for name, visits in trial["samples"]["benchmarks"].items()
    }
    return {
        name: {"verdict": found.verdict, "low": found.estimate.low, "high": found.estimate.high}
        for name, found in paired.judge(evidence, Policy(), len(evidence)).items()
    }


def _blocks(recorded):
    return Blocks(recorded["calls"], tuple(recorded["seconds"]), recorded["recurring"])


def _on_plain_runs(rule):
    def verdicts(trial):
        base, head = trial["plain"]
        return {name: {"verdict": rule(base[name], head[name])} for name in base}

    return verdicts


def _direction(base, head):
    return "slower" if np.median(head["rounds"]) > np.median(base["rounds"]) else "faster"


def _rank_test(base, head):
    return stats.mannwhitneyu(base["rounds"], head["rounds"]).pvalue


@_on_plain_runs
def fixed(base, head):
    """Mean Ops/s beyond ±5%."""
    change = base["mean"] / head["mean"] - 1
    return "slower" if change < -0.05 else "faster" if change > 0.05 else "same"


@_on_plain_runs
def asv(base, head):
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
def benchstat(base, head):
    """A rank test at 0.05, whatever the size."""
    return _direction(base, head) if _rank_test(base, head) <= 0.05 else "same"


RIVALS = {"Fixed ±5%": fixed, "asv": asv, "benchstat": benchstat}
