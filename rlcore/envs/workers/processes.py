"""Starting, reaching and stopping worker processes on this machine."""

import contextlib
import ctypes
import multiprocessing
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from typing import Any

import torch
from gymnasium.vector.utils import CloudpickleWrapper

from rlcore.envs import makers
from rlcore.envs.workers import child
from rlcore.envs.workers.channel import Channel
from rlcore.envs.workers.supervisor import Failure, Port

_GRACE_SECONDS = 2.0


def default_start_method() -> str:
    """A fork takes milliseconds and a spawn seconds, but CUDA and macOS's libraries do not survive one."""
    return "fork" if sys.platform == "linux" and not _cuda_has_started() else "spawn"


def _cuda_has_started() -> bool:
    """`torch.cuda.is_available()` starts the driver without torch counting that, so the driver itself is asked."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return bool(torch.cuda.is_initialized())
    # Until `cuInit` has been called, this fails and starts nothing.
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


@dataclass(frozen=True)
class _Worker:
    process: BaseProcess
    channel: Channel
    stacks: socket.socket


class Processes:
    """`Links` to one child process per job. They stop on `close`, on garbage collection and at exit."""

    def __init__(self, jobs: Sequence[Callable[[Port], None]], start_method: str | None, timeout: float) -> None:
        method = default_start_method() if start_method is None else start_method
        if method not in ("fork", "spawn"):
            raise ValueError(f"start_method must be 'fork' or 'spawn', not {method!r}")
        self.count, self._owner = len(jobs), os.getpid()
        self._workers: list[_Worker] = []
        self._by_descriptor: dict[int, int] = {}
        self._poller = select.poll()
        self._next_roll_call = 0.0
        # Unlike `atexit`, this runs before multiprocessing joins its children, and never in a fork.
        self._stop = Finalize(self, _stop, (self._workers,), exitpriority=10)
        try:
            for index, job in enumerate(jobs):
                self._workers.append(_start(job, method))
                channel = self._workers[-1].channel
                channel.limit(timeout)
                self._by_descriptor[channel.socket.fileno()] = index
                self._poller.register(channel.socket, select.POLLIN)
        except BaseException:
            self._stop()
            raise

    def send(self, worker: int, message: Any) -> None:
        if os.getpid() != self._owner:
            raise RuntimeError("these workers belong to another process; build the env inside make_env")
        try:
            self._workers[worker].channel.send(message)
        except BlockingIOError:
            raise TimeoutError from None
        except ConnectionError:
            pass  # `receive` finds the worker's last words, or its exit status.

    def receive(self, seconds: float) -> list[tuple[int, Any]]:
        messages = []
        for descriptor, _ in self._poller.poll(seconds * 1000):
            index = self._by_descriptor[descriptor]
            try:
                messages.append((index, self._workers[index].channel.receive()))
            except (EOFError, ConnectionError, BlockingIOError):
                messages.append((index, self._death(index)))
        if time.monotonic() > self._next_roll_call:
            # A dead worker's socket stays open if a process that it forked lives on.
            self._next_roll_call = time.monotonic() + 0.5
            for index, worker in enumerate(self._workers):
                if not worker.process.is_alive() and not worker.channel.poll():
                    messages.append((index, self._death(index)))
        return messages

    def stack(self, worker: int) -> str:
        process = self._workers[worker].process
        if process.pid is not None and process.is_alive():
            os.kill(process.pid, child.STACK_SIGNAL)
        return _drain(self._workers[worker].stacks, patience=1.0)

    def close(self, stalled: int | None = None) -> None:
        if stalled is not None:
            self._workers[stalled].process.kill()
        self._stop()

    def _death(self, index: int) -> Failure:
        worker = self._workers[index]
        worker.process.join(_GRACE_SECONDS)
        code = worker.process.exitcode
        if code is None:
            account = "stopped answering"
        elif code < 0:
            names = {number.value: number.name for number in signal.Signals}
            account = f"died: killed by {names.get(-code, f'signal {-code}')}"
        else:
            account = f"died: exit status {code}"
        stack = _drain(worker.stacks, patience=0.05)
        return Failure(f"{account}\n\nIts traceback:\n{stack}" if stack else account)


def _start(job: Callable[[Port], None], method: str) -> _Worker:
    (ours, theirs), (our_stacks, their_stacks) = socket.socketpair(), socket.socketpair()
    for end in (ours, theirs, our_stacks, their_stacks):
        end.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
    context: Any = multiprocessing.get_context(method)
    from_main_thread = threading.current_thread() is threading.main_thread()
    target = job if method == "fork" else _Portable(job)
    # Not a daemon, because a collector's worker may start env workers of its own.
    process = context.Process(target=child.run, args=(target, theirs, their_stacks, os.getpid(), from_main_thread))
    with theirs, their_stacks:
        process.start()
    return _Worker(process, Channel(ours), our_stacks)


class _Portable:
    """A job that reaches a spawned process by value, with its lambdas, its closures and the env ids registered here."""

    def __init__(self, job: Any) -> None:
        self._wrapper: Any = CloudpickleWrapper(job)
        self._specs = makers.registered_specs()

    def __call__(self, port: Port) -> None:
        makers.INHERITED.update(self._specs)
        self._wrapper.fn(port)


def _drain(connection: socket.socket, patience: float) -> str:
    text = b""
    connection.settimeout(patience)
    with contextlib.suppress(OSError):
        while chunk := connection.recv(65536):
            text += chunk
            connection.settimeout(0.1)
    return text.decode(errors="replace")


def _stop(workers: list[_Worker]) -> None:
    for worker in workers:
        # Forked siblings hold copies of this end, so only a shutdown reads as a hang-up.
        with contextlib.suppress(OSError):
            worker.channel.socket.shutdown(socket.SHUT_RDWR)
    deadline = time.monotonic() + _GRACE_SECONDS
    for worker in workers:
        worker.process.join(max(deadline - time.monotonic(), 0))
        worker.process.kill()
        worker.process.join()
        worker.process.close()
        worker.channel.close()
        worker.stacks.close()
