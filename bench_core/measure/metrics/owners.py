"""From the functions that held a call's peak on each side to those behind its growth."""

from collections.abc import Mapping

from bench_core.judge.hotspots import Function, hotspots
from bench_core.measure.explain.lines import Lines
from bench_core.measure.metrics.footprints import Footprint
from bench_core.measure.trees.copies import BASE, HEAD, Copy
from bench_core.records import Hotspot, MetricChange


def behind_growth(
    found: Mapping[str, Footprint], peak: MetricChange, copies: Mapping[str, Copy]
) -> tuple[Hotspot, ...]:
    """Empty unless both sides could be watched."""
    lines = Lines.of(copies)
    held: dict[str, dict[Function, float]] = {BASE: {}, HEAD: {}}
    for side, amounts in held.items():
        if (owners := found[side].owners) is None:
            return ()
        for path, line, size in owners:
            if (file := copies[side].layout.own_file(path)) and (function := lines.function_at(side, file, line)):
                amounts[function] = amounts.get(function, 0.0) + size
    return lines.located(hotspots(held[BASE], held[HEAD], (peak.head or 0.0) - (peak.base or 0.0)))
