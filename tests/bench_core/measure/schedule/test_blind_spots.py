"""Changes that short, quiet samples would miss, on simulated workers."""

import random
from dataclasses import replace

import pytest

from bench_core.measure import results
from bench_core.measure.harness.protocol import Outcome, Target, Timing
from bench_core.measure.schedule.clocks import on_one_clock
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.plan import Earlier, Plan, Sample
from bench_core.records import Status
from tests.bench_core.measure.schedule.simulated import Simulation


def every(period, seconds, share, phase=0):
    """The head spends `share` of its usual time again, all at once on every `period`th call."""
    return lambda name, side, pair, call: seconds * (1 + share * period * (side == "head" and call % period == phase))


@pytest.mark.parametrize("seconds", [2e-4, 0.001, 0.005])
@pytest.mark.parametrize(("period", "phase"), [(50, 0), (137, 60), (200, 0), (200, 1), (200, 7)])
def test_a_cost_as_rare_as_every_200th_call_is_counted_at_its_true_size(seconds, period, phase):
    row = Simulation(every(period, seconds, 0.3, phase)).row()
    assert (row.verdict, row.change) == ("slower", pytest.approx(1 / 1.3 - 1, abs=0.02))


@pytest.mark.parametrize(("seconds", "watched"), [(1e-4, 1000), (0.005, 200), (0.05, 20), (1.0, 3)])
def test_a_row_says_how_many_calls_were_watched_and_a_cost_that_rare_is_never_same(seconds, watched):
    quiet = Simulation(lambda *_: seconds).row()
    assert (quiet.verdict, quiet.notes) == ("same", ())
    assert quiet.watched == pytest.approx(watched, rel=0.05)
    assert Simulation(every(quiet.watched, seconds, 1.0)).row().verdict != "same"


def test_only_the_first_pair_pays_for_the_watch():
    machine = Simulation(lambda *_: 0.005)
    machine.row()
    assert sum(calls for side, calls in machine.turns if side == "head") == 201 + 21 + 21


def test_a_slow_round_that_pedantic_cannot_wait_for_again_leaves_the_row_unsure():
    row = Simulation(every(20, 0.01, 0.5), Target(rounds=30)).row()
    assert (row.verdict, row.watched) == ("unsure", 19)
    assert "head process had one slow moment" in row.notes[0]


@pytest.mark.parametrize("deviation", [0.005, 0.05])
def test_state_that_grows_is_timed_for_as_long_as_a_plain_run(deviation):
    noise = random.Random(0)

    class Noisy(Simulation):
        def timing(self, side, calls, seconds, probe):
            return super().timing(side, calls, seconds * noise.lognormvariate(0, deviation), probe)

    row = Noisy(lambda name, side, pair, call: 1e-4 * (1 + 6e-5 * call * (side == "head"))).row()
    # In a second the head makes n calls, where 1e-4 * (n + 3e-5 * n * n) = 1. So n is 8,054, against 10,000.
    assert (row.verdict, row.change) == ("slower", pytest.approx(0.8054 - 1, abs=0.02))
    assert "as long as a plain run" in row.notes[0]


class Threads(Simulation):
    """Each call is 4 ms of work. On the `split` sides two threads share it, if the machine has the cores free."""

    def __init__(self, split, busy):
        super().__init__(lambda *_: 0.004)
        self.split, self.busy = split, busy

    def is_busy(self):
        return self.busy(self.now)

    def timing(self, side, calls, seconds, probe):
        wall = 2 * seconds if self.is_busy() else seconds
        if side not in self.split:
            return Timing(wall, wall, cpu=seconds, alone=seconds, unqueued=seconds)
        wall = wall if self.is_busy() else seconds / 2
        return Timing(wall, wall, cpu=seconds / 2, helpers=seconds / 2)


@pytest.mark.parametrize("split", [["base"], ["head"], ["base", "head"]])
def test_on_a_machine_with_no_free_core_threads_get_no_verdict(split):
    row = Threads(split, lambda now: True).row()
    assert (row.verdict, row.change, row.clock) == ("unsure", pytest.approx(0), "wall")
    assert "other programs had the cores" in row.notes[0]


@pytest.mark.parametrize(("split", "verdict", "change"), [(["base"], "slower", -0.5), (["head"], "faster", 1)])
def test_threads_are_timed_between_bursts_of_load(split, verdict, change):
    row = Threads(split, lambda now: now % 3 < 2).row()
    assert (row.verdict, row.change) == (verdict, pytest.approx(change, rel=0.15))


def test_one_thread_needs_no_free_core():
    row = Threads([], lambda now: True).row()
    assert (row.verdict, row.base, row.clock) == ("same", pytest.approx(250), "cpu")


@pytest.mark.parametrize(
    ("head", "clock", "seconds"),
    [
        (Timing(9, 9, alone=2, unqueued=3), "cpu", (1, 2)),
        (Timing(9, 9, unqueued=3), "unqueued", (1.5, 3)),
        (Timing(9, 9), "wall", (8, 9)),
    ],
)
def test_sides_that_were_sampled_apart_share_a_clock_too(head, clock, seconds):
    base = Simulation(lambda *_: 1.0).one()["base"]
    timings = {"base": Timing(8, 8, alone=1, unqueued=1.5), "head": head}
    samples = on_one_clock({side: replace(base, timings=(timing,)) for side, timing in timings.items()})
    assert [(sample.clock, *sample.blocks.seconds) for sample in samples.values()] == [(clock, s) for s in seconds]


