"""What a tracing worker saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

MODULE = "<module>"


class Place(NamedTuple):
    """A piece of the project's code, as Python names it: a function, a lambda, or `MODULE`."""

    file: str
    line: int
    name: str


@dataclass(frozen=True)
class Window:
    """One stretch of a worker's life. Number 0 is the loading of the suite; others are a benchmark or a shared fixture.

    `ran` has each place with its callers. `compiled` has the functions whose bytecode or source a library took, and
    `replays` says that torch.compile ran, which reuses what it compiled before. `read` and `listed` have files and
    folders of the tree, with the stack that asked. It `follows` the windows that left it a fixture or a file. `blind`
    says why something may have been missed.
    """

    number: int
    ran: Mapping[Place, Sequence[Place]] = field(default_factory=dict)
    compiled: Sequence[Place] = ()
    read: Mapping[str, Sequence[Place]] = field(default_factory=dict)
    listed: Mapping[str, Sequence[Place]] = field(default_factory=dict)
    follows: Sequence[int] = ()
    children: bool = False
    replays: bool = False
    blind: str | None = None
    packages: Sequence[str] = ()

    @classmethod
    def parse(cls, report: Mapping[str, Any]) -> Self:
        places = _places(report["ran"])
        ran: dict[Place, list[Place]] = {place: [] for place in places}
        for place, callers in zip(places, report["callers"], strict=True):
            ran[place] += [places[caller] for caller in callers]
        paths = {key: {path: _places(stack) for path, stack in report[key].items()} for key in ("read", "listed")}
        plain = {key: value for key, value in report.items() if key != "callers"}
        plain.update(paths, ran=ran, compiled=_places(report["compiled"]))
        return cls(**plain)


def _places(reported: Sequence[Sequence[Any]]) -> list[Place]:
    return [Place(*place) for place in reported]


def loaded(windows: Sequence[Window]) -> set[str]:
    """The files whose code ran."""
    return {place.file for window in windows for place in window.ran}
