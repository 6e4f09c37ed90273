"""How the collector's copy of a policy behaves: in training or eval mode, and sampling or not."""

import warnings
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tensordict.nn import InteractionType
from torch import nn

PolicyMode: TypeAlias = Literal["train", "eval"] | None
Interaction: TypeAlias = InteractionType | str | None

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
_LAZY_NORMS = (nn.LazyBatchNorm1d, nn.LazyBatchNorm2d, nn.LazyBatchNorm3d)
_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout, nn.FeatureAlphaDropout)


@dataclass(frozen=True)
class Modes:
    """None leaves the policy as it is."""

    training: bool | None
    interaction: InteractionType | None


def resolve_modes(module: nn.Module | None, policy_mode: PolicyMode, interaction_type: Interaction) -> Modes:
    """Warns if no mode is chosen and a layer of `module` would act as it does in training."""
    if policy_mode not in ("train", "eval", None):
        raise ValueError(f"policy_mode must be 'train', 'eval' or None, not {policy_mode!r}")
    if policy_mode is not None and module is None:
        raise ValueError("policy_mode needs a policy that is an nn.Module, or a method of one")
    try:
        interaction = None if interaction_type is None else InteractionType(interaction_type.lower())
    except (AttributeError, ValueError):
        names = ", ".join(repr(kind.value) for kind in InteractionType)
        raise ValueError(f"interaction_type must be None or one of {names}, not {interaction_type!r}") from None
    if policy_mode is None and module is not None:
        for name, layer in module.named_modules(prefix="policy"):
            if layer.training and (effect := _effect_of_training(layer)):
                warnings.warn(
                    f"{name} ({type(layer).__name__}) is in training mode, so {effect}. Pass policy_mode='eval' "
                    "to collect without that, or policy_mode='train' if it is meant.",
                    stacklevel=4,
                )
                break
    return Modes(None if policy_mode is None else policy_mode == "train", interaction)


def _effect_of_training(layer: nn.Module) -> str | None:
    if isinstance(layer, _NORMS + _LAZY_NORMS):
        return "each env's action will depend on the other envs' observations"
    if isinstance(layer, _DROPOUTS):
        share = layer.p
    elif isinstance(layer, nn.MultiheadAttention) or (isinstance(layer, nn.RNNBase) and layer.num_layers > 1):
        share = layer.dropout
    else:
        return None
    return "it will drop units at random while acting" if share else None
