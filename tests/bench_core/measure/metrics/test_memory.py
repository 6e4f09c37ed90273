import json
import sys

import pytest

from tests.projects import Project, by_test, oldest_python

MB = 1_000_000
# A variable that Python reads as it starts, so that the workers are real processes with their own allocator.
UNFORKED = {"PYTHONUTF8": "1"}
LIBRARY = """
import ctypes, mmap, os, sys, threading
from concurrent.futures import ThreadPoolExecutor


libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
kept, calls = [], 0

def objects():
    return [bytes(67) for _ in range({size} // 120)]

def array():
    import numpy
    return numpy.ones({size}, "u1").max()

def native():
    libc.free(libc.malloc({size}))

def mapped():
    with mmap.mmap(-1, {size}) as pages:
        pages[::4096] = bytes(len(range(0, {size}, 4096)))

def steady():
    return bytearray(1_000_000)

def small():
    return bytearray({size} // 100)

def shrinks():
    return bytearray(4_000_000 - {size})

def nested():
    table = steady()
    scratch = bytearray({size})
    return len(table) + len(scratch)

def keeps():
    rows = [bytes(1000) for _ in range(2000)]
    if {size} == 1_000_000:
        del rows
    return len(bytearray(3_000_000))

def chunks():
    rows = bytearray(2_000_000) if {size} == 1_000_000 else [bytes(1000) for _ in range(2000)]
    del rows
    return len(bytearray(3_000_000))

def refills():
    rows = (b"x" * 999 + b",") * 2000
    rows.split(b",")
    block = bytearray(3_000_000)
    if {size} > 1_000_000:
        rows.split(b",")

def arrow():
    if os.environ.get("ARROW_DEFAULT_MEMORY_POOL") == "system":
        native()

def pooled():
    sys.modules["polars"] = mmap
    native()

def load_{size}():
    return bytearray(2_000_000)

def index():
    return bytearray({size})

def renamed():
    return load_{size}(), index()

def make():
    pages = mmap.mmap(-1, 2_000_000)
    if {size} == 1_000_000:
        fill(pages)
    return (pages,), {{}}

def fill(pages):
    pages[::4096] = bytes(len(range(0, len(pages), 4096)))

reserved = mmap.mmap(-1, 100_000_000, flags=mmap.MAP_PRIVATE)

def arena():
    for _ in range({size} // 1024):
        reserved.write(bytes(4096))

def threaded():
    thread = threading.Thread(target=index)
    thread.start()
    thread.join()

pool = ThreadPoolExecutor(1)

def submits():
    pool.submit(index).result()

def rare():
    global calls
    calls += 1
    if calls % 9 == 0:
        native()

def leaks():
    kept.append(bytearray({leak}))

def tensor(device="cpu"):
    import torch
    return torch.ones({size}, dtype=torch.uint8, device=device)
"""
SUITE = """
import pytest
import lib
from clock import fake, spend

@fake
@pytest.mark.parametrize("kind", {kinds})
def test_holds(benchmark, kind):
    work = getattr(lib, kind)
    benchmark.pedantic(lambda: (spend(1), work({arguments})), rounds=12)
"""
WITH_SETUP = """
import lib
from clock import fake, spend

@fake
def test_fills(benchmark):
    benchmark.pedantic(lambda pages: (spend(1), lib.fill(pages)), setup=lib.make, rounds=5)
"""
ALLOCATORS = ["objects", "array", "native", "mapped"]


def library(size, leak=0):
    return {"lib.py": LIBRARY.format(size=size, leak=leak)}


def growing(folder, kinds, arguments="", files=()):
    """A project whose working tree takes 1.25 MB where its commit took 1 MB."""
    suite = SUITE.format(kinds=kinds, arguments=arguments)
    project = Project(folder, {**library(MB), "test_suite.py": suite, **dict(files)})
    project.write(library(1_250_000, leak=20_000))
    return project


