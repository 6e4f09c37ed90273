"""The `bench` command, run as a user runs it."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.programs import slow

BENCH = [sys.executable, "-m", "bench_cli"]

# Python reads these as it starts, so a fork would not obey them.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "TMP", "HOME", "COVERAGE_")
# These tests are about how the measured processes start and end, so theirs are never forks.
_ABOUT_PROCESSES = tuple(f"tests/bench_core/measure/{name}" for name in ("test_", "trees/", "harness/test_unseen"))
_USUAL = dict(os.environ)
_idle_servers = []


def bench(*args, cwd, env=None, expect=0):
    """Run `bench` in a process of its own. `expect` is the exit status, or None for any.

    The process is a fork with the modules already imported. Start `BENCH` where starting is what is tested.
    """
    args, env = list(map(str, args)), {**os.environ, **(env or {})}
    if args[:1] in (["compare"], ["run"], ["bisect"]):
        slow()
    if _start_up(env) == _start_up(_USUAL):
        done = _fork(args, cwd, env)
    else:
        done = subprocess.run([*BENCH, *args], cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=600)
    assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def _start_up(env):
    chosen = {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
    return chosen | {"PYTHONDONTWRITEBYTECODE": None}


def _fork(args, cwd, env):
    server = _idle_servers.pop() if _idle_servers else _start_server()
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        request = {"args": args, "cwd": Path(cwd).absolute(), "env": env, "stdout": stdout.name, "stderr": stderr.name}
        request["fork_pytest"] = not os.environ.get("PYTEST_CURRENT_TEST", "").startswith(_ABOUT_PROCESSES)
        print(json.dumps(request, default=os.fspath), file=server.stdin, flush=True)
        status = server.stdout.readline()
        assert status, "tests/fork_server.py has stopped, probably because a module cannot be imported"
        _idle_servers.append(server)
        printed = (Path(file.name).read_text(encoding="utf-8") for file in (stdout, stderr))
        return subprocess.CompletedProcess([*BENCH, *args], int(status), *printed)


def _start_server():
    command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
    # A forked worker cannot choose its allocator, so all have the one in which memory is measured.
    env = {**_USUAL, "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "", "PYTHONMALLOC": "malloc"}
    server = subprocess.Popen(command, cwd="/", env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.stdin.close)
    return server
