"""The suite that a measuring command means: the settings, with what the user typed in their place."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any

from bench_core.errors import BenchError
from bench_core.measure.harness.asv import selection
from bench_core.measure.session import PATIENCE, Suite
from bench_core.project.asv import find_asv_config
from bench_core.project.context import Context
from bench_core.project.requirements import project_folder
from bench_core.project.rules import Rules
from bench_core.project.suites import find_harness, uses_codspeed
from bench_core.records import MAX_LABEL_LENGTH

_SELECTING = ("-k", "-m", "-b", "--bench=", "--deselect")


@dataclass(frozen=True)
class SuiteOptions:
    """Each one that is given replaces the setting of its name."""

    pytest_args: tuple[str, ...] | None = None
    python: str | None = None
    setup: str | None = None
    reuse_setup: bool | None = None
    budget: float | None = None
    timeout: float | None = None
    exclusive: tuple[str, ...] | None = None
    fixed_allocator: bool | None = None
    project: str | None = None
    testbed: str | None = None
    harness: str | None = None
    isolate: bool | None = None
    needs: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for label in ("project", "testbed"):
            if len(getattr(self, label) or "") > MAX_LABEL_LENGTH:
                raise BenchError(f"--{label} may have at most {MAX_LABEL_LENGTH} characters")

    @property
    def narrow(self) -> bool:
        """Whether the typed arguments seem to select a part of the suite, and not just its folder."""
        return any(
            word.startswith(_SELECTING) if word.startswith("-") else not os.path.isdir(word)  # noqa: PTH112
            for word in self.pytest_args or ()
        )

    @property
    def to_repeat(self) -> list[str]:
        """Those that another person would have to type too. Paths and shell lines belong to this machine."""
        harness = [f"--harness={self.harness}"] if self.harness else []
        return [*harness, *["--isolate"] * bool(self.isolate), *(f"--needs={name}" for name in self.needs or ())]

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


def find_suite(context: Context, options: SuiteOptions, base_python: str | None = None) -> Suite:
    settings, anchor = context.settings.model_copy(update=options.given), context.settings_folder
    # Typed arguments are relative to the current folder, and those in the settings to the file that holds them.
    folder = anchor if anchor and settings.pytest_args and not options.pytest_args else context.folder
    if options.setup not in (None, context.settings.setup):
        settings = settings.model_copy(update={"setup_inputs": ()})  # They are those of another command.
    if options.needs and not settings.isolate:
        raise BenchError("--needs says what --isolate installs, so it goes with that")
    return with_harness(Suite(context.repository, folder, settings, base_python, anchor=anchor))


def with_harness(suite: Suite) -> Suite:
    """With the kind of suite found, unless its settings name one."""
    config, project = (
        find_asv_config(suite.folder, suite.root),
        suite.anchor or project_folder(suite.folder, suite.root),
    )
    harness = suite.settings.harness or find_harness(project, suite.settings, has_asv=config is not None)
    if harness == "asv" and config is None:
        raise BenchError(
            f"the harness is asv, but there is no asv.conf.json in {suite.folder}, or just above or below it"
        )
    if harness != "pytest":
        selection(suite.settings.pytest_args)  # Refused before the long work.
    return replace(
        suite,
        settings=suite.settings.model_copy(update={"harness": harness}),
        asv=config.relative_to(suite.root).as_posix() if config else None,
        names_harness=suite.settings.harness is not None,
        codspeed=uses_codspeed(project, suite.root),
    )


def other_suite(suite: Suite) -> list[str]:
    """A note if a suite is left out although nobody chose the harness."""
    if suite.asv and suite.settings.harness == "pytest" and not suite.names_harness:
        return [f"The asv suite of {suite.asv} was left out. Choose with --harness, or `harness` under [tool.bench]."]
    return []


def held_to(suite: Suite, rules: Rules, options: SuiteOptions) -> Suite:
    """The suite of a change that edits the settings, which must not make a slowdown harder to see.

    It says how to build and run its own code. How closely to look, and which benchmarks the base has, it does not.
    """
    base, own = rules.settings, suite.settings
    # The change that first sets the tool up has no gate to get past, and no selection of the base's to keep to.
    if not base.model_fields_set and not rules.fail_on:
        return suite
    held = base.model_dump(include={"budget", "fixed_allocator", "benchmark_paths"})
    held["timeout"] = own.timeout if (own.timeout or 0) > (base.timeout or PATIENCE) else base.timeout
    held |= {"memory": base.memory or own.memory, "metrics": own.metrics | base.metrics}
    held["reaches_all"] = tuple(dict.fromkeys((*base.reaches_all, *own.reaches_all)))
    # The base vouches for its own list of inputs to its own command. Otherwise the inputs are found by watching.
    held["setup_inputs"] = own.setup_inputs if (own.setup, own.setup_inputs) == (base.setup, base.setup_inputs) else ()
    held["reuse_setup"] = base.reuse_setup and own.reuse_setup
    held["isolate"] = base.isolate or own.isolate
    settings = own.model_copy(update=held | options.given)
    of_base = base.model_dump(include={"pytest_args", "import_roots", *(("setup", "python") if base.setup else ())})
    of_base |= {"commands": base.commands, "harness": base.harness or own.harness}
    of_base["needs"] = base.needs if base.needs or base.isolate else own.needs
    return replace(
        suite,
        settings=settings,
        base_settings=settings.model_copy(update=of_base | options.given),
        names_harness=bool(base.harness or options.harness),
    )
