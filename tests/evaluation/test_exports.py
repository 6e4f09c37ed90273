import subprocess
import sys

import pytest

from evaluation.exports import dataset
from tests.docs.blocks import ROOT


def test_most_runs_are_paired_and_some_have_an_anchor():
    for number, partners in [(0, 0), (7, 1), (8, 2)]:
        run = dataset.run(number)
        assert len(run.paired) == partners and set(run.paired) <= set(run.ancestors)
        assert {len(result.ratios) for result in run.results} == {partners}


@pytest.mark.slow
def test_the_program_loads_every_result_and_keeps_its_store(tmp_path):
    command = [sys.executable, "-m", "evaluation.exports", "--only", "frames", "--frame-runs", "2", "--out", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "DataFrame of 2,000 results" in done.stdout and "Parquet file" in done.stdout, done.stderr
    assert (tmp_path / "runs-2.db").exists()
