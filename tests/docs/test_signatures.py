"""A signature that opens a line or a table row of rlcore's manual can be called as it reads."""

import inspect
import re

import pytest
from torch import nn

from rlcore import buffers, collectors, envs, estimators, losses, modules
from tests.docs.blocks import ROOT

PACKAGES = (buffers, collectors, envs, estimators, losses, modules)
PAGES = ["atari", "buffers", "collectors", "envs", "estimators", "losses", "modules"]
CALLABLES = vars(envs.GymEnv) | vars(buffers.ReplayBuffer)
CALLABLES |= {name: getattr(package, name) for package in PACKAGES for name in package.__all__}


def signatures(page):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    for name, arguments in re.findall(r"^(?:\| )?`(\w+)\(([^`]*)\)`", text, re.MULTILINE):
        if name in CALLABLES and "..." not in arguments:
            yield name, inspect.signature(eval(f"lambda {arguments}: None", {"nn": nn})).parameters.values()


def by_position(parameters):
    return [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.name != "self"]


@pytest.mark.parametrize("page", PAGES)
def test_documented_signatures_are_true(page):
    found = list(signatures(page))
    assert found
    for name, documented in found:
        real = inspect.signature(CALLABLES[name]).parameters
        positional = by_position(documented)
        assert positional == by_position(real.values())[: len(positional)], name
        for parameter in documented:
            assert parameter.kind == real[parameter.name].kind, (name, parameter)
            assert parameter.default in (parameter.empty, real[parameter.name].default), (name, parameter)
