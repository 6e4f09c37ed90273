"""A network with a memory, run one step at a time or over whole sequences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rlcore.modules.masks import Key

Carried = dict[Key, Tensor]


class Recurrent(nn.Module):
    """`head(core(encoder(observation)))`, where `core` is an `nn.LSTM`, `nn.GRU` or `nn.RNN`.

    Its state is one tensor, `[..., state_size]`: each layer's hidden state and then, for an LSTM, each
    layer's cell state. A batch holds the state before a step as `key`, and after it as `("next", key)`.
    """

    def __init__(
        self, core: nn.RNNBase, head: nn.Module, *, encoder: nn.Module | None = None, key: str = "state"
    ) -> None:
        super().__init__()
        if not isinstance(core, nn.RNNBase):
            raise TypeError(f"the core must be an nn.LSTM, nn.GRU or nn.RNN, not {type(core).__name__}")
        if core.bidirectional:
            raise ValueError("a bidirectional core would read the future, which a policy cannot")
        self.encoder, self.core, self.head, self.key = encoder, core, head, key
        hidden = core.proj_size or core.hidden_size
        self._widths = (hidden, core.hidden_size) if isinstance(core, nn.LSTM) else (hidden,)
        self.state_size = core.num_layers * sum(self._widths)

    def forward(self, observation: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Take one step from `state`, or from zeros. Return the output and the next state.

        Observations are `[rows, ...]`, or have whichever batch axes `state` has.
        """
        if state is not None and state.ndim > 2:
            shape = state.shape[:-1]
            output, state = Recurrent.forward(self, observation.flatten(0, len(shape) - 1), state.flatten(0, -2))
            return output.unflatten(0, shape), state.unflatten(0, shape)
        features = self._encode(observation)
        state = features.new_zeros(len(features), self.state_size) if state is None else state
        remembered, after = self._run(features.unsqueeze(0), state)
        parts = after if isinstance(after, tuple) else (after,)
        next_state = torch.cat([layer for part in parts for layer in part.unbind()], 1)
        return self.head(remembered[0]), next_state.to(self._dtype())

    def unroll(self, observation: Tensor, state: Tensor, starts: Tensor) -> Tensor:
        """The output at every step of some sequences, which lie one after the other as `[rows, ...]`.

        `starts` flags each sequence's first row. There the memory is taken from `state`, whose other
        rows are not read. Gradient flows back through each sequence, and no further.
        """
        output: Tensor = self.head(self.remember(observation, state, starts))
        return output

    def remember(self, observation: Tensor, state: Tensor, starts: Tensor) -> Tensor:
        """`unroll` without the head."""
        if type(self).forward is not Recurrent.forward or "forward" in vars(self):
            raise TypeError(
                f"this {type(self).__name__} overrides forward, which sequences do not pass through, so it would "
                "train another function than it acts with; move that code to its encoder= or its head"
            )
        features = self._encode(observation)
        flags = starts.numpy(force=True).reshape(-1)
        if not (len(flags) == len(features) == len(state) and flags[0]):
            raise ValueError(f"starts and state must have {len(features)} rows each, and the first row must start")
        outputs, order, filled = [], np.empty(len(flags), np.int64), 0
        for rows, real in _padded_groups(flags):
            index = torch.from_numpy(rows).to(features.device)
            padded = features.index_select(0, index.flatten()).unflatten(0, index.shape)
            outputs.append(self._run(padded, state[index[0]])[0].flatten(0, 1))
            order[rows[real]] = filled + np.flatnonzero(real)
            filled += rows.size
        return torch.cat(outputs).index_select(0, torch.from_numpy(order).to(features.device))

    def _encode(self, observation: Tensor) -> Tensor:
        features: Tensor = observation if self.encoder is None else self.encoder(observation)
        if features.ndim != 2:
            raise ValueError(
                f"a recurrent core reads [rows, features], not {list(features.shape)}; "
                "give the observations one batch axis, or pass a state with their batch axes"
            )
        return features

    def _dtype(self) -> torch.dtype:
        return next(self.core.parameters()).dtype

    def _run(self, features: Tensor, state: Tensor) -> tuple[Tensor, Any]:
        """Run the core on `[steps, sequences, features]`."""
        if state.shape != (features.shape[1], self.state_size):
            raise ValueError(
                f"{self.key!r} must have shape {[features.shape[1], self.state_size]}, not {list(state.shape)}"
            )
        layers = self.core.num_layers
        parts = state.to(self._dtype()).split([layers * width for width in self._widths], 1)
        before = tuple(part.unflatten(1, (layers, -1)).transpose(0, 1).contiguous() for part in parts)
        swap = self.core.batch_first
        # Half precision would round the memory at every step, and differently when acting and when learning.
        with torch.autocast(features.device.type if features.is_cuda else "cpu", enabled=False):
            features = features.to(self._dtype())
            output, after = self.core(
                features.transpose(0, 1) if swap else features, before[0] if len(before) == 1 else before
            )
        return output.transpose(0, 1) if swap else output, after


def _padded_groups(starts: NDArray[np.bool_]) -> Iterator[tuple[NDArray[np.int64], NDArray[np.bool_]]]:
    """Sequences of similar length as `[steps, sequences]` row numbers, and which of those are not padding.

    One call of the core for a whole group is several times as fast as a call for each step.
    A group takes sequences, longest first, for as long as at most half of it is padding.
    """
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=len(starts))
    longest_first = np.argsort(-lengths, kind="stable")
    first, lengths = first[longest_first], lengths[longest_first]
    while len(first):
        count = np.count_nonzero(np.cumsum(2 * lengths - lengths[0]) >= 0)
        step = np.arange(lengths[0])[:, None]
        yield first[:count] + np.minimum(step, lengths[:count] - 1), step < lengths[:count]
        first, lengths = first[count:], lengths[count:]


def advance(network: nn.Module, observation: Tensor, state: Tensor | None) -> tuple[Tensor, Carried]:
    """One step of any network: its output, and what a collector must carry to the next step."""
    if not isinstance(network, Recurrent):
        return network(observation), {}
    output, next_state = network(observation, state)
    return output, {("next", network.key): next_state}


def inputs_of(network: nn.Module, mask_key: Key | None) -> dict[str, Key]:
    """What a policy over `network` reads besides the observation: a key of the step, by keyword."""
    inputs: dict[str, Key] = {} if mask_key is None else {"mask": mask_key}
    if isinstance(network, Recurrent):
        inputs["state"] = network.key
    return inputs


def share_memory(one: nn.Module, other: nn.Module) -> bool:
    """Whether both are recurrent and keep one state, which they may only if they differ in their heads alone."""
    if not (isinstance(one, Recurrent) and isinstance(other, Recurrent) and one.key == other.key):
        return False
    if one.core is not other.core or one.encoder is not other.encoder:
        raise ValueError(
            f"two recurrent networks keep their state under {one.key!r}; "
            "give one of them another key, or give both the same encoder and core"
        )
    return True
