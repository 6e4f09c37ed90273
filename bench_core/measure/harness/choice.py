"""The harness that runs a copy."""

import re
from pathlib import PurePosixPath

from bench_core.measure.harness.asv import Asv, selection
from bench_core.measure.harness.commands import OnlyCommands
from bench_core.measure.harness.protocol import Harness
from bench_core.measure.harness.pytest import Pytest
from bench_core.measure.trees.copies import Copy


def harness_for(copy: Copy) -> Harness:
    suite = copy.suite
    arguments, commands = suite.settings.pytest_args, suite.settings.commands
    if suite.settings.harness == "asv":
        home = PurePosixPath(suite.asv or "").parent
        return Asv(arguments, commands, home=home, config=copy.asv)
    if suite.settings.harness == "commands":
        patterns = selection(arguments) or [""]
        return OnlyCommands(
            (), {name: each for name, each in commands.items() if any(re.search(p, name) for p in patterns)}
        )
    return Pytest(arguments, commands, codspeed=suite.codspeed)
