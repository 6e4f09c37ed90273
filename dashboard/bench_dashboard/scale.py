"""The axis on which changes are drawn, in charts and in table rows alike."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from bench_core.records import Row

_MARKS = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 3.0, 9.0, 99.0, 999.0)
_LOSSES = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 0.999)
_LOSS_FLOOR = -1 + 1e-9


@dataclass(frozen=True)
class ChangeScale:
    """asinh(log ratio / knee): linear about zero, and squeezed far out, so one large change hides no others.

    Twice and half the speed are equally far from zero.
    """

    knee: float
    low: float
    high: float

    @classmethod
    def of(cls, rows: Iterable[Row], threshold: float) -> Self:
        """Wide enough for the threshold and every estimate. A very wide interval runs off the end."""
        bare = cls(2 * math.log1p(min(max(threshold, 0.01), 10)), 0.0, 0.0)
        edge = 1.5 * bare.place(max(threshold, 0.01))
        changed = [row for row in rows if row.change is not None]
        centres = [-edge, edge, *bare._extremes([row.change or 0.0 for row in changed])]
        ends = bare._extremes([end for row in changed for end in (row.low, row.high) if end is not None])
        low = max(min(centres + ends), min(centres) - 1)
        high = min(max(centres + ends), max(centres) + 1)
        margin = 0.04 * (high - low)
        return cls(bare.knee, low - margin, high + margin)

    def place(self, change: float) -> float:
        return math.asinh(math.log1p(max(change, _LOSS_FLOOR)) / self.knee)

    def _extremes(self, changes: Sequence[float]) -> list[float]:
        return [self.place(min(changes)), self.place(max(changes))] if changes else []

    def percent(self, change: float) -> float:
        """How far along the axis a change lies, from 0 to 100."""
        return round(min(max((self.place(change) - self.low) / (self.high - self.low), 0), 1) * 100, 1)

    def ticks(self, most: int = 9) -> list[float]:
        """Round changes that keep their distance from each other."""
        gap = (self.high - self.low) / most
        chosen = [0.0]
        for side in ([-loss for loss in _LOSSES], _MARKS):
            last = 0.0
            for change in side:
                if self.low <= self.place(change) <= self.high and abs(self.place(change) - last) >= gap:
                    chosen.append(change)
                    last = self.place(change)
        return sorted(chosen)
