import math

import pytest

from bench_dashboard.static_site import build


@pytest.fixture(scope="module", autouse=True)
def _one_process():
    """However slow the machine is. Other processes would not see what a test has patched."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "_SECONDS_ALONE", math.inf)
        yield
