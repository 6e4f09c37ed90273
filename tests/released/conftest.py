import pytest

from tests.released import views


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return views.copy_data(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def client(folder):
    with views.dashboard(folder) as client:
        yield client
