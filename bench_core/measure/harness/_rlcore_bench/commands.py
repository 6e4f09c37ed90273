"""Shell lines as benchmarks. As a program, this serves one line, so that a large worker does not weigh on it."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

from . import usage
from .channel import Channel
from .memory_pages import RESIDENT_ERROR
from .suite import ending, return_code
from .timing import Calls, aftermath, serve

_ROUNDS_IF_PREPARED, _WATCHED_RUNS = 50, 3
_SET_CHILD_SUBREAPER = 36
# On Linux a program's peak starts at that of whoever started it. A small shell does so here, and leaves it to us.
_THROUGH_A_SHELL = 'exec 3<&0; (read -r go <&3; exec /bin/sh -c "$0" 3<&- >/dev/null) & echo $!'
# These are for watching this process's own heap.
_FOR_THE_HEAP = ("PYTHONMALLOC", "MALLOC_ARENA_MAX", "MALLOC_MMAP_THRESHOLD_", "ARROW_DEFAULT_MEMORY_POOL")


class _Failed(Exception):
    """The message says how."""


def describe(line: Mapping[str, Any]) -> dict[str, Any]:
    return {"file": line["file"], "source": repr((line["run"], line["prepare"])), "independent": True, "apart": True}


def run(channel: Channel, line: Mapping[str, Any]) -> dict[str, Any]:
    """Hand the channel to a new process until it has served `line`."""
    order = json.dumps([channel.descriptor, {**channel.settings, "commands": {}}, line])
    command = [sys.executable, "-S", "-m", f"{__package__}.commands", order]
    done = subprocess.run(command, stdout=subprocess.PIPE, pass_fds=[channel.descriptor])
    if done.returncode:
        return {"status": "failed", "reason": f"the process that ran it {ending(done.returncode)}"}
    return dict(json.loads(done.stdout))


class Command(Calls):
    apart = True

    def __init__(self, line: Mapping[str, Any], errors: IO[bytes]) -> None:
        super().__init__(self._shell, (line["run"], "it"), {}, timer=usage.CLOCKS[0], disable_gc=False)
        self._line, self._errors = line, errors
        self._env = {**os.environ, "PATH": line["path"], "PWD": line["cwd"]}

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        if self._line["prepare"]:
            self._shell(self._line["prepare"], "its `prepare`")
        yield

    def footprint(self, count: int) -> dict[str, Any]:
        peaks = []
        for _ in range(min(count, _WATCHED_RUNS)):
            with self.round():
                peaks.append(self._peak())
        peak = min(peaks)  # The first run may fill a cache.
        absent = dict.fromkeys(("other_gpu", "pool"))
        plain = {"followed": False, "first_touch": False, "growth": 0, "gpu": 0, "native": "counted", "children": False}
        return {
            "peak": peak,
            "floor": peak,
            "error": RESIDENT_ERROR,
            "calls": len(peaks),
            "owners": [],
            **absent,
            **plain,
        }

    def _shell(self, line: str, who: str) -> None:
        self._check(self._start(["/bin/sh", "-c", line], self._env, stdout=subprocess.DEVNULL).wait(), who)

    def _peak(self) -> int:
        """The most resident memory that any one process of the command had."""
        env = {name: value for name, value in self._env.items() if name not in _FOR_THE_HEAP}
        if sys.platform.startswith("linux"):
            ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            words = ["/bin/sh", "-c", _THROUGH_A_SHELL, self._line["run"]]
            with self._start(words, env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
                assert shell.stdout is not None
                pid, unit = int(shell.stdout.readline()), 1024
                shell.wait()
        else:
            shell = self._start(["/bin/sh", "-c", self._line["run"]], env, stdout=subprocess.DEVNULL)
            pid, unit = shell.pid, 1
        _, status, used = os.wait4(pid, 0)
        self._check(return_code(status), "it")
        return used.ru_maxrss * unit

    def _start(self, words: list[str], env: Mapping[str, str], **streams: Any) -> subprocess.Popen[bytes]:
        self._errors.seek(0)
        self._errors.truncate()
        return subprocess.Popen(words, cwd=self._line["cwd"], env=env, stderr=self._errors, **streams)

    def _check(self, status: int, who: str) -> None:
        if status:
            self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - 4096))
            last = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise _Failed(f"{who} {ending(status)}" + (f": {last}" if last else ""))


def _serve(descriptor: int, settings: Mapping[str, Any], line: Mapping[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryFile(buffering=0) as errors:
        calls = Command(line, errors)
        rounds = {"rounds": _ROUNDS_IF_PREPARED, "warmup_rounds": 1} if line["prepare"] else {}
        try:
            serve(Channel(descriptor, settings), calls, **rounds)
            calls.at_least_once()
        except (_Failed, OSError) as error:
            return {"status": "failed", "reason": str(error)}
    return aftermath()


if __name__ == "__main__":
    print(json.dumps(_serve(*json.loads(sys.argv[1]))))
