"""Calling any kind of policy on what the envs show, and checking the action that comes back."""

import warnings
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import torch
from tensordict.nn import TensorDictModuleBase
from torch import nn

from rlcore.envs.action_checks import warn_of_whole_numbers
from rlcore.envs.keys import ACTION, IS_INIT, OBSERVATION, Key, Tensors, Values, as_key, dotted, flatten, to_tensordict
from rlcore.envs.random_actions import Mask
from rlcore.envs.spaces import Leaf
from rlcore.envs.stepper import Stepper
from rlcore.envs.values import all_of, in_type, on_device, on_host

Policy: TypeAlias = Callable[[Any], Any]
_CHECKED_STEPS = 32
"""How many of a policy's actions have their range checked one by one. Later ones are checked by the batch."""


class LostStateError(ValueError):
    """A recurrent policy was to act in episodes whose earlier steps it has not all seen."""


def module_of(policy: Policy | None) -> nn.Module | None:
    """The module that holds a policy's weights: itself, or the owner of a method such as `actor.act`."""
    owner = getattr(policy, "__self__", policy)
    return owner if isinstance(owner, nn.Module) else None


def device_of(module: nn.Module | None) -> torch.device | None:
    first = None if module is None else next(chain(module.parameters(), module.buffers()), None)
    return None if first is None else first.device


