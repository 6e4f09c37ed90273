"""Suites that were written for pytest-codspeed, and targets that are coroutines."""

import json
from pathlib import Path

import pytest

from tests.projects import Project, by_test, codspeed_python, environment, takes

ALL_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTEST_PLUGINS": ""}
CODSPEED = """
import gc, time, unittest
import pytest

def wait():
    time.sleep(0.01)

@pytest.fixture
def slow_fixture():
    time.sleep(0.3)
    return []

def test_fixture(benchmark):
    assert benchmark(lambda a, b: (wait(), a + b)[1], 1, b=2) == 3

def test_other_name(codspeed_benchmark, pytestconfig):
    assert pytestconfig.getoption("--codspeed")
    codspeed_benchmark(wait)

def test_pedantic(codspeed_benchmark):
    events = []
    codspeed_benchmark.pedantic(lambda a: (wait(), events.append(a)), (1,), setup=lambda a: events.append(-a), rounds=2)
    assert events == [-1, 1, -1, 1]

@pytest.mark.benchmark(group="g", max_rounds=5, max_time=0.1)
@pytest.mark.parametrize("size", [1])
def test_marked(slow_fixture, size):
    assert not gc.isenabled()
    wait()

@pytest.mark.codspeed_benchmark(max_time=0.1)
class TestClass(unittest.TestCase):
    def test_method(self):
        wait()

@pytest.mark.benchmark
def test_once(slow_fixture):
    slow_fixture.append(1)
    assert len(slow_fixture) == 1

def test_no_benchmark():
    raise AssertionError
"""
COROUTINES = """
import asyncio
import anyio, pytest, pytest_asyncio

async def work():
    await anyio.sleep(0.01)
    return 42

def test_plain(benchmark):
    assert benchmark(work) == 42

def test_lambda_in_rounds(benchmark):
    assert asyncio.run(benchmark.pedantic(lambda: work(), rounds=2, iterations=3)) == 42

@pytest_asyncio.fixture
async def service():
    asked = asyncio.Queue()
    async def answer():
        while True:
            (await asked.get()).set_result(await work())
    task = asyncio.create_task(answer())
    yield asked
    task.cancel()

@pytest.mark.asyncio
async def test_own_loop(benchmark, service):
    async def ask():
        await service.put(future := asyncio.get_running_loop().create_future())
        return await future
    asyncio.get_running_loop().call_soon(int)
    assert await benchmark(ask) == 42
    assert await ask() == 42

@pytest.mark.asyncio
@pytest.mark.benchmark
async def test_marked():
    await work()

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_anyio(benchmark, anyio_backend):
    assert benchmark(work) == 42
    await work()
"""


def results(folder, suite, python, options=""):
    project = Project(folder, {"test_suite.py": suite, "pytest.ini": f"[pytest]\naddopts = {options}"})
    project.write({"pyproject.toml": "[tool.bench]\nmemory = false"})
    run = json.loads(project.bench("run", "--format", "json", "--python", python, env=ALL_PLUGINS).stdout)
    return {result["name"].partition("::")[2]: result for result in run["results"]}


@pytest.mark.parametrize("beside", ["nothing", "pytest-benchmark"])
def test_the_fixtures_and_the_marker_are_timed(tmp_path, beside):
    python = codspeed_python()
    if beside != "nothing":
        (site,) = Path(python).parents[1].glob("lib/*/site-packages")
        python = environment(tmp_path / "env", {"codspeed.pth": str(site)})
    found = results(tmp_path / "project", CODSPEED, python, "--codspeed -p no:schemathesis -p no:hypothesispytest")
    assert "passed once, but not when it was repeated" in found.pop("test_once")["note"]
    assert sorted(found) == [
        "TestClass::test_method",
        "test_fixture",
        "test_marked[1]",
        "test_other_name",
        "test_pedantic",
    ]
    assert [result for result in found.values() if not 0.009 < (result["median"] or 0) < 0.2] == []


def test_coroutines_are_awaited_in_any_kind_of_test(tmp_path):
    found = results(tmp_path, COROUTINES, codspeed_python(), "-W error -o asyncio_default_fixture_loop_scope=function")
    assert len(found) == 6
    assert [result for result in found.values() if not 0.009 < (result["median"] or 0) < 0.2] == []


AWAITED = """
from clock import fake
import lib

async def work():
    lib.work()

@fake
def test_work(benchmark):
    benchmark(work)
"""


def test_a_coroutine_gets_its_verdict_cause_and_memory(tmp_path):
    project = Project(tmp_path, {"test_suite.py": AWAITED})
    project.write(takes(2))
    (row,) = project.compare()["rows"]
    assert (row["verdict"], row["change"], row["causes"][0]["name"]) == ("slower", pytest.approx(-0.5), "work")
    assert row["metrics"]["peak-memory"]["verdict"] == "same"


@pytest.mark.parametrize("declared", [False, True])
def test_the_marker_alone_makes_a_benchmark_only_in_a_project_that_uses_codspeed(tmp_path, declared):
    marked = "import pytest\n@pytest.mark.benchmark(max_time=0.01)\ndef test_marked():\n    pass"
    project = Project(tmp_path, {"test_marked.py": marked, "requirements.txt": "pytest-codspeed" * declared})
    project.write({"README.md": "Words."})
    comparison = project.compare("--threshold", "900%")
    assert ("test_marked" in by_test(comparison)) == declared
    assert any("test_marked" in note for note in comparison["notes"]) != declared
