"""The parts of a benchmark's name, and the families that names fall into."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Parts(NamedTuple):
    """`tests/test_x.py::`, `test_y` and `[3]`, which join to the whole name."""

    file: str
    function: str
    parameters: str


@lru_cache(maxsize=2**13)
def split(name: str) -> Parts:
    before_parameters = name.partition("[")[0]
    file = "".join(before_parameters.rpartition("::")[:2])
    rest = name.removeprefix(file)
    # Other tools write `BM_sort/1024` and `time_sort(1024)`.
    function = re.split(r"[\[/(]", rest, maxsplit=1)[0] or rest
    return Parts(file, function, rest.removeprefix(function)) if rest else Parts("", name, "")


def families(names: Iterable[str]) -> dict[str, str]:
    """Each name's family: its function if that has several cases, or else its file, which may be empty."""
    parts = {name: split(name) for name in names}
    cases = Counter(part[:2] for part in parts.values())
    return {
        name: part.file + part.function if cases[part[:2]] > 1 else part.file.removesuffix("::")
        for name, part in parts.items()
    }


def lane(testbed: str, setting: str | None) -> str:
    return f"{testbed}, {setting}" if setting else testbed


@lru_cache(maxsize=2**13)
def natural(text: str) -> tuple[tuple[str, int, str], ...]:
    """A sort key under which `size=2` comes before `size=10`."""
    pieces = re.findall(r"([^0-9]*)0*([0-9]*)", text.casefold())
    return tuple((letters, len(digits), digits) for letters, digits in pieces)
