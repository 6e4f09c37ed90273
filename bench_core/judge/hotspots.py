"""The functions behind a measured change, in any unit."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from bench_core.records import Hotspot

_MOST = 3
_LEAST_SHARE = 0.1


class Function(NamedTuple):
    """What a function is known by on both sides. Its line is no part of that, since edits move it."""

    file: str | None
    name: str


def hotspots(
    base: Mapping[Function, float],
    head: Mapping[Function, float],
    change: float,
    *,
    noise: Mapping[Function, float] | None = None,
) -> tuple[Hotspot, ...]:
    """The few functions that moved most in the direction of `change`, which is the measured head less base.

    `base` and `head` have each function's amount, in the unit of `change`. A function that moved by no more than its
    `noise` is left out. Where the moves add up to more than the change, because something else moved the other way,
    all are cut in proportion, on the side where they are larger.
    """
    sign, whole = math.copysign(1, change), abs(change)
    moves = {each: sign * (head.get(each, 0.0) - base.get(each, 0.0)) for each in {**base, **head}}
    moves = {each: move for each, move in moves.items() if whole and move > (noise or {}).get(each, 0.0)}
    total = max(whole, sum(moves.values()))
    spots = []
    for function in sorted(moves, key=lambda each: (-moves[each], each.file or "", each.name))[:_MOST]:
        share = moves[function] / total
        if share >= _LEAST_SHARE:
            less = (base if change > 0 else head).get(function, 0.0)
            old, new = (less, less + share * whole)[:: int(sign)]
            spots.append(Hotspot(function=function.name, file=function.file, base=old, head=new, share=share))
    return tuple(spots)
