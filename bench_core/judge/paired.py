"""Verdicts from process pairs.

A process can be off for its whole life, so the sampling unit is the pair: each gives one log ratio. A row's
variance over its pairs is shrunk towards the suite's, as in a moderated t-test, and the rows are looked at
only after the numbers of pairs in `LOOKS`. Each row is tested on its pairs' means, and on their median turns, which
are steadier on a machine whose speed flickers.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scipy import special

from bench_core.judge.blocks import Blocks, time_per_call
from bench_core.judge.verdict import Estimate, verdict
from bench_core.project.policy import Policy
from bench_core.records import Verdict

LOOKS = (3, 5, 7, 9, 12, 15, 20, 26, 34, 45, 60)
OWED_PAIRS = 15
"""A row that looks flagged gets up to this many, whatever the budget. Past them, only a promising row goes on."""
# The chance of any false flag in a comparison, if noise were normal. Its heavy tails need the margin.
_FAMILY_ERROR_RATE = 0.02

# The suite's typical variance counts for this many degrees of freedom. More would outvote a truly noisy row.
_PRIOR_FREEDOM = 3
# A small suite has little to lend, so these imagined rows vote too: for fine and for coarse pairs.
_ASSUMED_DEVIATIONS = {False: (0.02, 0.02), True: (0.08, 0.08)}
# Fresh processes do not redraw everything that differs between two trees, such as the layout of compiled code.
_SHARED_BIAS = 0.003
_FINE_BLOCKS = 3
_BLOCKS_FOR_A_MEDIAN = 8


@dataclass(frozen=True)
class Pair:
    """Seconds per call on each side. A coarse pair has too few blocks, or did not alternate them.

    In a `crowded` pair, other programs took cores from a benchmark that uses several. `threads` is 1 if head
    spreads its work over more threads or processes than base, and -1 if over fewer. `jitter` is the part of the log
    ratio that the median turn does not show: the machine's changes of speed, or a cost that only some blocks pay.
    """

    base: float
    head: float
    coarse: bool = False
    crowded: bool = False
    threads: int = 0
    jitter: float = 0.0

    @property
    def log_ratio(self) -> float:
        return math.log(self.base / self.head)


@dataclass(frozen=True)
class Judgement:
    """`base` and `head` are seconds per call, in exactly the ratio of the estimate.

    Of an unsure row, `suspect` says that it looks flagged, `unconfirmed` that it lacks only the repeat in fresh
    processes, and `crowded` that its verdict is withheld because the machine was too busy for its threads. One
    that is `leaning` is nearer a flag than `same`. One that is `promising` could be settled by the last look.
    """

    estimate: Estimate
    verdict: Verdict
    base: float
    head: float
    pairs: int
    unconfirmed: bool
    suspect: bool = False
    crowded: bool = False
    leaning: bool = False
    promising: bool = False

    @property
    def open(self) -> bool:
        """Whether more pairs would be of use."""
        most = LOOKS[2] if self.crowded else LOOKS[-1] if self.promising else min(OWED_PAIRS, LOOKS[-1])
        return self.verdict is Verdict.UNSURE and self.pairs < most


def pair(base: Blocks, head: Blocks, *, alternated: bool = True, crowded: bool = False, threads: int = 0) -> Pair:
    coarse = not alternated or len(head.seconds) < _FINE_BLOCKS
    found = Pair(time_per_call(base), time_per_call(head), coarse, crowded, threads)
    turns = [math.log(old / new) for old, new in zip(base.per_call, head.per_call, strict=False) if min(old, new) > 0]
    if coarse or len(turns) < _BLOCKS_FOR_A_MEDIAN:
        return found
    return replace(found, jitter=found.log_ratio - statistics.median(turns))


def next_look(pairs: int) -> int:
    return next(look for look in LOOKS if look > pairs)


def judge(
    evidence: Mapping[str, Sequence[Pair]], policy: Policy, rows: float | Mapping[str, float]
) -> dict[str, Judgement]:
    """Judge every benchmark that has reached a look. Each gets one part in `rows` of the chance of a false flag."""
    looked = {
        name: pairs[: max(look for look in LOOKS if look <= len(pairs))]
        for name, pairs in evidence.items()
        if len(pairs) >= LOOKS[0]
    }
    rows_of = {coarse: [p for p in looked.values() if _is_coarse(p) == coarse] for coarse in (False, True)}
    priors = {coarse: _prior([_ratios(pairs) for pairs in own], coarse) for coarse, own in rows_of.items()}
    steady_prior = _prior([_steady_ratios(pairs) for pairs in rows_of[False]], coarse=False)
    # The first look raises flags but reports none, so it spends none of the error rate.
    alpha = _FAMILY_ERROR_RATE / (len(LOOKS) - 1)
    parts = rows if isinstance(rows, Mapping) else dict.fromkeys(looked, rows)
    judgements = {}
    for name, pairs in looked.items():
        coarse, threshold, own_alpha = _is_coarse(pairs), policy.threshold_for(name), alpha / max(parts[name], 1)
        if coarse or not any(pair.jitter for pair in pairs):
            judgements[name] = _judge_one(pairs, _ratios(pairs), priors[coarse], threshold, own_alpha)
        else:
            judgements[name] = _either(
                _judge_one(pairs, _ratios(pairs), priors[coarse], threshold, own_alpha / 2),
                _judge_one(pairs, _steady_ratios(pairs), steady_prior, threshold, own_alpha / 2),
            )
    return judgements


def _ratios(pairs: Sequence[Pair]) -> list[float]:
    return [pair.log_ratio for pair in pairs]


def _steady_ratios(pairs: Sequence[Pair]) -> list[float]:
    return [pair.log_ratio - pair.jitter for pair in pairs]


def _either(by_mean: Judgement, by_median: Judgement) -> Judgement:
    """Medians miss a cost that only some blocks pay. So they never say `same`, and count only where the means agree."""
    mean, median = by_mean.estimate, by_median.estimate
    agree = mean.log_ratio * median.log_ratio > 0 and abs(mean.log_ratio - median.log_ratio) <= mean.margin(0.05)
    if by_mean.verdict is not Verdict.UNSURE or not agree:
        return by_mean
    return by_median if by_median.verdict in (Verdict.SLOWER, Verdict.FASTER) or by_median.leaning else by_mean


def _is_coarse(pairs: Sequence[Pair]) -> bool:
    return 2 * sum(pair.coarse for pair in pairs) > len(pairs)


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _prior(rows: Sequence[Sequence[float]], coarse: bool) -> float:
    """The typical variance between pairs. It uses the first look only, which no row was chosen for."""
    freedom = LOOKS[0] - 1
    median_share = float(special.chdtri(freedom, 0.5)) / freedom
    variances = [_variance(ratios[: LOOKS[0]]) / median_share for ratios in rows]
    return statistics.median([*variances, *(deviation**2 for deviation in _ASSUMED_DEVIATIONS[coarse])])


def _estimate(ratios: Sequence[float], prior: float) -> Estimate:
    """The mean, with a moderated standard error. From seven pairs on it is Yuen's, with a sixth off each end."""
    count, cut = len(ratios), len(ratios) // 6
    kept = sorted(ratios)[cut : count - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    freedom = len(kept) - 1
    variance = _variance(winsorized) * (count - 1) * count / (len(kept) * freedom)
    moderated = (freedom * variance + _PRIOR_FREEDOM * prior) / (freedom + _PRIOR_FREEDOM)
    return Estimate(statistics.fmean(kept), math.sqrt(moderated / count + _SHARED_BIAS**2), freedom + _PRIOR_FREEDOM)


def _judge_one(
    pairs: Sequence[Pair], ratios: Sequence[float], prior: float, threshold: float, alpha: float
) -> Judgement:
    estimate = _estimate(ratios, prior)
    found = verdict(estimate, threshold, alpha)
    unconfirmed = found in (Verdict.SLOWER, Verdict.FASTER) and not _confirmed(ratios, estimate, threshold)
    level = statistics.median(math.sqrt(pair.base * pair.head) for pair in pairs)
    half = math.exp(estimate.log_ratio / 2)
    crowded = _is_crowded(pairs, found, estimate)
    found = Verdict.UNSURE if unconfirmed or crowded else found
    size, limit, unsure = abs(estimate.log_ratio), math.log1p(threshold), found is Verdict.UNSURE
    return Judgement(
        estimate,
        found,
        level * half,
        level / half,
        len(pairs),
        unconfirmed,
        suspect=unsure and size > max(limit, estimate.margin(0.05)),
        crowded=crowded,
        leaning=unsure and size > max(limit / 2, estimate.margin(0.2)),
        promising=unsure and _may_settle(estimate, len(pairs), threshold, alpha),
    )


def _may_settle(estimate: Estimate, pairs: int, threshold: float, alpha: float) -> bool:
    """Whether the last look would give a verdict, if the estimate moved by half of what its pairs leave open."""
    scatter = math.sqrt(max(0.0, estimate.error**2 - _SHARED_BIAS**2))
    error = math.hypot(scatter * math.sqrt(pairs / LOOKS[-1]), _SHARED_BIAS)
    size = abs(estimate.log_ratio)
    ends = (Estimate(each, error, LOOKS[-1]) for each in (max(0.0, size - scatter / 2), size + scatter / 2))
    return any(verdict(end, threshold, alpha) is not Verdict.UNSURE for end in ends)


def _is_crowded(pairs: Sequence[Pair], found: Verdict, estimate: Estimate) -> bool:
    """A busy machine takes away what threads gain. So it can explain `same`, and a loss by the side with more."""
    if 2 * sum(pair.crowded for pair in pairs) <= len(pairs):
        return False
    return found is Verdict.SAME or statistics.median(pair.threads for pair in pairs) * estimate.log_ratio < 0


def _confirmed(ratios: Sequence[float], estimate: Estimate, threshold: float) -> bool:
    """Whether the pairs since the last look, which played no part in choosing this row, show the change too."""
    earlier = max((look for look in LOOKS if look < len(ratios)), default=None)
    if earlier is None:
        return False
    return math.copysign(1, estimate.log_ratio) * statistics.median(ratios[earlier:]) > math.log1p(threshold) / 2
