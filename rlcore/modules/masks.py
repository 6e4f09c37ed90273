"""Action masks, in which a nonzero entry allows its action."""

import inspect
import math
from typing import Any, TypeAlias

from torch import Tensor, nn

Key: TypeAlias = str | tuple[str, ...]
MASK_KEY: Key = ("info", "action_mask")


def masked(scores: Tensor, mask: Tensor | None) -> Tensor:
    """`scores`, `[..., actions]`, with `-inf` for each action that `mask` forbids."""
    if mask is None:
        return scores
    if mask.shape != scores.shape:
        raise ValueError(
            f"the action mask has shape {list(mask.shape)}, but the network gives {list(scores.shape)}; "
            "pass mask_key=None to ignore the mask"
        )
    return scores.masked_fill(mask.logical_not(), -math.inf)


def expected_mask(mask: Tensor | None, key: Key | None) -> Tensor | None:
    """Only the usual key may be absent. Otherwise a misspelt one would leave every action allowed."""
    if mask is None and key not in (None, MASK_KEY):
        raise KeyError(f"mask_key is {key!r}, but no such mask was given")
    return mask


def guard_forward(policy: nn.Module) -> None:
    """If a subclass's `forward` takes no mask, have it say what to do when it is given one."""
    parameters = inspect.signature(policy.forward).parameters.values()
    if not any(each.name == "mask" or each.kind is each.VAR_KEYWORD for each in parameters):
        policy.register_forward_pre_hook(_refuse_mask, with_kwargs=True)


def _refuse_mask(policy: nn.Module, _: Any, keywords: dict[str, Any]) -> None:
    if "mask" in keywords:
        raise TypeError(
            f"the step has an action mask, but {type(policy).__name__}.forward takes none; "
            "give it a mask argument and pass that on, or build it with mask_key=None to ignore the mask"
        )


def require_choice(possible: Tensor) -> None:
    """Refuse to act where nothing is allowed. `possible` has a flag for each row."""
    if not possible.is_meta and not possible.all():
        raise ValueError("no action can be chosen: the mask forbids all of them, or the network gives NaN")
