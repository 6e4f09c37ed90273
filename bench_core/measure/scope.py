"""How much of a suite one comparison measures."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Scope:
    """The whole suite, one `shard` of it, or `only` some names. `costs` are seconds by name, to balance shards.

    `benchmarks` names the side whose benchmark files both are to run. With `trace`, a benchmark that the change does
    not reach is only screened. Without `trials`, each side runs only its own definitions. `narrowed`
    says that the harness's arguments select a part of the suite. Without `explain`, nothing is profiled.
    """

    shard: tuple[int, int] | None = None
    costs: Mapping[str, float] = field(default_factory=dict)
    only: Collection[str] | None = None
    benchmarks: str | None = None
    trace: bool = False
    trials: bool = True
    narrowed: bool = False
    explain: bool = True
