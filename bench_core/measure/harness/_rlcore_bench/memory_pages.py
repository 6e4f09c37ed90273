"""Linux's high-water marks for a process: of its address space, which is exact, and of its resident pages."""

from __future__ import annotations

import contextlib
import mmap
import os

# The kernel counts resident pages in batches, so its figure may be off by this much.
RESIDENT_ERROR = 512 * 1024
# Taken before a suite can patch them.
_open, _read, _write, _close = os.open, os.read, os.write, os.close


def status(*names: bytes) -> list[int]:
    """Those lines of the process's status, in bytes. Empty where the system lacks one."""
    try:
        descriptor = _open("/proc/self/status", os.O_RDONLY)
    except OSError:
        return []
    try:
        text = _read(descriptor, 4096)
    finally:
        _close(descriptor)
    found = [text.partition(b"\n" + name + b":")[2].partition(b"kB")[0] for name in names]
    return [1024 * int(each) for each in found] if all(found) else []


class Pages:
    """The growth since it was made. A figure is None where the system does not tell."""

    def __init__(self) -> None:
        self._padding: mmap.mmap | None = None
        self._size = self._resident = None
        with contextlib.suppress(OSError, ValueError):
            # The mark of the address space cannot be reset, so the space is padded up to it.
            peak, size = status(b"VmPeak", b"VmSize")
            self._padding = mmap.mmap(-1, peak - size + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE, prot=0)
            (self._size,) = status(b"VmSize")
        with contextlib.suppress(OSError, ValueError):
            descriptor = _open("/proc/self/clear_refs", os.O_WRONLY)
            try:
                _write(descriptor, b"5")
            finally:
                _close(descriptor)
            (self._resident,) = status(b"VmHWM")

    def peak(self) -> tuple[int | None, int | None]:
        """The most address space, and the most resident memory."""
        space = None if self._size is None else status(b"VmPeak")[0] - self._size
        return space, None if self._resident is None else status(b"VmHWM")[0] - self._resident

    def close(self) -> None:
        if self._padding is not None:
            self._padding.close()
