"""The records in the released store: one of everything ordinary."""

import hashlib
from datetime import UTC, datetime, timedelta

from bench_core.records import Comparison, Environment, Hotspot, Protocol, Result, Row, Run, Side

PROJECT = "acme/widgets"
START = datetime(2025, 3, 1, 9, tzinfo=UTC)
SORT, SMALL_SORT = "tests/test_sort.py::test_sort[1000]", "tests/test_sort.py::test_sort[10]"
PARSE, NOISY = "tests/test_io.py::test_parse", "tests/test_io.py::test_fetch"
ODD = "tests/test_io.py::test_escape[<b>é|*&_]"
BLOCKS = Protocol(timing="blocks", fixed_allocator=True)
CPU = Environment(
    cpu="Example CPU", cores=4, system="Linux", architecture="x86_64", python="3.12.1", packages={"numpy": "2.1.0"}
)
GPU = CPU.replace(gpu="Example GPU")


def sha(seed):
    return hashlib.sha1(str(seed).encode()).hexdigest()


def records():
    """Runs 1 to 24 are main's commits 0 to 23 on cpu. #7 has comparisons of two pushes, and #8 has one run."""
    slowed = _results(_times(23) | {PARSE: 0.0006, "tests/test_io.py::test_new": 0.003})
    aside = {"base": sha(23), "ancestors": [sha(23), sha(22)]}
    return [
        *(_run(number) for number in range(24)),
        *(_run(number, testbed="gpu", environment=GPU) for number in range(20, 24)),
        _run(24, pr=8, branch="new-parser", message="Rewrite the parser", results=slowed, **aside),
        _run(25, branch="experiment", dirty=True, details={"host": {"load": [0.5, 1]}}, **aside),
        *map(_sizes, range(3)),
        _comparison(1, _ROWS[:2]),
        _comparison(2, _ROWS, notes=["The suite ran on 2 of 4 cores."]),
        _comparison(2, _ROWS[:3], environment=GPU, testbed="gpu"),
        _comparison(3, _ROWS[:2], dirty=True, pr=None, threshold=0.1),
    ]


def _times(number):
    """PARSE gets faster at commit 11, and SORT slower at commit 14. NOISY swings by 4% either way."""
    wobble = 1 + 0.002 * (number % 3 - 1)
    return {
        SMALL_SORT: 0.00002 * wobble,
        SORT: (0.0025 if number >= 14 else 0.002) * wobble,
        PARSE: (0.0004 if number >= 11 else 0.0005) * wobble,
        NOISY: 0.01 * (1 + 0.04 * (-1) ** number),
        ODD: 1.5 * wobble,
    }


def _results(times):
    factors = {"median": 1, "mean": 1.01, "min": 0.98, "max": 1.2, "stddev": 0.01, "q1": 0.99, "q3": 1.02}
    measured = [
        Result(
            name=name,
            rounds=100,
            samples=[round(seconds * factor, 12) for factor in (0.99, 1, 1.02)],
            **{statistic: round(seconds * factor, 12) for statistic, factor in factors.items()},
        )
        for name, seconds in times.items()
    ]
    return [*measured, Result(name="tests/test_io.py::test_cloud", status="skipped", note="needs a network")]


def _run(number, **fields):
    usual = {
        "project": PROJECT,
        "commit": sha(number),
        "message": f"Commit {number}",
        "commit_time": START + timedelta(days=number),
        "time": START + timedelta(days=number, hours=2 if "testbed" in fields else 1),
        "branch": "main",
        "default_branch": "main",
        "ancestors": [sha(earlier) for earlier in reversed(range(number))][:3],
        "environment": CPU,
        "protocol": BLOCKS,
        "results": _results(_times(number)),
    }
    return Run(**usual | fields)


def _sizes(number):
    results = [
        Result(name="wheel", unit="bytes", mean=52_000 + 100 * number, details={"files": 12}),
        Result(name="render", unit="frames/s", higher_is_better=True, median=60.5 + number),
        Result(name="install", status="failed", note="OSError: no space left"),
    ]
    plain = {"environment": Environment(), "protocol": Protocol(statistic="mean")}
    return _run(number, project="acme/sizes", source="github-action-benchmark", results=results, **plain)


def _row(name, verdict, base, change, margin=0.01, **fields):
    head = round(base * (1 + change), 6)
    numbers = {"low": round(change - margin, 6), "high": round(change + margin, 6), "pairs": 5}
    timing = {"mean": round(1 / head, 9), "max": round(1.2 / head, 9)}
    return Row(name=name, verdict=verdict, base=base, head=head, change=change, **numbers, **timing, **fields)


_HOTSPOT = Hotspot(function="partition", file="widgets/sort.py", line=12, base=0.001, head=0.0016)
_ROWS = [
    _row(SMALL_SORT, "same", 50_000, 0.004),
    _row(PARSE, "faster", 2_500, 0.25),
    _row(SORT, "slower", 400, -0.2, hotspots=[_HOTSPOT]),
    _row(NOISY, "unsure", 100, -0.04, margin=0.07, notes=["The budget ran out."]),
    _row(ODD, "same", 0.667, -0.08, threshold=0.2),
    _row("tests/test_io.py::test_flaky", "slower", 80, -0.3, muted=True),
    Row(name="tests/test_io.py::test_new", verdict="added", head=330, mean=0.00303, max=0.004),
    Row(name="tests/test_io.py::test_old", verdict="removed", base=12.5),
    Row(name="tests/test_io.py::test_write", verdict="failed", base=20, notes=["Failed on head: KeyError: 'path'"]),
    Row(name="tests/test_io.py::test_cloud", verdict="skipped", notes=["needs a network"]),
    Row(name="tests/test_io.py::test_read", verdict="incomparable", base=90, head=45, notes=["Its code changed."]),
]


def _comparison(push, rows, *, environment=CPU, dirty=False, **fields):
    both = {"environment": environment, "protocol": BLOCKS}
    head = {"commit": sha(f"push {push}"), "branch": "quicksort", "message": f"Try quicksort, take {push}"}
    usual = {
        "project": PROJECT,
        "method": "paired",
        "threshold": 0.05,
        "pr": 7,
        "base": Side(commit=sha(23), branch="main", message="Commit 23", **both),
        "head": Side(measured=None if dirty else sha(f"merge {push}"), dirty=dirty, **head, **both),
        "time": START + timedelta(days=30, hours=push, minutes=10 if "testbed" in fields else 0),
        "rows": rows,
    }
    return Comparison(**usual | fields)
