"""What `bench compare` is asked for."""

from dataclasses import dataclass
from pathlib import Path

from bench_core.errors import BenchError
from bench_core.project.rules import Overrules
from bench_core.workflows.suite import SuiteOptions


@dataclass(frozen=True)
class CompareRequest:
    """Without `head`, the working tree is the head. Without `base`, it is where the head forked."""

    base: str | None
    head: str | None
    suite: SuiteOptions
    rules: Overrules
    base_python: str | None = None
    benchmarks: str | None = None
    everything: bool = False
    pr: int | None = None
    shard: tuple[int, int] | None = None
    output: Path | None = None
    samples: Path | None = None
    costs: Path | None = None
    only: tuple[str, ...] = ()
    again: bool = False

    def __post_init__(self) -> None:
        if self.costs and not self.shard:
            raise BenchError("--costs balances shards, so it needs --shard")
        if self.shard and (self.only or self.again):
            raise BenchError("--shard divides the whole suite, so it goes with neither --only nor --again")
