"""One comparison split across jobs, and joined again."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from bench_core.errors import BenchError
from bench_core.names import parts as name_parts
from bench_core.records import Code, Comparison

# Even a benchmark that is skipped has to be collected, and free ones must not pile up in one shard.
_LEAST_COST = 0.001


def shard_names(names: Collection[str], index: int, count: int, costs: Mapping[str, float]) -> set[str]:
    """Part `index` of `count`, from 1. It depends on nothing but the arguments, so all shards deal alike.

    The dearest benchmark goes first, to the shard that has least. What a shard has of the same file counts twice,
    because a change usually reaches a whole file, and those rows take the most pairs. A benchmark without a cost is
    taken for a typical one of its file, or else of the suite.
    """
    cost = _filled(names, costs)
    totals = [0.0] * count
    of_file: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * count)
    chosen = set()
    for name in sorted(cost, key=lambda name: (-cost[name], name)):
        near = of_file[_file(name)]
        _, shard = min((totals[each] + near[each], each) for each in range(count))
        totals[shard] += cost[name]
        near[shard] += cost[name]
        if shard == index - 1:
            chosen.add(name)
    return chosen


def _file(name: str) -> str:
    return name_parts(name).home


def _filled(names: Collection[str], costs: Mapping[str, float]) -> dict[str, float]:
    known = {name: max(costs[name], _LEAST_COST) for name in names if name in costs}
    by_file = defaultdict(list)
    for name, cost in known.items():
        by_file[_file(name)].append(cost)
    typical = {file: statistics.median(found) for file, found in by_file.items()}
    otherwise = statistics.median(known.values()) if known else 1.0
    return {name: known.get(name, typical.get(_file(name), otherwise)) for name in names}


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

    _require_each_once(parts, first.shard.rows)
    rows = sorted((row for part in parts.values() for row in part.rows), key=lambda row: row.name)
    notes = [note for part in parts.values() for note in part.notes]
    if len({part.head.environment.cpu for part in parts.values()}) > 1:
        notes.append("The shards ran on different CPU models. Changes are sound; Ops/s differ from shard to shard.")
    partial = any(part.partial for part in parts.values())
    times = [part.time for part in parts.values() if part.time]
    return first.replace(
        rows=rows,
        notes=tuple(dict.fromkeys(notes)),
        uncovered=_run_by_none(parts.values()),
        shard=None,
        partial=partial,
        time=max(times, default=None),
    )


def _require_each_once(parts: Mapping[str, Comparison], expected: int) -> None:
    found = Counter(row.name for part in parts.values() for row in part.rows)
    if twice := min((name for name in found if found[name] > 1), default=None):
        one, other, *_ = (file for file, part in parts.items() if any(row.name == twice for row in part.rows))
        sign = f"{one} and {other} both have {twice!r}"
    elif len(found) != expected:
        sign = f"they hold {len(found)} benchmarks, and the suite has {expected}"
    else:
        return
    raise BenchError(
        f"the shards were dealt differently: {sign}. Give each the same --costs file and the same arguments after --"
    )


def _run_by_none(parts: Collection[Comparison]) -> list[Code]:
    """Each shard lists the changed functions that its own rows do not run. One without rows has traced nothing."""
    lists = [part.uncovered for part in parts if part.rows]
    others = [set(each) for each in lists[1:]]
    return [code for code in lists[0] if all(code in each for each in others)] if lists else []


def _identity(part: Comparison) -> dict[str, object]:
    return {
        "the project": part.project,
        "the testbed": part.testbed,
        "the pull request": part.pr,
        "the base commit": part.base.commit,
        "the head commit": part.head.measured or part.head.commit,
        "`dirty`": part.head.dirty,
        "the threshold": part.threshold,
        "the list of pytest's arguments": list(part.arguments),
        "the number of shards": part.shard and part.shard.count,
        "the number of benchmarks": part.shard and part.shard.rows,
    }
