import pytest

from tests.pages import dashboard


@pytest.fixture
def empty(tmp_path):
    """A client of the dashboard, and the empty store behind it."""
    with dashboard(str(tmp_path / "store.db")) as opened:
        yield opened
