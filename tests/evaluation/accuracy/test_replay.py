import json
import random
from collections import Counter
from itertools import islice, repeat

import pytest

from bench_core.judge import paired
from bench_core.project.policy import Policy
from evaluation.accuracy import replay
from evaluation.accuracy.score import Share


def noisy(count, deviation, seed=0):
    rng = random.Random(seed)
    return [paired.Pair(1, rng.lognormvariate(0, deviation)) for _ in range(count)]


@pytest.mark.parametrize("looks", [(3, 5, 7), (3, 5, 7, 9, 12, 15, 30, 80)])
def test_an_open_row_is_followed_to_the_last_look_however_few_pairs_were_recorded(monkeypatch, looks):
    monkeypatch.setattr(paired, "LOOKS", looks)
    monkeypatch.setattr(paired.Judgement, "open", property(lambda self: self.pairs < looks[-1]))
    drawn = replay.Supply({"short": noisy(9, 0.5), "long": noisy(70, 0.5)}).draw(random.Random(1))
    found = replay.follow(drawn, Policy(), reached=drawn)
    assert [each.pairs for each in found.values()] == [looks[-1]] * 2


def test_no_pair_comes_again_before_all_have_come_and_rows_share_their_swaps():
    pairs = [paired.Pair(1, 2 + index, threads=1) for index in range(9)]
    first, second = (
        list(islice(own, 30)) for own in replay.Supply({"a": pairs, "b": pairs}).draw(random.Random(1)).values()
    )
    assert first == second and first[:9] != first[9:18]
    assert Counter(max(pair.base, pair.head) for pair in first[:9]) == dict.fromkeys(range(2, 11), 1)
    assert {(pair.base == 1, pair.threads) for pair in first} == {(True, 1), (False, -1)}


def test_an_unreached_row_gets_one_pair_unless_that_looks_off():
    drawn = {name: repeat(paired.Pair(1, head)) for name, head in (("reached", 1), ("agrees", 1), ("off", 2))}
    found = replay.follow(drawn, Policy(), reached=["reached"])
    said = [(found[name].verdict, found[name].pairs > 1) for name in drawn]
    assert said == [("same", True), ("same", False), ("slower", True)]


def test_a_slowdown_is_found_and_a_judge_that_flags_noise_is_caught(monkeypatch):
    recorded = {name: noisy(20, 0.01, seed) for seed, name in enumerate("abcd")}
    sound = replay.outcome(recorded, replay.Scenario(0.05), 0.3, 20, seed=1)
    assert (sound.alarms, sound.found) == (Share(0, 20), Share(2, 2))
    judge = paired.judge
    monkeypatch.setattr(
        paired,
        "judge",
        lambda pairs, *rest: judge(
            {n: [paired.Pair(p.base, 2 * p.head) for p in own] for n, own in pairs.items()}, *rest
        ),
    )
    assert replay.outcome(recorded, replay.Scenario(0.05), 0.3, 20, seed=1).alarms == Share(20, 20)


def test_saved_samples_give_seconds_per_call_without_the_pairs_that_lack_a_side():
    def blocks(seconds):
        return {"calls": 20, "seconds": [seconds] * 4, "recurring": False, "whole": False}

    common = {"alternated": True, "crowded": False, "threads": 0, "base": blocks(20)}
    saved = json.loads(json.dumps({"benchmarks": {"a": [common | {"head": blocks(40)}, common]}}))
    assert replay.from_samples(saved) == {"a": [paired.Pair(1, 2)]}
