"""25% more peak memory through four allocators, flags where it did not change, and the wall time that it adds.

A benchmark allocates and fills five batches, one at a time. The planted change makes them four larger ones: the
same work, with a quarter more held at once. So the true peak is known.

Only the comparisons that are timed have the default settings. The others spend as little as they can on timing,
which also leaves them fewer calls in which to watch memory.
"""

import random
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median

from bench_core.report import gfm
from evaluation.accuracy import repository
from evaluation.accuracy.parts import against_targets
from evaluation.accuracy.repository import Files
from evaluation.accuracy.score import Share
from evaluation.kept import Record, Steps, kept, read_all

_METRIC = "peak-memory"
# Each allocator gets 50 rows, the fewest that can show 98%.
_PLANTED_ROWS = 200
_TIMED, _TIMED_ROWS = 2, 20
_UNCHANGED, _UNCHANGED_ROWS = 20, 8
_LEAST, _MOST = 1_000_000, 4_000_000

_ALLOCATORS = {
    # Each item takes 128 bytes, with its header and its place in the list.
    "python": ("Python", "def allocate(size):\n    return [bytes(87) for _ in range(size // 128)]\n"),
    "numpy": ("NumPy", "import numpy\n\n\ndef allocate(size):\n    return numpy.ones(size // 8)\n"),
    "torch": (
        "torch",
        "import torch\n\ntorch.set_num_threads(1)\n\n\ndef allocate(size):\n    return torch.ones(size // 4)\n",
    ),
    "malloc": (
        "`malloc`",
        """\
import ctypes

LIBC = ctypes.CDLL(None)
LIBC.malloc.restype, LIBC.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]


class allocate:
    __slots__ = ("address",)

    def __init__(self, size):
        self.address = LIBC.malloc(size)
        ctypes.memset(self.address, 1, size)

    def __del__(self):
        LIBC.free(self.address)
""",
    ),
}
_WORK = """

def batch(count):
    return len([allocate({piece}) for _ in range(count)])


def work():
    for _ in range({batches}):
        batch({count})
"""


@dataclass(frozen=True)
class Holder:
    """A benchmark whose base holds `count` allocations of `piece` bytes at once. `count` is a multiple of 4."""

    module: str
    allocator: str
    piece: int
    count: int

    def source(self, version: str) -> str:
        """Of the `base`, the `planted` change, or an `unchanged` head whose loop is only rewritten."""
        batches = {"base": "5", "planted": "4", "unchanged": "1, 6"}[version]
        count = self.count * 5 // 4 if version == "planted" else self.count
        return _ALLOCATORS[self.allocator][1] + _WORK.format(piece=self.piece, batches=batches, count=count)


