"""A default branch on which times hold still, while memory, a count and a return move."""

from bench_core.records import Reading, Result
from tests.stored import make_run

LEARN, COPY, ODD = "t.py::test_learn", "t.py::test_copy[big]", "a&b=<i>"


def measured(number, *, memory=None, **fields):
    """From commit 8 on, COPY holds half as much again, and LEARN retries 500 times and returns far less."""
    late, wobble = number >= 8, number % 3 - 1
    first = Reading(unit="s", value=0.5 + 0.01 * wobble)
    of_copy = {"peak-memory": Reading(unit="bytes", value=memory or (12e6 if late else 8e6)), "first-call": first}
    of_learn = {
        "return": Reading(unit="points", value=(-900 if late else -150) + 5 * wobble, higher_is_better=True),
        ODD: Reading(unit="<b>", value=500 * late, exact=True),
    }
    results = [
        Result(name=name, median=0.001 * (1 + 0.002 * wobble), rounds=100, metrics=metrics)
        for name, metrics in [(COPY, of_copy), (LEARN, of_learn)]
    ]
    return make_run(number, results=results, **fields)


def fill(store):
    """Runs 1 to 14 are main's commits 0 to 13. Run 15 is pull request 3, which doubles COPY's memory."""
    store.add([*map(measured, range(14)), measured(14, memory=24e6, pr=3)])
