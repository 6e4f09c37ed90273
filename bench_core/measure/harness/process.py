"""A process group that answers one line of JSON with another, and is frozen whenever it is not its turn."""

import contextlib
import json
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from bench_core.measure.workspace import Workspace, descendants, signal_group

_EXIT_SECONDS = 20
_SETTLE_SECONDS, _WATCH_SECONDS = 0.02, 0.08
_MOST_WATCHES = 50


class Gone(Exception):
    """The process died or hung. The message says how."""

    def __init__(self, how: str, *, status: int | None) -> None:
        super().__init__(how)
        self.status = status

    @property
    def hung(self) -> bool:
        return self.status is None


class FrozenProcess:
    """`command` is given the descriptor of the socket that the process is to talk on.

    `serving` is the process that now answers: the first one, or a child to which it has handed the socket.
    """

    def __init__(
        self,
        workspace: Workspace,
        command: Callable[[int], Sequence[str]],
        *,
        cwd: Path,
        env: Mapping[str, str],
        log: Path,
    ) -> None:
        self.alive = True
        self._workspace = workspace
        self._unread = b""
        self._children: list[psutil.Process] = []
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = workspace.start(
                command(theirs.fileno()), cwd=cwd, env=env, log=log, share=[theirs.fileno()]
            )
        self.serving = self._process.pid

    def send(self, order: object) -> None:
        """Thaw it, and give it an order."""
        if self.alive:
            signal_group(self._process, signal.SIGCONT)
            with contextlib.suppress(OSError):
                self._channel.sendall(json.dumps(order).encode() + b"\n")

    def receive(self, limit: float) -> dict[str, Any]:
        """Wait up to `limit` seconds for its next line, and freeze it."""
        deadline = time.monotonic() + limit
        while b"\n" not in self._unread:
            # A forked child can hold the socket open after the process has died, so its end is polled too.
            if select.select([self._channel], [], [], 0.25)[0]:
                try:
                    data = self._channel.recv(1 << 20)
                except OSError:
                    data = b""
                self._unread += data
                if data:
                    continue
            elif self._process.poll() is None:
                if time.monotonic() < deadline:
                    continue
                self.kill()
                raise Gone(f"it gave no answer for {limit:.0f} s and was killed (see --timeout)", status=None)
            self.close()
            raise Gone(_describe_exit(self._process.returncode), status=self._process.returncode)
        signal_group(self._process, signal.SIGSTOP)
        line, _, self._unread = self._unread.partition(b"\n")
        reply: dict[str, Any] = json.loads(line)
        return reply

    def has_children(self) -> bool:
        self._children = self._helpers()
        return bool(self._children)

    def children(self) -> list[str]:
        lines = []
        for child in self._helpers():
            with contextlib.suppress(psutil.Error):
                lines += [] if child.status() == psutil.STATUS_ZOMBIE else [" ".join(child.cmdline())]
        return lines

    def works_unasked(self) -> bool:
        """Whether its threads or children go on using a CPU between calls."""
        signal_group(self._process, signal.SIGCONT)
        time.sleep(_SETTLE_SECONDS)
        before = sum(self.cpu_seconds())
        # On a crowded machine a busy thread may get no turn in one watch, so it is watched while it waits for one.
        for _ in range(_MOST_WATCHES):
            time.sleep(_WATCH_SECONDS)
            busy = sum(self.cpu_seconds()) - before > _WATCH_SECONDS / 5
            if busy or not self._wants_cpu():
                break
        signal_group(self._process, signal.SIGSTOP)
        return busy

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self.kill()

    def kill(self) -> None:
        self.alive = False
        self._workspace.kill(self._process, self._children)
        self._channel.close()

    def interrupt(self) -> None:
        if self.alive:
            signal_group(self._process, signal.SIGKILL)

    def cpu_seconds(self) -> tuple[float, float]:
        """Its own CPU time, and that of the children that `has_children` last found."""
        return _cpu_seconds(self.serving), sum(_cpu_seconds(child.pid) for child in self._children)

    def _helpers(self) -> list[psutil.Process]:
        return [child for child in descendants(self._process) if child.pid != self.serving]

    def _wants_cpu(self) -> bool:
        """Whether any thread is running or ready to. Only Linux gives a thread's state, under the thread's id."""
        for pid in (self.serving, *(child.pid for child in self._children)):
            with contextlib.suppress(psutil.Error):
                tasks = [thread.id for thread in psutil.Process(pid).threads()] if psutil.LINUX else []
                if any(psutil.Process(task).status() == psutil.STATUS_RUNNING for task in tasks):
                    return True
        return False


def _cpu_seconds(pid: int) -> float:
    with contextlib.suppress(psutil.Error):
        return float(sum(psutil.Process(pid).cpu_times()[:4]))
    return 0.0


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"its process was killed by {name}"
