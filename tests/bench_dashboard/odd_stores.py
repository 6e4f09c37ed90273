"""Small stores of the kinds that nobody plans for, each made from a seed."""

import random
from datetime import timedelta

from bench_core.edits import Accept, Delete, Edit, Rename
from bench_core.records import Environment, MetricChange, Ratio, Reading, Result, Row, Side, Trial, Verdict
from bench_core.store import record_key
from tests.pages import HOSTILE
from tests.stored import PROJECT, START, make_comparison, make_run, sha

NAMES = ["t.py::a", "t.py::b[1]", HOSTILE, "::", "BM_sort/8", "m.C.time_x(1, 'a b')"]
MACHINES = [Environment(), Environment(cpu="A", python="3.11"), Environment(cpu=HOSTILE, python="3.12")]


def odd_records(seed):
    """Each store has a few oddities and has them often, so that they also meet a history that is long enough."""
    rng = random.Random(seed)
    traits = {trait for trait in _TRAITS if rng.random() < 0.35}

    def odd(trait, share=0.4):
        assert trait in _TRAITS
        return trait in traits and rng.random() < share

    names = rng.sample(NAMES, rng.randint(1, 2))
    runs = [_run(rng, odd, number, names) for number in range(rng.choice([0, 1, 1, 2, 2, 3, 7, 8]))]
    compared = [_comparison(rng, odd, number, names) for number in range(rng.choice([0, 0, 1, 2]) if runs else 1)]
    records = [*runs, *compared]
    if odd("edits", 1):
        records += _edits(rng, records, names)
    rng.shuffle(records)
    return records


_TRAITS = (
    *("no commit", "short commit", "same commit", "dirty", "branch", "pull", "testbed", "machine", "paired"),
    *("status", "gap", "unit", "zero", "metric", "bare", "edits"),
)


def _place(rng, odd):
    return {
        "testbed": HOSTILE if odd("testbed") else "cpu",
        "pr": rng.randint(1, 2) if odd("pull") else None,
    }


def _commit(odd, number):
    commit = sha(max(number - 1, 0) if odd("same commit") else number)
    return None if odd("no commit", 0.7) else commit[:7] if odd("short commit") else commit


def _run(rng, odd, number, names):
    paired = bool(number) and odd("paired", 0.9)
    results = [_result(rng, odd, name, number, paired) for name in names if name == names[0] or not odd("gap")]
    bare = {"message": None, "commit_time": None, "time": None, "ancestors": (), "branch": None}
    return make_run(
        number,
        results=results,
        commit=_commit(odd, number),
        dirty=odd("dirty"),
        environment=rng.choice(MACHINES) if odd("machine", 1) else MACHINES[0],
        paired=[sha(number - 1)] * paired,
        **_place(rng, odd) | (bare if odd("bare", 0.8) else {}) | ({"branch": HOSTILE} if odd("branch") else {}),
    )


def _result(rng, odd, name, number, paired):
    if odd("status", 0.3):
        return Result(name=name, status=rng.choice(["failed", "skipped", "incomparable"]), note=HOSTILE)
    value = rng.choice([0.0, -1.0, 1e-300, 1e300]) if odd("zero", 0.3) else 1.0 if number < 4 else 3.0
    ratios = [Ratio(log=-1.1, error=0.01, flagged=True) if number == 4 else Ratio()] * paired
    reading = Reading(unit="bytes", value=0 if number < 4 else 9e6, ratios=ratios)
    return Result(
        name=name,
        unit=HOSTILE if odd("unit", 0.8) else "s",
        mean=value,
        ratios=ratios,
        metrics={HOSTILE: reading} if odd("metric", 0.9) else {},
    )


def _comparison(rng, odd, number, names):
    def row(name):
        numbers = {"base": 1.0, "head": 0.5, "change": -0.5, "low": -0.6, "high": -0.4, "times": [(1.0, 2.0)]}
        memory = {"peak-memory": MetricChange(unit="bytes", base=0, head=9e6, verdict="worse")}
        return Row(
            name=name,
            unit="bytes" if odd("unit") else "ops/s",
            verdict=rng.choice(list(Verdict)),
            metrics=memory if odd("metric") else {},
            trial=Trial(definition="head", verdict="slower", **numbers) if odd("status") else None,
            **({} if odd("bare") else numbers),
        )

    return make_comparison(
        method=rng.choice(["paired", "paired", "files"]),
        base=Side(commit=_commit(odd, number)),
        head=Side(commit=_commit(odd, number + 4), dirty=odd("dirty"), environment=rng.choice(MACHINES)),
        rows=[row(name) for name in rng.sample([*names, "new"], rng.randint(0, 2))],
        time=START + timedelta(days=number),
        **_place(rng, odd) | ({"pr": 1} if rng.random() < 0.5 else {}),
    )


def _edits(rng, records, names):
    doomed = rng.choice(records)
    kind = "run" if hasattr(doomed, "results") else "comparison"
    actions = [
        {"delete": Delete(kind=kind, key=record_key(doomed), testbed=doomed.testbed)},
        {"rename": Rename(names={names[0]: "renamed"})},
        {"accept": Accept(commit=sha(4))},
    ]
    return [Edit(project=PROJECT, time=START, who="tests", reason=HOSTILE, **each) for each in rng.sample(actions, 2)]
