"""What the release wrote opens whole."""

import json
from contextlib import closing

import pytest

from bench_core.formats import read_comparison, read_run
from bench_core.records import Comparison, Run
from bench_db import Database, SqlStore, Tokens, copy_store
from tests.released import views
from tests.released.compatible import DATA, losses, pinned
from tests.released.python_api import needs_torch

RECORDS = pinned("records.json")


@pytest.fixture
def database(tmp_path):
    with closing(Database(str(views.copy_data(tmp_path) / "store.db"), create=False)) as database:
        yield database


def contents(store):
    found = {}
    for project in store.projects():
        found |= {f"run {each.id}": store.run(each.id) for each in store.runs(project)}
        found |= {f"comparison {each.id}": store.comparison(each.id) for each in store.comparisons(project)}
    return {key: record.model_dump(mode="json") for key, record in found.items()}


def test_the_store_gives_back_every_record(database):
    found = contents(SqlStore(database))
    assert found.keys() == RECORDS.keys()
    assert losses(RECORDS, found) == []


def test_the_store_can_be_copied_into_a_new_one(database, tmp_path):
    with closing(Database(str(tmp_path / "new.db"))) as new:
        copy_store(database, new)
        assert losses(RECORDS, contents(SqlStore(new))) == []


def test_the_store_knows_its_records_when_they_come_again(database):
    records = [(Run if key.startswith("run") else Comparison).model_validate(each) for key, each in RECORDS.items()]
    receipts = SqlStore(database).add(records)
    assert [(f"{each.kind} {each.id}", each.new) for each in receipts] == [(key, False) for key in RECORDS]


def test_the_store_takes_a_new_run_after_its_old_ones(database):
    store = SqlStore(database)
    last = store.run(24)
    (receipt,) = store.add([last.replace(commit="f" * 40, ancestors=[last.commit])])
    assert [run.id for run in store.runs(last.project, testbed="cpu", mainline=True, last=2)] == [24, receipt.id]


def test_a_token_still_works(database):
    issued = pinned("token.json")
    assert losses(issued["token"], Tokens(database).check(issued["secret"]).model_dump(mode="json")) == []


@pytest.mark.parametrize(("name", "read"), [("run.json", read_run), ("comparison.json", read_comparison)])
def test_a_json_file_is_read_and_written_with_all_its_values(name, read):
    assert losses(pinned(name), json.loads(read(DATA / name).model_dump_json())) == []


@needs_torch
@pytest.mark.parametrize("kind", pinned("buffers.json"))
def test_a_saved_buffer_has_its_items_and_goes_on_as_it_would_have(kind):
    import torch

    from rlcore.buffers import ReplayBuffer
    from tests.released.buffers import STEP_IN_SLOT, item, next_samples

    buffer = ReplayBuffer.load(DATA / f"{kind}.buffer")
    assert len(buffer) == len(STEP_IN_SLOT)
    for slot, step in enumerate(STEP_IN_SLOT):
        torch.testing.assert_close(buffer[slot].to_dict(), item(kind, step).to_dict(), rtol=0, atol=0)
    assert losses(pinned("buffers.json")[kind], next_samples(buffer)) == []
    assert buffer.add(item(kind, 12)) == 4
