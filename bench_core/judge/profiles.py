"""From both sides' sampled stacks to the functions behind a change of time, and to a profile small enough to store."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bench_core.judge.hotspots import Function, hotspots
from bench_core.records import MAX_DEPTH, MAX_FRAMES, MAX_STACKS, Code, Hotspot, Profile, Stack

Frames = tuple[Function, ...]
"""Outermost first. It is empty where no Python function ran, as in a compiled target."""

_NO_FUNCTION, _SMALL = Function(None, "(compiled code and the calling loop)"), Function(None, "(other)")
_LEAST_DRAWN = 0.001
# One function's speed against the others' differs by about this much between equal processes.
_UNSTEADY = 0.03
# The standard errors by which a function must move to be named. One that the change touched is more likely to.
_ERRORS_IF_TOUCHED, _ERRORS = 2.0, 3.0


@dataclass(frozen=True)
class Sampled:
    """One side. `batches` are consecutive stretches of its `samples`, by weight, and `seconds` is its measured call."""

    batches: Sequence[Mapping[Frames, float]]
    samples: int
    seconds: float

    @cached_property
    def stacks(self) -> dict[Frames, float]:
        """The seconds of one call. They add up to `seconds`."""
        scale = self.seconds / sum(sum(batch.values()) for batch in self.batches)
        found: dict[Frames, float] = defaultdict(float)
        for batch in self.batches:
            for frames, weight in batch.items():
                found[frames] += weight * scale
        return dict(found)


@dataclass(frozen=True)
class Suspects:
    """Of the project's `own` functions: those `touched`, those of `one_side` only, and `users` of a changed name."""

    own: Collection[Function]
    touched: Collection[Function] = ()
    one_side: Collection[Function] = ()
    users: Collection[Function] = ()

    def owner(self, frames: Frames) -> Function | None:
        """Who answers for a stack's time: the nearest function that its author changed, or else could change."""
        own = [each for each in frames if each in self.own]
        if any(each in self.touched for each in own):
            own = [each for each in own if each in self.touched or each in self.users]
        return (own or frames)[-1] if frames else None

    def host(self, frames: Frames) -> Function | None:
        """Its owner among the functions that both sides have."""
        return self.owner(tuple(each for each in frames if each in self.own and each not in self.one_side))


def behind(base: Sampled, head: Sampled, suspects: Suspects, error: float) -> tuple[Hotspot, ...]:
    """The hotspots of the change from `base.seconds` to `head.seconds`, whose standard error is `error`."""
    change = head.seconds - base.seconds
    fast, slow = (base, head) if change > 0 else (head, base)
    owners = {frames: suspects.owner(frames) for frames in {**base.stacks, **head.stacks}}
    less, more = _by_owner(fast.stacks, owners), _by_owner(slow.stacks, owners)
    errors = [_errors(side, owners) for side in (fast, slow)]
    moves, noise = {}, {}
    for each in {**less, **more}:
        moves[each] = more[each] - less[each]
        # An error in the measured change stretches every function that both sides run.
        spread = math.hypot(errors[0][each], errors[1][each], error * min(less[each], more[each]) / slow.seconds)
        noise[each] = spread * (_ERRORS_IF_TOUCHED if each in suspects.touched else _ERRORS)
    clear = {each: move for each, move in moves.items() if abs(move) > noise[each]}
    # Where nothing is beyond doubt, a touched function that holds most of the change is still the place to look.
    likely = {each: move for each, move in moves.items() if each in suspects.touched and move > abs(change) / 2}
    stacks = {**fast.stacks, **slow.stacks}
    hosts = {owners[frames]: suspects.host(frames) for frames in sorted(stacks, key=stacks.__getitem__)}
    grown = net_growth(clear, noise, hosts) or net_growth(clear | likely, {}, hosts)
    sides = {each: less[each] for each in grown}, {each: less[each] + move for each, move in grown.items()}
    return hotspots(*sides, change) if change > 0 else hotspots(sides[1], sides[0], change)


def _by_owner(stacks: Mapping[Frames, float], owners: Mapping[Frames, Function | None]) -> dict[Function, float]:
    found: dict[Function, float] = defaultdict(float)
    for frames, amount in stacks.items():
        if owner := owners[frames]:
            found[owner] += amount
    return found


def _errors(side: Sampled, owners: Mapping[Frames, Function | None]) -> dict[Function, float]:
    """The standard error of each function's seconds: by the count of samples, or by the batches if they vary more."""
    batches = [(_by_owner(batch, owners), total) for batch in side.batches if (total := sum(batch.values()))]
    found: dict[Function, float] = defaultdict(float)
    for function, seconds in _by_owner(side.stacks, owners).items():
        share = min(1.0, seconds / side.seconds)
        shares = [amounts[function] / total for amounts, total in batches]
        scatter = statistics.variance(shares) / len(shares) if len(shares) > 1 else 0.0
        variance = max(scatter, share * (1 - share) / side.samples) + (_UNSTEADY * share * (1 - share)) ** 2
        found[function] = math.sqrt(variance) * side.seconds
    return found


def net_growth(
    moves: Mapping[Function, float], noise: Mapping[Function, float], hosts: Mapping[Function | None, Function | None]
) -> dict[Function, float]:
    """What grew, less the work that only moved, as when a function is renamed or a part of it gets its own name."""
    grown = {}
    for function, move in moves.items():
        kin = [each for each in moves if hosts[each] == hosts[function]]
        net = sum(moves[each] for each in kin)
        if move > 0 and net > max(noise.get(each, 0.0) for each in kin if each == function or moves[each] < 0):
            grown[function] = move * net / sum(max(0.0, moves[each]) for each in kin)
    return grown


def profile(base: Sampled, head: Sampled, line: Callable[[Function], int | None]) -> Profile:
    """Both sides' stacks. Those too small or too deep to keep count towards their callers, so the totals hold."""
    weights: dict[Frames, float] = defaultdict(float)
    for side in (base, head):
        for frames, seconds in side.stacks.items():
            for depth in range(1, min(len(frames), MAX_DEPTH) + 1):
                weights[frames[:depth]] += seconds / side.seconds
    ranked = sorted(weights, key=lambda frames: (-weights[frames], len(frames)))
    kept = {frames for frames in ranked[: min(MAX_STACKS, MAX_FRAMES) - 2] if weights[frames] >= 2 * _LEAST_DRAWN}
    folded: dict[Frames, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for index, side in enumerate((base, head)):
        for frames, seconds in side.stacks.items():
            callers = (frames[:depth] for depth in range(min(len(frames), MAX_DEPTH), 0, -1))
            shown = next((each for each in callers if each in kept), (_SMALL if frames else _NO_FUNCTION,))
            folded[shown][index] += seconds
    functions = {each: index for index, each in enumerate({each: None for frames in folded for each in frames})}
    return Profile(
        frames=tuple(Code(function=each.name, file=each.file, line=line(each)) for each in functions),
        stacks=tuple(
            Stack(frames=tuple(functions[each] for each in frames), base=old, head=new)
            for frames, (old, new) in folded.items()
        ),
    )