def metric(comparison, kind, name="peak-memory"):
    return by_test(comparison)[f"test_holds[{kind}]"]["metrics"][name]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    kinds = [*ALLOCATORS, "steady", "small", "shrinks", "nested", "leaks"]
    kinds += ["keeps", "chunks", "refills", "arrow", "renamed", "arena", "threaded", "submits", "rare"]
    project = growing(tmp_path_factory.mktemp("memory"), kinds, files={"test_setup.py": WITH_SETUP})
    return project.compare("--all", env=UNFORKED)


@pytest.mark.parametrize("kind", ALLOCATORS)
def test_a_quarter_more_is_found_whoever_allocates(compared, kind):
    peak = metric(compared, kind)
    assert (peak["verdict"], peak["unit"]) == ("worse", "bytes")
    assert (peak["base"], peak["head"]) == pytest.approx((MB, 1.25 * MB), rel=0.06)
    assert peak["change"] == pytest.approx(-0.2, abs=0.02)
    assert by_test(compared)[f"test_holds[{kind}]"]["verdict"] == "same"


def test_less_memory_is_better_and_a_few_kilobytes_are_no_news(compared):
    assert [metric(compared, kind)["verdict"] for kind in ("shrinks", "steady", "small")] == ["better", "same", "same"]
    assert "gpu-memory" not in by_test(compared)["test_holds[steady]"]["metrics"]


@pytest.mark.parametrize(
    ("kind", "verdict", "base", "head"),
    [("keeps", "worse", 3, 5), ("chunks", "same", 3, 3), ("refills", "worse", 5, 7)],
)
def test_small_objects_add_to_a_large_block_only_while_they_are_held(compared, kind, verdict, base, head):
    peak = metric(compared, kind)
    assert (peak["verdict"], peak["notes"]) == (verdict, [])
    assert (peak["base"], peak["head"]) == pytest.approx((base * MB, head * MB), rel=0.06)


def test_pages_that_a_call_only_touches_are_noted_and_never_flag_what_its_setup_allocated(compared):
    filled, arena = by_test(compared)["test_fills"]["metrics"]["peak-memory"], metric(compared, "arena")
    assert (filled["verdict"], arena["verdict"]) == ("unsure", "worse")
    assert "its set-up may have allocated" in filled["notes"][-1]
    assert "reserved before the call" in arena["notes"][0]


def test_a_peak_in_every_ninth_call_is_found_and_the_watched_calls_are_counted(compared):
    peak = metric(compared, "rare")
    assert (peak["verdict"], peak["watched"]) == ("worse", 10)


def test_arrow_is_told_to_use_malloc(compared):
    assert metric(compared, "arrow")["verdict"] == "worse"


def test_growth_is_put_down_to_its_function_and_line(compared):
    (spot,) = metric(compared, "nested")["hotspots"]
    line = LIBRARY.splitlines().index("    scratch = bytearray({size})") + 1
    assert (spot["function"], spot["file"], spot["lines"]) == ("nested", "lib.py", [line])
    assert spot["head"] - spot["base"] == pytest.approx(0.25 * MB, rel=0.1)


def test_a_function_that_no_longer_frees_its_objects_is_named(compared):
    assert [spot["function"] for spot in metric(compared, "keeps")["hotspots"]] == ["keeps"]


def test_a_renamed_function_is_not_blamed_for_the_memory_that_it_always_held(compared):
    (spot,) = metric(compared, "renamed")["hotspots"]
    assert (spot["function"], spot["share"]) == ("index", pytest.approx(1, abs=0.1))


@pytest.mark.parametrize("kind", ["threaded", "submits"])
def test_growth_on_another_thread_is_never_put_down_to_the_waiter(compared, kind):
    peak = metric(compared, kind)
    followed = kind == "threaded" or sys.version_info >= (3, 12)
    assert [spot["function"] for spot in peak["hotspots"]] == ["index"] * followed
    assert any("No function is named" in note for note in peak["notes"]) != followed


