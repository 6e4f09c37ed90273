"""The kinds of change. Each is a module here, from which a module of the scored library is generated.

It has three versions of one function: `before`, `after`, and the harmless `twin`, which is an edit of the same sort
that runs but costs nothing. A generated module keeps one of them as `work`, with a number in place of `DOSE`.
"""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

Version = Literal["before", "after", "twin"]

_FOLDER = Path(__file__).parent
SHARED = _FOLDER / "arithmetic.py"


@dataclass(frozen=True)
class Kind:
    """`doses` should give a change of about 45% and the largest that is wanted.

    For the truth, `rounds` processes on each side take `turns` turns of `calls` calls, which last about 10 ms.
    """

    title: str
    doses: tuple[int, int]
    calls: int = 10
    turns: int = 6
    rounds: int = 6
    direction: str = "slower"


KINDS = {
    "cpu": Kind("CPU work in Python", (1800, 16_000), calls=40),
    "arrays": Kind("CPU work in NumPy", (45, 400), calls=20),
    "extension": Kind("Work in a C extension", (90_000, 800_000), calls=20),
    "sleep": Kind("Sleep", (400, 4000)),
    "disk": Kind("Waiting for the disk", (1, 8), calls=5),
    "child": Kind("A subprocess", (1, 8), calls=4),
    "lock": Kind("Lock waits", (400, 4000)),
    "lost_threads": Kind("Lost threads", (1000, 1500), calls=4),
    "gained_threads": Kind("Gained threads", (1000, 1500), calls=4, direction="faster"),
    "page_faults": Kind("Page faults", (30_000, 1000), calls=5),
    "cache_misses": Kind("Cache misses", (4000, 100_000), calls=30),
    "garbage": Kind("Garbage-collector pressure", (1000, 5000)),
    "every_20th": Kind("A cost on every 20th call", (150_000, 1_200_000)),
    "every_200th": Kind("A cost on every 200th call", (1_500_000, 8_000_000), turns=20, rounds=4),
    # Its cost depends on how long one looks. pytest-benchmark looks for a second, which is about 1,000 calls.
    "growing_state": Kind("Growing state", (60, 200), turns=100, rounds=3),
}


def sources(kind: str, version: Version, dose: int, module: str) -> dict[str, str]:
    """The text of each file of one version, by file name."""
    others = set(get_args(Version)) - {version}
    tree = ast.parse((_FOLDER / f"{kind}.py").read_text(encoding="utf-8"))
    tree.body = [node for node in tree.body[1:] if not _defines(node, {*others, "DOSE"})]
    files = {f"{module}.py": ast.unparse(tree).replace(f"def {version}(", "def work(") + "\n"}
    if (native := _FOLDER / f"{kind}.c").exists():
        lines = native.read_text(encoding="utf-8").splitlines(keepends=True)[1:]
        kept = "".join(line for line in lines if not any(f"/* {other} */" in line for other in others))
        files[f"{module}_native.c"] = kept.replace("MODULE", f"{module}_native")
    return {name: re.sub(r"\bDOSE\b", str(dose), text) for name, text in files.items()}


def _defines(node: ast.stmt, names: set[str]) -> bool:
    match node:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return name in names
    return False
