"""What every item of a buffer looks like, and putting a sample together from its tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict, lazy_stack
from torch import Tensor

from rlcore._compat import unchecked_tensordict
from rlcore.buffers._batch import BARE, Batch, Key, describe


class Field(NamedTuple):
    """One tensor of an item."""

    key: Key
    shape: tuple[int, ...]
    dtype: torch.dtype


class _Group(NamedTuple):
    """A TensorDict to build: each entry is a group, or a position among the layout's fields."""

    entries: dict[str, "int | _Group"]
    extra_axes: int


@dataclass(frozen=True)
class Layout:
    """What every item of a buffer looks like, fixed by the first write."""

    fields: tuple[Field, ...]
    groups: dict[Key, int]

    @classmethod
    def of(cls, batch: Batch) -> "Layout":
        if not batch.tensors:
            raise ValueError("the items hold no tensors")
        lead = len(batch.shape)
        fields = (Field(key, tuple(value.shape[lead:]), value.dtype) for key, value in batch.tensors.items())
        return cls(tuple(fields), batch.groups)

    @cached_property
    def bare(self) -> bool:
        return self.fields[0].key == BARE

    @cached_property
    def _keys(self) -> frozenset[Key]:
        return frozenset(field.key for field in self.fields)

    @cached_property
    def _root(self) -> _Group:
        root = _Group({}, 0)
        for position, field in enumerate(self.fields):
            group: Any = root
            for depth, name in enumerate(field.key[:-1], 1):
                group = group.entries.setdefault(name, _Group({}, self.groups[field.key[:depth]]))
            group.entries[field.key[-1]] = position
        return root

    def match(self, batch: Batch, *, ragged: bool) -> list[Tensor]:
        """The batch's tensors in the order of the fields. With `ragged`, sizes may differ from theirs."""
        if batch.tensors.keys() != self._keys:
            raise ValueError(self._key_mismatch(set(batch.tensors)))
        if batch.uneven and not ragged:
            odd = ", ".join(map(describe, batch.uneven))
            raise ValueError(f"the items differ in the size of {odd}, which only a ListStorage can hold")
        lead, tensors = len(batch.shape), []
        for key, shape, dtype in self.fields:
            tensor = batch.tensors[key]
            if tensor.dtype is not dtype:
                raise TypeError(f"{describe(key)} is {tensor.dtype}, but the buffer holds it as {dtype}")
            if tensor.shape != batch.shape + shape and not (ragged and tensor.ndim == lead + len(shape)):
                raise ValueError(
                    f"{describe(key)} has shape {list(tensor.shape[lead:])} per item, "
                    f"but the buffer holds it as {list(shape)}"
                )
            tensors.append(tensor)
        return tensors

    def _key_mismatch(self, keys: set[Key]) -> str:
        if self.bare or BARE in keys:
            return f"this buffer holds {'bare tensors' if self.bare else 'TensorDicts'}, like its first write"
        differences = {"missing": self._keys - keys, "unexpected": keys - self._keys}
        parts = [f"{kind} {', '.join(map(describe, sorted(odd)))}" for kind, odd in differences.items() if odd]
        return f"the keys differ from those of the buffer's first write: {'; '.join(parts)}"

    def build(self, tensors: Sequence[Tensor], shape: torch.Size, extra: dict[str, Tensor]) -> Any:
        """A batch of `shape` from one tensor per field. A TensorDict also gets the `extra` entries."""
        return tensors[0] if self.bare else _build(self._root, tensors, shape, extra)

    def build_ragged(self, columns: Sequence[Any], shape: torch.Size, extra: dict[str, Tensor]) -> Any:
        """As `build`, where some fields are nested lists of tensors that cannot be stacked."""
        if not shape or self.bare:
            return self.build(columns, shape, extra)
        rows = [
            self.build_ragged([each[row] for each in columns], shape[1:], {k: extra[k][row] for k in extra})
            for row in range(shape[0])
        ]
        return lazy_stack(rows)


def _build(group: _Group, tensors: Sequence[Tensor], shape: torch.Size, extra: dict[str, Tensor]) -> TensorDict:
    entries: dict[Any, Any] = {}
    for name, entry in group.entries.items():
        entries[name] = tensors[entry] if isinstance(entry, int) else _build(entry, tensors, shape, {})
    if group.extra_axes:
        shape = next(iter(entries.values())).shape[: len(shape) + group.extra_axes]
    entries.update(extra)
    return unchecked_tensordict(entries, shape)  # The shapes were checked on the way in.
