"""The arithmetic of an update that follows the networks, as numba calls on one thread.

For small networks it is a few thousand operations, which torch would spread over a dozen calls.
The kernels take raw addresses and check nothing; `adam` and `surrogate` are their only callers.
"""

import math

import numpy as np
from numba.np.numpy_support import carray
from numpy.typing import NDArray

from rlcore._fast.kernels import kernel
from rlcore._fast.vectors import float_pointer

_LANES = 32  # Partial sums, which the compiler may keep in vector registers.


@kernel
def _sum_of_squares(address: int, size: int) -> float:
    whole = size - size % _LANES
    blocks, rest = carray(float_pointer(address), (whole // _LANES, _LANES)), carray(float_pointer(address), size)
    sums = np.zeros(_LANES)
    for i in range(len(blocks)):
        for j in range(_LANES):
            sums[j] += blocks[i, j] * blocks[i, j]
    for i in range(whole, size):
        sums[0] += rest[i] * rest[i]
    return float(sums.sum())


@kernel
def adam(table: NDArray[np.int64], settings: NDArray[np.float64], limit: float) -> None:
    """Clip the gradients' norm to `limit`, and step.

    A row of `table` is a parameter's group and size, and the addresses of it, its gradient, its two moments
    and its step count. A row of `settings` is a group's rate, two betas and epsilon.
    """
    excess = 1.0
    if limit < math.inf:
        squares = 0.0
        for row in table:
            squares += _sum_of_squares(row[3], row[1])
        excess = math.sqrt(squares) / limit
    for row in table:
        size = row[1]
        weight, grad = carray(float_pointer(row[2]), size), carray(float_pointer(row[3]), size)
        mean, square = carray(float_pointer(row[4]), size), carray(float_pointer(row[5]), size)
        if not excess <= 1:  # NaN spreads, as it does in torch.
            for i in range(size):
                grad[i] /= np.float32(excess)
        step = carray(float_pointer(row[6]), 1)
        step[0] += 1
        rate, beta1, beta2, epsilon = settings[row[0]]
        stride = np.float32(rate / (1 - beta1 ** step[0]))
        correction = np.float32(1 / math.sqrt(1 - beta2 ** step[0]))
        new1, new2, kept2, floor = np.float32(1 - beta1), np.float32(1 - beta2), np.float32(beta2), np.float32(epsilon)
        for i in range(size):
            mean[i] += new1 * (grad[i] - mean[i])
            square[i] = kept2 * square[i] + new2 * grad[i] * grad[i]
        for i in range(size):
            weight[i] -= stride * mean[i] / (np.sqrt(square[i]) * correction + floor)


@kernel
def surrogate(
    action: NDArray[np.int64], choices: int, addresses: tuple[int, int, int, int], clip: float, normalize: bool
) -> tuple[bool, float]:
    """Whether every action is in range, and PPO's clipped objective, negated.

    The addresses are of the log-probabilities `[rows, choices]`, the drawn actions' old ones, the advantages,
    and the room for the gradient of the first.
    """
    rows = len(action)
    scores, slope = (
        carray(float_pointer(addresses[0]), (rows, choices)),
        carray(float_pointer(addresses[3]), (rows, choices)),
    )
    before, advantages = carray(float_pointer(addresses[1]), rows), carray(float_pointer(addresses[2]), rows)
    center, spread = 0.0, 1.0
    if normalize and rows > 1:
        squares = 0.0
        for i in range(rows):
            center += advantages[i]
        center /= rows
        for i in range(rows):
            squares += (advantages[i] - center) ** 2
        spread = max(math.sqrt(squares / (rows - 1)), 1e-8)
    lowest, highest = np.float32(np.log1p(-clip)), np.float32(np.log1p(clip))
    slope[:] = 0
    total = 0.0
    for i in range(rows):
        if not 0 <= action[i] < choices:
            return False, 0.0
        moved, advantage = scores[i, action[i]] - before[i], (advantages[i] - center) / spread
        binds, limit = (moved < lowest, lowest) if np.signbit(advantage) else (moved > highest, highest)
        share = np.exp(limit if binds else moved) * advantage / -rows
        slope[i, action[i]] = 0 if binds else share
        total += share
    return True, total