class Actor:
    """Gives the policy its own copy of each input, on its device and in its float type, and carries its state."""

    def __init__(self, policy: Policy, stepper: Stepper, device: torch.device | None) -> None:
        if not callable(policy):
            raise TypeError(f"a policy must be a module or a function, not {type(policy).__name__}")
        self._policy, self._stepper = policy, stepper
        self._leaves, self._num_envs = stepper.action_leaves, stepper.layout.num_envs
        self._keywords = {name: as_key(key) for name, key in getattr(policy, "extra_inputs", {}).items()}
        self._in_keys, self._out_keys = list(self._keywords.values()), None
        if isinstance(policy, TensorDictModuleBase):
            self._in_keys, self._out_keys = list(map(as_key, policy.in_keys)), list(map(as_key, policy.out_keys))
        self._takes_more = self._out_keys is not None or bool(self._keywords)
        module = module_of(policy)
        self._device = device_of(module) or device
        self._off_host = self._device is not None and self._device.type != "cpu"
        dtypes = {p.dtype for p in module.parameters() if p.is_floating_point()} if module is not None else ()
        self._dtype = next(iter(dtypes)) if len(dtypes) == 1 else None
        self._carried: list[Key] = []
        self._remembers = False
        self._bare: tuple[tuple[int, ...], np.dtype[Any]] | None = None
        """The action's shape and type, if a tensor that has them needs no further work."""
        self._steps_to_check = _CHECKED_STEPS
        self._blank: Tensors | None = None
        self._mask: Mask | None = None
        self.action_device: torch.device | None = None
        self.extras: Tensors | None = None
        """What the last call returned besides the action, and the state that it was given."""

    def warm_up(self, observed: Values) -> Values:
        """A random action. The extras are zeros, so that the frame fits the same buffer, but the state is real."""
        if self._blank is None:
            self._blank = self._blank_extras(observed)
            self._mask = self._stepper.find_mask(self._keywords.get("mask"))
        real = {IS_INIT, *self._carried, *(("next", *key) for key in self._carried)}
        mask, wanted = self._mask, self._keywords.get("mask")
        # The policy's own draw knows only of a mask that it is given.
        unseen = mask is not None and wanted is not None and (mask.raw or not _is_under(mask.keys[0], [wanted]))
        if hasattr(self._policy, "random_action") and not unseen:
            action = self(observed, self._policy.random_action)
        else:
            if self._remembers:
                self(observed)
            action = self._stepper.random_action(mask)
        self.extras = self._blank | {key: x for key, x in (self.extras or {}).items() if key in real}
        return action

    def _blank_extras(self, observed: Values) -> Tensors:
        """Found by a call that leaves no trace, since a resumed run makes it at another step."""
        state, device = self._stepper.policy_state, self._device
        with torch.random.fork_rng([device] if device is not None and device.type == "cuda" else []):
            self(observed)
        self._stepper.policy_state = state
        return {key: torch.zeros_like(value) for key, value in (self.extras or {}).items()}

    def __call__(self, observed: Values, method: Callable[..., Any] | None = None) -> Values:
        """The action of the policy, or of a `method` of it that is called in the same way."""
        function = self._policy if method is None else method
        if self._takes_more:
            # Until a first call has shown otherwise, any such policy may have a memory.
            memory = self._memory(observed) if self.extras is None or self._remembers else {}
            output = self._call_with_more(function, observed | memory)
        elif OBSERVATION in observed:
            output = function(self._tensor(observed[OBSERVATION]))
        else:
            output = function(self._entry(observed, OBSERVATION))
        if self._bare is not None and type(output) is torch.Tensor and not self.extras:
            array = on_host(output)
            if (array.shape, array.dtype) == self._bare:  # Most steps of most policies end here.
                return {ACTION: array}
        outputs = {ACTION: output} if isinstance(output, torch.Tensor) else named_outputs(output, self._leaves)
        if self.extras is None:
            self.action_device = getattr(outputs.get(self._leaves[0].key), "device", None)
            self._carried = [key[1:] for key in outputs if self._comes_back(key, outputs, observed)]
            self._remembers = bool(self._carried) or IS_INIT in self._in_keys
            self._warn_of_lost_state(outputs, observed)
            self._check_inner_inputs(observed)
            warn_of_whole_numbers(outputs, self._leaves)
        action = take_action(outputs, self._leaves, self._num_envs, self._stepper.pool.device)
        if self._steps_to_check:
            self._check_early_action(action)
        extras = self.extras = {key: self._extra(key, value) for key, value in outputs.items()} if outputs else {}
        self._stepper.policy_state = {key: extras["next", *key] for key in self._carried} if self._carried else {}
        if self._remembers:
            for key, state in self._stepper.policy_state.items():
                extras[key] = memory[key].to(state.device) if key in memory else self._first_state(state)
            if IS_INIT in memory:
                extras[IS_INIT] = memory[IS_INIT].to(self._device or self._stepper.pool.device)
        return action

    def _check_early_action(self, action: Values) -> None:
        """After the last of these checks, a plain action may take the short way."""
        self._stepper.action_range.check(action)
        self._steps_to_check -= 1
        leaf = self._leaves[0]
        plain = leaf.key == ACTION and not self._remembers and self._stepper.pool.device is None
        if plain and not self._steps_to_check:
            self._bare = (self._num_envs, *leaf.shape), leaf.dtype

    def _first_state(self, like: torch.Tensor) -> torch.Tensor:
        if self._stepper.first is None or not all_of(self._stepper.first):
            raise LostStateError(
                "the recurrent policy has no state for the running episodes, because their last step was taken by "
                "another policy, at random or by env.step; new episodes must start, as with reset=True"
            )
        return torch.zeros_like(like)

    def _comes_back(self, key: Key, outputs: Values, observed: Values) -> bool:
        """Whether an output is recurrent state. A ("next", "value") beside an unread "value" is not."""
        if key[0] != "next" or len(key) == 1 or key[1:] in observed:
            return False
        return _is_under(key[1:], self._in_keys) or (self._out_keys is not None and key[1:] not in outputs)

    def _warn_of_lost_state(self, outputs: Values, observed: Values) -> None:
        for key in self._in_keys:
            if key in outputs and key not in observed and key not in self._carried:
                warnings.warn(
                    f"the policy reads and writes {dotted(key)!r}, but only what it writes to {('next', *key)} "
                    "comes back at the next step, so it has no memory of that",
                    stacklevel=2,
                )

    def _check_inner_inputs(self, observed: Values) -> None:
        """Only the outermost module is given its `extra_inputs`, so a wrapper around an actor must pass them on."""
        module = module_of(self._policy)
        wanted = {
            as_key(key): (name, type(inner).__name__)
            for inner in (module.modules() if module is not None else ())
            for name, key in getattr(inner, "extra_inputs", {}).items()
        }
        for key, (name, inner) in wanted.items():
            if _is_under(key, [OBSERVATION, *self._in_keys]):
                continue
            lost = (
                f"the policy's {inner} takes {dotted(key)!r}, but what wraps it has no `extra_inputs` that pass it on"
            )
            if name == "mask" and any(_is_under(held, [key]) for held in observed):
                raise ValueError(f"{lost}, so it would draw forbidden actions. Put other layers inside its network")
            if name.endswith("state") and not self._carried:
                warnings.warn(f"{lost}, so it has no memory. Put other layers in its `encoder`", stacklevel=2)

    def _memory(self, observed: Values) -> Tensors:
        """The state from the last step, with zeros where an episode begins, and "is_init"."""
        first, memory = self._stepper.first, dict(self._stepper.policy_state)
        is_init = torch.zeros(self._num_envs, dtype=torch.bool) if first is None else torch.from_numpy(first.copy())
        if first is not None:
            for key, state in memory.items():
                memory[key] = state.masked_fill(is_init.to(state.device).view(-1, *[1] * (state.ndim - 1)), 0)
        return memory if IS_INIT in observed else memory | {IS_INIT: is_init[:, None]}

    def _call_with_more(self, function: Callable[..., Any], step: Values) -> Any:
        if self._out_keys is None:
            entries = {name: self._entry(step, key) for name, key in self._keywords.items()}
            return function(self._entry(step, OBSERVATION), **{n: x for n, x in entries.items() if x is not None})
        data = to_tensordict({key: self._tensor(value) for key, value in step.items()}, (self._num_envs,))
        written = flatten(function(data))
        return {key: value for key, value in written.items() if key not in step and _is_under(key, self._out_keys)}

    def _entry(self, step: Values, key: Key) -> Any:
        """The tensor at `key`, a TensorDict if that is a group, or None."""
        if key in step:
            return self._tensor(step[key])
        members = {name[len(key) :]: self._tensor(value) for name, value in step.items() if name[: len(key)] == key}
        return to_tensordict(members, (self._num_envs,)) if members else None

    def _tensor(self, value: Any) -> torch.Tensor:
        if isinstance(value, np.ndarray):
            tensor = torch.from_numpy(value.copy())
            if self._off_host:
                tensor = tensor.to(self._device)
        else:
            tensor = value.to(self._device, copy=True)
        if self._dtype is not None and tensor.dtype is not self._dtype and tensor.is_floating_point():
            return tensor.to(self._dtype)
        return tensor

    def _extra(self, key: Key, value: Any) -> torch.Tensor:
        if not isinstance(value, torch.Tensor) or value.shape[:1] != (self._num_envs,):
            found = tuple(value.shape) if isinstance(value, torch.Tensor) else type(value).__name__
            raise ValueError(
                f"the policy's {dotted(key)} must be a tensor with one row for each of "
                f"{self._num_envs} envs, not {found}"
            )
        return value.clone()  # It may be a buffer that the policy writes again.


