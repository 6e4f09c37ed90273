"""Two prepared sides, measured in lock step and judged."""

from collections.abc import Collection
from dataclasses import dataclass

from bench_core.analysis.shards import shard_names
from bench_core.measure import results
from bench_core.measure.progress import Progress
from bench_core.measure.rig import Rig
from bench_core.measure.schedule import Case, Schedule
from bench_core.measure.stage import BASE, HEAD, Stage
from bench_core.measure.visit import Manner
from bench_core.measure.workspace import Workspace
from bench_core.project.policy import Policy, matches
from bench_core.project.settings import Settings
from bench_core.records import Row, Shard

_EDITED = "The benchmark's own code differs between the two sides."


@dataclass(frozen=True)
class Measurement:
    rows: list[Row]
    cases: dict[str, Case]
    shard: Shard | None


def measure(
    workspace: Workspace,
    base: Stage,
    head: Stage,
    settings: Settings,
    policy: Policy,
    *,
    progress: Progress,
    started: float,
    shard: tuple[int, int] | None = None,
    only: Collection[str] | None = None,
) -> Measurement:
    """Measure the suite, one `shard` of it, or `only` some names. The budget began at `started`."""
    progress.phase("Collecting benchmarks")
    rig = Rig(workspace, [base, head], timeout=settings.timeout, apart="*" in settings.exclusive)
    rig.survey()
    names = [name for name in {**rig.found[HEAD], **rig.found[BASE]} if only is None or name in only]
    chosen = shard_names(names, *shard) if shard else set(names)
    cases = {name: _case(name, rig, settings) for name in names if name in chosen}
    schedule = Schedule(rig, cases, policy, rows=len(names), budget=settings.budget, progress=progress)
    judgements = schedule.run(started)
    rows = [
        policy.mark(results.row(name, case, judgements.get(name), policy.threshold_for(name)))
        for name, case in cases.items()
    ]
    return Measurement(rows, cases, Shard(index=shard[0], count=shard[1], rows=len(names)) if shard else None)


def _case(name: str, rig: Rig, settings: Settings) -> Case:
    sides = [found[name] for found in rig.found.values() if name in found]
    exclusive = any(side.exclusive for side in sides) or matches(name, settings.exclusive)
    edited = len({side.code for side in sides}) > 1
    return Case(Manner(exclusive=exclusive), notes=[_EDITED] if edited else [])