def holders(rows: int, seed: str, allocators: Sequence[str] = tuple(_ALLOCATORS)) -> list[Holder]:
    """The allocators take turns. Each starts at the least size, and has pieces on both sides of malloc's thresholds."""
    rng, found = random.Random(seed), []
    for row in range(rows):
        turn, position = divmod(row, len(allocators))
        allocator = allocators[position]
        size = _LEAST * (_MOST / _LEAST) ** (rng.random() if turn else 0)
        count = rng.choice((4, 32, 256))
        found.append(Holder(f"{allocator}_{turn}", allocator, -int(-size // (128 * count)) * 128, count))
    return rng.sample(found, rows)


def sides(suite: Sequence[Holder], sort: str) -> tuple[Files, Files]:
    """`off` is `unchanged` without the measuring of memory."""
    settings = "memory = false\n" if sort == "off" else ""
    base, head = (
        repository.modules({holder.module: holder.source(version) for holder in suite}, settings)
        for version in ("base", "planted" if sort == "planted" else "unchanged")
    )
    return base, head


def _measure(sort: str, number: int, options: Namespace) -> Record:
    planted, timed = sort == "planted", sort != "planted" and number < _TIMED
    rows = options.rows or (_PLANTED_ROWS if planted else _TIMED_ROWS if timed else _UNCHANGED_ROWS)
    allocators = list(_ALLOCATORS)
    if not (planted or timed):  # Importing torch is most of a small comparison, so these take one allocator in turn.
        allocators = [allocators[number % len(allocators)]]
    suite = holders(rows, f"{options.seed}-{planted}-{number}", allocators)
    with repository.committed(*sides(suite, sort)) as checkout:
        record = (
            repository.compare(checkout)
            if timed
            else repository.compare(checkout, "--budget=1s", arguments=("--benchmark-max-time=0.2",))
        )
    return {"sort": sort, "number": number, "holders": list(map(asdict, suite)), **record}


def steps(options: Namespace, folder: Path) -> Steps:
    wanted = [("planted", 0)]
    for number in range(options.repeats or _UNCHANGED):
        sorts = ("unchanged", "off") if number < _TIMED else ("unchanged",)
        wanted += [(sort, number) for sort in sorts[:: -1 if number % 2 else 1]]
    return {f"{s}-{n}": partial(kept, folder / f"{s}-{n}.json.gz", _measure, s, n, options) for s, n in wanted}


def report(options: Namespace, folder: Path) -> str:
    others = [record for record in read_all(folder.with_name("kinds")) if not record["planted"]]
    others += [record for record in read_all(folder.with_name("wall")) if record["sort"] == "every"]
    return table(records, others) if (records := read_all(folder)) else ""


def _peaks(record: Record) -> list[tuple[Holder, Record]]:
    """Each benchmark with what was said of its peak, which is empty if nothing was."""
    rows, suite = repository.rows(record), [Holder(**holder) for holder in record["holders"]]
    return [(h, rows.get(repository.benchmark(h.module), {}).get("metrics", {}).get(_METRIC, {})) for h in suite]


def _flagged(records: Sequence[Record], metric: str = _METRIC) -> str:
    """Of the comparisons that judged the metric at all."""
    judged = [
        [row["metrics"][metric]["verdict"] for row in record["comparison"]["rows"] if metric in row["metrics"]]
        for record in records
    ]
    return str(Share.of("worse" in verdicts or "better" in verdicts for verdicts in judged if verdicts))


def _added_time(on: Sequence[Record], off: Sequence[Record]) -> str:
    without = {record["number"]: record["seconds"] for record in off}
    pairs = [(record["seconds"], without[record["number"]]) for record in on if record["number"] in without]
    if not pairs:
        return "–"
    each = ", ".join(f"{more:.0f} s for {less:.0f} s" for more, less in pairs)
    return f"{fmean(more for more, _ in pairs) / fmean(less for _, less in pairs) - 1:+.0%} ({each})"


def table(records: Sequence[Record], others: Sequence[Record] = ()) -> str:
    planted, unchanged, off = ([r for r in records if r["sort"] == sort] for sort in ("planted", "unchanged", "off"))
    grown, steady = ([each for record in group for each in _peaks(record)] for group in (planted, unchanged))
    lines = []
    for allocator, (title, _) in _ALLOCATORS.items():
        own = [(holder, peak) for holder, peak in grown if holder.allocator == allocator]
        read = [peak["base"] / (h.piece * h.count) for h, peak in own if peak.get("base") is not None]
        found = Share.of(peak.get("verdict") == "worse" for _, peak in own)
        spread = f"{median(read):.2f} ({min(read):.2f} to {max(read):.2f})" if read else "–"
        lines += [
            [f"**+25% through {title} reported `worse`**", "98%", found.with_percent],
            ["The base's peak over the bytes that it asks for", "", spread],
        ]
    lines += [
        [
            "Rows said to keep memory from call to call",
            "none",
            str(Share.of("after every call" in " ".join(p.get("notes", ())) for _, p in grown + steady)),
        ],
        ["**No-change comparisons with a memory flag**", "at most 1 in 20", _flagged(unchanged)],
        ["Their rows whose peak is called `same`", "", str(Share.of(p.get("verdict") == "same" for _, p in steady))],
        ["Those with a flag on `first-call`", "", _flagged(unchanged, "first-call")],
        ["No-change comparisons of other parts with a memory flag", "at most 1 in 20", _flagged(others)],
        ["**Wall time added, against `memory = false`**", "at most 15%", _added_time(unchanged, off)],
    ]
    misses = [
        [
            gfm.code(h.module),
            f"{h.count} × {h.piece:,}",
            *(f"{peak.get(side) or 0:,.0f}" for side in ("base", "head")),
            gfm.code(peak.get("verdict", "missing")),
            gfm.prose(" ".join(peak.get("notes", ()))),
        ]
        for group, right in ((grown, "worse"), (steady, "same"))
        for h, peak in group
        if peak.get("verdict") != right
    ]
    headers = ("Missed", "Bytes asked for", "Base", "Head", "Verdict", "Notes")
    return against_targets(lines) + (
        f"\n\n{gfm.table(headers, misses, left=('Missed', *headers[4:]))}" if misses else ""
    )
