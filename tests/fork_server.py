"""A process that imports `bench` once and forks for each command, since importing takes longer than most commands.

It reads one JSON request a line, and answers with the exit status. tests/cli.py is its client.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import sys

PACKAGES = ("bench_core", "bench_db", "bench_dashboard", "bench_cli")
LIBRARIES = ("alembic.command", "alembic.config", "sqlalchemy.dialects.sqlite", "scipy.special")
TIMEOUT = 600


def import_everything():
    for name in LIBRARIES:
        importlib.import_module(name)
    for package in map(importlib.import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            # What is private may be meant for a measured project's interpreter.
            if "._" not in module.name:
                importlib.import_module(module.name)


def become_bench(args, cwd, env, stdout, stderr):
    for descriptor, path in enumerate((os.devnull, stdout, stderr)):
        opened = os.open(path, os.O_RDWR)
        os.dup2(opened, descriptor)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = args
    signal.alarm(TIMEOUT)
    try:
        runpy.run_module("bench_cli", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        if not isinstance(end.code, int):
            raise
        # Python's own exit would take every module apart first.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(end.code)
    sys.exit()


if __name__ == "__main__":
    gc.disable()
    import_everything()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            become_bench(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
