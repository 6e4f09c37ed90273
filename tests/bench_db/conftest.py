"""The same store on SQLite, on PostgreSQL and through a server, with a fresh project for each test."""

import uuid
from contextlib import closing

import pytest

from bench_core.remote import RemoteStore
from bench_db import Database, SqlStore
from tests.server import live_server
from tests.stored import DATABASES, empty_database


@pytest.fixture(scope="module", params=[*DATABASES, "server"])
def open_for(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    if request.param == "server":
        with live_server(folder) as server:
            yield lambda project: RemoteStore(server.url, server.token(project))
    else:
        with closing(Database(empty_database(request.param, folder))) as database:
            yield lambda project: SqlStore(database)


@pytest.fixture
def project():
    return f"acme/{uuid.uuid4().hex}"


@pytest.fixture
def store(open_for, project):
    opened = open_for(project)
    yield opened
    if isinstance(opened, RemoteStore):
        opened.close()


@pytest.fixture
def add(store, project):
    return lambda *records: [r.id for r in store.add([record.replace(project=project) for record in records])]
