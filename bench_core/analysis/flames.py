"""Both sides' stacks as the boxes of one flame graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bench_core.records import Code, Profile


@dataclass(frozen=True)
class Box:
    """A function under one chain of callers, or with no `code` the whole call. Times are seconds per call.

    `base` and `head` include what it calls, and `own_change` does not. `start` and `width` are shares of the graph,
    in which each stack is as wide as on its slower side, so that code which only one side runs is seen too.
    """

    code: Code | None
    depth: int
    start: float
    width: float
    base: float
    head: float
    own_change: float
    moved: float
    """Head less base, as a share of the box's width, from -1 to 1."""


@dataclass
class _Node:
    base: float = 0.0
    head: float = 0.0
    span: float = 0.0
    own_change: float = 0.0
    callees: dict[int, "_Node"] = field(default_factory=dict)


def boxes(profile: Profile) -> list[Box]:
    """Each caller before its callees, and the widest of those first. Empty if no time was seen."""
    root = _Node()
    for stack in profile.stacks:
        if span := max(stack.base, stack.head):
            chain = [root]
            for frame in stack.frames:
                chain.append(chain[-1].callees.setdefault(frame, _Node()))
            for node in chain:
                node.base, node.head, node.span = node.base + stack.base, node.head + stack.head, node.span + span
            chain[-1].own_change += stack.head - stack.base

    def laid_out(node: _Node, code: Code | None, depth: int, start: float) -> Iterator[Box]:
        moved = (node.head - node.base) / node.span
        yield Box(code, depth, start, node.span / root.span, node.base, node.head, node.own_change, moved)
        for frame, callee in sorted(node.callees.items(), key=lambda each: -each[1].span):
            yield from laid_out(callee, profile.frames[frame], depth + 1, start)
            start += callee.span / root.span

    return list(laid_out(root, None, 0, 0.0)) if root.span else []
