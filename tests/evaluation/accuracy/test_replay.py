import json
import random
from collections import Counter

import pytest

from bench_core.judge import paired
from bench_core.project.policy import Policy
from evaluation.accuracy import replay
from evaluation.accuracy.score import Share


def noisy(count, deviation, seed=0):
    rng = random.Random(seed)
    return [paired.Pair(1, rng.lognormvariate(0, deviation)) for _ in range(count)]


@pytest.mark.parametrize("looks", [(3, 5, 7), (3, 5, 7, 9, 12, 15, 20, 26, 34, 45, 60)])
def test_an_open_row_is_followed_to_the_last_look_however_few_pairs_were_recorded(monkeypatch, looks):
    monkeypatch.setattr(paired, "LOOKS", looks)
    drawn = replay.Supply({"wild": noisy(9, 0.5), "long": noisy(70, 0.5)}).draw(random.Random(1))
    found = replay.follow(drawn, Policy(0.001), 2.5)
    assert [each.pairs for each in found.values()] == [looks[-1]] * 2


def test_no_pair_comes_again_before_all_have_come_and_rows_share_their_swaps():
    pairs = [paired.Pair(1, 2 + index, threads=1) for index in range(9)]
    drawn = replay.Supply({"a": pairs, "b": pairs}).draw(random.Random(1))
    assert drawn["a"] == drawn["b"]
    assert Counter(max(pair.base, pair.head) for pair in drawn["a"][:9]) == dict.fromkeys(range(2, 11), 1)
    assert {(pair.base == 1, pair.threads) for pair in drawn["a"]} == {(True, 1), (False, -1)}


def test_a_few_reached_rows_and_the_rest_spend_the_whole_error_rate_between_them():
    groups = replay.Scenario(0.05, reached=2, share=0.8).groups(list("abcdefghij"), random.Random(1))
    assert [(len(names), rows) for names, rows in groups] == [(2, 2.5), (8, pytest.approx(40))]
    assert sorted(name for names, _ in groups for name in names) == list("abcdefghij")


def test_a_slowdown_is_found_and_a_judge_that_flags_noise_is_caught(monkeypatch):
    recorded = {name: noisy(20, 0.01, seed) for seed, name in enumerate("abcd")}
    sound = replay.outcome(recorded, replay.Scenario(0.05), 0.3, 20, seed=1)
    assert (sound.alarms, sound.found) == (Share(0, 20), Share(4, 4))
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
