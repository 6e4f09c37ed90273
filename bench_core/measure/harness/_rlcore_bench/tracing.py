"""What each benchmark runs and reads. A worker that traces is never used for timing.

The life of the process is cut into windows: loading the suite, each shared fixture, and each benchmark.
`reach/trace.py` describes what is reported of one.
"""

# This runs for every file that the suite opens, where `pathlib` would be slow and would itself be traced.
# ruff: noqa: PTH100, PTH118, PTH120

from __future__ import annotations

import contextlib
import cProfile
import functools
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from . import device, usage
from .frames import no_collection
from .modules import module_files

if TYPE_CHECKING:
    from .timing import Calls

ROOT_VARIABLE = "RLCORE_BENCH_TRACE"

_ALL_THREADS = sys.version_info >= (3, 12)  # From then on, one profiler sees them all.
_IS_FUNCTION = 2  # CO_NEWLOCALS, which the body of a module or class lacks.
_STANDARD = os.path.dirname(os.__file__)
_HARNESS = (
    *("/_pytest/", "/pluggy/", "/pytest_items.py", "/pytest_benchmark/", "/pytest_codspeed/", "/cpuinfo/"),
    *("/asv_runner/", "/asv_suite.py", "/asv_cache.py"),
)
_LOADERS = ("<frozen importlib", "/importlib/_bootstrap", "/tokenize.py", "/linecache.py")
_FINDERS = (*_LOADERS, "/importlib/metadata", "/importlib_metadata/", "/pkg_resources/")
_COMPILERS = ("/numba/", "/torch/_dynamo/", "/torch/jit/", "/torch/fx/", "/triton/", "/dis.py")
_REPLAYS = "/torch/_dynamo/"
_STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty", "os.exec")
# A spawned `multiprocessing` worker raises no audit event.
_SPAWNS = ("/multiprocessing/popen_", "/loky/backend/popen_")
_WRITING = os.O_WRONLY | os.O_RDWR
_WATCHES = ((200, 0.015), (20, 0.4))
"""So many calls, if one takes up to so long while it is traced: what a first pair watches for a rare cost."""


class Window:
    def __init__(self, number: int) -> None:
        self.number = number
        self.ran: dict[int, CodeType] = {}
        self.callers: dict[int, set[int]] = defaultdict(set)
        self.compiled: list[CodeType] = []
        self.read: dict[str, list[CodeType]] = {}
        self.listed: dict[str, list[CodeType]] = {}
        self.follows: set[int] = set()
        self.children = False
        self.blind: str | None = None


