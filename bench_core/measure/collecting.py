"""Finding each side's benchmarks, where a side may lack some of them."""

from collections.abc import Mapping, Sequence

from bench_core.measure.harness.protocol import Harness
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun
from bench_core.measure.workspace import Workspace
from bench_core.project.settings import Settings


class Collector:
    """Each method gives pairs that have collected. Once two sides could not start together, they start apart."""

    def __init__(self, workspace: Workspace, settings: Settings, copies: Mapping[str, Copy], harness: Harness) -> None:
        self._workspace, self._settings, self._copies, self._harness = workspace, settings, copies, harness
        self._apart = "*" in settings.exclusive

    def both(self, *, traced: bool) -> Pairs:
        """Each side's own. One may lack some or all of what was selected, as when a change adds the suite."""
        try:
            return self._collect(self._harness, list(self._copies), traced=traced)
        except DoesNotRun as error:
            refusal = error
        pairs = self._collect(self._harness.lenient(), list(self._copies), traced=traced)
        if nowhere := pairs.gaps[BASE].missing & pairs.gaps[HEAD].missing:
            raise DoesNotRun(f"neither side has {', '.join(sorted(nowhere))}: it was not found")
        for side, gaps in pairs.gaps.items():
            for file, why in gaps.unloaded.items():
                # The first refusal has pytest's whole output, but may be about a path that only one side has.
                own = self._copies[side].label in str(refusal) and not gaps.missing
                raise refusal if own else DoesNotRun(f"{self._copies[side].label} cannot load {file}: {why}")
        if not any(pairs.found.values()):
            raise refusal
        return pairs

    def alone(self, side: str, *, lenient: bool = False) -> Pairs:
        """One side's own, only to be listed."""
        pairs = self._collect(self._harness.lenient() if lenient else self._harness, [side])
        pairs.close()
        return pairs

    def lent(self, definition: str, *, traced: bool = False) -> Pairs:
        """What both find while one has the other's benchmark files."""
        return self._collect(self._harness.lenient(definition), list(self._copies), traced=traced)

    def _collect(self, harness: Harness, sides: Sequence[str], *, traced: bool = False) -> Pairs:
        settings, copies = self._settings, [self._copies[side] for side in sides]
        pairs = Pairs(
            self._workspace, harness, copies, timeout=settings.timeout, apart=self._apart, exclusive=settings.exclusive
        )
        pairs.collect(traced=traced)
        self._apart = pairs.apart
        return pairs
