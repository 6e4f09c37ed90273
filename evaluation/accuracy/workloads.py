"""A suite of everyday Python, in which each benchmark takes one step 100 times. So 103 steps are 3% more work."""

from collections.abc import Collection, Mapping

ROWS = 40

# What a module defines, and its step. SIZE is how many items it works on.
_WORKLOADS = {
    "sums": ("", "sum(item * item for item in ITEMS)"),
    "sorting": ("", "sorted(ITEMS, key=lambda item: item * 7919 % 101)"),
    "mapping": ("", "{item: str(item) for item in ITEMS}"),
    "text": ("", "', '.join(f'{item:04d}' for item in ITEMS).split(', ')"),
    "sets": ("", "{item % 7 for item in ITEMS} | set(ITEMS)"),
    "encoding": ("import json\n", "json.loads(json.dumps(ITEMS))"),
    "patterns": ("import re\n\nWORD = re.compile(r'(\\w+)=(\\d+)')\n", "WORD.findall('key=123; ' * SIZE)"),
    "objects": (
        "class Point:\n    def __init__(self, x):\n        self.x = x\n",
        "[Point(item).x for item in ITEMS]",
    ),
    "recursion": ("def depth(n):\n    return n and 1 + depth(n - 1)\n", "depth(SIZE)"),
    "heaps": ("import heapq\n", "heapq.nlargest(4, ITEMS)"),
}
_SIZES = (30, 10, 60, 120)
_MODULE = """\
{definitions}
SIZE = {size}
ITEMS = list(range(SIZE))


def step():
    return {step}


def work():
    for _ in range({steps}):
        step()


def describe():
    return "a step on " + str(SIZE) + " items"
"""


def names(rows: int = ROWS) -> list[str]:
    """Every workload at one size, then at the next."""
    workloads = list(_WORKLOADS)
    return [f"{workloads[row % len(workloads)]}_{row // len(workloads)}" for row in range(rows)]


def sources(modules: Collection[str], edits: Mapping[str, int] | None = None) -> dict[str, str]:
    """Each module's text. One in `edits` has its loop rewritten, and takes so many steps more, which may be none."""
    loops = {name: f"1, {101 + more}" for name, more in (edits or {}).items()}
    found = {}
    for name in modules:
        workload, _, number = name.rpartition("_")
        definitions, step = _WORKLOADS[workload]
        size = _SIZES[int(number) % len(_SIZES)]
        found[name] = _MODULE.format(definitions=definitions, size=size, step=step, steps=loops.get(name, "100"))
    return found
