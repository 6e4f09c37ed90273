"""What a batch of simulators must offer, wherever they run and whoever steps them."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import torch
from gymnasium.spaces import Dict

from rlcore.envs.keys import Array, Values
from rlcore.envs.spaces import Space


class Pool(Protocol):
    """Implemented by `LocalPool`, `ProcessPool` and `VectorPool`, and driven by a `Stepper`.

    Values are `[num_envs, ...]`, in their space's type, and valid until the pool's next call. What the
    envs show is keyed by the leaves of `spaces[0]`. Discrete actions count from 0.
    """

    num_envs: int
    spaces: tuple[Dict, Space]
    """What one env shows ("observation" and any declared "info"), and what it takes."""
    device: torch.device | None
    """Where values lie if they are tensors, as the first reset shows. None for NumPy arrays."""
    partial_reset: bool
    """Whether `restart` can end some episodes that their envs have not ended. It can always end all."""
    restarts_late: bool
    """Whether an env spends the step after its episode's end on the reset, and `restart` has to follow that."""

    def reset(self, seeds: Sequence[int] | None, options: Mapping[str, Any] | None) -> Values:
        """Start an episode in every env, and return what the envs show."""

    def restart(self, ended: Array) -> Values:
        """Start the next episode where `ended`, bool `[num_envs]`, and return what all the envs show."""

    def step(self, action: Values) -> Values:
        """What the action really led to, even at an episode's end, and the reward and two flags, `[num_envs, 1]`.

        The flags are always NumPy arrays.
        """

    def save(self) -> Any:
        """The simulators' state, to be pickled at once, or `Unsaved`."""

    def load(self, state: Any) -> None: ...

    def close(self) -> None: ...
