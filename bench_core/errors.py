"""The two ways in which a command fails without a traceback."""

from collections.abc import Collection, Sequence


class BenchError(Exception):
    """No trustworthy answer can be given. The message names the cause and, where there is one, the cure."""


class GateFailed(Exception):
    """The answer is no: the benchmarks in `names` have `verdicts` that the gate does not let through."""

    def __init__(self, names: Sequence[str], verdicts: Collection[str]) -> None:
        super().__init__(names, verdicts)
        self.names, self.verdicts = names, verdicts
