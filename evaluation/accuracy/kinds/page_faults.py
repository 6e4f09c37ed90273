"""NumPy code drops its `out=` buffers, beside DOSE steps of other work. The twin swaps two buffers.

The allocator gives the temporaries back to the system after each call, so each call faults them in again.
"""

import numpy as np

from .arithmetic import compute

DOSE = 0
VALUES = np.ones(150_000)
FIRST, SECOND, THIRD = (np.ones_like(VALUES) for _ in range(3))


def before() -> None:
    compute(DOSE)
    shifted = np.add(VALUES, 1, out=FIRST)
    doubled = np.multiply(shifted, 2, out=SECOND)
    np.add(shifted, doubled, out=THIRD)


def after() -> None:
    compute(DOSE)
    shifted = np.add(VALUES, 1)
    doubled = np.multiply(shifted, 2)
    np.add(shifted, doubled)


def twin() -> None:
    compute(DOSE)
    shifted = np.add(VALUES, 1, out=SECOND)
    doubled = np.multiply(shifted, 2, out=FIRST)
    np.add(shifted, doubled, out=THIRD)
