import signal

import pytest

from evaluation.kept import Work


@pytest.fixture(autouse=True)
def signals():
    before = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, before)


def test_each_step_says_what_it_gave_before_the_next_starts(capsys):
    rows = [
        {"verdict": "slower", "reached": True, "metrics": {"peak-memory": {"verdict": "worse"}}},
        {"verdict": "same", "reached": False, "metrics": {"peak-memory": {"verdict": "same"}}},
    ]
    seen = []

    def plain():
        seen.append(capsys.readouterr().err)
        return {"setup": 2, "pytest": 40}

    Work().through({"first": lambda: {"seconds": 12.2, "comparison": {"rows": rows}}, "second": plain})
    assert "12 s, 1 of 2 reached: 1 slower, 1 same, 1 worse in peak-memory\n" in seen[0]
    assert capsys.readouterr().err.strip() == "42 s"


def test_no_step_of_any_part_starts_after_a_signal_or_once_the_time_is_up():
    stopped, late = Work(), Work(minutes=0)
    stopped.through({"a": lambda: signal.raise_signal(signal.SIGTERM), "b": pytest.fail})
    for work in (stopped, late):
        work.through({"c": pytest.fail})
    assert (stopped.status, late.status) == (130, 0)
