"""A pytest plugin for a side that may lack some of the suite: it collects what is there, and notes what is not."""

from __future__ import annotations

import importlib.util
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest


class Lenient:
    """`missing` lists the arguments that name nothing here, and `unloaded` says why each broken file did not load."""

    def __init__(self) -> None:
        self.missing: list[str] = []
        self.unloaded: dict[str, str] = {}
        self.present: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> bool | None:
        config = session.config
        for argument in config.args:
            found = _exists(argument.partition("::")[0], config.option.pyargs)
            (self.present if found else self.missing).append(argument)
        # pytest refuses a test's name that it cannot find, so whole files are collected and narrowed below.
        config.args[:] = list(dict.fromkeys(argument.partition("::")[0] for argument in self.present))
        return None if self.present else True

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if any("::" in argument for argument in self.present):
            chosen = {argument: {item for item in items if _names(argument, item)} for argument in self.present}
            self.missing += [argument for argument, found in chosen.items() if not found]
            items[:] = [item for item in items if any(item in found for found in chosen.values())]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:
            errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            self.unloaded[str(collector.path)] = errors[-1] if errors else "It cannot be collected."


def _exists(name: str, may_be_module: bool) -> bool:
    try:
        return Path(name).exists() or (may_be_module and importlib.util.find_spec(name) is not None)
    except (ImportError, ValueError):
        return False


def _names(argument: str, item: Any) -> bool:
    place, _, wanted = argument.partition("::")
    within = not Path(place).exists() or Path(place).resolve() in (item.path.resolve(), *item.path.resolve().parents)
    test = item.nodeid.partition("::")[2]
    return within and (not wanted or test == wanted or test.startswith((f"{wanted}::", f"{wanted}[")))
