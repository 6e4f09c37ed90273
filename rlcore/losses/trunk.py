"""Running an actor and a value network that start with the same layers."""

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from rlcore._compat import has_hooks
from rlcore.modules.actors import StochasticActor
from rlcore.modules.distributions import Distribution
from rlcore.modules.mlp import MLP


def policy_and_value(actor: StochasticActor, value: nn.Module, observation: Tensor) -> tuple[Distribution, Tensor]:
    """Evaluate both. If they are `nn.Sequential`s that start with the same objects, those run once."""
    actor_layers, value_layers = _layers(actor.network), _layers(value)
    shared = 0
    for in_actor, in_value in zip(actor_layers, value_layers, strict=False):
        if in_actor is not in_value:
            break
        shared += 1
    if shared == 0 or type(actor).distribution is not StochasticActor.distribution:
        return actor.distribution(observation), value(observation)
    features = _run(actor_layers[:shared], observation)
    output, state_value = (_run_head(layers[shared:], features) for layers in (actor_layers, value_layers))
    return actor.interpret(output), state_value


def require_stochastic(actor: nn.Module, loss: nn.Module) -> None:
    """Refuse an actor that cannot score a stored action."""
    if not isinstance(actor, StochasticActor):
        raise TypeError(
            f"{type(loss).__name__} needs the actor's log-probabilities, got {type(actor).__name__}; "
            "wrap the network in a CategoricalActor or a TanhNormalActor"
        )


def _layers(network: nn.Module) -> list[nn.Module]:
    return list(network) if type(network) is nn.Sequential and not has_hooks(network) else [network]


def _run_head(layers: list[nn.Module], features: Tensor) -> Tensor:
    """A head that might overwrite its input gets a copy, or it would corrupt the other head's."""
    if layers and not _only_reads(layers[0]):
        features = tree_map_only(Tensor, torch.clone, features)
    return _run(layers, features)


def _only_reads(layer: nn.Module) -> bool:
    while type(layer) in (MLP, nn.Sequential) and layer._modules and not has_hooks(layer):
        layer = next(layer.children())
    return type(layer) is nn.Linear and not has_hooks(layer)


def _run(layers: list[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x
