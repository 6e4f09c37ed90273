"""A process that outlives `bench` just long enough to clean up after it, however it ended.

It reads `+PID` and `-PID` lines for process groups that start and end. When its input closes, it kills the
groups that remain and whatever they started. Then it removes the workspace: its arguments are that folder and
its short name.
"""

import contextlib
import os
import shutil
import signal
import stat
import sys
import time
from pathlib import Path

import psutil


def remove(folder: Path) -> None:
    """Remove a folder, also if a suite left read-only folders in it or a dying process still writes there."""
    for _ in range(20):
        shutil.rmtree(folder, ignore_errors=True)
        if not folder.exists():
            return
        for parent, children, _files in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                with contextlib.suppress(OSError):
                    if not child.is_symlink():
                        child.chmod(stat.S_IRWXU)
        time.sleep(0.05)


def _started_here(groups: set[int], link: Path) -> list[psutil.Process]:
    """The groups' descendants, and daemons: those have left their parent, but keep the TMPDIR that we gave it."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.pid in groups or Path(process.environ().get("TMPDIR", "")).is_relative_to(link):
                found += [process, *process.children(recursive=True)]
    return found


def main(folder: Path, link: Path) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line.startswith("+") else groups.discard)(int(line[1:]))
    for process in _started_here(groups, link):
        with contextlib.suppress(psutil.Error):
            process.kill()
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    if link != folder:
        link.unlink(missing_ok=True)
    remove(folder)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