class Tracer:
    """`now` is the open window. Code objects go by their ids, since those of two files may compare equal."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._windows = 1
        self._closed: list[dict[str, Any]] = []
        self._writers: dict[str, int] = {}
        self._profile = cProfile.Profile(builtins=False)
        self._of_threads: list[cProfile.Profile] = []
        self.own = functools.lru_cache(maxsize=None)(self._own)
        self.now = Window(0)
        # What these did as they loaded was not seen, so any change to them counts.
        self.now.read = {file: [] for file in map(self.own, module_files().values()) if file}
        handlers: dict[str, Callable[..., None]] = {
            **dict.fromkeys(_STARTS, self._started),
            **dict.fromkeys(("os.listdir", "os.scandir"), self._listed),
            **dict.fromkeys(("open", "sqlite3.connect"), self._opened),
            "object.__getattr__": self._inspected,
            "_thread.start_new_thread": self._threaded,
        }

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers and (event != "object.__getattr__" or args[1] == "__code__"):
                try:
                    handlers[event](sys._getframe().f_back, *args)
                except Exception as error:  # It must not become the suite's.
                    self.now.blind = f"tracing failed: {error!r}"

        sys.addaudithook(audit)
        if not _ALL_THREADS:
            threading.setprofile(self._join)
        self._profile.enable(builtins=False)  # Python 3.14 forgets what the constructor was told.

    @contextlib.contextmanager
    def window(self) -> Iterator[Window]:
        """Whatever happens meanwhile goes to a window of its own, which the one around it follows."""
        self._gather()
        outer, self.now = self.now, Window(self._windows)
        self._windows += 1
        inner = self.now
        try:
            yield inner
        finally:
            self.close()
            self.now = outer
            outer.follows.add(inner.number)

    def close(self) -> None:
        self._gather()
        if not _ALL_THREADS and device.in_use():
            self.now.blind = "before Python 3.12, a GPU library's own threads cannot be traced"
        self._closed.append(self._report(self.now))
        self.now = Window(-1)

    def closed(self) -> list[dict[str, Any]]:
        """The windows that were closed since this was last asked."""
        closed, self._closed = self._closed, []
        return closed

    def adopt(self, windows: list[dict[str, Any]]) -> None:
        """Take over the windows that a fork has closed."""
        self._closed += windows
        self._windows = max([self._windows, *(window["number"] + 1 for window in windows)])

    def ran_lately(self) -> list[CodeType]:
        """The project's code that ran since this was last asked, or since the window opened."""
        return [code for code in self._gather().values() if self.own(code.co_filename)]

    def _own(self, file: str) -> str | None:
        """The path from the tree's root, for a file in the tree."""
        path = "" if file.startswith("<") else os.path.join(os.path.realpath(file), "")
        return path[len(self._root) : -1] or "." if path.startswith(self._root) else None

    def _join(self, *_: object) -> None:
        profile = cProfile.Profile(builtins=False)
        self._of_threads.append(profile)
        profile.enable(builtins=False)

    def _gather(self) -> dict[int, CodeType]:
        window, ran = self.now, {}
        active: object = sys.getprofile()
        if not _ALL_THREADS and active is not self._profile:
            window.blind = "another profiler took the tracer's place"
        self._profile.disable()
        for profile in (self._profile, *self._of_threads):
            entries = profile.getstats()
            profile.clear()
            for entry in entries:
                if not isinstance(entry.code, str):
                    ran[id(entry.code)] = entry.code
                    for call in (entry.calls or ()) if window.number else ():
                        window.callers[id(call.code)].add(id(entry.code))
        # A profiler reports a call only once it has returned, and a thread's loop may never do so.
        with no_collection():
            for thread, frame in sys._current_frames().items():
                if thread != threading.get_ident():
                    ran.update((id(code), code) for code in _stack(frame))
        window.ran.update(ran)
        self._profile.enable(builtins=False)
        return ran

    def _report(self, window: Window) -> dict[str, Any]:
        files = {code.co_filename for code in window.ran.values()}
        own = {key: code for key, code in window.ran.items() if self.own(code.co_filename)}
        own = {key: code for key, code in own.items() if code.co_flags & _IS_FUNCTION or code.co_name == "<module>"}
        position = {key: index for index, key in enumerate(own)}
        return {
            "number": window.number,
            "ran": self._places(own.values()),
            "callers": [[position[caller] for caller in _own_callers(key, window.callers, own)] for key in own],
            "compiled": self._places(window.compiled),
            "read": {file: self._places(stack) for file, stack in list(window.read.items())},
            "listed": {folder: self._places(stack) for folder, stack in list(window.listed.items())},
            "follows": sorted(window.follows - {window.number, -1}),
            "children": window.children or any(_among(file, _SPAWNS) for file in files),
            "replays": any(_REPLAYS in file for file in files),
            "blind": window.blind,
            "packages": [] if window.number else self._packages(),
        }

    def _places(self, codes: Any) -> list[tuple[str, int, str]]:
        found = ((self.own(code.co_filename), code.co_firstlineno, code.co_name) for code in list(codes))
        return [(file, line, name) for file, line, name in found if file]

    def _packages(self) -> list[str]:
        outside = (name for name, file in module_files().items() if not _is_standard(file) and not self.own(file))
        return sorted({name.partition(".")[0] for name in outside})

    def _opened(self, frame: FrameType | None, path: Any, mode: Any = None, flags: int = os.O_RDWR) -> None:
        if isinstance(path, int):
            return
        path = os.path.abspath(os.fsdecode(path))
        if path.endswith(".pyc") or "__pycache__" in path or path.startswith(("/dev/", "/proc/")):
            return
        stack = _stack(frame)
        if _by_harness(stack) or (path.endswith(".py") and stack and _among(stack[0].co_filename, _LOADERS)):
            return
        if not flags & os.O_TRUNC:
            self.now.follows.add(self._writers.get(path, -1))
            if file := self.own(path):
                self.now.read.setdefault(file, stack)
        if flags & _WRITING:
            self._writers[path] = self.now.number

    def _listed(self, frame: FrameType | None, path: Any) -> None:
        folder = None if isinstance(path, int) else self.own(os.path.abspath(os.fsdecode(path or ".")))
        stack = _stack(frame) if folder else []
        # Python and its packages list every folder on the import path.
        for code in () if _by_harness(stack) else stack:
            if _among(code.co_filename, _FINDERS):
                break
            if folder and self.own(code.co_filename):
                self.now.listed.setdefault(folder, stack)
                break

    def _inspected(self, frame: FrameType | None, function: Any, _: str) -> None:
        """Whoever reads a function's bytecode or source may run it where no profiler sees it."""
        reader = frame.f_code if frame else None
        if reader is None or reader.co_filename == __file__:
            return
        if not _among(reader.co_filename, _COMPILERS):
            stack = _stack(frame) if reader.co_name == "getfile" else []
            if not any(code.co_name == "getsourcelines" for code in stack) or _by_harness(stack):
                return
        code = function.__code__
        if self.own(code.co_filename) and not any(code is known for known in self.now.compiled):
            self.now.compiled.append(code)

    def _started(self, frame: FrameType | None, *_: object) -> None:
        stack = _stack(frame)
        # As they load, libraries ask programs about the machine.
        if not _by_harness(stack) and (self.now.number or self.own(_author(stack))):
            self.now.children = True

    def _threaded(self, frame: FrameType | None, *_: object) -> None:
        if not _ALL_THREADS and frame and frame.f_code.co_filename != threading.__file__:
            self.now.blind = "it starts a thread without the `threading` module"


