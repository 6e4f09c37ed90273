"""A look at the page faults that glibc's fixed thresholds keep out of the timed blocks."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator

_OPTIONS = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}
_GLIBC_DEFAULT = 128 * 1024
_SET_THP_DISABLE, _GET_THP_DISABLE = 41, 42
_IS_MMAPPED = 2
_MOST_FILLERS = 16_384
_fixed: dict[int, int] = {}


def take_over() -> None:
    """Note the fixed thresholds, and keep them from programs that the suite starts, whose faults nobody counts."""
    for name in _OPTIONS.keys() & os.environ.keys():
        _fixed[_OPTIONS[name]] = min(int(os.environ.pop(name)), 2**31 - 1)


@contextlib.contextmanager
def keeping_nothing() -> Iterator[None]:
    """Give every large allocation new pages, so that the page faults count them whatever ran before."""
    libc = ctypes.CDLL("libc.so.6")
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    libc.prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    # A huge page is one fault for 512 pages, and where they fit differs from process to process.
    huge_pages_off = libc.prctl(_GET_THP_DISABLE, 0, 0, 0, 0) > 0
    libc.prctl(_SET_THP_DISABLE, 1, 0, 0, 0)
    for option in _fixed:
        libc.mallopt(option, _GLIBC_DEFAULT)
    libc.malloc_trim(0)
    # Gaps in the heap would be used first, so they are filled until a request gets a mapping of its own.
    fillers = [libc.malloc(_GLIBC_DEFAULT)]
    while len(fillers) < _MOST_FILLERS and fillers[-1] and not _is_mapped(fillers[-1]):
        fillers.append(libc.malloc(_GLIBC_DEFAULT))
    try:
        yield
    finally:
        for option, value in _fixed.items():
            libc.mallopt(option, value)
        for filler in fillers:
            libc.free(filler)
        libc.prctl(_SET_THP_DISABLE, huge_pages_off, 0, 0, 0)


def _is_mapped(address: int) -> bool:
    """glibc keeps a chunk's size and flags in the word before it."""
    return bool(ctypes.c_size_t.from_address(address - ctypes.sizeof(ctypes.c_size_t)).value & _IS_MMAPPED)
