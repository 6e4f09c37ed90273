"""Steps written into preallocated arrays, and made a TensorDict once at the end."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict

from rlcore.envs.acting import Actor
from rlcore.envs.keys import DONE, REWARD, SKIPPED, TERMINATED, TRUNCATED, Key, Tensors, Values, dotted, to_tensordict
from rlcore.envs.spaces import leaves
from rlcore.envs.stepper import Stepper
from rlcore.envs.values import torch_dtype

_MANY_ENVS, _CACHE_LINE = 256, 64


@dataclass(frozen=True)
class Frames:
    """A batch as flat tensors `[envs, time, ...]`. `homes` names their devices, where not the CPU."""

    tensors: Tensors
    homes: dict[Key, torch.device]

    def deliver(self, device: torch.device | None) -> TensorDict:
        """All on `device`; or, given none, each tensor where it was made."""
        tensors = self.tensors
        if device is None and self.homes:
            tensors = tensors | {key: tensors[key].to(home) for key, home in self.homes.items()}
        return to_tensordict(tensors, tuple(tensors["next", "done"].shape[:-1]), device, fits=True)


class Recorder:
    """Fills one batch after another from a `Stepper`."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        observed = {leaf.key: (leaf.shape, leaf.dtype) for leaf in leaves(stepper.layout.observed)}
        flag = ((1,), np.dtype(np.bool_))
        after = observed | {
            REWARD: ((1,), np.dtype(np.float32)),
            DONE: flag,
            TERMINATED: flag,
            TRUNCATED: flag,
        }
        self._fields = (
            observed
            | {leaf.key: (leaf.shape, leaf.dtype) for leaf in stepper.action_leaves}
            | {("next", *key): field for key, field in after.items()}
        )
        self._reserved = {key[:1] for key in self._fields} | {("traj_id",), ("policy_version",)}
        if stepper.pool.restarts_late:
            self._reserved.add(SKIPPED)

    def record(
        self,
        steps: int,
        act: Actor | Callable[[Values], Values] | None,
        *,
        env_device: torch.device | None = None,
        random_steps: int = 0,
        before_step: Callable[[int], None] | None = None,
        into: Tensors | None = None,
    ) -> Frames:
        """Take `steps` steps, at random for the first `random_steps` or without `act`.

        `into`, an earlier batch of the same size, is overwritten in place of new arrays. A pool that
        restarts late also gives "skipped", bool `[envs, time]`, which marks the frames that are false.
        """
        stepper = self._stepper
        mask = stepper.find_mask() if act is None else None
        arrays = self._allocate(steps, into)
        root = {key: array.swapaxes(0, 1) for key, array in arrays.items() if key[0] != "next"}
        columns = {key[1:]: array.swapaxes(0, 1) for key, array in arrays.items() if key[0] == "next"}
        done, terminated, truncated = (columns.pop(key) for key in (DONE, TERMINATED, TRUNCATED))
        terminated[...] = truncated[...] = False
        after = list(columns.items())
        actor = act if isinstance(act, Actor) else None
        if actor is None:
            stepper.policy_state = {}
        extras: list[Tensors] = []
        with torch.no_grad():
            for step in range(steps):
                if before_step is not None:
                    before_step(step)
                observed = stepper.observe()
                if actor is not None:
                    action = actor.warm_up(observed) if step < random_steps else actor(observed)
                    extras.append(actor.extras or {})
                else:
                    action = stepper.random_action(mask) if act is None else act(observed)
                for key, array in observed.items():
                    root[key][step] = array
                for key, array in action.items():
                    root[key][step] = array
                if stepper.waiting is not None:
                    root[SKIPPED][step] = stepper.waiting
                outcome = stepper.step(action)
                for key, column in after:
                    column[step] = outcome[key]
                if stepper.ended is not None or stepper.waiting is not None:
                    terminated[step], truncated[step] = outcome[TERMINATED], outcome[TRUNCATED]
        if SKIPPED in root:
            terminated[root[SKIPPED]] = truncated[root[SKIPPED]] = False
        np.logical_or(terminated, truncated, out=done)

        tensors = {key: _as_tensor(array) for key, array in arrays.items()}
        homes = dict.fromkeys(self._fields, env_device or stepper.pool.device)
        if actor is not None:
            stepper.action_range.check(arrays)
            stacked = self._stack(extras)
            tensors |= stacked
            homes |= {leaf.key: actor.action_device for leaf in stepper.action_leaves}
            homes |= {key: tensor.device for key, tensor in stacked.items()}
        away = {
            key: home
            for key, home in homes.items()
            if isinstance(home, torch.device) and (home.type != "cpu" or not tensors[key].is_cpu)
        }
        return Frames(tensors, away)

    def _allocate(self, steps: int, into: Tensors | None) -> Values:
        """Room for a batch: where the simulator's values are, except for the flags, which the host needs."""
        self._stepper.observe()  # A pool learns its device at its first reset.
        pool = self._stepper.pool
        batch = (pool.num_envs, steps)
        arrays: Values = {SKIPPED: np.zeros(batch, np.bool_)} if pool.restarts_late else {}
        for key, (shape, dtype) in self._fields.items():
            if pool.device is not None and key[1:] not in (DONE, TERMINATED, TRUNCATED):
                arrays[key] = torch.empty(batch + shape, dtype=torch_dtype(dtype), device=pool.device)
            else:
                arrays[key] = into[key].numpy() if into and not pool.restarts_late else _empty(batch, shape, dtype)
        return arrays

    def _stack(self, extras: list[Tensors]) -> Tensors:
        keys = extras[0].keys()
        if any(step.keys() != keys for step in extras):
            raise ValueError("the policy must return the same keys at every step")
        for key in keys:
            if key in self._fields or key in self._reserved:
                raise ValueError(f"the policy returns {dotted(key)!r}, a name that the batch already uses")
        return {key: torch.stack([step[key] for step in extras], dim=1) for key in keys}


def _empty(batch: tuple[int, int], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """Small values of many envs lie step by step at first, or each step would touch a cache line per env."""
    if batch[0] >= _MANY_ENVS and math.prod(shape) * dtype.itemsize < _CACHE_LINE:
        return np.empty(batch[::-1] + shape, dtype).swapaxes(0, 1)
    return np.empty(batch + shape, dtype)


def _as_tensor(array: Any) -> torch.Tensor:
    """Contiguous. Each frame's value is moved as one item, which is several times faster than number by number."""
    if isinstance(array, torch.Tensor):
        return array
    if not array.flags.c_contiguous:
        items = array.reshape(*array.shape[:2], -1).view(f"V{array[0, 0].nbytes}")
        array = np.ascontiguousarray(items).view(array.dtype).reshape(array.shape)
    return torch.from_numpy(array)