def _stack(frame: FrameType | None) -> list[CodeType]:
    codes = []
    while frame:
        codes.append(frame.f_code)
        frame = frame.f_back
    return codes


def _among(file: str, parts: tuple[str, ...]) -> bool:
    return any(part in file for part in parts)


def _is_standard(file: str) -> bool:
    return file.startswith("<") or (file.startswith(_STANDARD) and "-packages" not in file)


def _author(stack: list[CodeType]) -> str:
    """The nearest caller outside the standard library."""
    return next((code.co_filename for code in stack if not _is_standard(code.co_filename)), "<none>")


def _by_harness(stack: list[CodeType]) -> bool:
    return _among(_author(stack), _HARNESS)


def _own_callers(key: int, callers: dict[int, set[int]], own: dict[int, CodeType]) -> set[int]:
    """The project's functions that call this one, directly or through other people's code."""
    seen, waiting = set(), [key]
    while waiting:
        for caller in callers.get(waiting.pop(), ()):
            if caller not in seen:
                seen.add(caller)
                waiting += [] if caller in own else [caller]
    return seen & own.keys()


tracer = Tracer(os.environ.pop(ROOT_VARIABLE)) if ROOT_VARIABLE in os.environ else None


def inspect(
    calls: Calls, seconds: float, rounds: int | None, iterations: int, changed: list[list[str]], near: list[list[Any]]
) -> int:
    """Call the target for `seconds`, and give the number of calls. A `pedantic` one has only so many `rounds`.

    If the calls mention a name that is `near` the change, but none of the `changed` functions has run, the way there
    may be a rare one. Then it is watched for longer. `reach/rare_paths.py` makes both.
    """
    if tracer is None:  # It runs in a process of its own.
        return 0
    clock, made = usage.CLOCKS[0], 0
    quickest = float("inf")

    def run(count: int) -> None:
        nonlocal made, quickest
        count = iterations if rounds else count
        start = clock()
        with calls.round():
            calls.run(count)
        quickest = min(quickest, (clock() - start) / count)
        made += count

    def is_spent() -> bool:
        return len(calls.blocks) == rounds

    before, start = tracer.ran_lately(), clock()
    run(1)
    while clock() - start < seconds and not is_spent():
        run(max(1, min(4 * made, int(seconds / 3 / max(quickest, 1e-9)))))
    codes = tracer.ran_lately()
    called, prepared = ({(tracer.own(code.co_filename), code.co_name) for code in each} for each in (codes, before))
    files, mentioned = {file for file, _ in called | prepared}, {name for code in codes for name in code.co_names}
    within_reach = {(file, name) for file, name, common in near if name in mentioned and (file in files or not common)}
    if within_reach - called and (called | prepared).isdisjoint(map(tuple, changed)):
        # One call may have been all warm-up, so it does not rule a watch out.
        while made < 2 or made < max([count for count, longest in _WATCHES if quickest <= longest], default=0):
            if is_spent():
                break
            run(1)
    return made