class Allocating(Simulation):
    """The head takes 500 new pages in each call. Left alone, the allocator may return them, at 2 µs a fault."""

    def __init__(self, returned):
        super().__init__(lambda *_: 0.001)
        self.probe, self.returned = True, returned

    def timing(self, side, calls, seconds, probe):
        faults = 500 * calls * (side == "head" and (probe or (self.plan.plain_allocator and self.returned)))
        return Timing(seconds + 2e-6 * faults, seconds + 2e-6 * faults, faults=faults)


def test_page_faults_that_the_fixed_allocator_hides_are_timed_without_it():
    row = Allocating(returned=True).row()
    assert (row.verdict, row.change) == ("slower", pytest.approx(-0.5))
    assert "allocator left alone" in row.notes[0]


def test_memory_that_a_plain_run_reuses_keeps_the_quiet_allocator():
    machine = Allocating(returned=False)
    row = machine.row()
    assert (row.verdict, row.notes, machine.plan.plain_allocator) == ("same", (), False)


class Following(Simulation):
    """The benchmark reads what an earlier one wrote. Only the first pair has both, unless the plan asks."""

    def __init__(self, needs, without):
        super().__init__(lambda name, side, *_: (0.004 if side == "head" else 0.002) if self.has() else without)
        self.needs, self.without = needs, without

    def had(self):
        return self.plan.earlier if self.pairs else Earlier.FULL

    def has(self):
        return self.had() >= self.needs

    def amend(self, sample):
        failed = not self.has() and self.without == 1
        return replace(Sample(Outcome(Status.FAILED, "KeyError")) if failed else sample, earlier=self.had())


@pytest.mark.parametrize(
    ("needs", "without"),
    [(Earlier.SUITE, 1e-4), (Earlier.SUITE, 0.003), (Earlier.SUITE, 1), (Earlier.FULL, 1e-4), (Earlier.FULL, 1)],
)
def test_a_benchmark_gets_what_earlier_ones_leave_in_every_pair(needs, without):
    row = Following(needs, without).row()
    assert (row.verdict, row.change, row.notes) == ("slower", pytest.approx(-0.5), ())


def test_a_benchmark_that_needs_nothing_runs_alone_in_later_pairs():
    machine = Following(Earlier.NOTHING, 1)
    assert (machine.row().verdict, machine.plan) == ("slower", Plan(first=False, earlier=Earlier.NOTHING))


@pytest.mark.parametrize(
    "extra",
    [
        lambda side, pair, call: 0.5 * (side == "head" and call % 200 in (198, 199)),
        lambda side, pair, call: 1.0 * (side == "head" and call % 200 == 0) + 0.75 * (call == 2),
        lambda side, pair, call: (side == "head") * (0.3 * (call % 200 == 0) + 0.2 * (pair == 0 and call == 130)),
    ],
    ids=["in two calls", "after a warm-up", "beside a stall"],
)
def test_a_rare_cost_whose_period_is_misjudged_is_still_found(extra):
    assert Simulation(lambda name, side, pair, call: 0.005 + extra(side, pair, call)).row().verdict == "slower"


@pytest.mark.parametrize(
    ("target", "period", "flush", "verdict"), [(Target(rounds=30), 25, 0.5, "unsure"), (Target(), 100, 1.5, "slower")]
)
def test_work_that_is_only_put_off_is_never_faster(target, period, flush, verdict):
    def cost(name, side, pair, call):
        return 0.01 if side == "base" else 0.005 + flush * (call % period == 0)

    assert Simulation(cost, target).row().verdict == verdict


def test_state_that_grows_over_pedantic_rounds_is_found():
    row = Simulation(lambda _, side, pair, call: 0.1 * (1 + 0.004 * call * (side == "head")), Target(rounds=200)).row()
    assert (row.verdict, row.change) == ("slower", pytest.approx(1 / 1.4 - 1, abs=0.02))


def test_a_side_that_only_returns_an_iterator_is_not_faster():
    machine = Simulation(lambda name, side, pair, call: 0.001 if side == "base" else 1e-5)
    machine.timing = lambda side, calls, seconds, probe: Timing(seconds, seconds, lazy={"head": "map"}.get(side))
    evidence = Evidence()
    evidence.record(machine.one())
    assert results.row("one", evidence, None, 0.05).verdict == "incomparable"


def test_a_benchmark_follows_an_earlier_one_that_must_run_alone_if_it_needs_its_state():
    def prepared():
        return machine.pairs == 0 or machine.plan.exclusive

    machine = Simulation(lambda name, side, pair, call: 0.001 * (2 if side == "head" and prepared() else 1))
    machine.amend = lambda sample: replace(sample, unprepared=not prepared())
    assert machine.row().verdict == "slower"
