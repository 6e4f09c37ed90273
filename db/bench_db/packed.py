"""A run's numbers as arrays: a thousand series over hundreds of runs is then hundreds of rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_core.records import MAX_PAIRED, Ratio
from bench_core.store import Series

Floats = NDArray[np.float64]
Packed = dict[str, bytes]

_NO_CHANGE = Ratio()


def pack_values(ids: Sequence[int], numbers: Sequence[Any]) -> Packed:
    return {"series_ids": np.array(ids, "<i4").tobytes(), "numbers": np.array(numbers, "<f8").tobytes()}


def pack_ratios(ids: Sequence[int], ratios: Iterable[Sequence[Ratio | None]]) -> Packed | None:
    """Each id becomes `MAX_PAIRED * id + position`. Most ratios are all zeros: those come last, without numbers."""
    found = {
        MAX_PAIRED * series_id + position: ratio
        for series_id, own in zip(ids, ratios, strict=True)
        for position, ratio in enumerate(own)
        if ratio is not None
    }
    moved = {slot: (each.log, each.error, each.flagged) for slot, each in found.items() if each != _NO_CHANGE}
    slots = [*moved, *(slot for slot in found if slot not in moved)]
    return pack_values(slots, list(moved.values())) if found else None


def unpack_ids(packed: bytes) -> list[int]:
    ids: list[int] = np.frombuffer(packed, "<i4").tolist()
    return ids


def unpack_values(runs: Sequence[Packed | None], series: Mapping[int, Series]) -> dict[Series, Floats]:
    """Shape `[runs]`, for each of `series` that has a value."""
    line_of = _lines(series)
    table = np.full((len(series) + 1, len(runs)), np.nan)
    for column, run in enumerate(runs):
        if run:
            lines = line_of.take(np.frombuffer(run["series_ids"], "<i4"), mode="clip")
            table[lines, column] = np.frombuffer(run["numbers"], "<f8")
    return _filled(table, series)


def unpack_ratios(runs: Sequence[Packed | None], series: Mapping[int, Series]) -> dict[Series, Floats]:
    """Shape `[runs, MAX_PAIRED, 3]`, for each of `series` that has a ratio."""
    if not any(runs):
        return {}
    line_of = _lines(series)
    table = np.full((len(series) + 1, len(runs), MAX_PAIRED, 3), np.nan)
    for column, run in enumerate(runs):
        if run:
            ids, positions = np.divmod(np.frombuffer(run["series_ids"], "<i4"), MAX_PAIRED)
            lines = line_of.take(ids, mode="clip")
            numbers, moved = np.zeros((len(ids), 3)), np.frombuffer(run["numbers"], "<f8").reshape(-1, 3)
            numbers[: len(moved)] = moved
            wanted = np.flatnonzero(lines < len(series))
            table[lines[wanted], column, positions[wanted]] = numbers[wanted]
    return _filled(table, series)


def _lines(series: Mapping[int, Series]) -> NDArray[np.intp]:
    """Each id's line in a table. All other ids share a spare line at the end."""
    line_of = np.full(max(series, default=0) + 2, len(series), np.intp)
    line_of[list(series)] = np.arange(len(series))
    return line_of


def _filled(table: Floats, series: Mapping[int, Series]) -> dict[Series, Floats]:
    present = np.count_nonzero(~np.isnan(table).reshape(len(table), -1), axis=1)
    return {one: table[line] for line, one in enumerate(series.values()) if present[line]}
