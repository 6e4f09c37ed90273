"""How many calls make a block, and how many blocks make a sample.

Each function calls `take(calls)` to run one block on every side, and returns how many of the last blocks count.
"""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from bench_core.judge.blocks import CYCLE, Blocks, time_per_call, trend, watched
from bench_core.measure.harness.protocol import Target
from bench_core.measure.schedule.plan import LONGEST_SHARE, Plan

BLOCK_SECONDS = 0.004
_SHORTEST_SAMPLE = 0.02
# A screen goes on for up to so many times that, or for three blocks, while its sides are this far apart.
_LONGEST_SCREEN, _SCREEN_AGREES = 25, 0.04
# It spends no more than this share of `max_time` on a warm-up.
_SCREEN_WARM_UP = 0.2
# Where a cycle would take longer than the first, a sample spends the second in its place.
_LONGEST_CYCLE, _SLOW_SAMPLE = 4.0, 2.5
_LONGEST_PEDANTIC_SAMPLE = 0.5
_LEAST_BLOCKS, _LEAST_PEDANTIC_ROUNDS = 3, 5
_SIZES = tuple(size for size in range(1, CYCLE + 1) if CYCLE % size == 0)
# The first pair watches this many calls for a rare cost if they take up to 5 ms, with room for a slow moment.
_WATCHED_CALLS, _LONGEST_WATCHED_CALL = 200, 0.0075
# A side may be the quicker one only because it puts work off, so its calls count even if the other's take this long.
_LONGEST_OTHER_CALL = 0.025
# It also goes on while a trend could add this much, as a log, to the mean of a plain run.
_MOST_UNSEEN_GROWTH = 0.22


@dataclass(frozen=True)
class Cost:
    """A block on its slowest side: seconds in the calls, and seconds with set-up and interruptions.

    `timed` is what each side's timer read.
    """

    calls: float
    whole: float
    timed: Mapping[str, float]


Take = Callable[[int], Cost]


def common(targets: Sequence[Target]) -> Target:
    """If the sides ask for different `pedantic` counts, the smaller keeps a consumable input from running out."""
    counted = [target for target in targets if target.rounds is not None]
    if not counted:
        return targets[0]
    return replace(
        min(counted, key=lambda target: target.rounds or 1),
        warmup_rounds=min(target.warmup_rounds for target in counted),
        iterations=min(target.iterations for target in counted),
    )


def automatic(take: Take, target: Target, plan: Plan) -> int:
    """Grow blocks to `BLOCK_SECONDS`, then time whole cycles, or whole periods of a rare cost."""
    wanted = max(_SHORTEST_SAMPLE, target.max_time * (1 if plan.full_length else plan.share))
    take(1)  # The first call pays for imports, caches and compilation.
    warming_calls, warming_time = target.warmup, target.max_time * (_SCREEN_WARM_UP if plan.screen else 1)
    calls = 1
    costs: list[Cost] = []
    while not (_screened(calls, costs) if plan.screen else _enough(calls, costs, wanted, plan)):
        cost = take(calls)
        costs.append(cost)
        warming_calls, warming_time = warming_calls - calls, warming_time - cost.whole
        if len(costs) <= _LEAST_BLOCKS and cost.calls < BLOCK_SECONDS / 3:
            calls, costs = _block_size(calls * min(100, BLOCK_SECONDS / max(cost.calls, 1e-9))), []
        elif warming_calls > 0 and warming_time > 0:
            costs = []
    if plan.first:
        goal = len(costs)
        _rule_out_growth(take, target, calls, costs)
        _wait_for_repeat(take, target, calls, costs, goal)
    return len(costs)


def _screened(calls: int, costs: Sequence[Cost]) -> bool:
    spent = sum(max(cost.whole, BLOCK_SECONDS / 4) for cost in costs)
    if spent < _SHORTEST_SAMPLE:
        return False
    times = [time_per_call(Blocks(calls, tuple(cost.timed[side] for cost in costs))) for side in costs[-1].timed]
    agrees = min(times) <= 0 or math.log(max(times) / min(times)) <= _SCREEN_AGREES
    return agrees or (spent >= _LONGEST_SCREEN * _SHORTEST_SAMPLE and len(costs) >= _LEAST_BLOCKS)


