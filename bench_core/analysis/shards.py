"""One comparison split across jobs, and joined again."""

from collections.abc import Collection, Mapping

from bench_core.errors import BenchError
from bench_core.records import Comparison


def shard_names(names: Collection[str], index: int, count: int, costs: Mapping[str, float]) -> set[str]:
    """Part `index` of `count`, from 1. Neighbours by name cost about the same, so they are dealt out in turn."""
    return set(sorted(names)[index - 1 :: count])


def merge(parts: Mapping[str, Comparison]) -> Comparison:
    """Join all shards of one comparison, keyed by their files' names.

    Each shard was judged with the whole suite's row count, so the joined verdicts need no further correction.
    """
    first_file, first = next(iter(parts.items()))
    by_index: dict[int, str] = {}
    for file, part in parts.items():
        if part.shard is None:
            raise BenchError(f"{file} is not a shard; shards come from `bench compare --shard I/N`")
        for fact, value in _identity(part).items():
            if value != (other := _identity(first)[fact]):
                raise BenchError(f"{file} and {first_file} are not of one comparison: {fact} is {value} and {other}")
        if part.shard.index in by_index:
            raise BenchError(f"{file} and {by_index[part.shard.index]} are both shard {part.shard.index}")
        by_index[part.shard.index] = file
    assert first.shard is not None
    if len(by_index) < first.shard.count:
        missing = next(index for index in range(1, first.shard.count + 1) if index not in by_index)
        raise BenchError(f"shard {missing}/{first.shard.count} is missing, so the comparison would be incomplete")

    rows = sorted((row for part in parts.values() for row in part.rows), key=lambda row: row.name)
    if not len(rows) == len({row.name for row in rows}) == first.shard.rows:
        raise BenchError("the shards did not collect the same benchmarks; give each the same pytest arguments")
    notes = [note for part in parts.values() for note in part.notes]
    if len({part.head.environment.cpu for part in parts.values()}) > 1:
        notes.append("The shards ran on different CPU models. Changes are sound; Ops/s differ from shard to shard.")
    partial = any(part.partial for part in parts.values())
    times = [part.time for part in parts.values() if part.time]
    return first.replace(
        rows=rows, notes=tuple(dict.fromkeys(notes)), shard=None, partial=partial, time=max(times, default=None)
    )


def _identity(part: Comparison) -> dict[str, object]:
    return {
        "the project": part.project,
        "the testbed": part.testbed,
        "the pull request": part.pr,
        "the base commit": part.base.commit,
        "the head commit": part.head.measured or part.head.commit,
        "`dirty`": part.head.dirty,
        "the threshold": part.threshold,
        "the number of shards": part.shard and part.shard.count,
        "the number of benchmarks": part.shard and part.shard.rows,
    }
