"""From the functions that held a call's peak on each side to those behind its growth."""

from collections.abc import Mapping

from bench_core.judge.hotspots import Function, hotspots
from bench_core.judge.profiles import Frames, Suspects, net_growth
from bench_core.measure.explain.lines import Lines
from bench_core.measure.metrics.footprints import Footprint
from bench_core.measure.trees.copies import BASE, HEAD, Copy
from bench_core.records import Hotspot, MetricChange


def behind_growth(
    found: Mapping[str, Footprint], peak: MetricChange, copies: Mapping[str, Copy]
) -> tuple[Hotspot, ...] | None:
    """None unless both sides could be watched."""
    lines = Lines.of(copies)
    held: dict[str, dict[Function, float]] = {BASE: {}, HEAD: {}}
    stacks: dict[Function, Frames] = {}
    for side, amounts in held.items():
        if (owners := found[side].owners) is None:
            return None
        for size, places in owners:
            files = ((copies[side].layout.own_file(path), line) for path, line in places)
            if frames := tuple(filter(None, (lines.function_at(side, file, line) for file, line in files if file))):
                amounts[frames[-1]], stacks[frames[-1]] = amounts.get(frames[-1], 0.0) + size, frames
    own = {each for frames in stacks.values() for each in frames}
    suspects = Suspects(own, one_side=set(filter(lines.is_on_one_side, own)))
    moves = {each: held[HEAD].get(each, 0.0) - held[BASE].get(each, 0.0) for each in stacks}
    grown = net_growth(moves, {}, {each: suspects.host(frames) for each, frames in stacks.items()})
    after = {each: held[BASE].get(each, 0.0) + move for each, move in grown.items()}
    return lines.located(hotspots(held[BASE], after, (peak.head or 0.0) - (peak.base or 0.0)))
