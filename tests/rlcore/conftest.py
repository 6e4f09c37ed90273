import pytest
import torch

from rlcore import _compat


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """The thread count decides which fast paths run, so it must not come from the machine or an earlier test."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["private names", "public fallbacks"])
def either_route(request, monkeypatch):
    """Runs a test as usual, and again as if none of the private names of torch and tensordict worked."""
    if request.param == "public fallbacks":
        monkeypatch.setattr(_compat, "WORKING", set())
