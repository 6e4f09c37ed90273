"""The instrument for memory: the most that one call holds above its start."""

from __future__ import annotations

import contextlib
import functools
import gc
import resource
import tracemalloc
from typing import Any

from . import device, usage
from .memory_heap import Heap, pooling
from .memory_owners import Owners
from .memory_pages import RESIDENT_ERROR, Pages, status
from .memory_steps import Steps
from .timing import Calls

_LEAST_RARE, _LEAST_GROWTH = 64 * 1024, 16 * 1024
_OWNERS_SECONDS, _MORE_OWNERS_SECONDS = 20.0, 1.0
_find_heap = functools.lru_cache(maxsize=None)(Heap.find)


def inspect(
    calls: Calls, *, count: int, batches: bool, warm_up: bool, spare: bool, root: str | None = None
) -> dict[str, Any]:
    """Watch about `count` calls, and give the fields of `metrics.memory.Footprint`.

    Without `batches`, each round is one call and there are at most `count`, and one more if it is `spare`. With
    `root`, the functions under that folder are told apart.
    """
    if own := calls.footprint(count):
        return own
    if warm_up:
        with calls.round():
            calls.run(1)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Collecting before each call then costs little, and older garbage cannot be freed to make room for it.
    gc.freeze()
    watch = _Watch(calls, _find_heap())
    try:
        if root:
            watch.find_owners(count, root)
        elif batches and count > 1:
            watch.in_batches(count // 2)
        else:
            watch.one_by_one(count if watch.heap else max(1, count - 1))
        if not watch.heap and not root and (batches or count > 1):
            watch.untraced()
        if spare and not root:
            watch.narrow()
    finally:
        gc.unfreeze()
        tracemalloc.stop()
    return {**watch.footprint(), "children": resource.getrusage(resource.RUSAGE_CHILDREN) != children}


class _Window:
    """The peaks of some calls. `rough` is the part of `counted` that lay in the heap.

    That part may have been freed before the rest was taken, so the calls may have held only `floor` at one moment.
    """

    def __init__(
        self, counted: int = 0, rough: int = 0, resident: int | None = None, gpu: int | None = 0, large: int = 0
    ) -> None:
        self.counted, self.rough, self.resident, self.gpu, self.large = counted, rough, resident, gpu, large
        floor = max(rough, large, counted - rough)
        self.floor = floor if counted - floor > max(_LEAST_RARE, counted // 40) else counted


class _Watch:
    """Without a `heap` to read, tracemalloc counts, which sees only Python's and NumPy's memory."""

    def __init__(self, calls: Calls, heap: Heap | None) -> None:
        self._calls, self.heap = calls, heap
        self._singles: list[_Window] = []
        self._levels: list[tuple[int, int]] = []
        self._done = 0
        self._narrowed: tuple[int, int] | None = None
        self._space_tells, self._followed = True, False
        self._owners: list[list[Any]] | None = None

    def one_by_one(self, count: int) -> None:
        for _ in range(count):
            self._singles.append(self._window(1))

    def in_batches(self, size: int) -> None:
        """A batch is cheap to watch, but one call's leftovers add to the next. So it only says when to look closer."""
        self.one_by_one(1)
        batches = [self._window(size), self._window(size)]
        self.one_by_one(1)
        usual, most = _highest(self._singles), _highest(batches)
        extra = max(0, most.counted - self._growth() * size), most.resident, most.gpu
        limits = _LEAST_RARE, RESIDENT_ERROR + self._growth() * size, _LEAST_RARE
        for seen, known, least in zip(extra, (usual.counted, usual.resident, usual.gpu), limits):  # noqa: B905
            if (seen or 0) > 1.05 * (known or 0) + least:
                self.one_by_one(2 * size)
                return

    def untraced(self) -> None:
        """tracemalloc's own tables would pass for resident memory."""
        tracemalloc.stop()
        self._calls.result = None
        with self._calls.round(), contextlib.closing(Pages()) as pages:
            self._calls.run(1)
            self._singles.append(_Window(resident=pages.peak()[1]))

    def narrow(self) -> None:
        """Follow one more call line by line. It speaks for the highest only if all calls are alike."""
        most, calls = _highest(self._singles), self._calls
        alike = all(window.counted > 0.9 * most.counted for window in self._singles)
        if not (self.heap and most.floor < most.counted and alike and self._space_tells):
            return
        calls.result = None
        gc.collect()
        with calls.round():
            self.heap.start()
            steps = Steps(self.heap)
            with steps.watching():
                calls.run(1)
            self.heap.stop()
        if steps.high > 0.9 * most.floor:
            low, high = (min(most.counted, max(most.floor, end)) for end in (steps.low, steps.high))
            self._narrowed, self._followed = (low, high), not steps.cut_short

    def find_owners(self, count: int, root: str) -> None:
        start = usage.CLOCKS[0]()
        while len(self._singles) < count and usage.CLOCKS[0]() < start + _MORE_OWNERS_SECONDS:
            owners = Owners(root, self._read, start + _OWNERS_SECONDS)
            window = self._window(1, owners)
            if not self._singles or window.counted > _highest(self._singles).counted:
                self._owners = owners.listed()
            self._singles.append(window)

    def footprint(self) -> dict[str, Any]:
        most = _highest(self._singles)
        (floor, peak), resident = self._narrowed or (most.floor, most.counted), most.resident or 0
        # Pages that an allocator or a buffer had reserved before the call show only here.
        coarse = resident > 1.05 * most.counted + RESIDENT_ERROR
        return {
            "peak": resident if coarse else peak,
            # The pages may be those of the round's set-up, which do not count.
            "floor": resident if coarse and not self._calls.setup else floor,
            "followed": self._followed and not coarse,
            "first_touch": coarse and bool(self.heap or self._calls.setup),
            "error": RESIDENT_ERROR if coarse else most.rough // 10,
            "calls": self._done,
            "growth": self._growth(),
            "creep": (self._levels[-1][1] - self._levels[0][1]) // max(1, self._levels[-1][0]) if self._levels else 0,
            "gpu": most.gpu,
            "other_gpu": device.unwatched(),
            "pool": pooling(),
            "native": "counted" if self.heap else "unseen" if most.resident is None else "resident",
            "owners": self._owners,
        }

    def _growth(self) -> int:
        """The bytes that each call leaves behind, if both halves of the calls left some."""
        if len(self._levels) < 3:
            return 0
        marks = self._levels[0], self._levels[len(self._levels) // 2], self._levels[-1]
        halves = [(later[1] - earlier[1], later[0] - earlier[0]) for earlier, later in (marks[:2], marks[1:])]
        # Each window leaves a little of its own.
        least = _LEAST_GROWTH + 512 * len(self._levels)
        return min(grown // calls if grown > least else 0 for grown, calls in halves)

    def _window(self, count: int, owners: Owners | None = None) -> _Window:
        calls, heap = self._calls, self.heap
        calls.result = None
        gc.collect()
        if heap or hasattr(tracemalloc, "reset_peak"):  # Python 3.8 can only start afresh, which forgets the level.
            self._levels.append((self._done, heap.in_use() if heap else tracemalloc.get_traced_memory()[0]))
        self._done += count
        with calls.round():
            gpu = _Gpu()
            if heap:
                heap.start()
            else:
                tracemalloc.start()
                getattr(tracemalloc, "reset_peak", tracemalloc.clear_traces)()
            traced = tracemalloc.get_traced_memory()[0]
            with contextlib.closing(Pages()) as pages:
                with owners.watching() if owners else contextlib.nullcontext():
                    calls.run(count)
                if not heap:
                    return _Window(tracemalloc.get_traced_memory()[1] - traced, gpu=gpu.peak())
                space, resident = pages.peak()
            small, large = heap.peak()
            heap.stop()
            # The address space has small and large blocks at one moment, and mappings that bypass malloc. But it also
            # has threads' stacks and mapped files, which are known by staying untouched.
            trusted = space is not None and space <= max(small + large, (resident or 0) + RESIDENT_ERROR)
            self._space_tells &= trusted
            return _Window((space or 0) if trusted else small + large, small, resident, gpu.peak(), large)

    def _read(self) -> tuple[int, int, int]:
        if self.heap and (marks := status(b"VmSize", b"VmPeak")):
            return marks[0] - self.heap.unused(), marks[0], marks[1]
        now, peak = tracemalloc.get_traced_memory()
        return now, now, peak


def _highest(windows: list[_Window]) -> _Window:
    top = max(windows, key=lambda window: window.counted)
    resident = max((window.resident for window in windows if window.resident is not None), default=None)
    gpu = None if any(window.gpu is None for window in windows) else max(window.gpu or 0 for window in windows)
    return _Window(top.counted, top.rough, resident, gpu, top.large)


class _Gpu:
    """The most that torch's tensors take on all CUDA devices, from now on. None if torch does not tell."""

    def __init__(self) -> None:
        self._start = self._total("memory_allocated")
        self._total("reset_peak_memory_stats")

    def peak(self) -> int | None:
        most = self._total("max_memory_allocated")
        return None if most is None or self._start is None else most - self._start

    @staticmethod
    def _total(function: str) -> int | None:
        cuda = device._cuda()
        try:
            return sum(getattr(cuda, function)(index) or 0 for index in range(cuda.device_count())) if cuda else 0
        except (AttributeError, RuntimeError):
            return None
