import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from tensordict import TensorDict, lazy_stack

from rlcore.buffers import EpochSampler, ReplayBuffer, TensorStorage, UniformSampler
from tests.rlcore.buffers.data import assert_same, assert_whole, every_sampler, every_storage, steps


def filled(count, sampler=None, capacity=None, **settings):
    buffer = ReplayBuffer(TensorStorage(capacity or count), sampler, **settings)
    buffer.extend(steps(range(count)))
    return buffer


@every_storage
@every_sampler
def test_a_sample_has_whole_items_with_their_index_and_weight(storage, sampler):
    buffer = ReplayBuffer(storage(20), sampler(), batch_size=6, seed=0)
    buffer.extend(steps(torch.arange(8).reshape(2, 4)))
    sample = buffer.sample()
    assert_whole(sample)
    assert len(sample) == 6
    torch.testing.assert_close(sample["index"], sample["number"])
    torch.testing.assert_close(sample["weight"], torch.ones(sample.batch_size))


@every_storage
@pytest.mark.parametrize("sizes", [(3, 3), (5, 1), (12,), (2, 14), (4, 0, 5), (10, 10), (1, 6, 2)])
def test_the_ring_keeps_the_latest_items_in_their_slots(storage, sizes):
    buffer, ring, written = ReplayBuffer(storage(5)), {}, 0
    for size in sizes:
        numbers = range(written, written + size)
        assert buffer.extend(steps(numbers)).tolist() == [number % 5 for number in numbers]
        ring |= {number % 5: number for number in numbers}
        written += size
        assert_same(buffer[:], steps([ring[slot] for slot in range(len(ring))]))


@every_storage
def test_add_stores_one_item_and_indexing_reads_it(storage):
    buffer = ReplayBuffer(storage(3))
    assert [buffer.add(steps(number)) for number in range(4)] == [0, 1, 2, 0]
    assert_same(buffer[0], steps(3))
    assert_same(buffer[-1], steps(2))
    assert_same(buffer[torch.tensor([[1], [0]])], steps([[1], [3]]))
    assert_same(buffer[:0], steps([]))
    with pytest.raises(IndexError, match="index 3 is outside the buffer's 3 items"):
        buffer[3]


@every_storage
def test_bare_tensors_come_back_bare(storage):
    buffer = ReplayBuffer(storage(10), batch_size=4)
    buffer.extend(torch.arange(6.0).reshape(3, 2))
    buffer.add(torch.tensor([6.0, 7.0]))
    sample, info = buffer.sample(return_info=True)
    torch.testing.assert_close(sample, torch.arange(8.0).reshape(4, 2)[info["index"]])
    assert info["weight"].tolist() == [1] * 4
    assert buffer.sample(7).shape == (7, 2)


@every_storage
def test_neither_a_write_nor_a_sample_shares_memory_with_the_buffer(storage):
    buffer, batch = ReplayBuffer(storage(4), batch_size=4), steps([1, 2])
    buffer.extend(batch)
    for handed_over in (batch, buffer.sample(), buffer[0], buffer[:]):
        handed_over.zero_()
    assert_same(buffer[:], steps([1, 2]))


def changed(key, value):
    return steps([7, 8]).set(key, value)


@every_storage
@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        (steps([7, 8]).exclude(("next", "reward")), ValueError, r"missing \('next', 'reward'\)"),
        (changed("other", torch.zeros(2)), ValueError, "unexpected 'other'"),
        (changed(("next", "reward"), torch.zeros(2)), ValueError, r"shape \[\] per item.*as \[1\]"),
        (changed(("next", "reward"), torch.zeros(2, 1).double()), TypeError, "float64.*as torch.float32"),
        (changed(("next", "reward"), torch.zeros(2, 1).to_sparse()), TypeError, "sparse"),
        (changed(("next", "reward"), torch.zeros(2, 1, device="meta")), NotImplementedError, "meta"),
        (changed("note", "text"), TypeError, "'note' is not a tensor"),
        (changed("weight", torch.ones(2)), ValueError, "rename yours"),
        (changed("index", torch.arange(2)), ValueError, r"exclude\('index'\) if a TorchRL buffer"),
        (steps(7), ValueError, "use add"),
        ([steps(7), 8], TypeError, "not int"),
        (torch.zeros(2), ValueError, "holds TensorDicts"),
        ({"number": torch.zeros(2)}, TypeError, "not dict"),
    ],
)
def test_a_refused_write_changes_nothing(storage, batch, error, message):
    buffer = ReplayBuffer(storage(3))
    buffer.extend(steps([0, 1, 2]))
    with pytest.raises(error, match=message):
        buffer.extend(batch)
    assert_same(buffer[:], steps([0, 1, 2]))
    assert buffer.add(steps(3)) == 0


def test_a_lazy_stack_whose_items_have_different_keys_is_refused():
    with pytest.raises(ValueError, match="differ"):
        ReplayBuffer(TensorStorage(3)).extend(lazy_stack([steps(0), steps(1).exclude("number")]))


def test_a_refused_or_empty_first_write_does_not_fix_the_layout():
    buffer = ReplayBuffer(TensorStorage(3))
    with pytest.raises(NotImplementedError):
        buffer.extend(torch.zeros(2, device="meta"))
    assert buffer.extend(torch.zeros(0, 4)).shape == (0,)
    buffer.extend(lazy_stack([steps(0), steps(1)]))
    assert_same(buffer[:], steps([0, 1]))


