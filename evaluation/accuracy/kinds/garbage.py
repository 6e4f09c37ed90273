"""DOSE of the short-lived nodes point back at their parent, so only the garbage collector can free them.

The twin's nodes point at an object that lives on, which makes no cycle.
"""

from typing import Any

DOSE = 0
NODES = 5000
ROOT: list[Any] = []


def _build(count: int, owner: object, *, cyclic: bool) -> None:
    for _ in range(count):
        parent: list[Any] = [[], [], [], None]
        parent[3] = [parent if cyclic else owner]


def before() -> None:
    _build(NODES, None, cyclic=False)


def after() -> None:
    _build(DOSE, None, cyclic=True)
    _build(NODES - DOSE, None, cyclic=False)


def twin() -> None:
    _build(DOSE, ROOT, cyclic=False)
    _build(NODES - DOSE, None, cyclic=False)
