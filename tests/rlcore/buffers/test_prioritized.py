import math

import numpy as np
import pytest
import torch

from rlcore.buffers import PrioritizedSampler, ReplayBuffer, TensorStorage
from rlcore.buffers._tree import MassTree


def prioritized(priorities, capacity=None, *, alpha=1, beta=1, eps=0):
    sampler = PrioritizedSampler(alpha=alpha, beta=beta, eps=eps)
    buffer = ReplayBuffer(TensorStorage(capacity or len(priorities)), sampler, seed=0)
    buffer.update_priority(buffer.extend(torch.zeros(len(priorities))), priorities)
    return buffer


def weights(buffer):
    _, info = buffer.sample(2000, return_info=True)
    found = dict(zip(info["index"].tolist(), info["weight"].tolist(), strict=True))
    return [found.get(slot) for slot in range(len(buffer))]


def shares(buffer):
    _, info = buffer.sample(40_000, return_info=True)
    return (info["index"].bincount(minlength=len(buffer)) / 40_000).tolist()


def test_draws_follow_the_masses_and_weights_undo_them():
    buffer = prioritized([1, 4, 9, 16], alpha=0.5, beta=0.5)
    assert shares(buffer) == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)
    assert weights(buffer) == pytest.approx([1, 2**-0.5, 3**-0.5, 0.5])
    buffer.sampler.beta = 1
    assert weights(buffer) == pytest.approx([1, 1 / 2, 1 / 3, 1 / 4])


def test_a_new_item_gets_the_greatest_mass_raised_to_alpha_once():
    buffer = prioritized([16], capacity=4, alpha=0.5)
    buffer.add(torch.tensor(0.0))
    assert shares(buffer) == pytest.approx([0.5, 0.5], abs=0.01)


def test_the_greatest_mass_falls_when_its_item_is_overwritten():
    buffer = prioritized([100, 2, 4])
    buffer.add(torch.tensor(0.0))
    assert weights(buffer) == [0.5, 1, 0.5]


def test_a_write_larger_than_the_ring_resets_every_priority():
    buffer = prioritized([100, 2, 4])
    buffer.extend(torch.zeros(7))
    assert weights(buffer) == [1, 1, 1]


def test_td_errors_are_taken_as_a_loss_gives_them():
    buffer = prioritized([1, 1, 1])
    errors = torch.tensor([[9.0], [-2.0], [4.0]], dtype=torch.bfloat16, requires_grad=True)
    buffer.update_priority(torch.tensor([2, 1, 2], dtype=torch.int32), errors)
    buffer.update_priority([], [])
    assert weights(buffer) == [1, 0.5, 0.25]
    buffer.update_priority([0, 1], 8)
    assert weights(buffer) == [0.5, 0.5, 1]


def test_a_zero_priority_is_drawn_only_thanks_to_eps():
    assert weights(prioritized([0, 2, 4])) == [None, 1, 0.5]
    assert weights(prioritized([0, 1], eps=1)) == [1, 0.5]
    with pytest.raises(ValueError, match="every priority is zero"):
        prioritized([0, 0]).sample(1)


@pytest.mark.parametrize(
    ("index", "priority", "error", "message"),
    [
        ([0, 1], [5, math.nan], ValueError, "must be finite"),
        ([0, 1], [5, -math.inf], ValueError, "must be finite"),
        ([0, 1], [1e308, 1e308], ValueError, "small enough to sum"),
        ([0, 2], [5, 5], IndexError, "index 2 is outside the buffer's 2 items"),
        ([0, -1], [5, 5], IndexError, "index -1"),
        ([0.0, 1.0], [5, 5], TypeError, "must hold integers"),
        ([0, 1], [5], ValueError, r"priority has shape \[1\], but index has \[2\]"),
    ],
)
def test_a_refused_update_changes_nothing(index, priority, error, message):
    buffer = prioritized([1, 2], capacity=9)
    with pytest.raises(error, match=message):
        buffer.update_priority(index, priority)
    assert weights(buffer) == [1, 0.5]


def test_priorities_that_no_sampler_uses_give_a_warning():
    buffer = ReplayBuffer(TensorStorage(2))
    with pytest.warns(UserWarning, match="ignores priorities") as caught:
        buffer.update_priority(buffer.add(torch.zeros(1)), 1.0)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("setting", [{"alpha": -1}, {"beta": math.nan}, {"eps": math.inf}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be finite and not negative"):
        PrioritizedSampler(**setting)


def test_a_million_draws_never_reach_an_empty_slot():
    buffer = prioritized(np.random.default_rng(0).random(100, np.float32), capacity=500)
    assert buffer.sample(1_000_000, return_info=True)[1]["index"].max() == 99


def test_the_ends_of_the_range_fall_on_slots_with_mass():
    tree = MassTree(500)
    tree.assign(np.array([3, 70, 99]), np.array([0.1, 0.2, 0.3]))
    assert tree.draw(np.array([0, tree.total, tree.total * 1.01]), 1.0)[0].tolist() == [3, 99, 99]


@pytest.mark.parametrize("capacity", [1, 7, 8, 9, 64, 65, 513, 5000])
def test_the_tree_agrees_with_a_plain_array_through_updates(capacity):
    rng, tree, plain = np.random.default_rng(capacity), MassTree(capacity), np.zeros(capacity)
    for count in (1, 3, 300, 2 * capacity, 5):
        slots, masses = rng.integers(capacity, size=count), rng.integers(0, 9, count).astype(float)
        masses[-1] = 3
        tree.assign(slots, masses)
        for slot, mass in zip(slots, masses, strict=True):
            plain[slot] = mass
        assert (tree.total, tree.greatest) == (plain.sum(), plain.max())
        points = np.arange(0, plain.sum(), 0.5)
        found, weights = tree.draw(points, 1.0)
        assert np.array_equal(found, np.searchsorted(plain.cumsum(), points, side="right"))
        assert np.array_equal(weights, (plain[plain > 0].min() / plain[found]).astype(np.float32))
