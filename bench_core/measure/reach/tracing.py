"""The untimed pass that traces every benchmark on both sides, and what it says of each."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from bench_core.measure.harness.worker import WorkerProcess
from bench_core.measure.progress import Progress
from bench_core.measure.reach import rare_paths
from bench_core.measure.reach.difference import Difference, Why, is_product
from bench_core.measure.reach.rules import Followed
from bench_core.measure.reach.source import Unit
from bench_core.measure.reach.trace import Window, loaded
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Plan
from bench_core.measure.schedule.visits import Visit, Visited
from bench_core.measure.trees.copies import BASE, HEAD
from bench_core.records import Cause, Code, Status
from bench_core.wording import count

_SECONDS = 0.025
_MOST_CAUSES, _MOST_UNCOVERED = 5, 1000
_ORDER = ("runs", "uses", "reads", "imports", "doubt")
# Libraries keep these beside a process. None of them runs the project's code.
_BYSTANDERS = ("resource_tracker", "torch_shm_manager", "compile_worker")
_EDITED = Why("doubt", why="the benchmark itself differs")
_FAILED = Why("doubt", why="it failed while it was traced")


@dataclass(frozen=True)
class Reach:
    """`causes` has every benchmark, with none for one that the change does not reach. `calls` were traced."""

    causes: Mapping[str, tuple[Cause, ...]]
    calls: Mapping[str, int] = field(default_factory=dict)
    uncovered: tuple[Code, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Traced:
    calls: int
    children: bool


def find_reach(
    pairs: Pairs, plans: Mapping[str, Plan], difference: Difference, edited: Collection[str], progress: Progress
) -> Reach:
    """`pairs` have collected with the tracer on. `plans` has the whole suite. The `edited` are always reached."""
    if not difference.needs_tracing:
        return Reach({name: _causes([*difference.everywhere, *[_EDITED] * (name in edited)]) for name in plans})
    progress.phase(
        "Tracing what the change reaches", sum(name in found for name in plans for found in pairs.found.values())
    )
    hints = rare_paths.hints(difference)

    def trace(visit: Visit) -> _Traced:
        target, worker = visit.target, visit.worker
        options = {"seconds": _SECONDS, "rounds": target.most_rounds, "iterations": target.iterations}
        calls = worker.inspect("tracing", visit.limit, **options, **hints)
        progress.advance(visit.name)
        return _Traced(calls or 0, any(not any(word in line for word in _BYSTANDERS) for line in worker.children()))

    return _judged(pairs.trace(plans, trace), difference, edited)


def _judged(
    visits: Mapping[str, Mapping[str, Visited[_Traced]]], difference: Difference, edited: Collection[str]
) -> Reach:
    sides = {visit.process: side for each in visits.values() for side, visit in each.items()}
    busy = {
        (v.process, v.outcome.window) for each in visits.values() for v in each.values() if v.found and v.found.children
    }
    windows = {process: _windows(process, busy) for process in sides}
    seen = {
        side: [w for process in sides if sides[process] == side for w in windows[process].values()]
        for side in (BASE, HEAD)
    }
    files = {side: loaded(each) for side, each in seen.items()}
    only = {BASE: files[BASE] - files[HEAD], HEAD: files[HEAD] - files[BASE]}
    followed = {
        process: Followed(
            list(windows[process].values()), side, difference, only[side] if difference.code_files else ()
        )
        for process, side in sides.items()
    }
    everywhere = {
        *difference.everywhere,
        *_new_packages(seen),
        *(why for each in followed.values() for why in each.everywhere),
    }
    rewired = _may_rewire(difference, files[BASE] | files[HEAD])
    causes, calls = {}, {}
    for name, each in visits.items():
        whys = everywhere | _of_its_own(name, each, edited)
        own = [windows[visit.process].get(visit.outcome.window) for visit in each.values()]
        for visit in each.values():
            whys |= followed[visit.process].by_window.get(visit.outcome.window, set())
        if not whys and rewired:
            whys = _other_path(*filter(None, own))
        causes[name] = _causes(whys)
        calls[name] = min((visit.found.calls for visit in each.values() if visit.found), default=0)
    uncovered = _uncovered(difference, {unit for each in followed.values() for unit in each.run})
    blind = sum(bool(window.children or window.blind) for window in seen[HEAD])
    if blind >= len(visits):  # Nothing was seen, so nothing is known not to run.
        uncovered = ()
    note = (
        f"Tracing could not see all of {count(blind, 'benchmark')}, which may run functions that are listed as not run."
    )
    return Reach(causes, calls, uncovered, (note,) if blind and uncovered else ())


def _windows(process: WorkerProcess, busy: Collection[tuple[WorkerProcess, int]]) -> dict[int, Window]:
    parsed = map(Window.parse, process.windows)
    return {each.number: replace(each, children=each.children or (process, each.number) in busy) for each in parsed}


def _of_its_own(name: str, visits: Mapping[str, Visited[_Traced]], edited: Collection[str]) -> set[Why]:
    outcomes = [visit.outcome for visit in visits.values()]
    if name not in edited and any(outcome.status is Status.FAILED or outcome.window < 0 for outcome in outcomes):
        return {_FAILED}
    alike = len(outcomes) == 2 and outcomes[0].status is outcomes[1].status
    return set() if alike and name not in edited else {_EDITED}


def _new_packages(seen: Mapping[str, Iterable[Window]]) -> set[Why]:
    old, new = ({package for window in seen[side] for package in window.packages} for side in (BASE, HEAD))
    return {Why("doubt", name=package, why="only one side loads this package") for package in old ^ new if old and new}


def _may_rewire(difference: Difference, files: Collection[str]) -> bool:
    """Whether more than the bodies of functions changed, so that a registry or an import may lead elsewhere."""
    heads = [
        [unit.head for unit in units if unit.file in files]
        for units in (difference.units[BASE], difference.units[HEAD])
    ]
    return sorted(heads[0]) != sorted(heads[1])


def _other_path(old: Window, new: Window) -> set[Why]:
    ran = [{(place.name, place.file) for place in window.ran} for window in (old, new)]
    differing = (each for each in ran[0] ^ ran[1] if each[0] != "__del__" and not each[0].startswith("<"))
    return {Why("doubt", name, file, why="only one side ran it") for name, file in differing}


def _causes(whys: Collection[Why]) -> tuple[Cause, ...]:
    """The most direct ones. Only the head's have a line, so they go before the base's of the same name."""
    ordered = sorted(
        whys, key=lambda why: (_ORDER.index(why.how), why.file or "", why.name or "", -(why.line or 0), str(why))
    )
    once: dict[tuple[str | None, ...], Why] = {}
    for why in ordered:
        once.setdefault((why.name, why.file) if why.name or why.file else (why.why,), why)
    return tuple(Cause(**why._asdict()) for why in list(once.values())[:_MOST_CAUSES])


def _uncovered(difference: Difference, run: Collection[Unit]) -> tuple[Code, ...]:
    changed = (unit for unit in difference.units[HEAD] if unit.kind == "function")
    left = {(unit.file, unit.name): unit for unit in changed if unit not in run and is_product(unit.file)}
    outermost = (unit for (file, name), unit in left.items() if (file, name.rpartition(".<locals>.")[0]) not in left)
    ordered = sorted(outermost, key=lambda unit: (unit.file, unit.node.lineno))[:_MOST_UNCOVERED]
    return tuple(Code(function=unit.name, file=unit.file, line=unit.node.lineno) for unit in ordered)
