import pytest

from bench_core import BenchError, Result, Row
from bench_core.workflows.costs import read_costs
from tests.stored import make_comparison, make_row, make_run


def costs_of(record, folder):
    (folder / "earlier.json").write_text(record.model_dump_json())
    return read_costs(folder / "earlier.json")


def test_a_recorded_cost_beats_the_estimate(tmp_path):
    rows = [
        make_row("recorded", cost=7.5),
        make_row("estimated", head=20.0),
        Row(name="removed", base=20.0, verdict="removed"),
        Row(name="skipped", verdict="skipped"),
        make_row("size", unit="bytes"),
    ]
    assert costs_of(make_comparison(rows=rows), tmp_path) == {"recorded": 7.5, "estimated": 2.0, "removed": 2.0}


def test_a_run_gives_estimates_in_which_all_quick_benchmarks_cost_the_same(tmp_path):
    run = make_run(times={"ns": 1e-9, "ms": 1e-3, "slow": 0.05, "slower": 0.5, "slowest": 3.0})
    run = run.replace(results=[*run.results, Result(name="broken", status="failed")])
    assert costs_of(run, tmp_path) == {"ns": 0.2, "ms": 0.2, "slow": 2.0, "slower": 5.0, "slowest": 24.0}


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(BenchError, match=r"nowhere\.json"):
        read_costs(tmp_path / "nowhere.json")
