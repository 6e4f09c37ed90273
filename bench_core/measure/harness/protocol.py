"""What a harness must provide, and what its workers tell the schedule.

A new kind of suite needs a `Harness`, and a module in `_rlcore_bench/` that finds the benchmarks and serves them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from bench_core.measure.trees.copies import Copy
from bench_core.project.settings import Command
from bench_core.records import Status

INSIDE = "_rlcore_bench"
"""The package that runs inside a worker, by the name that it is imported under there."""
TRACE = "RLCORE_BENCH_TRACE"
"""The environment variable that makes a worker trace the code under the folder that it names."""


@dataclass(frozen=True)
class Harness(ABC):
    """One side's suite, of one kind. `arguments` select from it, and the `commands` are added to it.

    If it is `lenient`, its workers report `Gaps` and go on.
    """

    name: ClassVar[str]
    none_found: ClassVar[str]
    """Why a suite is empty."""
    never_timed: ClassVar[str] = "it timed nothing"
    support_files: ClassVar[tuple[str, ...]] = ()
    """The names of files that shape the benchmarks in and below their folder."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """Pure-Python packages of ours that its workers are lent."""

    arguments: tuple[str, ...] = ()
    commands: Mapping[str, Command] = field(default_factory=dict)
    lenient: bool = False

    @property
    def folders(self) -> tuple[str, ...]:
        """Those that hold only benchmarks, from the tree's root."""
        return ()

    @abstractmethod
    def command(self, copy: Copy, channel: int) -> list[str]:
        """The command that starts a worker in `copy`, talking on the socket whose descriptor is `channel`."""

    def environment(self, copy: Copy) -> Mapping[str, str]:
        """The variables that its workers get besides the copy's."""
        return {}

    def options(self, copy: Copy) -> Mapping[str, Any]:
        """What its workers are told when they start."""
        return {}

    def explain_exit(self, status: int | None, output: str) -> str | None:
        """Why a worker ended before it listed its benchmarks, if its exit status or output tells."""
        return None


@dataclass(frozen=True)
class Benchmark:
    """A collected benchmark.

    `file` is its path from the tree's root, if it lies in the tree. `definition` is its code without decorators,
    comments and layout, and `names` what it is made of in that file, if its id does not say. `exclusive` says that it
    asks for one side alive at a time. `parameters` shows the plain values behind its id, which an id such as `path0`
    does not. An `independent` one shares no process with another. One with a `unit` is a gauge.
    """

    file: str | None
    definition: str
    exclusive: bool = False
    parameters: str = ""
    names: tuple[str, ...] = ()
    independent: bool = False
    time_limit: float | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Gaps:
    """What a lenient worker went on without: arguments that name nothing, and files that did not load, with why."""

    missing: frozenset[str] = frozenset()
    unloaded: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    """A benchmark that has reached its timed call, with the options that it asked for. Only `pedantic` has rounds."""

    max_time: float = 1.0
    min_rounds: int = 5
    warmup: int = 0
    time_limit: float | None = None
    rounds: int | None = None
    warmup_rounds: int = 0
    iterations: int = 1
    sets_up_each_call: bool = False

    @property
    def most_rounds(self) -> int | None:
        return None if self.rounds is None else self.warmup_rounds + self.rounds


@dataclass(frozen=True)
class Timing:
    """One block. `seconds` is by the benchmark's own timer, and `wall_clock` says whether that is the default.

    `cpu` is the calling thread's CPU time, and `helpers` that of other threads and of children that ended. If the
    thread worked without them or a GPU, `unqueued` is `wall` without its waits for a core; if it also never slept,
    `alone` is its CPU time. `untimed` is the part of that which went to set-ups between the calls. `lazy` says that the
    result is a "coroutine" that was not awaited, a "generator" or another lazy "iterator".
    """

    seconds: float
    wall: float
    wall_clock: bool = True
    cpu: float = 0.0
    helpers: float = 0.0
    alone: float | None = None
    unqueued: float | None = None
    untimed: float = 0.0
    faults: int = 0
    threads: int = 1
    lazy: str | None = None


@dataclass(frozen=True)
class Outcome:
    """How a benchmark ended. `notes` name what its timing does not cover. `left_out` says that it timed more
    than one thing. `numbers` has what the benchmark itself reported, with None for a value that is no number.
    """

    status: Status
    reason: str | None = None
    hung: bool = False
    numbers: dict[str, float | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    gpu: str | None = None
    left_out: bool = False
    window: int = -1
    """Its number in the worker's trace, if that traces."""


class Worker(Protocol):
    """A process that runs one copy's benchmarks, as the sampler sees it. Each `limit` is in seconds."""

    def begin(self, limit: float) -> Target | None:
        """Run the next benchmark up to its timed call. None means that it ended without one."""

    def time(self, calls: int, limit: float, *, core: int | None, probe: bool) -> Timing | None:
        """Time one block. None means that the benchmark ended instead.

        In a `probe` the fixed allocator keeps no memory, so the page faults show how much new memory the calls take.
        """

    def inspect(self, instrument: str, limit: float, **options: object) -> Any:
        """Have a module of `INSIDE` make untimed calls, and give what it found. None if the benchmark ended."""

    def finish(self, limit: float) -> Outcome:
        """Let the benchmark run its assertions and teardown."""

    def cpu_seconds(self) -> tuple[float, float]:
        """Counters of its own CPU time, and of its living children's."""

    def has_children(self) -> bool: ...

    def children(self) -> list[str]:
        """The command lines of its living descendants."""

    def works_unasked(self) -> bool:
        """Whether its threads or children go on using a CPU between calls."""
