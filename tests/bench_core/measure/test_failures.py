"""Benchmarks that break, sides that cannot share a machine, and runs that are cut short."""

import os
import signal
import socket
import subprocess
import time

import psutil
import pytest

from tests.cli import BENCH
from tests.projects import QUICK, Project, by_test, takes

BREAKING = """
import os, signal, time
import pytest
from clock import fake, spend
from lib import BROKEN

def breaking(how):
    return how if BROKEN else lambda: spend(1)

@fake
def test_before(benchmark):
    benchmark(spend, 1)

@fake
def test_raises(benchmark):
    benchmark(breaking(lambda: 1 / 0))

@fake
def test_crashes(benchmark):
    benchmark(breaking(lambda: os.kill(os.getpid(), signal.SIGKILL)))

@fake
def test_hangs(benchmark):
    benchmark(breaking(lambda: time.sleep(1000)))

@fake
def test_asserts(benchmark):
    benchmark(spend, 1)
    assert not BROKEN, "wrong answer"

@fake
def test_mended(benchmark):
    assert BROKEN
    benchmark(spend, 1)

@fake
def test_after(benchmark):
    benchmark(spend, 1)
"""
SHARING = """
import fcntl, os, socket, subprocess, sys, tempfile, threading
import psutil, pytest
from clock import fake, spend

def alone():
    others = [p for p in psutil.Process().parent().children() if "pytest" in p.cmdline() and p.pid != os.getpid()]
    return not others

def log(text):
    with open(os.environ["LOG"], "a") as file:
        print(text, file=file)

@fake
def test_port(benchmark):
    with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))):
        benchmark(spend, 1)

@fake
def test_lock(benchmark):
    with open(os.environ["LOG"] + ".lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        benchmark(spend, 1)

@fake
def test_temp_file(benchmark):
    path = os.path.join(tempfile.gettempdir(), "only-one")
    open(path, "x").close()
    benchmark(spend, 1)
    os.remove(path)

@fake
@pytest.mark.bench_exclusive
def test_marked(benchmark):
    calls = []
    benchmark(lambda: calls.append(spend(1)))
    log(f"{alone()} {len(calls)}")

@fake
def test_busy_child(benchmark):
    child = subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"])
    benchmark(spend, 1)
    child.kill()
    child.wait()

@fake
def test_idle_thread(benchmark):
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    benchmark(spend, 1)
    done.set()

@fake
def test_all_cores(benchmark):
    cores, seen = os.sched_getaffinity(0), []
    def work():
        spend(1)
        thread = threading.Thread(target=lambda: seen.append(os.sched_getaffinity(0)))
        thread.start()
        thread.join()
    benchmark(work)
    assert all(each == cores for each in seen)
"""
WAITING = """
import os, pathlib, subprocess, time
from lib import work

def test_wait(benchmark):
    child = subprocess.Popen(["sleep", "1000"])
    daemon = subprocess.check_output("sleep 1000 > /dev/null & echo $!", shell=True, start_new_session=True)
    pathlib.Path(os.environ["PIDS"], f"{os.getpid()} {child.pid} {int(daemon)}").touch()
    benchmark(time.sleep, 1000)
"""


def test_broken_benchmarks_become_rows_and_the_rest_are_measured(tmp_path):
    project = Project(tmp_path, {"test_suite.py": BREAKING, "lib.py": "BROKEN = False"})
    project.write({"lib.py": "BROKEN = True"})
    rows = by_test(project.compare("--timeout", "5s", "--fail-on", "failed", expect=1))
    reasons = {
        "test_raises": "ZeroDivisionError: division by zero (test_suite.py:",
        "test_crashes": "killed by SIGKILL",
        "test_hangs": "no answer for 5 s",
        "test_asserts": "wrong answer",
    }
    for test, reason in reasons.items():
        assert (rows[test]["verdict"], rows[test]["base"], rows[test]["head"]) == ("failed", 1, None)
        assert reason in rows[test]["notes"][0]
    assert rows["test_mended"]["verdict"] == "incomparable"
    assert rows["test_mended"]["notes"][0].startswith("Failed on base")
    assert rows["test_before"]["verdict"] == rows["test_after"]["verdict"] == "same"


