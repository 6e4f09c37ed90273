import json
from pathlib import Path

import pytest

from bench_core.formats import read_run
from bench_core.measure.harness.identity import bare_code, stable_name


@pytest.mark.parametrize(
    ("node_id", "name"),
    [
        ("t.py::test[/tmp/caf\\xe9/data/a.csv-/tmp/caf\\xe9/b]", "t.py::test[data/a.csv-b]"),
        ("t.py::test[/tmp/café]", "t.py::test[.]"),
        ("t.py::test[/usr/share/words]", "t.py::test[/usr/share/words]"),
    ],
)
def test_a_name_does_not_hold_the_temporary_tree(node_id, name):
    assert stable_name(node_id, Path("/tmp/café")) == name


def test_ids_too_long_to_store_are_shortened_and_stay_distinct():
    one, other = (stable_name(f"t.py::test[{'x' * 5000}{end}]", Path("/tree")) for end in "ab")
    assert one != other
    assert one.startswith("t.py::test[xxx")
    assert len(one) < 300


def test_a_long_id_gets_the_same_name_when_measured_and_when_read_from_a_file(tmp_path):
    long = f"t.py::test[{'x' * 5000}]"
    entry = {"name": "test", "fullname": long, "stats": {"median": 1.0, "mean": 1.0, "rounds": 5}}
    (tmp_path / "a.json").write_text(json.dumps({"machine_info": {}, "benchmarks": [entry]}))
    run = read_run(tmp_path / "a.json")
    assert run.results[0].name == stable_name(long, Path("/tree"))


def test_only_a_change_of_code_is_an_edit():
    plain = 'def test(benchmark):\n    benchmark(f, "a\\n")\n'
    method = '    @slow\n    def test(benchmark):  # Why.\n        benchmark(f, """a\n""")\n'
    assert bare_code(plain) == bare_code(method) != bare_code(plain.replace("f,", "g,"))
