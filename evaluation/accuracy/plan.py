"""Which comparisons are made, in what order, and which edits each one holds. The seed decides all that is random."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, islice

from evaluation.accuracy.kinds import KINDS, Version
from evaluation.accuracy.repository import Edit

MACHINES = ("quiet", "loaded")
SMALL = 0.10

_NEAR, _LARGE = (0.32, 0.60), (1.0, 4.0)
# A tenth more of the very work that the base does, which needs no calibration.
_SMALL_DOSES = (("cpu", 400), ("cpu", 400), ("arrays", 10))
_TWINS_AMONG_PLANTED = 3
_TWIN_SIZE = 0.5

Calibration = Mapping[str, tuple[float, float]]
"""For each kind, the sizes that its two `doses` have on this machine."""


@dataclass(frozen=True)
class Trial:
    """One run of `bench compare`, on `twins` harmless edits and, if `planted`, a real change of every kind.

    With `plain`, both sides also get a plain pytest-benchmark run.
    """

    machine: str
    planted: bool
    number: int
    plain: bool
    twins: int

    @property
    def name(self) -> str:
        return f"{self.machine}-{'planted' if self.planted else 'unchanged'}-{self.number}"


def trials(unchanged: int, planted: int, plain: int, twins: int) -> list[Trial]:
    """So many on each machine, mixed so that any first part of the list has about the proportions of the whole."""
    counts = {True: planted, False: unchanged}
    wanted = [
        Trial(machine, is_planted, number, number < plain, _TWINS_AMONG_PLANTED if is_planted else twins)
        for is_planted, count in counts.items()
        for number in range(count)
        for machine in MACHINES
    ]
    return sorted(wanted, key=lambda trial: trial.number / counts[trial.planted])


def edits(trial: Trial, seed: int, calibration: Calibration) -> list[Edit]:
    """A trial's edits, in the order of their benchmarks. Both machines get the same, so one truth serves both."""
    rng = random.Random(f"{seed}-{trial.planted}-{trial.number}")

    def edit(module: str, kind: str, version: Version, size: float) -> Edit:
        amount = dose(size, KINDS[kind].doses, calibration[kind])
        return Edit(module, kind, version, amount, size if version == "after" else 0.0)

    in_turn = islice(cycle(KINDS), trial.number * trial.twins, (trial.number + 1) * trial.twins)
    chosen = [edit(f"{kind}_twin", kind, "twin", _TWIN_SIZE) for kind in in_turn]
    if trial.planted:
        chosen += [Edit(f"{kind}_small_{n}", kind, "after", more, SMALL) for n, (kind, more) in enumerate(_SMALL_DOSES)]
        for index, kind in enumerate(KINDS):
            # Each kind is near the 25% line in every other trial, and each trial holds both sizes.
            least, most = _LARGE if (index + trial.number) % 2 else _NEAR
            chosen.append(edit(kind, kind, "after", least * (most / least) ** rng.random()))
    rng.shuffle(chosen)
    return chosen


def dose(size: float, doses: tuple[int, int], sizes: tuple[float, float]) -> int:
    """The dose for a size, on the power law through two measured doses, and never past the second."""
    if not 0 < sizes[0] < sizes[1]:
        return doses[size >= _LARGE[0]]
    along = math.log(size / sizes[0]) / math.log(sizes[1] / sizes[0])
    return max(1, round(doses[0] * math.pow(doses[1] / doses[0], min(max(along, -1), 1))))
