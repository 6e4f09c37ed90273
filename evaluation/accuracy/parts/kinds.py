"""Fifteen kinds of change and their harmless twins, quiet and loaded, against other rules."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from evaluation.accuracy import plan, tables, trials
from evaluation.kept import Steps, read_all


def steps(options: Namespace, folder: Path) -> Steps:
    return {
        trial.name: partial(trials.run, trial, options.seed, folder)
        for trial in plan.trials(options.unchanged, options.planted, options.plain, options.twins)
        if options.machine in (None, trial.machine)
    }


def report(options: Namespace, folder: Path) -> str:
    records = read_all(folder)
    return f"{len(records)} comparisons.\n\n{tables.report(records)}" if records else ""
