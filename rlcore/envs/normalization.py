"""Normalisation of observations and rewards, with statistics that can be saved and sent like any model's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from rlcore._compat import own_buffers
from rlcore.envs.keys import REWARD, SKIPPED, Array, Arrays, NestedKey, Values, as_key, dotted
from rlcore.envs.transforms import Layout, Transform
from rlcore.envs.values import all_of, on_host, rows_of


class RunningNorm(nn.Module, Transform):
    """A transform with the float64 buffers `mean`, `var` and `count`. A collector's `models` finds it by `name`."""

    mean: torch.Tensor
    var: torch.Tensor
    count: torch.Tensor

    def __init__(self, shape: tuple[int, ...], clip: float, eps: float, frozen: bool, name: str) -> None:
        super().__init__()
        if not (clip > 0 and eps > 0):
            raise ValueError(f"clip and eps must be positive, not {clip} and {eps}")
        self.clip, self.eps, self.frozen, self.name = clip, eps, frozen, name
        self._start(shape, None)

    def _start(self, shape: tuple[int, ...], device: torch.device | None) -> None:
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64, device=device))
        self.register_buffer("var", torch.ones(shape, dtype=torch.float64, device=device))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64, device=device))

    def _absorb(self, rows: Any, what: str) -> None:
        """Merge the moments of `rows` into the running ones (Chan, Golub and LeVeque's pairwise update)."""
        added = len(rows)
        if not added:
            return
        moments: Any = own_buffers(self)[:3]  # Attribute access would cost more than the arithmetic.
        if isinstance(rows, np.ndarray) and moments[0].is_cpu:
            finite, rows = all_of(np.isfinite(rows)), rows.astype(np.float64)
            moments = tuple(map(torch.Tensor.numpy, moments))
        else:
            rows = torch.as_tensor(rows).detach()
            finite, rows = rows.is_meta or rows.isfinite().all(), rows.to(self.mean.device, torch.float64)
        if not finite:
            raise ValueError(f"{what} holds NaN or infinity, which would ruin the statistics")
        mean, var, count = moments
        seen = float(count) if isinstance(count, np.ndarray) else count
        total = seen + added
        centre = rows.sum(0) / added
        gap, spread = centre - mean, rows - centre
        var[...] = (var * seen + (spread * spread).sum(0) + gap * gap * (seen * added / total)) / total
        mean += gap * (added / total)
        count[...] = total


class ObservationNorm(RunningNorm):
    """The array at `key` becomes float32 `(x - mean) / sqrt(var + eps)`, clipped to ±`clip`.

    The statistics follow every observation of every env, unless `frozen`. `shape` is needed only by a
    copy that serves no env. `keep_raw` also stores the array as it was, under `raw_key`.
    """

    takes_tensors = True
    raw_key = "raw_observation"  # For pickles from before it was an argument.

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        *,
        key: NestedKey = "observation",
        clip: float = 10.0,
        eps: float = 1e-8,
        frozen: bool = False,
        keep_raw: bool = False,
        name: str = "observation_norm",
        raw_key: str = "raw_observation",
    ) -> None:
        super().__init__(tuple(shape or ()), clip, eps, frozen, name)
        self.key, self.keep_raw, self.raw_key = as_key(key), keep_raw, raw_key
        self._shape = None if shape is None else tuple(shape)

    def attach(self, layout: Layout) -> Layout:
        leaf, *others = layout.under(self.key)
        if others or leaf.key != self.key:
            raise ValueError(
                f"{dotted(self.key)} is a group; name one array, such as key={leaf.key}, "
                "or put FlattenObservation first"
            )
        if self._shape is None:
            self._shape = leaf.shape
            self._start(leaf.shape, self.mean.device)
        if self._shape != leaf.shape:
            raise ValueError(f"ObservationNorm has shape {self._shape}, but {dotted(self.key)} has {leaf.shape}")
        if self.keep_raw:
            if self.raw_key in layout.observed.spaces:
                raise ValueError(
                    f"the env has a {self.raw_key!r} already; give the ObservationNorm of {dotted(self.key)} "
                    "a raw_key of its own"
                )
            layout = layout.with_entry(self.raw_key, leaf.space)
        return layout.with_changed(self.key, lambda _: spaces.Box(-self.clip, self.clip, leaf.shape))

    def update(self, observations: torch.Tensor) -> None:
        """Add raw observations `[..., *shape]` to the statistics, frozen or not."""
        shape = self._shape
        if shape is None:
            raise ValueError("give ObservationNorm a shape, or an env, before updating it")
        if observations.shape[observations.ndim - len(shape) :] != shape:
            raise ValueError(f"observations must end in shape {shape}, not {tuple(observations.shape)}")
        self._absorb(observations.reshape(-1, *shape), dotted(self.key))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Normalise raw observations with the current statistics, which stay as they are."""
        mean, var = self.mean.to(observations.device), self.var.to(observations.device)
        return ((observations - mean) / (var + self.eps).sqrt()).clamp(-self.clip, self.clip).float()

    def on_reset(self, data: Values, fresh: Array) -> None:
        raw = data[self.key]
        if isinstance(raw, torch.Tensor):
            self.to(raw.device)
        if not self.frozen:
            self._absorb(rows_of(raw, fresh), dotted(self.key))
        self._normalize(data)

    def on_step(self, data: Values) -> None:
        if not self.frozen:
            self._absorb(_true_rows(data[self.key], data), dotted(self.key))
        self._normalize(data)

    def _normalize(self, data: Values) -> None:
        raw = data[self.key]
        if self.keep_raw:
            data[self.raw_key,] = raw
        if not isinstance(raw, np.ndarray):
            data[self.key] = self(raw)
            return
        mean, var = map(on_host, own_buffers(self)[:2])
        scores = (raw - mean) / np.sqrt(var + self.eps)
        data[self.key] = np.minimum(np.maximum(scores, -self.clip), self.clip).astype(np.float32)


class RewardNorm(RunningNorm):
    """The reward becomes `reward / sqrt(var + eps)`, clipped to ±`clip`. No mean is taken off.

    `var` is that of each episode's running sum `gamma * sum + reward`, over every step, unless `frozen`.
    """

    def __init__(
        self,
        gamma: float = 0.99,
        *,
        clip: float = 10.0,
        eps: float = 1e-8,
        frozen: bool = False,
        name: str = "reward_norm",
    ) -> None:
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must lie in [0, 1], not {gamma}")
        super().__init__((), clip, eps, frozen, name)
        self.gamma = gamma

    def attach(self, layout: Layout) -> Layout:
        self._sums: Array = np.zeros(layout.num_envs)
        return layout

    def on_reset(self, data: Arrays, fresh: Array) -> None:
        self._sums[fresh] = 0

    def on_step(self, data: Arrays) -> None:
        reward = data[REWARD]
        self._sums = self.gamma * self._sums + reward[:, 0]
        if not self.frozen:
            self._absorb(_true_rows(self._sums, data), "the reward")
        scaled = reward / np.sqrt(on_host(self.var) + self.eps)
        data[REWARD] = np.minimum(np.maximum(scaled, -self.clip), self.clip).astype(np.float32)


def _true_rows(value: Any, data: Values) -> Any:
    return rows_of(value, ~data[SKIPPED]) if SKIPPED in data else value
