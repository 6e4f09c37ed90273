"""Code and scripts that were written against the release still fit."""

import importlib
from contextlib import closing

import pytest

from bench_db import Database
from tests.released import interfaces, views
from tests.released.compatible import DATA, losses, pinned
from tests.released.python_api import cases, describe, needs_torch


@pytest.mark.parametrize("module", cases(sorted(file.stem for file in (DATA / "python").iterdir())))
def test_a_module_keeps_its_names_and_signatures(module):
    released = pinned(f"python/{module}.json")
    names = {key.split()[0].split(".")[0].removesuffix("()") for key in released}
    assert losses(released, describe(importlib.import_module(module), names)) == []


@needs_torch
def test_the_classes_that_pickles_name_are_where_they_were():
    paths = [(module, name) for module, names in pinned("pickled.json").items() for name in names]
    assert [(module, name) for module, name in paths if not hasattr(importlib.import_module(module), name)] == []


def test_commands_keep_their_arguments_flags_variables_and_defaults():
    assert losses(pinned("commands.json"), interfaces.commands()) == []


def test_routes_keep_their_parameters(folder):
    with closing(Database(str(folder / "store.db"))) as database:
        assert losses(pinned("routes.json"), interfaces.routes(database)) == []


@pytest.mark.parametrize("address", views.API)
def test_the_api_gives_the_same_answers(client, address):
    answer = client.get(f"/api/v1/{address}")
    assert losses(pinned("api.json")[address], [answer.status_code, answer.json()]) == []


def test_a_csv_gains_columns_only_at_its_end(client, folder):
    released, today = pinned("columns.json"), views.columns(client, folder)
    assert {name: today[name][: len(columns)] for name, columns in released.items()} == released