def test_memory_that_keeps_growing_is_noted(compared):
    (kept,) = metric(compared, "leaks")["notes"]
    assert float(kept.removeprefix("Head keeps ").partition(" kB")[0]) == pytest.approx(20, rel=0.03)
    assert metric(compared, "steady")["notes"] == []
    (note,) = [note for note in compared["notes"] if "keeps growing" in note]
    assert "test_holds[leaks]" in note


@pytest.mark.parametrize(("device", "name"), [("cpu", "peak-memory"), ("cuda", "gpu-memory")])
def test_a_tensor_is_seen_and_fails_the_gate_that_names_it(tmp_path, device, name):
    if device == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA device")
    project = growing(tmp_path, ["tensor"], repr(device))
    peak = metric(project.compare("--fail-on", name, env=UNFORKED, expect=1), "tensor", name)
    assert peak["verdict"] == "worse"
    assert (peak["base"], peak["head"]) == pytest.approx((MB, 1.25 * MB), rel=0.02)


def test_the_oldest_python_needs_nothing_installed_and_a_pool_is_named(tmp_path):
    project = growing(tmp_path, ["objects", "native", "keeps", "pooled"])
    comparison = project.compare("--python", oldest_python())
    assert [metric(comparison, kind)["verdict"] for kind in ("objects", "native", "keeps")] == ["worse"] * 3
    assert metric(comparison, "pooled")["notes"] == ["Memory that polars reuses from its own pool is not counted."]


def test_memory_can_be_turned_off(tmp_path):
    project = growing(tmp_path, ["native"], files={"pyproject.toml": "[tool.bench]\nmemory = false"})
    assert "peak-memory" not in by_test(project.compare())["test_holds[native]"]["metrics"]


def test_a_trial_has_its_memory_judged(tmp_path):
    project = growing(tmp_path, ["steady"])
    project.write({"test_suite.py": SUITE.format(kinds=["steady", "native"], arguments="")})
    added = by_test(project.compare("--fail-on", "peak-memory", expect=1))["test_holds[native]"]
    assert (added["verdict"], added["trial"]["metrics"]["peak-memory"]["verdict"]) == ("added", "worse")


def test_a_benchmark_that_breaks_while_it_is_watched_keeps_its_time_and_is_unsure(tmp_path):
    picky = "import os\ndef native():\n    assert 'PYTHONMALLOC' not in os.environ, 'not like this'\n"
    project = growing(tmp_path, ["native"])
    project.write({"lib.py": picky})
    comparison = project.compare()
    peak = metric(comparison, "native")
    assert (comparison["rows"][0]["verdict"], peak["verdict"]) == ("same", "unsure")
    assert "not like this" in peak["notes"][0]
    assert any("Memory could not be measured" in note for note in comparison["notes"])


def test_calls_that_cannot_overlap_are_watched_one_side_at_a_time(tmp_path):
    locking = f"""
        import fcntl, os, time
        def native():
            with open({str(tmp_path / "lock")!r}, "w") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                time.sleep(0.2 if "PYTHONMALLOC" in os.environ else 0)
    """
    project = growing(tmp_path / "project", ["native"])
    project.commit({"lib.py": locking})
    assert metric(project.compare("HEAD"), "native")["verdict"] == "same"


def test_a_run_stores_its_peak(tmp_path):
    project = growing(tmp_path / "project", ["native"])
    project.bench("run", "--output", tmp_path / "run.json")
    (result,) = json.loads((tmp_path / "run.json").read_text())["results"]
    assert result["metrics"]["peak-memory"]["value"] == pytest.approx(1.25 * MB, rel=0.02)


def test_bisect_follows_memory_when_nothing_is_slower(tmp_path):
    project = growing(tmp_path, ["native"])
    commits = [project.commit(library(size) | {"count": str(n)}) for n, size in enumerate([MB, 2 * MB, 2 * MB])]
    found = json.loads(project.bench("bisect", project.first, "HEAD", "--format", "json").stdout)
    assert found["notes"][0].startswith(f"The first commit that is worse in peak-memory is {commits[1]}")
    refused = project.bench("bisect", project.first, "HEAD", "--metric", "peak", expect=2)
    assert "'peak' is not measured here" in refused.stderr
