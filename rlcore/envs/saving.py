"""A `Stepper`'s whole state as a dictionary that `torch.save` writes and `torch.load` reads."""

import pickle
import random
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from rlcore.envs import snapshots
from rlcore.envs.keys import Tensors, dotted
from rlcore.envs.spaces import leaves
from rlcore.envs.stepper import Stepper

_FORMAT = 1


def packed(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def unpacked(tensor: torch.Tensor) -> bytes:
    return tensor.numpy(force=True).tobytes()


def on_cpu(tensors: Tensors) -> Tensors:
    return {key: tensor.to("cpu", copy=True) for key, tensor in tensors.items()}


def save_stepper(stepper: Stepper, description: str) -> dict[str, Any]:
    """It changes nothing, so a run goes the same way whether or not it is saved."""
    transforms = snapshots.save(stepper.transforms)
    if isinstance(transforms, snapshots.Unsaved):
        raise TypeError(f"a transform cannot be saved ({transforms.reason}); give it state_dict and load_state_dict")
    simulators = stepper.pool.save()
    contents = {
        "simulators": simulators,
        "transforms": transforms,
        "progress": {name: getattr(stepper, name) for name in Stepper.PROGRESS},
        "random_actions": stepper.random_actions.state_dict(),
        "policy_state": on_cpu(stepper.policy_state),
        "backlog": on_cpu(stepper.backlog),
        "generators": (random.getstate(), np.random.get_state()),  # Many envs draw from the process's own.
    }
    return {
        "format": _FORMAT,
        "description": description,
        "unsaved": simulators.reason if isinstance(simulators, snapshots.Unsaved) else None,
        "pickle": packed(pickle.dumps(contents)),
    }


def describe(stepper: Stepper, num_workers: int) -> str:
    """What must be the same in the env that loads a state."""
    fields = [f"{dotted(x.key)} {x.dtype}{list(x.shape)}" for x in leaves(stepper.layout.observed)]
    fields += [f"{dotted(x.key)} {x.dtype}{list(x.shape)}" for x in stepper.action_leaves]
    where = f"a {type(stepper.pool).__name__} with {num_workers} workers"
    transforms = snapshots.names_of(stepper.transforms)
    return f"{stepper.layout.num_envs} envs in {where}, transforms {transforms}, {', '.join(fields)}"


def check_state(state: Any, description: str) -> None:
    if not isinstance(state, Mapping) or state.get("format") != _FORMAT or "description" not in state:
        raise ValueError("this is not what GymEnv.state_dict returns, or a later release wrote it")
    if state["description"] != description:
        raise ValueError(f"the state is for {state['description']}; this env has {description}")


def warn_if_unsaved(state: Mapping[str, Any]) -> None:
    if state["unsaved"] is not None:
        message = f"the simulator's state could not be saved ({state['unsaved']}), so new episodes start"
        warnings.warn(message, stacklevel=3)


def load_stepper(stepper: Stepper, state: Mapping[str, Any]) -> None:
    """Call `check_state` first."""
    contents = pickle.loads(unpacked(state["pickle"]))
    try:
        if state["unsaved"] is None:
            stepper.pool.load(contents["simulators"])
        snapshots.load(stepper.transforms, contents["transforms"])
    except BaseException:
        stepper.end_episodes()
        raise
    vars(stepper).update(contents["progress"])
    stepper.random_actions.load_state_dict(contents["random_actions"])
    stepper.policy_state, stepper.backlog = contents["policy_state"], contents["backlog"]
    stepper.player = None
    random.setstate(contents["generators"][0])
    np.random.set_state(contents["generators"][1])
    if state["unsaved"] is not None:
        # The run's own seed would replay its first episodes.
        rng: np.random.Generator = contents["random_actions"]["rng"]
        stepper.seed(int(rng.integers(2**32)) + int(stepper.episodes.sum()) + stepper.layout.num_envs)