def _is_under(key: Key, groups: Sequence[Key]) -> bool:
    return any(key[: len(group)] == group for group in groups)


def named_outputs(output: Any, action_leaves: Sequence[Leaf]) -> Values:
    """A mapping that holds "action" as it is; anything else is taken to be the action."""
    outputs = flatten(output)
    if any(key[:1] == ACTION for key in outputs) or (action_leaves[0].key == ACTION and () not in outputs):
        return outputs
    return {ACTION + key: value for key, value in outputs.items()}


def take_action(outputs: Values, action_leaves: Sequence[Leaf], num_envs: int, device: torch.device | None) -> Values:
    """Remove the action from `outputs`, as arrays `[num_envs, *shape]`, or as tensors on `device`."""
    action = {}
    for leaf in action_leaves:
        value = outputs.pop(leaf.key, None)
        if value is None:
            found = ", ".join(map(dotted, outputs)) or "nothing"
            raise ValueError(f"the policy must give {dotted(leaf.key)!r}, but gave {found}")
        value = on_host(value) if device is None else on_device(value, device)
        shape = (num_envs, *leaf.shape)
        if value.shape != shape or value.dtype is not leaf.dtype:
            value = _conform(value, leaf, shape)
        action[leaf.key] = value
    return action


def _conform(value: Any, leaf: Leaf, shape: tuple[int, ...]) -> Any:
    if value.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError(
            f"{dotted(leaf.key)} must have shape {shape} for {shape[0]} envs of {leaf.space}, not {tuple(value.shape)}"
        )
    converted = in_type(value, leaf.dtype)
    if converted is None:
        raise ValueError(f"{dotted(leaf.key)} must hold whole numbers for {leaf.space}, not {value.tolist()}")
    return converted.reshape(shape)
