import random

import pytest

from bench_core.judge.hotspots import Function
from bench_core.judge.profiles import Sampled, Suspects, behind, profile
from bench_core.records import MAX_DEPTH, MAX_STACKS


def functions(names):
    """Capitals stand for a library's."""
    return tuple(Function("<library>" if name.isupper() else "lib.py", name) for name in names.split())


def side(stacks, samples=100_000):
    return Sampled([{functions(names): each for names, each in stacks.items()}], samples, sum(stacks.values()))


def named(base, head, *, touched="", one_side="", users="", error=0.0):
    own = {each for frames in (*base.stacks, *head.stacks) for each in frames if each.file == "lib.py"}
    suspects = Suspects(own, functions(touched), functions(one_side), functions(users))
    return {spot.function: pytest.approx(spot.share) for spot in behind(base, head, suspects, error)}


def test_a_librarys_time_goes_to_the_function_that_called_it_in_both_directions():
    fast, slow = side({"run a": 5, "run b SORT": 5}), side({"run a": 6, "run b SORT": 8})
    assert named(fast, slow) == named(slow, fast) == {"b": 0.75, "a": 0.25}


def test_a_touched_function_answers_for_the_untouched_ones_that_it_calls():
    base, head = side({"run a helper": 5, "run b helper": 5}), side({"run a helper": 5, "run b helper": 9})
    assert named(base, head) == {"helper": 1}
    assert named(base, head, touched="run b") == {"b": 1}
    assert named(base, head, touched="run b", users="helper") == {"helper": 1}


def test_work_that_only_got_another_name_is_not_blamed():
    base, head = side({"run old": 50, "run b": 5}), side({"run new": 50, "run b": 9})
    assert named(base, head, touched="run old new b", one_side="old new") == {"b": 1}


def test_a_large_function_that_moved_within_its_noise_is_not_named():
    base, head = {"big": 1000, "other": 1000, "small": 0.1}, {"big": 1060, "other": 990, "small": 50.1}
    assert named(side(base, samples=1000), side(head, samples=1000)) == {"small": 0.5}


@pytest.mark.parametrize("seed", range(20))
def test_shares_never_add_up_to_more_than_the_change(seed):
    rng = random.Random(seed)
    base, head = (side({f"run {name}": rng.expovariate(1) for name in "abcdef"}) for _ in range(2))
    spots = behind(base, head, Suspects(functions("run a b c d e f")), 0.0)
    shares = [(spot.head - spot.base) / (head.seconds - base.seconds) for spot in spots]
    assert shares == pytest.approx([spot.share for spot in spots])
    assert 0 < sum(shares) <= 1 + 1e-9


def test_a_profile_is_bounded_and_keeps_each_sides_time():
    wide = {f"run f{number} g{number}": 1 + number / 1000 for number in range(2000)}
    deep = " ".join(f"d{number}" for number in range(200))
    base, head = side({**wide, "": 100, "rare": 0.01}), side({**wide, deep: 900})
    drawn = profile(base, head, lambda _: 1)
    assert len(drawn.stacks) <= MAX_STACKS
    assert sum(stack.base for stack in drawn.stacks) == pytest.approx(base.seconds)
    assert sum(stack.head for stack in drawn.stacks) == pytest.approx(head.seconds)
    deepest = max(drawn.stacks, key=lambda stack: len(stack.frames))
    assert [drawn.frames[each].function for each in deepest.frames] == deep.split()[:MAX_DEPTH]
    assert (deepest.base, deepest.head) == pytest.approx((0, 900))
