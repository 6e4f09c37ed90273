"""The parts of the evaluation. Each is a module, and the first line of its docstring heads its scores."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from bench_core.report import gfm
from evaluation.kept import Steps


class Part(Protocol):
    def steps(self, options: Namespace, folder: Path) -> Steps:
        """What there is to measure, the most telling first. A step whose result is in `folder` does nothing."""

    def report(self, options: Namespace, folder: Path) -> str:
        """The scores of what `folder` holds, as Markdown. Empty if it holds nothing."""


def against_targets(lines: Sequence[Sequence[str]], columns: Sequence[str] = ("Measured",)) -> str:
    """Each line is what was scored, its target, and a figure for each of `columns`."""
    return gfm.table(("`bench compare`", "Target", *columns), lines, left=("`bench compare`", "Target"))
