"""Reading a batch of any shape as rows, so that networks see one batch axis, as they do in a collector."""

from typing import Any

import torch
from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore.modules.masks import MASK_KEY, Key
from rlcore.modules.precision import widened
from rlcore.modules.recurrent import Recurrent

_WEIGHT_KEYS = ("weight", "priority_weight")  # The second is TorchRL's name.


class Rows:
    """A read-only view of a batch with its batch axes flattened, for the networks of `loss`."""

    def __init__(self, batch: TensorDictBase, loss: nn.Module) -> None:
        if not isinstance(batch, TensorDictBase):
            raise TypeError(f"a loss takes a TensorDict, got {type(batch).__name__}")
        self._batch, self._loss = batch, loss
        self._dtype = next((parameter.dtype for parameter in loss.parameters()), None)
        self.shape = batch.batch_size
        if len(self.shape) == 0 or self.shape.numel() == 0:
            raise ValueError(f"a loss needs at least one sample, but the batch_size is {list(self.shape)}")

    @property
    def observation(self) -> Any:
        """A new copy at each reading, since a network may overwrite its input."""
        return self.as_input(self.get("observation")).clone()

    def has(self, key: Key) -> bool:
        """Whether the batch holds `key`."""
        return self._batch.get(key, None) is not None

    def get(self, key: Key) -> Any:
        """The entry as `[rows, ...]`, detached: a loss treats its data as constant."""
        value = self._entry(key)
        return value if len(self.shape) == 1 else value.flatten(0, len(self.shape) - 1)

    def scalars(self, key: Key) -> Tensor:
        """An entry with one number per sample, with or without a last axis of size 1, as `[rows]`."""
        return self.one_per_row(self._entry(key), "each sample's", key)

    def one_per_row(self, values: Tensor, *described: Key) -> Tensor:
        """Return `values` as `[rows]`. A wrong shape must never get the chance to broadcast."""
        if values.numel() != self.shape.numel():
            name = " ".join(str(part) for part in described)
            raise ValueError(f"{name} must be one number, but {self.shape.numel()} samples have {list(values.shape)}")
        return widened(values if values.ndim == 1 else values.reshape(-1))

    def as_input(self, value: Any) -> Any:
        """Give floats the type of the networks' weights, if those all have one, as a collector does."""
        if isinstance(value, TensorDictBase):
            return value.apply(self.as_input)
        if value.dtype is self._dtype or not value.is_floating_point():
            return value
        dtypes = [parameter.dtype for parameter in self._loss.parameters() if parameter.is_floating_point()]
        return value.to(dtypes[0]) if len(set(dtypes)) == 1 else value

    def mask(self, key: Key | None, *prefix: str) -> Tensor | None:
        """The action mask under `key`. A batch may lack the usual one, but then at both ends of a step."""
        if key is None or (key == MASK_KEY and not self.has(key) and not self.has(("next", *key))):
            return None
        mask: Tensor = self.get((*prefix, key) if isinstance(key, str) else (*prefix, *key))
        return mask

    def starts(self) -> Tensor:
        """Which rows begin a sequence: those first on the last batch axis, and those first in an episode."""
        if len(self.shape) < 2:
            raise ValueError(
                f"a recurrent network trains on [sequences, steps], but the batch_size is {list(self.shape)}; "
                "index a collector's batch by env, or draw with a SliceSampler"
            )
        ended = self.scalars(("next", "done")).bool().view(-1, self.shape[-1])
        starts = torch.cat([torch.ones_like(ended[:, :1]), ended[:, :-1]], 1).flatten()
        return starts | self.scalars("is_init").bool() if self.has("is_init") else starts

    def run(self, network: nn.Module) -> Tensor:
        """The output of `network` at each row's observation."""
        if isinstance(network, Recurrent):
            return network.unroll(self.observation, self.get(network.key), self.starts())
        output: Tensor = network(self.observation)
        return output

    def _entry(self, key: Key) -> Any:
        value = self._batch.get(key, None)
        if value is None:
            raise KeyError(f"this loss reads {key!r}, which the batch does not hold")
        return value.detach() if value.requires_grad else value


class Transitions(Rows):
    """The steps that an off-policy loss learns from."""

    def __init__(self, batch: TensorDictBase, loss: nn.Module) -> None:
        super().__init__(batch, loss)
        self.action: Tensor = self.as_input(self.get("action"))
        self._weight = next((self.scalars(key) for key in _WEIGHT_KEYS if self.has(key)), None)

    @property
    def next_observation(self) -> Any:
        """A new copy at each reading."""
        return self.as_input(self.get(("next", "observation"))).clone()

    def next_mask(self, key: Key | None) -> Tensor | None:
        """The action mask of the next state, which must allow something unless the episode terminated."""
        mask = self.mask(key, "next")
        if mask is not None:
            require(
                mask.bool().flatten(1).any(1) | self._terminated(),
                "the next action mask allows nothing at a step that is not terminated, so that state has no value; "
                "at a truncation, the env must give the mask of its last observation",
            )
        return mask

    def run_next(self, network: nn.Module) -> Tensor:
        """The output of `network` at each row's next observation."""
        output: Tensor
        if not isinstance(network, Recurrent):
            output = network(self.next_observation)
        elif self.has(("next", "discount")):
            # Observations that lie up to n steps ahead form no sequence, so each is read from its stored state.
            output, _ = network(self.next_observation, self.get(("next", network.key)))
        else:
            # The next observations are the same sequences a step later, so they start from the first step's state.
            starts, state = self.starts(), self.get(network.key).clone()
            state[starts] = network(self.observation[starts], state[starts])[1].to(state.dtype)
            output = network.unroll(self.next_observation, state, starts)
        return output

    def td_target(self, next_value: Tensor, gamma: float) -> Tensor:
        """`r + γ V(s')`, or `r` where the episode terminated. A truncated step still bootstraps.

        The `("next", "discount")` of an n-step sample takes the place of `γ`.
        """
        reward, future = self.scalars(("next", "reward")), widened(next_value).masked_fill(self._terminated(), 0.0)
        if self.has(("next", "discount")):
            return reward + self.scalars(("next", "discount")) * future
        return torch.add(reward, future, alpha=gamma)

    def mean(self, per_row: Tensor) -> Tensor:
        """The mean over the rows, each multiplied by its importance weight if the batch has them."""
        return (per_row if self._weight is None else per_row * self._weight.to(per_row.dtype)).mean()

    def td_error(self, q: Tensor, target: Tensor) -> Tensor:
        """`|Q - target|` in the batch's shape. Of several critics, `[N, rows]`, the worst counts."""
        error = (q.detach() - target).abs()
        return (error if error.ndim == 1 else error.amax(0)).view(self.shape)

    def _terminated(self) -> Tensor:
        only_done = not self.has(("next", "terminated")) and self.has(("next", "done"))
        return self.scalars(("next", "done" if only_done else "terminated")).bool()


def require(holds: Tensor, problem: str) -> None:
    """Raise unless every flag is true. A compiled graph cannot branch on its data, so it goes unchecked."""
    if not (torch.compiler.is_compiling() or holds.is_meta or holds.all()):
        raise ValueError(problem)
