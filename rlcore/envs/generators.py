"""Random streams of a collector's or an evaluation's own, in a process shared with the learner."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import torch

States: TypeAlias = dict[str, torch.Tensor]
"""The state of torch's default generator, by device."""


def seeded_states(seed: int, devices: Iterable[torch.device | None]) -> States:
    names = {"cpu", *(str(device) for device in devices if device is not None and device.type != "meta")}
    return {name: torch.Generator(name).manual_seed(seed).get_state() for name in names}


@contextmanager
def drawing_from(states: States) -> Iterator[None]:
    """Draws advance `states`, and leave the process's generators as they were."""
    outer = {name: _exchange(name, state) for name, state in states.items()}
    try:
        yield
    finally:
        states.update({name: _exchange(name, state) for name, state in outer.items()})


def _exchange(device: str, state: torch.Tensor) -> torch.Tensor:
    if device == "cpu":
        before = torch.get_rng_state()
        torch.set_rng_state(state)
    else:
        backend = torch.get_device_module(torch.device(device))
        before = backend.get_rng_state(device)
        backend.set_rng_state(state, device)
    return before
