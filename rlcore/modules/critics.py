"""Action-value networks, alone and in groups."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from rlcore._compat import has_hooks
from rlcore._fast.dense import dense
from rlcore.modules.mlp import MLP, dense_chain
from rlcore.modules.precision import widened
from rlcore.modules.stacking import apply_to_members, named_tensors, stack_modules

Members = Tensor | slice | None


class Critic(nn.Module):
    """`Q(s, a) = head(concatenate(encoder(s), a))`, of shape `[..., 1]`.

    Any module called as `critic(observation, action)` can be a critic. This one tells a loss which
    part ignores the action, so that the loss encodes a state once however many actions it scores.
    """

    def __init__(self, head: nn.Module, *, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    def forward(self, observation: Tensor, action: Tensor) -> Tensor:
        features = observation if self.encoder is None else self.encoder(observation)
        q: Tensor = self.head(_join(features, action.flatten(features.ndim - 1)))
        return q


class Critics(nn.Module, ABC):
    """N critics as the losses see them: encode the states once, then score actions."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, observation: Tensor, members: Members = None) -> Any:
        """Run the part of the chosen `members` that ignores the action, on `[rows, ...]` states."""

    @abstractmethod
    def score(
        self, encoded: Any, action: Tensor, members: Members = None, *, frozen: bool = False, repeats: int = 1
    ) -> Tensor:
        """Return Q, `[members, rows × repeats]`, for `repeats` consecutive actions per state.

        `encoded` must come from the same members, or from all if these are the first few.
        With `frozen`, gradient reaches only `action`.
        """

    def forward(self, observation: Tensor, action: Tensor) -> Tensor:
        """Return every member's Q, `[N, ..., 1]`, for actions `[..., components]`."""
        batch = action.shape[:-1]
        # A tensor needs an axis of its own after the batch's. A TensorDict's shape is the batch's alone.
        if observation.ndim < len(batch) + isinstance(observation, Tensor) or observation.shape[: len(batch)] != batch:
            batch = action.shape[:1]  # One action has several axes.
        observation, action = (x.reshape(-1, *x.shape[len(batch) :]) for x in (observation, action))
        return self.score(self.encode(observation), action).view(len(self), *batch, 1)


class CriticList(Critics):
    """The user's own critics, called one after the other. They may differ, or share layers."""

    def __init__(self, critics: Sequence[nn.Module]) -> None:
        super().__init__()
        _require_critics(critics)
        if len(set(critics)) < len(critics):
            raise ValueError("the same critic is listed twice; build each one separately")
        self.members = nn.ModuleList(critics)

    def __len__(self) -> int:
        return len(self.members)

    def encode(self, observation: Tensor, members: Members = None) -> list[Tensor]:
        return [
            critic.encoder(observation.clone()) if _splits(critic) and critic.encoder is not None else observation
            for critic in self._chosen(members)
        ]

    def score(
        self, encoded: Any, action: Tensor, members: Members = None, *, frozen: bool = False, repeats: int = 1
    ) -> Tensor:
        scores = []
        for critic, state in zip(self._chosen(members), encoded, strict=False):
            state = _repeat(state.detach() if frozen else state, repeats, 0)
            if _splits(critic):
                q = _call(critic.head, (_join(state, _flat(action)),), frozen)
            else:
                q = _call(critic, (state.clone(), action.clone()), frozen)  # It may overwrite its inputs.
            scores.append(_one_per_row(q, action.shape[:1]))
        stacked = torch.stack(scores)
        return stacked[members] if isinstance(members, Tensor) and torch.compiler.is_compiling() else stacked

    def _chosen(self, members: Members) -> list[Any]:
        critics = list(self.members)
        if isinstance(members, slice):
            return critics[members]
        # A compiled graph cannot choose modules by a tensor's value, so it runs all and picks rows.
        if members is None or torch.compiler.is_compiling():
            return critics
        return [critics[index] for index in members.tolist()]


