"""Equally long rows from envs that each lose a step to every reset.

The envs that lost fewer steps are ahead when the last row is full. Their further frames wait for the
next batch, so that every row goes on without a gap.
"""

from collections.abc import Callable

import numpy as np
import torch

from rlcore.envs.keys import SKIPPED, Array, Tensors
from rlcore.envs.recording import Frames
from rlcore.envs.stepper import Stepper

# An env may be this many frames ahead, or one batch if that is more.
LEAD = 64


def fill(stepper: Stepper, steps: int, record: Callable[[int], Frames]) -> Frames:
    """`steps` true frames of every env. `record(count)` takes `count` steps of all envs."""
    try:
        return _fill_rows(stepper, steps, record) if stepper.pool.restarts_late else record(steps)
    except BaseException:
        # The steps taken so far are lost, so going on would leave a gap inside a trajectory.
        stepper.end_episodes()
        raise


def _fill_rows(stepper: Stepper, steps: int, record: Callable[[int], Frames]) -> Frames:
    blocks = [stepper.backlog] if stepper.backlog else []
    counts = _real(blocks[0]).sum(axis=1) if blocks else np.zeros(stepper.layout.num_envs, np.int64)
    # The env that was furthest behind has no frame waiting, so this runs at least once.
    while (missing := steps - int(counts.min())) > 0:
        frames = record(missing)
        blocks.append(frames.tensors)
        counts += _real(frames.tensors).sum(axis=1)
    joined = _join(blocks)
    real = _real(joined)
    del joined[SKIPPED]
    taken = real & (real.cumsum(axis=1) <= steps)
    batch = joined if taken.all() else _select(joined, taken)

    left, stepper.backlog = real & ~taken, {}
    if counts.max() - steps > max(LEAD, steps):
        _truncate(batch)
        stepper.end_episodes()
    elif left.any():
        start = int(left.any(axis=0).argmax())
        stepper.backlog = {key: x[:, start:] for key, x in (joined | {SKIPPED: torch.from_numpy(~left)}).items()}
    return Frames(batch, frames.homes)


def _real(block: Tensors) -> Array:
    return ~block[SKIPPED].numpy()


def _join(blocks: list[Tensors]) -> Tensors:
    *earlier, last = blocks
    if any(block.keys() != last.keys() for block in earlier):
        raise ValueError("the policy must return the same keys at every step")
    if not earlier:
        return last
    return {key: torch.cat([block[key].to(x.device) for block in blocks], dim=1) for key, x in last.items()}


def _select(block: Tensors, taken: Array) -> Tensors:
    positions = torch.from_numpy(np.flatnonzero(taken))
    return {
        key: x.flatten(0, 1).index_select(0, positions.to(x.device)).unflatten(0, (len(taken), -1))
        for key, x in block.items()
    }


def _truncate(batch: Tensors) -> None:
    """Mark the last frame of each episode that is still running as its time limit."""
    done = batch["next", "done"][:, -1]
    batch["next", "truncated"][:, -1] |= ~done
    done.fill_(True)