def test_a_sample_can_be_written_to_another_buffer():
    sample, other = filled(9).sample(4), ReplayBuffer(TensorStorage(4))
    other.extend(sample)
    assert_same(other[:], steps(sample["number"]))
    assert "index" in sample


def test_the_order_of_keys_does_not_matter():
    buffer = ReplayBuffer(TensorStorage(2))
    buffer.add(TensorDict(a=1, b=2))
    buffer.add(TensorDict(b=4, a=3))
    assert buffer[:]["a"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: ReplayBuffer(100), TypeError, "such as TensorStorage"),
        (lambda: ReplayBuffer(TensorStorage(1), UniformSampler), TypeError, r"such as UniformSampler\(\)"),
        (lambda: ReplayBuffer(TensorStorage(1), filled(1).sampler), ValueError, "already serves"),
        (lambda: TensorStorage(0), ValueError, "capacity must be at least 1"),
        (lambda: TensorStorage(2.5), TypeError, "capacity must be a whole number"),
        (lambda: filled(1, batch_size=0), ValueError, "batch_size must be at least 1"),
        (lambda: filled(1).sample(), ValueError, "no batch size"),
        (lambda: filled(0, capacity=1).sample(1), ValueError, "empty buffer"),
        (lambda: filled(2)[0, 1], TypeError, "one axis and no keys"),
        (lambda: filled(2)["number"], TypeError, r"as in buffer\[:\]\['number'\]"),
        (lambda: filled(1).add(steps([1])), ValueError, "use extend"),
        (lambda: filled(0, capacity=1).add(TensorDict()), ValueError, "no tensors"),
        (lambda: filled(2, EpochSampler(drop_last=True)).sample(3), ValueError, "cannot fill a batch of 3"),
    ],
)
def test_misuse_is_named(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


@every_sampler
def test_a_seed_repeats_the_samples(sampler):
    def drawn(seed):
        return filled(50, sampler(), seed=seed).sample(20)["index"].tolist()

    assert drawn(1) == drawn(1) != drawn(2)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        first, second = drawn(None), drawn(None)
        torch.manual_seed(0)
        assert drawn(None) == first != second


def test_uniform_draws_cover_the_filled_slots_evenly():
    counts = filled(4, capacity=100, seed=0).sample(8000)["index"].bincount()
    assert counts.tolist() == pytest.approx([2000] * 4, abs=160)


def test_iteration_with_replacement_does_not_end():
    assert len(list(itertools.islice(filled(2, batch_size=2), 10))) == 10


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [4, 4, 2]), (True, [4, 4])])
def test_each_pass_is_a_whole_epoch_in_a_new_order(drop_last, sizes):
    buffer = filled(10, EpochSampler(drop_last=drop_last), batch_size=4, seed=0)
    buffer.sample()
    epochs = [[batch["number"].tolist() for batch in buffer] for _ in range(2)]
    assert epochs[0] != epochs[1]
    for epoch in epochs:
        assert [len(batch) for batch in epoch] == sizes
        assert len(set(itertools.chain(*epoch))) == sum(sizes)


def test_a_pass_loses_nothing_to_other_draws():
    buffer, seen = filled(9, EpochSampler(), batch_size=3, seed=0), []
    for batch in itertools.islice(buffer, 10):
        seen += batch["number"].tolist()
        buffer.sample(2)
        assert len(list(buffer)) == 3
    assert sorted(seen) == list(range(9))


def test_a_pass_cannot_go_on_after_the_buffer_is_cleared():
    buffer = filled(9, EpochSampler(), batch_size=3)
    batches = iter(buffer)
    next(batches)
    buffer.clear()
    buffer.extend(steps([0]))
    with pytest.raises(RuntimeError, match="cleared in the middle"):
        next(batches)


def test_items_written_during_an_epoch_join_the_next():
    buffer = filled(4, EpochSampler(), capacity=6, seed=0)
    first = buffer.sample(2)["number"].tolist()
    buffer.extend(steps([4, 5]))
    assert sorted(first + buffer.sample(6)["number"].tolist()) == [0, 1, 2, 3]
    assert sorted(buffer.sample(6)["number"].tolist()) == [0, 1, 2, 3, 4, 5]


@every_sampler
def test_a_cleared_buffer_gives_only_new_items(sampler):
    buffer = filled(10, sampler())
    buffer.sample(2)
    buffer.clear()
    buffer.extend(steps([20, 21]))
    assert set(buffer.sample(50)["number"].flatten().tolist()) == {20, 21}


@every_sampler
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda buffer: pickle.loads(pickle.dumps(buffer))])
def test_a_copy_goes_on_like_its_original(sampler, duplicate):
    original = filled(6, sampler(), capacity=8)
    twin = duplicate(original)
    for buffer in (original, twin):
        buffer.extend(steps(range(6, 11)))
    assert_same(twin.sample(8), original.sample(8))


def test_a_reader_never_sees_half_a_write_of_another_thread():
    buffer, batches = filled(64), [steps(range(start, start + 64)) for start in (100, 200)]
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [buffer.extend(batch) for batch in batches * 100])
        samples = [buffer.sample(64) for _ in range(100)]
        writing.result()
    assert_whole(torch.cat(samples))


@pytest.mark.slow
def test_a_compiled_function_can_write_and_sample():
    buffer = ReplayBuffer(TensorStorage(2), batch_size=3)

    @torch.compile(backend="eager")
    def write_and_draw(data):
        buffer.extend(data + 1)
        return buffer.sample() * 2

    assert [write_and_draw(torch.full((2,), value)).tolist() for value in (0, 1)] == [[2] * 3, [4] * 3]