class CriticEnsemble(Critics):
    """Critics of one architecture, evaluated in one batched call: `[N, ..., 1]`.

    Their weights are copied and stacked along a new first axis, so train and save the ensemble,
    not the modules it was built from. Members that are not made of `MLP`s run under `torch.vmap`.
    """

    def __init__(self, critics: Sequence[nn.Module]) -> None:
        super().__init__()
        self._size = len(critics)
        self.stacked: Any = _stack(list(critics))

    def __len__(self) -> int:
        return self._size

    def apply(self, fn: Callable[[nn.Module], None]) -> Self:
        """Call `fn` on each layer of each member, so that an initialiser sees weights of the usual shape."""
        apply_to_members(self.stacked, fn)
        fn(self)
        return self

    def encode(self, observation: Tensor, members: Members = None) -> Tensor:
        if not self._has_encoder():
            return observation
        return _call_stacked(self.stacked.encoder, (observation,), members, frozen=False, shared=True)

    def score(
        self, encoded: Any, action: Tensor, members: Members = None, *, frozen: bool = False, repeats: int = 1
    ) -> Tensor:
        shared = not self._has_encoder()
        state = encoded.detach() if frozen else encoded
        if isinstance(members, slice) and not shared:
            state = state[members]
        state = _repeat(state, repeats, 0 if shared else 1)
        if _splits(self.stacked):
            flat = _flat(action)
            joined = _join(state, flat if shared else flat.expand(len(state), -1, -1))
            q = _call_stacked(self.stacked.head, (joined,), members, frozen=frozen, shared=shared)
        else:
            q = _call_stacked(self.stacked, (state.clone(), action.clone()), members, frozen=frozen, shared=True)
        return _one_per_row(q, torch.Size((len(q), len(action))))

    def _has_encoder(self) -> bool:
        return _splits(self.stacked) and self.stacked.encoder is not None


def _require_critics(critics: Sequence[nn.Module]) -> None:
    if not critics:
        raise ValueError("at least one critic is needed")
    for critic in critics:
        if type(critic) in (MLP, nn.Sequential, nn.Linear):
            raise TypeError(
                f"a critic is called with an observation and an action, but {type(critic).__name__} takes one input; "
                "wrap the network in a Critic, or for DiscreteSACLoss pass the networks in a plain list"
            )


def _splits(critic: nn.Module) -> bool:
    return type(critic) is Critic and not has_hooks(critic)


def _flat(action: Tensor) -> Tensor:
    if action.ndim < 2:
        raise ValueError(
            f"a critic needs actions of shape [rows, components], got {list(action.shape)}; "
            "an action with one component needs a last axis of size 1"
        )
    return action.flatten(1)


def _join(features: Tensor, action: Tensor) -> Tensor:
    return torch.cat([features, action.to(features.dtype) if features.is_floating_point() else action], -1)


def _repeat(state: Tensor, repeats: int, axis: int) -> Tensor:
    if repeats == 1:
        return state
    shape = state.shape
    wide = state.unsqueeze(axis + 1).expand(*shape[: axis + 1], repeats, *shape[axis + 1 :])
    return wide.flatten(axis, axis + 1)


def _one_per_row(q: Tensor, shape: torch.Size) -> Tensor:
    if q.numel() != shape.numel():
        raise ValueError(f"a critic must give one value for each of {shape[-1]} rows, got {list(q.shape)}")
    return widened(q).reshape(shape)


def _call(module: nn.Module, inputs: tuple[Tensor, ...], frozen: bool) -> Tensor:
    output: Tensor
    if not frozen:
        output = module(*inputs)
    elif type(module) is MLP and not has_hooks(module) and (layers := dense_chain(module)):
        output = dense(inputs[0], [parameter.detach() for parameter in layers[0]], layers[1])
    else:
        detached = {name: parameter.detach() for name, parameter in module.named_parameters()}
        output = functional_call(module, detached, inputs)
    return output


def _call_stacked(
    module: nn.Module, inputs: tuple[Tensor, ...], members: Members, *, frozen: bool, shared: bool
) -> Tensor:
    """Call a module whose tensors are stacked. The inputs are `shared`, or are stacked too."""

    def select(tensor: Tensor) -> Tensor:
        tensor = tensor.detach() if frozen else tensor
        if isinstance(members, Tensor):
            return tensor.index_select(0, members)
        return tensor if members is None else tensor[members]

    if type(module) is MLP and not has_hooks(module) and (layers := dense_chain(module)):
        return dense(inputs[0], [select(parameter) for parameter in layers[0]], layers[1])

    state = {name: select(tensor) for name, tensor in named_tensors(module).items()}

    def member(tensors: dict[str, Tensor], arguments: tuple[Tensor, ...]) -> Any:
        return functional_call(module, tensors, arguments)

    # The hooks of weight norm and pruning store the weight that they compute, which is of no use outside vmap.
    parts = [] if torch.compiler.is_compiling() else list(module.modules())
    stored = [{name: value for name, value in vars(layer).items() if isinstance(value, Tensor)} for layer in parts]
    output: Tensor = vmap(member, in_dims=(0, None if shared else 0), randomness="different")(state, inputs)
    for layer, tensors in zip(parts, stored, strict=True):
        vars(layer).update(tensors)
    return output


def _stack(critics: list[nn.Module]) -> nn.Module:
    _require_critics(critics)
    stacked = stack_modules(critics)
    if _splits(stacked) and stacked.encoder is not None:
        # vmap needs a tensor to map over, and an encoder such as nn.Flatten has none.
        encoder: Any = stacked.encoder
        if not named_tensors(encoder):
            encoder.register_buffer("_members", torch.zeros(len(critics)), persistent=False)
    return stacked
