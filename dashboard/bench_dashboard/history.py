"""One benchmark's history on one testbed: its levels, its noise and where the machine changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from bench_core.analysis.conditions import caveats, obstacles
from bench_core.analysis.rows import shown_value
from bench_core.analysis.timeline import counted_runs, lanes
from bench_core.judge.shifts import find_steps, levels, noise
from bench_core.records import Status, Verdict
from bench_core.store import Point
from bench_dashboard.trend import RECENT


def shown(point: Point) -> float | None:
    result = point.result
    return shown_value(result.value, result.unit) if result.status is Status.MEASURED else None


@dataclass(frozen=True)
class Jump:
    """A shift between two neighbouring points. `before` and `after` are the levels, with times as Ops/s."""

    setting: str | None
    previous: Point
    point: Point
    before: float | None
    after: float | None
    change: float

    @property
    def verdict(self) -> Verdict:
        return Verdict.FASTER if self.change > 0 else Verdict.SLOWER

    @property
    def differences(self) -> str:
        """What changed there besides the code."""
        runs = self.previous.run, self.point.run
        return ", ".join([*obstacles(*runs), *caveats(*runs)])


@dataclass(frozen=True)
class Line:
    """`steady` has one measured point per commit, and `levels` the level at each. `style` is its colour."""

    testbed: str
    setting: str | None
    style: int
    points: Sequence[Point]
    steady: Sequence[Point]
    levels: Sequence[float | None]
    noise: float | None
    recent_noise: float | None
    jumps: Sequence[Jump]
    machines: Sequence[tuple[Point, str]]

    @property
    def label(self) -> str:
        return f"{self.testbed}, {self.setting}" if self.setting else self.testbed


def lines_of(histories: Mapping[str, Sequence[Point]], threshold: float) -> list[Line]:
    """A line for each testbed with points, or several where it measured the same commits in unlike settings.

    A testbed's style is its place in `histories`, so it keeps its colour while others are hidden.
    """
    spare_styles = count(len(histories))
    lines = []
    for place, (testbed, points) in enumerate(histories.items()):
        by_run = {point.run.id: point for point in points}
        for number, (setting, runs) in enumerate(lanes([point.run for point in points]) if points else []):
            style = next(spare_styles) if number else place
            lines.append(_line(testbed, setting, style, [by_run[run.id] for run in runs], threshold))
    return lines


def _line(testbed: str, setting: str | None, style: int, points: Sequence[Point], threshold: float) -> Line:
    measured = {point.run.id: point for point in points if shown(point) is not None}
    steady = [measured[run.id] for run in counted_runs([point.run for point in measured.values()])]
    values = [point.result.value or 0.0 for point in steady]
    steps = find_steps(values, threshold)
    last = points[-1].result
    jumps = [
        Jump(
            setting,
            steady[step.index - 1],
            steady[step.index],
            shown_value(step.before, last.unit),
            shown_value(step.after, last.unit),
            step.change(last.higher_is_better),
        )
        for step in steps
    ]
    machines = [(new, ", ".join(found)) for old, new in pairwise(points) if (found := obstacles(old.run, new.run))]
    heights = [shown_value(level, last.unit) for level in levels(values, steps)]
    recent_noise = noise(values[-RECENT:])
    return Line(testbed, setting, style, points, steady, heights, noise(values), recent_noise, jumps, machines)
