import random

import pytest

from bench_core.judge.blocks import Blocks
from bench_core.judge.first_call import FirstCall, judge_first_call
from bench_core.judge.memory import judge_memory
from bench_core.judge.metrics import noisy
from bench_core.measure.metrics.declared import gated
from bench_core.metrics import PEAK_MEMORY, Metric

MB = 1e6
RETURN = Metric("return", "reward", higher_is_better=True)


def said(judged):
    return judged.change.verdict, judged.suspect


@pytest.mark.parametrize(
    ("heads", "error", "expected"),
    [
        ([1.04], 0, ("same", False)),
        ([1.25], 0, ("unsure", True)),
        ([1.25, 1.25], 0, ("worse", False)),
        ([0.5, 0.5], 0, ("better", False)),
        ([1.25, 1.0], 0, ("same", False)),
        ([1.25, 2.0], 0, ("unsure", True)),
        ([1.25, 2.0, 1.0], 0, ("unsure", False)),
        ([1.25], 0.5 * MB, ("unsure", False)),
    ],
)
def test_a_flag_on_memory_needs_every_pass_and_at_least_two(heads, error, expected):
    assert said(judge_memory(PEAK_MEMORY, [(MB, head * MB) for head in heads], 0.05, error)) == expected


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [((5, 5), (5, 9), "unsure"), ((5, 9), (9, 9), "unsure"), ((5, 9), (5, 9), "same"), ((4, 8), (5, 10), "worse")],
)
def test_a_verdict_on_memory_holds_at_both_ends_of_its_range(base, head, verdict):
    floors, peaks = ([(old * MB, new * MB)] * 2 for old, new in zip(base, head, strict=True))
    change = judge_memory(PEAK_MEMORY, peaks, 0.05, floors=floors).change
    assert (change.verdict, bool(change.notes)) == (verdict, verdict == "unsure")


@pytest.mark.parametrize(
    ("extras", "expected"),
    [
        ([0.01], ("same", False)),
        ([0.5], ("unsure", True)),
        ([0.5] * 3, ("unsure", True)),
        ([0.5] * 5, ("worse", False)),
        ([0.5, 0, 0], ("unsure", False)),
        ([0, 0.5, 0], ("same", False)),
        ([0, 0, 0, 0.5, 0.5, 0.5, 0.5], ("same", False)),
    ],
)
def test_a_flag_on_the_first_call_needs_the_early_pairs_and_the_later_ones(extras, expected):
    assert said(judge_first_call([(FirstCall(0.001, 0), FirstCall(0.001, each)) for each in extras], 0.05)) == expected


def test_a_cost_that_comes_back_is_not_the_first_calls():
    assert FirstCall.of(5, 1, Blocks(1, (1, 1, 1, 1, 1))).extra == 4
    assert FirstCall.of(5, 1, Blocks(1, (1, 5, 1, 5, 1))).extra == 0


def test_noise_is_seldom_flagged_and_a_real_drop_is_found():
    rng = random.Random(0)

    def verdicts(level):
        trials = ([(rng.gauss(100, 10), rng.gauss(level, 10)) for _ in range(10)] for _ in range(200))
        return [noisy(RETURN, values, 0.05, 0.002).change.verdict for values in trials]

    assert sum(each in ("worse", "better") for each in verdicts(100)) <= 2
    assert verdicts(50).count("worse") >= 196


@pytest.mark.parametrize(("head", "verdict"), [(-900, "worse"), (-50, "better"), (50, "better"), (-200, "same")])
def test_a_negative_number_is_judged_by_its_difference(head, verdict):
    change = noisy(RETURN, [(-200 + n, head - n) for n in (0, 1, -1, 2, -2)], 0.05, 0.002).change
    assert (change.verdict, change.base, change.head, change.change) == (verdict, -200, head, None)


@pytest.mark.parametrize(
    "values",
    [
        [(200, 200), (200, 9), (200, 9)],
        [(200, 200)] * 10 + [(200, 9)] * 2,
        [(200, 200)] * 59 + [(200, 9)],
        [(0, 0)] * 5 + [(0, 500)],
    ],
)
def test_a_number_that_collapses_for_some_seeds_is_a_suspect_and_says_so(values):
    judged = noisy(RETURN, values, 0.25, 0.002)
    assert said(judged) == ("unsure", True)
    assert f"In {sum(base != head for base, head in values)} of {len(values)} pairs" in judged.change.notes[0]


def test_one_stall_does_not_move_a_rate():
    judged = noisy(Metric("frames", "frames/s", higher_is_better=True), [(200, 200)] * 6 + [(200, 9)], 0.05, 0.002)
    assert (said(judged), judged.change.notes) == (("same", False), ())


@pytest.mark.parametrize(("heads", "noted"), [((60, 130, 50, 70, 110), True), ((90, 160, 80, 100, 140), False)])
def test_an_unsure_number_that_the_gate_names_says_when_it_looks_worse(heads, noted):
    change = noisy(RETURN, list(zip((100, 80, 120, 90, 110), heads, strict=True)), 0.05, 0.002).change
    assert (change.verdict, change.notes) == ("unsure", ())
    assert bool(gated(RETURN, change, 0.05).notes) == noted