def test_benchmarks_that_cannot_share_the_machine_are_measured_apart(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    project = Project(tmp_path / "project", {"test_suite.py": SHARING})
    rows = by_test(
        project.compare("--threshold", "50%", "--timeout", "5s", env={"PORT": str(port), "LOG": str(tmp_path / "log")})
    )
    assert {row["verdict"] for row in rows.values()} == {"same"}
    assert "already in use" in rows["test_port"]["notes"][0]
    assert "hung beside the other side" in rows["test_lock"]["notes"][0]
    assert "work between calls" in rows["test_busy_child"]["notes"][0]
    assert rows["test_temp_file"]["notes"] == []
    for test in ("test_idle_thread", "test_all_cores"):
        (note,) = rows[test]["notes"]
        assert note.startswith("It ran without the exclusive benchmarks before it")
    visits = (tmp_path / "log").read_text().splitlines()
    assert all(visit.startswith("True") for visit in visits)
    assert visits[0::2] == visits[1::2]


def test_exclusive_keeps_one_side_alive_even_while_collecting(tmp_path):
    claim = "import fcntl, os\nlock = open(os.environ['LOCK'], 'w')\nfcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)"
    project = Project(tmp_path / "project", {"conftest.py": claim})
    project.write(takes(4))
    (row,) = project.compare("--exclusive", env={"LOCK": str(tmp_path / "lock")})["rows"]
    assert (row["verdict"], row["change"]) == ("slower", pytest.approx(-0.75))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_an_interrupted_comparison_leaves_nothing(tmp_path, number, status):
    project = Project(tmp_path / "project", {"test_suite.py": WAITING})
    pids, temp = tmp_path / "pids", tmp_path / "temp"
    pids.mkdir()
    temp.mkdir()
    env = {**os.environ, **QUICK, "PIDS": str(pids), "TMPDIR": str(temp)}
    process = subprocess.Popen(
        [*BENCH, "compare"],
        cwd=project.folder,
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually(lambda: len(list(pids.iterdir())) == 2)
    process.send_signal(number)
    assert process.wait() == status
    eventually(lambda: all(gone(int(pid)) for path in pids.iterdir() for pid in path.name.split()))
    eventually(lambda: not any(temp.iterdir()))
    assert "the store is empty" in project.bench("report", "--commit", "HEAD", expect=2).stderr


@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        ({}, ["--no-such-flag"], ["on base", "unrecognized arguments: --no-such-flag"]),
        ({"lib.py": "def broken(:"}, [], ["on head (the working tree)", "SyntaxError"]),
        (
            {"test_new.py": "import absent"},
            ["--continue-on-collection-errors"],
            ["on head", "1 error during"],
        ),
        ({}, ["-k", "nothing"], ["on base", "collected no benchmarks"]),
        (
            {"conftest.py": "from pytest_benchmark.fixture import BenchmarkFixture\ndel BenchmarkFixture._raw"},
            [],
            ["cannot time with pytest-benchmark"],
        ),
        ({"conftest.py": "import os; os._exit(3)"}, [], ["on head", "exited with status 3"]),
    ],
)
def test_a_side_that_does_not_start_is_named_with_its_output(tmp_path, files, arguments, expected):
    project = Project(tmp_path)
    project.write(files)
    error = project.bench("compare", "--", *arguments, expect=2).stderr
    assert all(text in error for text in expected), error


def test_a_head_with_no_benchmarks_left_does_not_pass(tmp_path):
    project = Project(tmp_path)
    project.write({"test_suite.py": "def test_plain(): pass"})
    assert "The head has no benchmarks" in project.bench("compare", expect=2).stdout


def test_nothing_comparable_is_no_answer(tmp_path):
    project = Project(tmp_path, takes(0))
    assert "no benchmark could be compared" in project.bench("compare", expect=2).stderr
