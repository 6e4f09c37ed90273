import random

import pytest

from bench_core import BenchError, Shard
from bench_core.analysis.shards import merge, shard_names
from bench_core.records import Code
from tests.stored import make_comparison, make_row


def dealt(names, count, costs):
    return [shard_names(names, index, count, costs) for index in range(1, count + 1)]


def suite(chance):
    return [f"f{file}.py::t{test}" for file in range(chance.randint(1, 12)) for test in range(chance.randint(1, 20))]


@pytest.mark.parametrize("seed", range(20))
def test_each_benchmark_is_dealt_once_and_evenly_whatever_order_a_shard_collects_in(seed):
    chance = random.Random(seed)
    names, count = suite(chance), chance.randint(1, 8)
    costs = {name: chance.lognormvariate(0, 1) for name in names}
    for known in (costs, {name: chance.choice([0, 1, 5]) for name in [*names[::3], "gone"]}):
        shards = [shard_names(chance.sample(names, len(names)), i + 1, count, known) for i in range(count)]
        assert sorted(name for shard in shards for name in shard) == sorted(names)
    loads = [sum(costs[name] for name in shard) for shard in dealt(names, count, costs)]
    assert max(loads) - min(loads) <= max(costs.values())
    assert dealt(names, count, {}) == [set(sorted(names)[start::count]) for start in range(count)]


def test_a_dear_benchmark_gets_a_shard_to_itself():
    costs = {"f.py::a": 1, "f.py::b": 1, "f.py::c": 3, "f.py::d": 1}
    assert dealt(costs, 2, costs) == [{"f.py::c"}, {"f.py::a", "f.py::b", "f.py::d"}]


def test_a_file_is_spread_even_if_cost_alone_would_keep_it_together():
    costs = {"a.py::x": 1.3, "b.py::x": 1.2, "b.py::y": 1.1, "a.py::y": 1.0}
    assert dealt(costs, 2, costs) == [{"a.py::x", "b.py::y"}, {"b.py::x", "a.py::y"}]


def test_a_new_benchmark_is_taken_to_cost_what_its_neighbours_do():
    costs = {"dear.py::old": 10, "cheap.py::a": 1, "cheap.py::b": 1, "cheap.py::c": 1, "cheap.py::d": 1}
    assert [len(shard) for shard in dealt([*costs, "dear.py::new"], 2, costs)] == [3, 3]


def shards(*parts, rows):
    """Each part is its rows' names, and the functions that they do not run: a letter each."""
    return {
        f"{index}.json": make_comparison(
            rows=[make_row(name) for name in names],
            uncovered=[Code(function=name, file="lib.py") for name in uncovered],
            shard=Shard(index=index, count=len(parts), rows=rows),
        )
        for index, (names, uncovered) in enumerate(parts, 1)
    }


def test_a_function_is_uncovered_only_if_no_shard_runs_it():
    merged = merge(shards(("", ""), ("a", "fgh"), ("b", "hgk"), rows=2))
    assert [code.function for code in merged.uncovered] == ["g", "h"]
    assert merge(shards(("", ""), rows=0)).uncovered == ()


@pytest.mark.parametrize(
    ("second", "sign"), [("b", "1.json and 2.json both have 'b'"), ("", "they hold 2 benchmarks, and the suite has 3")]
)
def test_shards_that_were_dealt_differently_are_refused(second, sign):
    with pytest.raises(BenchError, match=f"dealt differently: {sign}. Give each the same --costs"):
        merge(shards(("ab", ""), (second, ""), rows=3))
