"""A temporary folder and the processes that work in it. Neither outlives the measurement."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

from bench_core.errors import BenchError

Process = subprocess.Popen[bytes]

# A socket's path may have 103 bytes on macOS, and multiprocessing adds 32 of its own to TMPDIR.
_LONGEST_FOLDER = 40


class Workspace:
    def __init__(self) -> None:
        if os.name != "posix":
            raise BenchError("measuring needs Linux or macOS; on Windows, use WSL")
        self.folder = Path(tempfile.mkdtemp(prefix="bench-")).resolve()
        self._running: set[Process] = set()
        self._link = self.folder
        if len(os.fsencode(self.folder)) > _LONGEST_FOLDER:
            with contextlib.suppress(OSError):
                Path("/tmp", self.folder.name).symlink_to(self.folder)
                self._link = Path("/tmp", self.folder.name)
        self._janitor = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), str(self.folder), str(self._link)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for process in list(self._running):
                self.kill(process)
        finally:
            self._janitor.communicate()

    def short(self, path: Path) -> Path:
        """Another name for a path in the workspace, short enough to have sockets under it."""
        return self._link / path.relative_to(self.folder)

    def start(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        log: Path,
        share: Sequence[int] = (),
    ) -> Process:
        """Start a process group that writes to `log` and inherits the descriptors in `share`."""
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=share,
                start_new_session=True,
            )
        self._running.add(process)
        self._tell_janitor(f"+{process.pid}\n")
        return process

    def kill(self, process: Process, strays: Sequence[psutil.Process] = ()) -> None:
        """End a process, its group, and its descendants and `strays` in case they left the group."""
        if process not in self._running:
            return
        for stray in [*strays, *descendants(process)]:
            with contextlib.suppress(psutil.Error):
                stray.kill()
        signal_group(process, signal.SIGKILL)
        process.wait()
        self._running.discard(process)
        self._tell_janitor(f"-{process.pid}\n")

    def _tell_janitor(self, line: str) -> None:
        assert self._janitor.stdin is not None
        self._janitor.stdin.write(line.encode())


def signal_group(process: Process, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def descendants(process: Process) -> list[psutil.Process]:
    try:
        return psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    except psutil.Error:
        return []


def last_lines(log: Path, count: int = 40) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 16_000))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-count:])
