"""Profiles the flagged rows of one lock step."""

from collections.abc import Mapping, Sequence

from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.records import Row


class Explainer:
    def __init__(self, pairs: Pairs, evidence: Mapping[str, Evidence], progress: Progress) -> None:
        self._pairs, self._evidence, self._progress = pairs, evidence, progress

    def profile(self, rows: Sequence[Row]) -> None:
        """Called once, with the final rows."""

    def add_to(self, row: Row) -> Row:
        """It may be asked at any time, also after `profile` was interrupted."""
        return row
