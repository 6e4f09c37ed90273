"""Actors: a user's network, and the rule that turns its output into an action."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from tensordict.nn import NormalParamExtractor
from torch import Tensor, nn

from rlcore.modules.bounds import Bound, Bounds
from rlcore.modules.distributions import Categorical, Distribution, Gaussian, MultiCategorical, TanhNormal
from rlcore.modules.masks import MASK_KEY, Key, expected_mask, guard_forward, require_choice
from rlcore.modules.precision import widened
from rlcore.modules.recurrent import Carried, Recurrent, advance, inputs_of, share_memory


class DeterministicActor(nn.Module):
    """`tanh(network(observation))`, stretched to `[low, high]`."""

    def __init__(self, network: nn.Module, *, low: Bound = -1.0, high: Bound = 1.0) -> None:
        super().__init__()
        if isinstance(network, Recurrent):
            raise TypeError("a DeterministicActor cannot be recurrent; use a stochastic actor's deterministic()")
        self.network = network
        self.bounds = Bounds(low, high)

    def forward(self, observation: Tensor) -> Tensor:
        return self.bounds.from_unit(self.bounds.unflatten(widened(self.network(observation))).tanh())


class StochasticActor(nn.Module, ABC):
    """An actor that draws its action. For another distribution, subclass it and define `interpret`."""

    mask_key: Key | None = None

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        if isinstance(network, Recurrent) and type(self).distribution is not StochasticActor.distribution:
            raise TypeError(
                f"{type(self).__name__} overrides distribution, which a recurrent network bypasses; "
                "move that code to the network's encoder or to interpret"
            )
        self.network = network

    @property
    def extra_inputs(self) -> dict[str, Key]:
        """The keywords that `forward` takes besides the observation, and the keys of a step that hold them."""
        return inputs_of(self.network, self.mask_key)

    @abstractmethod
    def interpret(self, output: Tensor) -> Distribution:
        """Build the action distribution from the network's output."""

    def distribution(self, observation: Tensor) -> Distribution:
        """The action distribution at `observation`, before any mask."""
        if isinstance(self.network, Recurrent):
            raise TypeError("a recurrent actor's distribution depends on its state; call distribution_and_state")
        return self.interpret(widened(self.network(observation)))

    def distribution_and_state(
        self, observation: Tensor, mask: Tensor | None = None, state: Tensor | None = None
    ) -> tuple[Distribution, Carried]:
        """The distribution that the actor draws from, and its next state by key, if it is recurrent."""
        if isinstance(self.network, Recurrent):
            output, carried = advance(self.network, observation, state)
            policy = self.interpret(widened(output))
        else:
            policy, carried = self.distribution(observation), {}
        if expected_mask(mask, self.mask_key) is not None:
            policy = restricted(policy, mask)
            require_choice(policy.log_prob(policy.mode).isfinite())
        return policy, carried

    def forward(
        self, observation: Tensor, mask: Tensor | None = None, state: Tensor | None = None
    ) -> dict[Any, Tensor]:
        """Draw an `"action"`, and give its `"log_prob"`."""
        policy, carried = self.distribution_and_state(observation, mask, state)
        action, log_prob = policy.draw()
        return {"action": action, "log_prob": log_prob, **carried}

    def deterministic(self) -> nn.Module:
        """A policy for evaluation, which shares these weights and acts without noise."""
        return _Mode(self)


class CategoricalActor(StochasticActor):
    """Draws an int64 action from the logits `network(observation)`, `[..., actions]`.

    It never draws an action whose logit is `-inf`, or which the mask stored under `mask_key` forbids.
    """

    mask_key: Key | None = MASK_KEY

    def __init__(self, network: nn.Module, *, mask_key: Key | None = MASK_KEY) -> None:
        super().__init__(network)
        self.mask_key = mask_key
        guard_forward(self)

    def interpret(self, output: Tensor) -> Categorical:
        return Categorical(output)

    def random_action(
        self, observation: Tensor, mask: Tensor | None = None, state: Tensor | None = None
    ) -> dict[Any, Tensor]:
        """A uniformly random `"action"` among those allowed. Collectors call this during their warm-up."""
        policy: Any
        policy, carried = self.distribution_and_state(observation, mask, state)
        return {"action": policy.uniform().draw()[0], **carried}


