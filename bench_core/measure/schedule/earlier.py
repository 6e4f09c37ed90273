"""The benchmarks that run untimed before another, so that it finds what they leave: a fixture's state, a file."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from bench_core.measure.harness.protocol import Benchmark, Worker
from bench_core.measure.schedule.plan import Earlier, Plan


@dataclass(frozen=True)
class Entry:
    """One benchmark in a worker's queue.

    If it has a `plan` it is sampled, after as much as `earlier` says. If not, it runs untimed: once, or `in_full`.
    """

    name: str
    plan: Plan | None = None
    earlier: Earlier = Earlier.FULL
    in_full: bool = False


def suite_order(sides: Iterable[Mapping[str, Benchmark]]) -> dict[str, str | None]:
    """The file of each that is not independent, in the first side's order. A later side's own keep their place."""
    following: dict[str | None, list[str]] = {}
    files: dict[str, str | None] = {}
    first: list[str] | None = None
    for side in sides:
        benchmarks, last = {name: each for name, each in side.items() if not each.independent}, None
        for name, benchmark in benchmarks.items():
            if name in files:
                last = name
            elif first is not None:
                following.setdefault(last, []).append(name)
            files.setdefault(name, benchmark.file)
        first = list(benchmarks) if first is None else first
    order = [each for name in (None, *(first or ())) for each in (name, *following.get(name, ())) if each]
    return {name: files[name] for name in order}


def queue(files: Mapping[str, str | None], plans: Mapping[str, Plan], unfit: Collection[str]) -> Sequence[Entry]:
    """What to run for `plans`, in the order of `files`, and then the independent ones.

    Those that are `unfit` never run for another's sake.
    """
    names = [name for name in files if name in plans or name not in unfit]
    needed: dict[str, bool] = {}
    for_suite = Earlier.NOTHING
    for_file: dict[str | None, Earlier] = {}
    for name in reversed(names):
        wanted = for_file.get(files[name], Earlier.NOTHING)
        if name in plans:
            for_suite = max(for_suite, plans[name].earlier)
            for_file[files[name]] = max(wanted, plans[name].earlier)
        elif wanted >= Earlier.FILE or for_suite >= Earlier.SUITE:
            needed[name] = wanted is Earlier.FULL
    entries = []
    left_out: set[str | None] = set()
    shortened: set[str | None] = set()
    for name in names:
        file = files[name]
        if name in plans:
            had = Earlier.SUITE if file in shortened else Earlier.FULL
            had = Earlier.NOTHING if file in left_out else Earlier.FILE if left_out else had
            entries.append(Entry(name, plans[name], had))
        elif name in needed:
            entries.append(Entry(name, in_full=needed[name]))
            shortened.update([] if needed[name] else [file])
        else:
            left_out.add(file)
    return entries + [Entry(name, plan) for name, plan in plans.items() if name not in files]


def run_untimed(entry: Entry, worker: Worker, sizes: Mapping[str, Sequence[int]], limit: float) -> None:
    """`sizes` has the blocks with which each benchmark was last sampled."""
    for calls in sizes.get(entry.name, ()) if worker.begin(limit) and entry.in_full else ():
        if not worker.time(calls, limit, core=None, probe=False):
            break
    worker.finish(limit)
