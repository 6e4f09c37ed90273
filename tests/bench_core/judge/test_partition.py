import math
from itertools import pairwise

import numpy as np
import pytest

from bench_core.judge.partition import best_cuts
from tests.programs import require_module


def signal(seed, length):
    rng = np.random.default_rng(seed)
    jumps = rng.normal(0, 3, length) * (rng.random(length) < rng.choice([0, 0.01, 0.05, 0.3]))
    return jumps.cumsum() + rng.standard_t(4, length)


def trying_every_cut(values, penalty, min_length):
    best = {0: (0.0, [0])}
    for end in range(min_length, len(values) + 1):
        best[end] = min(
            (total + values[start:end].var() * (end - start) + penalty, [*bounds, end])
            for start, (total, bounds) in best.items()
            if end - start >= min_length
        )
    return best[len(values)][1]


@pytest.mark.parametrize(("length", "min_length"), [(3, 3), (7, 3), (74, 3), (75, 3), (76, 1), (150, 3), (160, 5)])
def test_the_cuts_are_the_best_of_all(length, min_length):
    values = signal(length, length)
    assert best_cuts(values, 6.0, min_length) == trying_every_cut(values, 6.0, min_length)


def test_the_cuts_of_long_series_are_those_of_ruptures():
    require_module("ruptures")
    from ruptures import KernelCPD

    for seed in range(200):
        values = signal(seed, 6 + 4 * seed)
        penalty = 3 * math.log(len(values))
        theirs = KernelCPD(kernel="linear", min_size=3).fit(values).predict(pen=penalty)
        assert best_cuts(values, penalty, 3) == [0, *theirs], seed


def test_no_stretch_is_too_short_however_much_it_would_save():
    values = np.zeros(200)
    values[[0, 74, 75, 199]] = 1000
    assert min(end - start for start, end in pairwise(best_cuts(values, 1.0, 3))) == 3
