import copy
import gzip
import json

import pytest

from bench_core.errors import BenchError
from bench_core.formats import find_files, read_comparison, read_file, read_run
from tests.result_files import benchmark, data_js, entry, pytest_file, write

NAME = "t.py::test_é[µ]"
JSON = json.dumps(pytest_file(benchmark(NAME, 0.25)), indent=2, ensure_ascii=False)
SCRIPT = data_js(cpu=[entry(1, (NAME, 4, "iter/sec"))])
COMPARISON = {
    "schema": 1,
    "method": "paired",
    "threshold": 0.05,
    "project": "owner/name",
    "testbed": "cpu",
    "pr": 7,
    "base": {"commit": "a"},
    "head": {"commit": "b", "measured": "c", "dirty": False},
    "counts": {"slower": 1},
    "rows": [
        {"name": "x", "unit": "ops/s", "base": 1000.0, "head": 800.0, "change": -0.2}
        | {"low": -0.22, "high": -0.18, "verdict": "slower", "notes": []}
    ],
}
SAVED = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("text", [JSON, SCRIPT, SCRIPT + ";"], ids=["json", "script", "semicolon"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, text, save):
    run = read_run(write(tmp_path / "saved.txt", save(text)))
    assert run == read_run(write(tmp_path / "clean", text))
    assert (run.results[0].name, run.results[0].value) == (NAME, 0.25)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty, so no benchmarks ran.*--benchmark-skip"),
        ({"benchmarks": []}, "no benchmarks ran.*--benchmark-disable"),
        ({"benchmarks": [{"fullname": "t.py::a"}]}, r"benchmarks\[0\] \('t.py::a'\): stats is missing"),
        (
            pytest_file(benchmark(stats={"mean": "fast"})),
            r"test_a'\): stats.mean should be a valid number, not 'fast'",
        ),
        (pytest_file(benchmark(stats={"median": -1})), "stats.median should be greater than or equal to 0"),
        (pytest_file(benchmark(stats={"mean": float("nan")})), "stats.mean should be a finite number"),
        (pytest_file(benchmark(stats={"mean": True})), "stats.mean should be a number, not True"),
        (pytest_file(benchmark(), benchmark()), "'t.py::test_a' appears 2 times"),
        ('{"benchmarks": [\n{"a": 1}', "line 2, column 9: it ends too early"),
        ('window.BENCHMARK_DATA = {"entries": run()}', "line 1, column 37"),
        ('{"benchmarks": [], "benchmarks": [1]}', "'benchmarks' two different values"),
        ('{"benchmarks": [{"name": "a", "real_time": 1, "real_time": 2, "time_unit": "s"}]}', "two different values"),
        ("[" * 100_000, "nested too deeply"),
        ("1" * 5000, "thousands of digits"),
        ([1, 2], "no known format"),
        (gzip.compress(JSON.encode())[:-20], "damaged gzip"),
        (JSON.encode("cp1252"), "not valid UTF-8: line 18"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (COMPARISON | {"schema": 2, "rows": "new"}, "has schema 2.*Upgrade"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_the_place_and_the_cause(tmp_path, content, cause):
    with pytest.raises(BenchError, match=f"bad.json.*{cause}"):
        read_file(write(tmp_path / "bad.json", content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_is_limited_also_after_decompression(tmp_path, pack):
    path = write(tmp_path / "big.json", pack(JSON.encode().ljust(2**20 + 1)))
    assert read_file(path, max_bytes=2**20 + 1)
    with pytest.raises(BenchError, match="larger than the limit of 1 MiB"):
        read_file(path, max_bytes=2**20)


@pytest.mark.parametrize("counter", ["threads", "iterations", "real_time", "name"])
def test_a_google_benchmark_counter_may_have_the_name_of_a_built_in_field(tmp_path, counter):
    own = '"name": "a", "run_type": "iteration", "threads": 1, "iterations": 9, "real_time": 2.0, "time_unit": "s"'
    fit = f'"name": "a_RMS", "run_type": "aggregate", "threads": 1, "rms": 0.1, "{counter}": 4.0e+00'
    text = f'{{"benchmarks": [{{{own}, "{counter}": 4.0e+00}}, {{{fit}}}]}}'
    (result,) = read_run(write(tmp_path / "a.json", text)).results
    assert (result.name, result.value, result.details["threads"], result.details[f"{counter} #2"]) == ("a", 2, 1, 4)


def test_a_comparison_needs_only_the_documented_fields(tmp_path):
    comparison = read_comparison(write(tmp_path / "c.json", COMPARISON))
    assert (comparison.pr, comparison.rows[0].change, comparison.counts["slower"]) == (7, -0.2, 1)
    assert read_comparison(write(tmp_path / "again.json", comparison.model_dump_json())) == comparison


def test_a_run_of_this_tool_reads_back(tmp_path):
    run = read_run(write(tmp_path / "a.json", JSON))
    assert read_run(write(tmp_path / "b.json", run.model_dump_json())) == run


def test_the_wrong_kind_of_file_is_named_as_such(tmp_path):
    with pytest.raises(BenchError, match="holds results, not a comparison"):
        read_comparison(write(tmp_path / "a.json", JSON))
    with pytest.raises(BenchError, match="holds a comparison, not results"):
        read_run(write(tmp_path / "b.json", COMPARISON))
    with pytest.raises(BenchError, match="holds 2 runs"):
        read_run(write(tmp_path / "c.js", data_js(cpu=[entry(n, ("a", 1, "s")) for n in (1, 2)])))
    with pytest.raises(BenchError, match=r"d\.json does not exist"):
        read_run(tmp_path / "d.json")


def test_a_folder_gives_its_result_files_without_asvs_indexes(tmp_path):
    wanted = [".benchmarks/Linux/0001_a.json", ".benchmarks/Linux/0002_b.json.gz", "asv/host/1a.json"]
    for name in (*wanted, "README.md", "._a.json", "asv/benchmarks.json", "asv/host/machine.json"):
        write(tmp_path / name, "")
    assert find_files(tmp_path) == [tmp_path / name for name in wanted]


SAMPLES = [
    pytest_file(benchmark(params={"n": 1})),
    COMPARISON,
    json.loads(SCRIPT.partition("=")[2]),
    {"context": {"date": "2020-01-01"}, "benchmarks": [{"name": "a", "real_time": 1, "time_unit": "ns"}]},
    {"version": "1.0", "metadata": {"name": "a"}, "benchmarks": [{"runs": [{"values": [1.0, 2.0]}]}]},
    {"results": [{"command": "a", "mean": 1, "times": [1, 1], "exit_codes": [0, 0]}]},
    {"schema_version": 2, "results": [{"command": "a", "measurements": [{"time_wall_clock": {"value": 1}}]}]},
    {
        "commit_hash": "a",
        "date": 1,
        "results": {"time_a": {"result": [1], "params": [["1"]], "stats": [{"repeat": 3}]}},
    },
    {"commit_hash": "a", "result_columns": ["result", "samples"], "results": {"time_a": [[1], [[1, 2]]]}},
]
ODD = [
    None,
    True,
    -1,
    0,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    "\ud800\0",
    [],
    [None],
    [[]],
    {},
    {"\ud800": 1},
]


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, item in items for place in ((*path, key), *places(item, (*path, key)))]


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
def test_any_value_in_any_place_gives_sound_records_or_a_message(tmp_path, sample):
    assert read_file(write(tmp_path / "odd.json", sample))
    for *parents, last in places(sample):
        for odd in ODD:
            parent = document = copy.deepcopy(sample)
            for key in parents:
                parent = parent[key]
            parent[last] = odd
            try:
                records = read_file(write(tmp_path / "odd.json", document))
            except BenchError as error:
                assert "odd.json" in str(error).encode().decode()
            else:
                assert all(type(r).model_validate_json(r.model_dump_json()) == r for r in records)
