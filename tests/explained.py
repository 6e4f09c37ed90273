"""A comparison with one of everything that reach, metrics and profiles add to a row."""

from bench_core.records import Cause, Code, Hotspot, MetricChange, Profile, Side, Stack
from tests.stored import make_comparison, make_row, sha

BASE, HEAD = sha(0), sha("head")
SLOWER, FASTER, HUNGRY, SAME = (f"t.py::test_{name}" for name in ("sort[it's big]", "parse", "load", "find"))
UNTOUCHED = [f"t.py::test_other[{number}]" for number in range(6)]
PARTITION = Cause(how="runs", name="partition", file="widgets/sort.py", line=12)
READ = Cause(how="runs", name="read", file="widgets/io.py", line=30)

# One call takes 1 ms on base and 1.5 ms on head. `partition` gains 0.6 ms, and the 0.1 ms of `check` is gone.
PROFILE = Profile(
    frames=[
        Code(function="sort", file="widgets/sort.py", line=3),
        Code(function="partition", file="widgets/sort.py", line=12),
        Code(function="swap", file="widgets/sort.py", line=40),
        Code(function="check"),
    ],
    stacks=[
        Stack(frames=[0], base=0.0002, head=0.0002),
        Stack(frames=[0, 3], base=0.0001, head=0),
        Stack(frames=[0, 1], base=0.0004, head=0.001),
        Stack(frames=[0, 1, 2], base=0.0003, head=0.0003),
    ],
)


def memory(base=8e6, head=8e6, verdict="same", **fields):
    change = base / head - 1 if base and head else None
    return MetricChange(unit="bytes", base=base, head=head, change=change, verdict=verdict, **fields)


def spot(cause, base, head, share, lines):
    return Hotspot(
        function=cause.name, file=cause.file, line=cause.line, base=base, head=head, share=share, lines=lines
    )


def explained(**fields):
    steady = {"reached": True, "metrics": {"peak-memory": memory()}}
    grown = memory(8e6, 12e6, "worse", hotspots=[spot(READ, 1e6, 5e6, 1.0, [33])])
    rows = [
        *(make_row(name, 0.03, reached=False) for name in UNTOUCHED),
        make_row(SAME, causes=[PARTITION], **steady),
        make_row(HUNGRY, reached=True, causes=[READ], metrics={"peak-memory": grown}),
        make_row(FASTER, 0.25, "faster", causes=[READ], hotspots=[spot(READ, 0.0005, 0.00035, 0.75, [31])], **steady),
        make_row(
            SLOWER,
            -1 / 3,
            "slower",
            causes=[PARTITION],
            hotspots=[spot(PARTITION, 0.0004, 0.0009, 1.0, [14, 15, 16, 20])],
            profile=PROFILE,
            times=[(0.001, 0.0015), (0.00102, 0.00151), (0.00099, 0.0015), (0.0011, 0.00166), (0.001, 0.00149)],
            **steady,
        ),
    ]
    usual = {
        "pr": 7,
        "rows": rows,
        "head": Side(commit=HEAD, message="Partition in place"),
        "uncovered": [Code(function="shuffle", file="widgets/sort.py", line=50)],
        "arguments": ["-k", "not slow"],
    }
    return make_comparison(**usual | fields)