def _enough(calls: int, costs: Sequence[Cost], wanted: float, plan: Plan) -> bool:
    seconds = [cost.calls for cost in costs]
    spent, done = sum(seconds), calls * len(seconds)
    if len(seconds) < 2 or max(spent, len(seconds) * BLOCK_SECONDS / 4) < wanted:
        return False
    if done < _least_calls(_quickest(costs) / calls, plan):
        return False
    if plan.period:
        return done % plan.period < calls
    if spent >= max(wanted, _SLOW_SAMPLE) and _too_slow_for_cycles(calls, seconds):
        return True
    may_stop_mid_cycle = calls == 1 and not (plan.first or plan.recurring or plan.full_length)
    return len(seconds) >= _LEAST_BLOCKS and (may_stop_mid_cycle or done % CYCLE == 0)


def _least_calls(fastest_call: float, plan: Plan) -> int:
    if plan.first and fastest_call <= _LONGEST_WATCHED_CALL:
        # With one side alive at a time, the second only repeats the first, so it cannot wait for a repeat of its own.
        return _WATCHED_CALLS * (2 if plan.exclusive else 1)
    return max(plan.period or 0, plan.least_calls)


def _quickest(costs: Sequence[Cost]) -> float:
    """The shortest block, on the quicker side if the slower one's calls are not too long."""
    cost = min(costs, key=lambda cost: cost.calls)
    least, most = min(cost.timed.values()), max(cost.timed.values())
    return cost.calls * least / most if most > 0 and cost.calls <= _LONGEST_OTHER_CALL else cost.calls


def _rule_out_growth(take: Take, target: Target, calls: int, costs: list[Cost]) -> None:
    """State that grows with each call costs little in a short sample, and much in a plain run of `max_time`."""
    step = -(-CYCLE // calls)
    while (spent := sum(cost.calls for cost in costs)) < target.max_time:
        if not _may_grow(costs, target.max_time / spent):
            return
        costs += [take(calls) for _ in range(step * max(1, len(costs) // 4 // step))]


def _may_grow(costs: Sequence[Cost], times_longer: float, *, if_too_few: bool = False) -> bool:
    if len(sides := list(costs[-1].timed)) != 2:
        return False
    found = trend(*([cost.timed[side] for cost in costs] for side in sides))
    return found.most_growth(times_longer) >= _MOST_UNSEEN_GROWTH if found else if_too_few


def _wait_for_repeat(take: Take, target: Target, calls: int, costs: list[Cost], goal: int) -> None:
    """One slow block may be a one-off or a rare cost. Going on for `goal` blocks after it tells which."""
    while len(costs) < 2 * goal:
        if all(watched([cost.timed[side] for cost in costs]) >= goal for side in costs[-1].timed):
            return
        seconds = [cost.calls for cost in costs]
        slow = _too_slow_for_cycles(calls, seconds)
        if slow and sum(seconds) >= 2 * _SLOW_SAMPLE + target.max_time * LONGEST_SHARE:
            return
        costs += [take(calls) for _ in range(1 if slow else -(-CYCLE // calls))]


def _too_slow_for_cycles(calls: int, seconds: Sequence[float]) -> bool:
    """Going by all blocks but the slowest tenth, so that the spikes which a cycle is to catch do not rule it out."""
    usual = statistics.fmean(sorted(seconds)[: -max(1, len(seconds) // 10)])
    return usual / calls * CYCLE > _LONGEST_CYCLE


def pedantic(take: Take, target: Target, plan: Plan) -> int:
    """Run the rounds asked for, and never more. Unless the plan wants them all, stop early when they take long."""
    rounds, calls = target.rounds or 1, target.iterations
    for _ in range(target.warmup_rounds):
        take(calls)
    wanted, spent, fastest = _LONGEST_PEDANTIC_SAMPLE * plan.share / LONGEST_SHARE, 0.0, float("inf")
    costs: list[Cost] = []
    for done in range(1, rounds):
        costs.append(take(calls))
        if plan.screen and not plan.every_round and done > 1 and _screened(calls, costs):
            return done
        whole = costs[-1].whole
        spent, fastest = spent + whole, min(fastest, whole / calls)
        # Twice the watch, since there is no waiting for a repeat here.
        least = max(_LEAST_PEDANTIC_ROUNDS, (2 if plan.first else 1) * _least_calls(fastest, plan) / calls)
        if done < least or spent < wanted or plan.every_round or plan.full_length:
            continue
        if not (plan.first and spent < _LONGEST_CYCLE and _may_grow(costs, rounds / done, if_too_few=True)):
            return done
    take(calls)
    return rounds


def _block_size(ideal: float) -> int:
    """The nearest size below that is a whole number of cycles, or divides one."""
    return int(ideal // CYCLE) * CYCLE or max(size for size in _SIZES if size <= ideal)
