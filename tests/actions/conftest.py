import pytest

from tests.actions.runner import Runner
from tests.github_server import github_server
from tests.programs import require


@pytest.fixture(scope="session")
def runner(tmp_path_factory):
    """One for all tests, since its first job installs the tool."""
    require("bash")
    return Runner(tmp_path_factory.mktemp("runner"))


@pytest.fixture
def github():
    with github_server() as server:
        yield server
