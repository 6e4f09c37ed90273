"""A process that imports `bench` once and forks for each command, since importing takes longer than most commands.

It reads one JSON request a line, and answers with the exit status. tests/cli.py is its client.

On request, the pytest processes that a command starts are forks too. They are real processes that run the real
pytest, but they share one hash seed and one allocator.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import traceback
from importlib.machinery import ModuleSpec
from itertools import pairwise

from _pytest.config import default_plugins

PACKAGES = ("bench_core", "bench_db", "bench_dashboard", "bench_cli")
LIBRARIES = ("alembic.command", "alembic.config", "sqlalchemy.dialects.sqlite", "scipy.special")
PYTEST = ("pytest", "pdb", "pytest_benchmark.fixture", "pytest_benchmark.session")
TIMEOUT = 600


class Shelf:
    """Takes modules out of `sys.modules` until one is imported again. `bench` checks the path of each that it sees."""

    def __init__(self, keep):
        self.modules = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] not in keep}

    def find_spec(self, name, path, target=None):
        return ModuleSpec(name, self) if name in self.modules else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        sys.modules.update(self.modules)


def import_pytest():
    """Gives the packages that a fresh pytest would have."""
    for name in (*PYTEST, *(f"_pytest.{name}" for name in default_plugins)):
        importlib.import_module(name)
    return {name.split(".")[0] for name in sys.modules} | sys.stdlib_module_names


def import_bench():
    for name in LIBRARIES:
        importlib.import_module(name)
    for package in map(importlib.import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            # What is private may be meant for a measured project's interpreter.
            if "._" not in module.name:
                importlib.import_module(module.name)


def become(module, args, cwd, env):
    """Go on as `python -m module` would, and never return."""
    status = 1
    try:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.argv[1:] = args
        runpy.run_module(module, run_name="__main__", alter_sys=True)
        status = 0
    except SystemExit as end:
        status = int(end.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        # Python's own exit would take every module apart first.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def fork_or_execute(*call, execute=subprocess._fork_exec):
    """Stands in for the one call through which `subprocess.Popen` starts a program."""
    command, _, _, kept, cwd, env, stdin, _, _, stdout, _, stderr, _, errors, _, session, group, *_, prepare = call[:22]
    if list(command[:3]) != [sys.executable, "-m", "pytest"] or env is None:
        return execute(*call)
    sys.stdout.flush()
    sys.stderr.flush()
    if child := os.fork():
        return child
    gc.freeze()  # The parent's files and folders are not this process's to clean up.
    atexit._clear()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if session:
        os.setsid()
    if group >= 0:
        os.setpgid(0, group)
    for target, source in enumerate((stdin, stdout, stderr)):
        if source != -1:
            os.dup2(source, target)
    if prepare:
        prepare()
    for low, high in pairwise(sorted({2, *kept, os.sysconf("SC_OPEN_MAX")} - {errors})):
        os.closerange(low + 1, high)
    env = dict(os.fsdecode(pair).split("=", 1) for pair in env)
    cwd = os.path.realpath(cwd or ".")
    sys.path[:0] = [cwd, *filter(None, env.get("PYTHONPATH", "").split(os.pathsep))]
    sys.path_importer_cache.clear()
    sys.meta_path.insert(0, Shelf(OF_PYTEST))
    tempfile.tempdir = None
    return become("pytest", command[3:], cwd, env)


def answer(args, cwd, env, stdout, stderr, fork_pytest):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for target, path in enumerate((os.devnull, stdout, stderr)):
        source = os.open(path, os.O_RDWR)
        os.dup2(source, target)
        os.close(source)
    if fork_pytest:
        subprocess._fork_exec = fork_or_execute
    signal.alarm(TIMEOUT)
    return become("bench_cli", args, cwd, env)


if __name__ == "__main__":
    gc.disable()
    OF_PYTEST = import_pytest()
    import_bench()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        print(answer(**json.loads(line)), flush=True)
