"""The bytes that a buffer holds, found without knowing how it is built."""

import gc
from collections.abc import Iterator
from types import FunctionType, ModuleType

import numpy as np
from torch import Tensor


def held_bytes(holder: object) -> int:
    """The data of every tensor, array and `bytes` that it leads to. Memory that several of them view counts once."""
    total, ends = 0, dict[str, int]()
    for device, start, end in sorted(_blocks(holder)):
        reached = ends.get(device, 0)
        total, ends[device] = total + max(0, end - max(start, reached)), max(end, reached)
    return total


def _blocks(holder: object) -> Iterator[tuple[str, int, int]]:
    """The device, first address and end of each."""
    seen, waiting = set[int](), [holder]
    while waiting:
        each = waiting.pop()
        if id(each) in seen or isinstance(each, type | ModuleType | FunctionType):
            continue
        seen.add(id(each))
        if isinstance(each, Tensor):
            storage = each.untyped_storage()
            yield str(each.device), storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        elif isinstance(each, np.ndarray):
            yield "cpu", *np.lib.array_utils.byte_bounds(each)
            waiting += [each.base, *(each.flat if each.dtype == object else ())]
        elif isinstance(each, bytes):
            yield "cpu", id(each), id(each) + len(each)
        else:
            waiting += gc.get_referents(each)
