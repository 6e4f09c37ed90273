"""How one benchmark is to be measured, and what one worker measured of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from bench_core.judge.blocks import Blocks, spikes
from bench_core.measure.harness.protocol import Outcome, Target, Timing

# The parts of a benchmark's `max_time`, 1 s by default, that a sample may spend on each side.
LONGEST_SHARE, SHORTEST_SHARE = 0.1, 0.04


class Earlier(IntEnum):
    """How much of the suite runs before a benchmark, so that it finds what those before it leave behind."""

    NOTHING = 0
    FILE = 1
    """One call of each earlier benchmark in its file."""
    SUITE = 2
    """One call of every earlier benchmark."""
    FULL = 3
    """The same, but those in its file make as many calls as when they were measured."""


@dataclass(frozen=True)
class Plan:
    """How to measure one benchmark. Its `first` pair looks for whatever the later ones must allow for."""

    first: bool = True
    screen: bool = False
    """One short sample, to check that a benchmark which the change does not reach has stayed as it was."""
    share: float = LONGEST_SHARE
    exclusive: bool = False
    earlier: Earlier = Earlier.FILE
    every_round: bool = False
    recurring: bool = False
    """Some calls in each cycle cost more than the rest."""
    period: int | None = None
    """The calls from one rare cost to the next."""
    least_calls: int = 0
    full_length: bool = False
    """Sample for as long as a plain run would."""
    plain_allocator: bool = False

    def after(self, samples: Mapping[str, "Sample"]) -> "Plan":
        """The plan for the next pair."""
        met = max(spikes(sample.blocks.seconds) for sample in samples.values() if sample.blocks)
        if not self.first:
            return replace(self, recurring=self.recurring and met > 0)
        period = max(sample.period or 0 for sample in samples.values())
        return replace(self, first=False, recurring=met > 1, period=period or self.period)


@dataclass(frozen=True)
class Sample:
    """One benchmark in one worker."""

    outcome: Outcome
    blocks: Blocks | None = None
    timings: tuple[Timing, ...] = ()
    """What `blocks` was made from."""
    first: Timing | None = None
    """The first block, with whatever is paid only once."""
    target: Target | None = None
    clock: str | None = None
    sizes: tuple[int, ...] = ()
    """The calls in every block that ran. Only the last ones count."""
    watched: int = 0
    """A cost paid once in this many calls, or more often, would have shown."""
    period: int | None = None
    probed_faults: float | None = None
    """Page faults per call while the allocator kept no memory."""
    helped: float = 0.0
    """The share of its CPU time that went to other threads and child processes."""
    crowded: bool = False
    """It had such helpers, while other programs took cores from them."""
    earlier: Earlier = Earlier.FULL
    unprepared: bool = False
    """An earlier benchmark of its file did not run, because that one needs its side to be alone."""
    busy_in_background: bool = False
    cut: bool = False
    """It ran fewer `pedantic` rounds than it asked for."""
    seconds: float = 0.0
    """Its share of the wall time."""

    def in_whole_periods(self, period: int | None) -> "Sample":
        """With only as many of its last blocks as meet a rare cost in the right proportion."""
        if not period or not self.blocks or (calls := self.blocks.calls * len(self.timings)) < period:
            return self
        keep = -(-(calls - calls % period) // self.blocks.calls)
        blocks = replace(self.blocks, seconds=self.blocks.seconds[-keep:], whole=True)
        return replace(self, blocks=blocks, timings=self.timings[-keep:])
