"""Ways in which an edit can get at a benchmark. In each, `@` stands for the number that the edit changes.

A case is a module, with the body of a benchmark that the edit reaches. Its `idle` function is not reached.
"""

import os
import sys
from textwrap import dedent, indent
from unittest import mock

from bench_core.measure.harness.pytest import Pytest
from bench_core.measure.progress import Progress
from bench_core.measure.reach.difference import between
from bench_core.measure.reach.tracing import find_reach
from bench_core.measure.schedule.pairs import Pairs
from bench_core.measure.schedule.plan import Plan
from bench_core.measure.trees.copies import Suite, prepare
from bench_core.measure.workspace import Workspace
from bench_core.project.git import Repository
from bench_core.project.settings import Settings
from tests.programs import slow
from tests.projects import QUICK, Project, by_test

HEAD = "import pytest\nfrom clock import fake, spend\nimport {name} as lib\n"
BENCHMARK = "\n@fake\ndef test_{name}(benchmark):\n{body}\n"
IDLE = "\ndef idle():\n    spend(1)\n"


def suite(cases, number):
    """`cases` has, by name, the module and the benchmark's body, and perhaps other files."""
    files = {"lib.py": None, "test_suite.py": None, "pyproject.toml": "[tool.bench]\nmemory = false"}
    for name, (module, body, *others) in cases.items():
        files[f"{name}.py"] = f"from clock import spend\n{dedent(module)}{IDLE}"
        tests = {name: indent(dedent(body), "    "), f"{name}_idle": "    benchmark(lib.idle)"}
        files[f"test_{name}.py"] = HEAD.format(name=name) + "".join(
            BENCHMARK.format(name=test, body=code) for test, code in tests.items()
        )
        files.update(*others)
    edit = {"@fake": "\0", "@": str(number), "\0": "@fake", "%": "@"}
    for old, new in edit.items():
        files = {name: text and text.replace(old, new) for name, text in files.items()}
    return files


def compared(folder, cases, *args, more=None, **options):
    """The comparison of 4 with 5, and its rows by test. `more` are further edits."""
    project = Project(folder, suite(cases, 4))
    project.write(suite(cases, 5) | (more or {}))
    comparison = project.compare("HEAD", *args, **options)
    return comparison, {name.removeprefix("test_"): row for name, row in by_test(comparison).items()}


def traced(folder, cases):
    project = Project(folder, suite(cases, 4))
    project.write(suite(cases, 5))
    return causes_in(project)


def causes_in(project):
    """Each test's causes, without timing anything."""
    slow()
    folder = project.folder
    whole, harness = (
        Suite(Repository(folder), folder, Settings(python=sys.executable)),
        {"base": Pytest(), "head": Pytest()},
    )
    with Workspace() as workspace, mock.patch.dict(os.environ, QUICK):
        copies = [prepare(workspace, whole, *side, Progress()) for side in (("base", project.first), ("head", None))]
        pairs = Pairs(workspace, harness, copies, timeout=None, apart=False)
        pairs.collect(traced=True)
        reach = find_reach(pairs, dict.fromkeys(pairs.found["head"], Plan()), between(*copies, ()), (), Progress())
    return {name.partition("::test_")[2]: found for name, found in reach.causes.items()}


def causes(row):
    return {(cause["how"], cause.get("file")) for cause in row["causes"]}
