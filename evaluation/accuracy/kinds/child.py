"""Each call starts DOSE child processes. The twin starts one, once, and remembers its answer."""

import functools
import subprocess

from .arithmetic import MILLISECOND, compute

DOSE = 0


def _system() -> bytes:
    return subprocess.check_output(["uname"])


_remembered_system = functools.cache(_system)


def before() -> None:
    compute(5 * MILLISECOND // 2)


def after() -> None:
    compute(5 * MILLISECOND // 2)
    for _ in range(DOSE):
        _system()


def twin() -> None:
    compute(5 * MILLISECOND // 2)
    _remembered_system()