class MultiCategoricalActor(CategoricalActor):
    """Makes one choice for each entry of `sizes`, which is a `MultiDiscrete` space's `nvec`.

    The network gives all the logits of the first choice, then those of the second, and so on. So does a mask.
    """

    def __init__(self, network: nn.Module, sizes: ArrayLike, *, mask_key: Key | None = MASK_KEY) -> None:
        super().__init__(network, mask_key=mask_key)
        counts = np.asarray(sizes)
        if counts.dtype.kind not in "iu" or counts.ndim == 0 or counts.size == 0 or counts.min() < 1:
            raise ValueError(f"sizes must list whole numbers of at least 1, got {sizes!r}")
        self.sizes: tuple[int, ...] = tuple(counts.ravel().tolist())
        self.action_shape: tuple[int, ...] = counts.shape

    def interpret(self, output: Tensor) -> MultiCategorical:
        return MultiCategorical(output, self.sizes, self.action_shape)


class GaussianActor(StochasticActor):
    """Draws an unbounded action of shape `shape` around the means `network(observation)`.

    The standard deviations start at `std`, are learned, and do not depend on the observation.
    """

    def __init__(self, network: nn.Module, shape: int | Sequence[int], *, std: float = 1.0) -> None:
        super().__init__(network)
        if not 0 < std < math.inf:
            raise ValueError(f"std must be finite and above 0, got {std}")
        sizes = np.atleast_1d(shape).tolist()
        if not sizes or min(sizes) < 1:
            raise ValueError(f"an action needs at least one axis, and no empty one, got shape {shape!r}")
        like = next(network.parameters(), torch.empty(()))
        self.log_std = nn.Parameter(like.new_full(sizes, math.log(std)))

    def interpret(self, output: Tensor) -> Gaussian:
        shape = self.log_std.shape
        if output.shape[-1] != shape.numel():
            raise ValueError(f"the network gives {output.shape[-1]} means, but an action has shape {list(shape)}")
        return Gaussian(output if len(shape) == 1 else output.unflatten(-1, shape), self.log_std)


class TanhNormalActor(StochasticActor):
    """Draws a `TanhNormal` action in `[low, high]`.

    The network gives two numbers per component: all the means, then all the raw scales.
    A raw scale `x` becomes `softplus(x + 0.525) + 0.01`, so 0 gives 1.
    """

    def __init__(self, network: nn.Module, *, low: Bound = -1.0, high: Bound = 1.0) -> None:
        super().__init__(network)
        self.extractor = NormalParamExtractor()
        self.bounds = Bounds(low, high)

    def interpret(self, output: Tensor) -> TanhNormal:
        if output.shape[-1] % 2:
            raise ValueError(
                "a TanhNormalActor's network must give a mean and a scale for each action component, "
                f"but it gives {output.shape[-1]} outputs"
            )
        bounds = self.bounds
        loc, scale = self.extractor(output)
        return TanhNormal(bounds.unflatten(loc), bounds.unflatten(scale), bounds)


class ActorCritic(nn.Module):
    """A policy that acts as `actor` does, and also stores each step's `"value"`.

    A collector carries the state of a recurrent `value` network only if it is given this.
    """

    def __init__(self, actor: StochasticActor, value: nn.Module) -> None:
        super().__init__()
        share_memory(actor.network, value)
        self.actor, self.value = actor, value

    @property
    def extra_inputs(self) -> dict[str, Key]:
        """The actor's, and the value network's state."""
        own: dict[str, Key] = {"value_state": self.value.key} if isinstance(self.value, Recurrent) else {}
        return self.actor.extra_inputs | own

    def forward(self, observation: Tensor, value_state: Tensor | None = None, **inputs: Tensor) -> dict[Any, Tensor]:
        # Either network may overwrite its input.
        value, carried = advance(self.value, observation.clone(), value_state)
        return {**self.actor(observation, **inputs), "value": widened(value), **carried}


def restricted(policy: Distribution, mask: Tensor | None) -> Distribution:
    """`policy` over the actions that `mask` allows."""
    if mask is None:
        return policy
    if not isinstance(policy, Categorical):
        raise TypeError(f"a mask needs a Categorical distribution, not {type(policy).__name__}; pass mask_key=None")
    return policy.masked(mask)


class _Mode(nn.Module):
    def __init__(self, actor: StochasticActor) -> None:
        super().__init__()
        self.actor = actor

    @property
    def extra_inputs(self) -> dict[str, Key]:
        return self.actor.extra_inputs

    def forward(self, observation: Tensor, mask: Tensor | None = None, state: Tensor | None = None) -> Any:
        policy, carried = self.actor.distribution_and_state(observation, mask, state)
        return {"action": policy.mode, **carried} if carried else policy.mode
