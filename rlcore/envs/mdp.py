"""From a finished step to the input of the next."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from tensordict import LazyStackedTensorDict, NonTensorStack, TensorDict, TensorDictBase
from torch import Tensor

from rlcore._compat import unchecked_tensordict
from rlcore.envs.keys import Key, NestedKey, as_key

Keys: TypeAlias = NestedKey | list[NestedKey]
_Names: TypeAlias = tuple[NestedKey, ...]
_FLAGS = ("done", "terminated", "truncated")


class _Rule(NamedTuple):
    """What becomes of the entries of one group."""

    kept: tuple[str, ...] | None
    """The root's entries that survive; None for all."""
    dropped: tuple[str, ...]
    groups: dict[str, "_Rule"]
    """The groups with a rule of their own."""


_KEEP_ALL, _KEEP_NONE = _Rule(None, (), {}), _Rule((), (), {})


def step_mdp(
    step: TensorDictBase,
    *,
    keep_other: bool = True,
    exclude_reward: bool = True,
    exclude_done: bool = False,
    exclude_action: bool = True,
    reward_keys: Keys = "reward",
    done_keys: Keys | None = None,
    action_keys: Keys = "action",
) -> TensorDictBase:
    """A new TensorDict with the entries of `step["next"]` at its root. No tensor is copied.

    `keep_other` also keeps the root entries that `next` does not replace; without it, only the action
    can survive from the root. A tuple is one nested key, and a list is several keys. `done_keys`
    defaults to done, terminated and truncated.
    """
    rule = _plan(
        keep_other,
        exclude_action,
        _names(action_keys),
        _names(reward_keys) if exclude_reward else (),
        () if not exclude_done else _FLAGS if done_keys is None else _names(done_keys),
    )
    return _advance(step, rule)


def _names(keys: Keys) -> _Names:
    return tuple(keys) if isinstance(keys, list) else (keys,)


@lru_cache(maxsize=256)
def _plan(keep_other: bool, exclude_action: bool, actions: _Names, rewards: _Names, flags: _Names) -> _Rule:
    dropped = rewards + flags + (actions if exclude_action else ())
    kept = None if keep_other else [] if exclude_action else list(map(as_key, actions))
    return _rule(kept, list(map(as_key, dropped)))


def _rule(kept: list[Key] | None, dropped: list[Key]) -> _Rule:
    def below(name: str, keys: list[Key]) -> list[Key]:
        return [key[1:] for key in keys if key[0] == name]

    groups = {}
    for name, *_ in (kept or []) + dropped:
        inside = None if kept is None or (name,) in kept else below(name, kept)
        if (name,) not in dropped:
            groups[name] = _rule(inside, below(name, dropped))
    names = None if kept is None else tuple(key[0] for key in kept)
    return _Rule(names, tuple(key[0] for key in dropped if len(key) == 1), groups)


def _advance(step: TensorDictBase, rule: _Rule) -> TensorDictBase:
    if type(step) is not TensorDict and isinstance(step, LazyStackedTensorDict):
        members = (_advance(member, rule) for member in step.tensordicts)
        return LazyStackedTensorDict(*members, stack_dim=step.stack_dim)
    root: dict[str, Any] = dict(step.items())
    after = root.pop("next", None)
    if after is None:
        raise KeyError(f"step_mdp needs a 'next' entry, but the step has only {list(root)}")
    merged = _merge(step, root, after, rule)
    return after.empty() if merged is None else merged


def _merge(old: Any, older: dict[str, Any], new: Any, rule: _Rule) -> TensorDict | None:
    """The group `new` laid over `older`, the entries of `old`. Either may be None, as is an empty result."""
    kept, dropped, groups = rule
    newer = {} if new is None else dict(new.items())
    entries = older | newer if kept is None else newer.copy()
    for name in kept or ():
        if name in older and name not in newer:
            entries[name] = older[name]
    for name in dropped:
        if name in entries:
            del entries[name]
    emptied: tuple[str, ...] = ()
    for name, value in entries.items():
        # Exact types come first because a check against TensorDictBase, an abstract class, is slow.
        if type(value) is Tensor or not (type(value) is TensorDict or _is_group(value)):
            continue
        inner = groups.get(name) or (_KEEP_ALL if kept is None else _KEEP_NONE)
        below: Any = None if inner.kept == () else older.get(name)
        if below is not None and (type(below) is TensorDict or _is_group(below)):
            above = newer.get(name)
        else:
            below, above = None, value
        if type(value) is not TensorDict and isinstance(value, LazyStackedTensorDict):
            entries[name] = _merge_members(below, above, inner, value)
        else:
            entries[name] = _merge(below, {} if below is None else dict(below.items()), above, inner)
        if entries[name] is None:
            emptied += (name,)
    for name in emptied:
        del entries[name]
    if not entries:
        return None
    like = old if new is None else new
    batch_size, device = like.batch_size, like.device
    names = like.names if batch_size and any(like.names) else None
    if device is None and (old is None or old.batch_size == batch_size):
        return unchecked_tensordict(entries, batch_size, None, names)
    return TensorDict(entries, batch_size, device, names, non_blocking=False)


def _merge_members(old: Any, new: Any, rule: _Rule, stack: LazyStackedTensorDict) -> TensorDictBase | None:
    """`_merge` for each member of a lazy `stack`, whose tensors may differ in shape."""
    sides = ([None] * len(stack.tensordicts) if x is None else x.unbind(stack.stack_dim) for x in (old, new))
    members = []
    for like, below, above in zip(stack.tensordicts, *sides, strict=True):
        merged = _merge(below, {} if below is None else dict(below.items()), above, rule)
        members.append(like.empty() if merged is None else merged)
    if all(member.is_empty() for member in members):
        return None
    return LazyStackedTensorDict(*members, stack_dim=stack.stack_dim)


def _is_group(value: Any) -> bool:
    """A stack of strings is a `TensorDictBase` too, but one with no entries."""
    return isinstance(value, TensorDictBase) and not isinstance(value, NonTensorStack)
