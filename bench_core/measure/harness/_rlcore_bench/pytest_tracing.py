"""Gives each of pytest's shared fixtures a window of the trace, and credits it to every benchmark that uses it."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .tracing import Tracer

_IMMUTABLE = (type(None), str, bytes, int, float, frozenset)
# pytest's own wrappers of `setup_class` and the like, whose state lives on the class or the module.
_XUNIT = ("_xunit_setup", "_unittest_setUp", "unittest_setUp")


class SharedFixtures:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._windows: dict[Any, list[int]] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:
        if fixturedef.scope == "function":
            yield
            return
        with self._tracer.window() as window:
            self._windows[fixturedef] = [window.number]
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        declared = (each for found in item._fixtureinfo.name2fixturedefs.values() for each in found)
        window = self._tracer.now
        for fixture in {*declared, *getattr(item._request, "_fixture_defs", {}).values()}:
            if fixture in self._windows and fixture.cached_result:
                window.follows.update(self._windows[fixture])
                if self._holds_state(fixture):
                    self._windows[fixture][1:] = [window.number]

    def _holds_state(self, fixture: Any) -> bool:
        """Whether a benchmark may leave something in it for the next."""
        file = getattr(getattr(fixture.func, "__code__", None), "co_filename", "<none>")
        mutable = not isinstance(fixture.cached_result[0], _IMMUTABLE)
        return fixture.argname.startswith(_XUNIT) or (mutable and self._tracer.own(file) is not None)
