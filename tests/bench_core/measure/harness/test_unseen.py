"""Suites that could get a wrong answer in silence. One comparison holds them all, on a clock that only they move."""

import pytest

from tests.projects import Project, by_test, environment

SUITE = """
import copy, subprocess, sys, uuid
import pytest
import lib
from clock import fake, spend

TABLE = {}

@fake
def test_write(benchmark):
    benchmark(lambda: (spend(1), TABLE.update(rows=8)))

@fake
def test_read(benchmark):
    benchmark(lambda: spend(TABLE["rows"] * lib.COST))

@fake
def test_read_if_there(benchmark):
    benchmark(lambda: spend(8 * lib.COST if TABLE else 1))

def test_generator(benchmark):
    benchmark(lib.rows)

@fake
def test_wrapped_generator(benchmark):
    benchmark(lambda: (spend(1), lib.rows())[1])

@fake
def test_two_timings(benchmark):
    second = copy.copy(benchmark)
    benchmark(spend, 1)
    second(spend, lib.COST)

@fake
def test_fixture_at_run_time(request):
    request.getfixturevalue("benchmark")(spend, lib.COST)

@fake
@pytest.mark.parametrize("cost", [lambda: 1, lambda: lib.COST], ids=str)
def test_address(benchmark, cost):
    benchmark(spend, cost())

@fake
@pytest.mark.parametrize("key", [0], ids=lambda _: uuid.uuid4().hex)
def test_random_id(benchmark, key):
    pytest.skip("no trial is needed here")

@fake
@pytest.mark.parametrize("sizes", [[lib.COST]])
def test_numbered_id(benchmark, sizes):
    benchmark(spend, 1)

@pytest.mark.slow
def test_deselected(benchmark):
    pass

@fake
def test_child(benchmark):
    cost = subprocess.check_output([sys.executable, "-c", "import lib; print(lib.COST)"], env={}, cwd="/")
    benchmark(spend, int(cost))

@fake
def test_isolated_child(benchmark):
    subprocess.check_call([sys.executable, "-I", "-c", "import lib"])
    benchmark(spend, 1)
"""
GPU_SUITE = """
import torch
import lib
from clock import fake

@fake
def test_launch_only(benchmark):
    torch.launch(1000)
    benchmark(torch.launch, lib.COST)

@fake
def test_device_assert(benchmark):
    benchmark(torch.launch, 1)
    torch.cuda.broken = lib.COST > 1

@fake
def test_after_the_fault(benchmark):
    benchmark(torch.launch, 1)
"""
# A launch only queues its kernel. The clock moves when the queue is waited for, and a fault stays for good.
TORCH = """
from clock import spend

class cuda:
    queued, used, broken = 0, False, False
    is_initialized = lambda: cuda.used
    device_count = lambda: 1
    get_device_name = lambda: "Simulated GPU"

    def synchronize():
        if cuda.broken:
            raise RuntimeError("CUDA error: device-side assert triggered")
        spend(cuda.queued)
        cuda.queued = 0

def launch(seconds):
    spend(0)
    cuda.used, cuda.queued = True, cuda.queued + seconds
"""
LIBRARY = "COST = {}\ndef rows():\n    yield COST\n"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    files = {
        "test_suite.py": SUITE,
        "test_then_gpu.py": GPU_SUITE,
        "test_helped.py": "import helpers\ndef test_helped(request):\n    helpers.time(request, int)\n",
        "test_absent.py": "import pytest\npytest.importorskip('absent')\ndef test_it(benchmark): pass\n",
        "torch.py": TORCH,
        "lib.py": LIBRARY.format(1),
        "helpers.py": "def time(request, target):\n    request.getfixturevalue('benchmark')(target)\n",
        "pytest.ini": "[pytest]\naddopts = -m 'not slow'\nmarkers = slow",
        ".gitignore": "*.so",
    }
    project = Project(folder, files)
    project.write({"lib.py": LIBRARY.format(2), "fast.cpython-311.so": ""})
    python = environment(tmp_path_factory.mktemp("env"), {"editable.pth": str(folder)})
    return project.compare("--python", python, "--threshold", "20%")


@pytest.mark.parametrize(
    "test",
    [
        "test_read",
        "test_read_if_there",
        "test_fixture_at_run_time",
        "test_address[<function <lambda>>]#2",
        "test_child",
        "test_launch_only",
    ],
)
def test_the_doubled_time_is_found(comparison, test):
    row = by_test(comparison)[test]
    assert (row["verdict"], row["change"], row["notes"]) == ("slower", pytest.approx(-0.5), [])


@pytest.mark.parametrize(
    ("test", "verdict", "note"),
    [
        ("test_generator", "incomparable", "is a generator"),
        ("test_wrapped_generator", "same", "iterating over it was not timed"),
        ("test_two_timings", "same", "only the first was measured"),
        ("test_numbered_id[sizes0]", "same", "parameters differ between the two sides: [1] against [2]"),
        ("test_isolated_child", "incomparable", "import leak"),
        ("test_device_assert", "failed", "device-side assert"),
    ],
)
def test_a_row_names_what_its_timing_does_not_cover(comparison, test, verdict, note):
    row = by_test(comparison)[test]
    assert row["verdict"] == verdict
    assert note in " ".join(row["notes"])


@pytest.mark.parametrize(
    "note",
    [
        "helpers.py asks for the `benchmark` fixture at run time",
        "gives them another id: test_suite.py::test_random_id.",
        "A second timing in test_suite.py::test_two_timings has no row",
        "-m in pytest's addopts deselects 1 of the benchmarks",
        "test_absent.py is skipped as a whole: could not import 'absent'",
        "so it was not measured: fast.cpython-311.so",
    ],
)
def test_the_comparison_names_what_has_no_row(comparison, note):
    assert note in " ".join(comparison["notes"])


def test_both_sides_start_again_after_a_device_fault(comparison):
    row = by_test(comparison)["test_after_the_fault"]
    assert (row["verdict"], row["head"], row["notes"]) == ("same", 1, [])
    assert comparison["head"]["environment"]["gpu"] == "Simulated GPU"
