"""The most that glibc's `malloc` hands out during some calls, whoever asks and whether or not the pages are touched.

glibc keeps two high-water marks. The heap's size is one, as long as it is never trimmed and has no gaps to reuse.
The other is for large blocks, which get mappings of their own.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4
_NEVER, _USUAL_PAD = 2**31 - 1, 128 * 1024
# Blocks from this size on are counted to the page. Smaller ones share the heap, where their order matters a little.
_LARGE = 32 * 1024
_SMALLEST_CHUNK, _CHUNK_HEADER = 32, ctypes.sizeof(ctypes.c_size_t)
_POOLING = ("polars", "duckdb", "datafusion")
_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


def pooling() -> str | None:
    """A loaded library with an allocator of its own. What it takes from a pool that is already filled moves no mark."""
    arrow = getattr(sys.modules.get("pyarrow"), "default_memory_pool", None)
    if arrow and arrow().backend_name != "system":
        return "pyarrow"
    return next((name for name in _POOLING if name in sys.modules), None)


class _Info(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in _FIELDS.split()]


class Heap:
    """Call `start`, make the calls, read `peak`, and call `stop`."""

    def __init__(self) -> None:
        self._libc = libc = ctypes.PyDLL(None)
        libc.mallinfo2.restype = _Info
        libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
        libc.sbrk.restype, libc.sbrk.argtypes = ctypes.c_void_p, [ctypes.c_ssize_t]
        libc.free.argtypes, libc.munmap.argtypes = [ctypes.c_void_p], [ctypes.c_void_p, ctypes.c_size_t]
        self._plugs: list[int] = []
        self._own = self._size = self._mapped = 0

    @staticmethod
    def find() -> Heap | None:
        """None unless this is glibc from 2.33 on, its `malloc` is the one in use, and Python's objects come from it."""
        if sys.getallocatedblocks() or not hasattr(ctypes.PyDLL(None), "mallinfo2"):
            return None
        heap = Heap()
        before = heap.in_use()
        block = bytes(8 * _LARGE)
        return heap if heap.in_use() - before > len(block) // 2 else None

    def in_use(self) -> int:
        info = self._libc.mallinfo2()
        return int(info.uordblks + info.hblkhd - self._own)

    def unused(self) -> int:
        return int(self._libc.mallinfo2().fordblks)

    def trim(self) -> None:
        """Give the free pages back. `peak` means nothing after this."""
        self._libc.malloc_trim(0)

    def start(self) -> None:
        libc, before = self._libc, self.in_use()
        for option in ((_TRIM_THRESHOLD, _NEVER), (_TOP_PAD, 0), (_MMAP_THRESHOLD, _LARGE), (_MMAP_MAX, _NEVER)):
            libc.mallopt(*option)
        libc.malloc_trim(0)
        self._plug_gaps()
        self._catch_up()
        self._own += self.in_use() - before
        libc.malloc_trim(0)
        info = libc.mallinfo2()
        self._size, self._mapped = info.arena, info.hblkhd

    def peak(self) -> tuple[int, int]:
        """The most bytes in small blocks, and in large ones, above the start."""
        return self._libc.mallinfo2().arena - self._size, self._most_mapped() - self._mapped

    def stop(self) -> None:
        before = self.in_use()
        while self._plugs:
            self._libc.free(self._plugs.pop())
        self._own += self.in_use() - before
        self._libc.mallopt(_TOP_PAD, _USUAL_PAD)

    def _plug_gaps(self) -> None:
        """Take every gap, largest first. Small plugs stay for good, so that the next start has few to make."""
        libc, info = self._libc, self._libc.mallinfo2()
        top, left = libc.sbrk(0) - info.keepcost, info.fordblks - info.keepcost
        size = 1 << left.bit_length()
        while size >= _SMALLEST_CHUNK and left > 0:
            plug = libc.malloc(size - _CHUNK_HEADER)
            if plug and plug < top:
                left -= size
                if size > _LARGE:
                    self._plugs.append(plug)
            else:
                libc.free(plug)
                size //= 2

    def _catch_up(self) -> None:
        """The mark for large blocks cannot be reset, so the count is raised to it.

        A block that is unmapped here and never freed costs nothing, and glibc goes on counting it.
        """
        libc, most = self._libc, self._most_mapped()
        while (before := libc.mallinfo2().hblkhd) < most:
            block = libc.malloc(min(most - before, 2**30) + 2 * _LARGE)
            if not block:
                raise MemoryError("there is no address space left to measure memory in")
            if mapped := libc.mallinfo2().hblkhd - before:
                libc.munmap(block - block % mmap.PAGESIZE, mapped)

    def _most_mapped(self) -> int:
        """glibc tells this only on standard error."""
        (reader, writer), error = os.pipe(), os.dup(2)
        try:
            os.dup2(writer, 2)
            self._libc.malloc_stats()
            os.dup2(error, 2)
            return int(os.read(reader, 16 * 1024).rpartition(b"max mmap bytes")[2].split()[1])
        finally:
            for descriptor in (reader, writer, error):
                os.close(descriptor)
