"""The other metrics of one lock step."""

from collections.abc import Mapping

from bench_core.measure.progress import Progress
from bench_core.measure.schedule.evidence import Evidence
from bench_core.measure.schedule.pairs import Pairs
from bench_core.project.policy import Policy
from bench_core.project.settings import Settings
from bench_core.records import Row


class Metrics:
    """`rows` is the size of the whole suite, over all shards."""

    def __init__(
        self,
        pairs: Pairs,
        evidence: Mapping[str, Evidence],
        settings: Settings,
        policy: Policy,
        *,
        rows: int,
        progress: Progress,
    ) -> None:
        self._pairs, self._evidence, self._settings, self._policy = pairs, evidence, settings, policy
        self._rows, self._progress = rows, progress

    def suspects(self) -> set[str]:
        """The rows that get more timed pairs whatever the budget, because a metric seems to have moved."""
        return set()

    def measure(self) -> None:
        """Called once, when timing is over."""

    def add_to(self, row: Row) -> Row:
        """It may be asked at any time, also after an interruption."""
        return row

    def notes(self) -> list[str]:
        """What concerns the whole suite."""
        return []
