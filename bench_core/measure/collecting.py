"""Finding each side's benchmarks, where a side may lack some of them."""

from collections.abc import Mapping
from dataclasses import replace

from bench_core.measure.harness.commands import OnlyCommands
from bench_core.measure.harness.protocol import Harness
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.trees.copies import BASE, HEAD, Copy, DoesNotRun
from bench_core.measure.workspace import Workspace
from bench_core.project.settings import Settings


class Collector:
    """Each method gives pairs that have collected. Once two sides could not start together, they start apart."""

    def __init__(
        self, workspace: Workspace, settings: Settings, copies: Mapping[str, Copy], harnesses: Mapping[str, Harness]
    ) -> None:
        self._workspace, self._settings, self._copies, self._harnesses = workspace, settings, copies, harnesses
        self._apart = "*" in settings.exclusive

    def both(self, *, traced: bool) -> Pairs:
        """Each side's own. One may lack some or all of what was selected, as when a change adds the suite."""
        pairs = self._each_sides_own(traced=traced)
        selecting = all(each.arguments and not isinstance(each, OnlyCommands) for each in self._harnesses.values())
        if selecting and all(
            pairs.found[side].keys() <= each.commands.keys() for side, each in self._harnesses.items()
        ):
            raise DoesNotRun(f"only the commands are left to measure. {' '.join(pairs.notes)}".rstrip())
        return pairs

    def _each_sides_own(self, *, traced: bool) -> Pairs:
        try:
            return self._collect(self._harnesses, traced=traced)
        except DoesNotRun as error:
            refusal = error
        pairs = self._collect(
            {side: replace(each, lenient=True) for side, each in self._harnesses.items()}, traced=traced
        )
        if nowhere := pairs.gaps[BASE].missing & pairs.gaps[HEAD].missing:
            raise DoesNotRun(f"neither side has {', '.join(sorted(nowhere))}: it was not found")
        for side, gaps in pairs.gaps.items():
            for file, why in gaps.unloaded.items():
                # The first refusal has the worker's whole output, but may be about a path that only one side has.
                own = self._copies[side].label in str(refusal) and not gaps.missing
                raise refusal if own else DoesNotRun(f"{self._copies[side].label} cannot load {file}: {why}")
        if not any(pairs.found.values()):
            raise refusal
        return pairs

    def alone(self, side: str, *, lenient: bool = False) -> Pairs:
        """One side's own, only to be listed."""
        pairs = self._collect({side: replace(self._harnesses[side], lenient=lenient)})
        pairs.close()
        return pairs

    def lent(self, definition: str, *, traced: bool = False) -> Pairs:
        """What both find while one has the other's benchmark files."""
        return self._collect(
            dict.fromkeys(self._copies, replace(self._harnesses[definition], lenient=True)), traced=traced
        )

    def _collect(self, harnesses: Mapping[str, Harness], *, traced: bool = False) -> Pairs:
        settings, copies = self._settings, [self._copies[side] for side in harnesses]
        pairs = Pairs(
            self._workspace,
            harnesses,
            copies,
            timeout=settings.timeout,
            apart=self._apart,
            exclusive=settings.exclusive,
        )
        pairs.collect(traced=traced)
        self._apart = pairs.apart
        return pairs
