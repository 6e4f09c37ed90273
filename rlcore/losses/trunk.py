"""Running an actor and a value network over a batch. What they have in common runs once."""

from collections.abc import Mapping
from typing import Any

from tensordict import TensorDictBase
from torch import Tensor, nn

from rlcore._compat import has_hooks
from rlcore.losses.rows import Rows
from rlcore.modules.actors import StochasticActor, restricted
from rlcore.modules.distributions import Distribution
from rlcore.modules.mlp import MLP
from rlcore.modules.precision import widened
from rlcore.modules.recurrent import Recurrent, share_memory


def policy_of(actor: StochasticActor, rows: Rows) -> Distribution:
    """The distribution that `actor` would now draw each row's action from."""
    if isinstance(actor.network, Recurrent):
        return _interpret(actor, rows.run(actor.network), rows)
    return restricted(actor.distribution(rows.observation), rows.mask(actor.mask_key))


def policy_and_value(actor: StochasticActor, value: nn.Module, rows: Rows) -> tuple[Distribution, Tensor]:
    """Evaluate both. A shared memory runs once, and so do the objects that start both of two `nn.Sequential`s."""
    network: Any = actor.network
    if share_memory(network, value):
        features = network.remember(rows.observation, rows.get(network.key), rows.starts())
        heads: tuple[list[Any], list[Any]] = [network.head], [value.head]
    else:
        actor_layers, value_layers = _layers(network), _layers(value)
        shared = _shared_length(actor_layers, value_layers)
        if shared == 0 or type(actor).distribution is not StochasticActor.distribution:
            return policy_of(actor, rows), rows.run(value)
        features = _run(actor_layers[:shared], rows.observation)
        heads = actor_layers[shared:], value_layers[shared:]
    return _interpret(actor, _run_head(heads[0], features), rows), _run_head(heads[1], features)


def require_stochastic(actor: nn.Module, loss: nn.Module) -> None:
    """Refuse an actor that cannot score a stored action."""
    if not isinstance(actor, StochasticActor):
        raise TypeError(
            f"{type(loss).__name__} needs the actor's log-probabilities, got {type(actor).__name__}; "
            "wrap the network in a CategoricalActor or a TanhNormalActor"
        )


def _interpret(actor: StochasticActor, output: Tensor, rows: Rows) -> Distribution:
    return restricted(actor.interpret(widened(output)), rows.mask(actor.mask_key))


def _shared_length(one: list[nn.Module], other: list[nn.Module]) -> int:
    shared = 0
    for in_one, in_other in zip(one, other, strict=False):
        if in_one is not in_other:
            break
        shared += 1
    return shared


def _layers(network: nn.Module) -> list[nn.Module]:
    return list(network) if type(network) is nn.Sequential and not has_hooks(network) else [network]


def _run_head(layers: list[nn.Module], features: Tensor) -> Tensor:
    """A head that might overwrite its input gets a copy, or it would corrupt the other head's."""
    if layers and not _only_reads(layers[0]):
        features = _cloned(features)
    return _run(layers, features)


def _cloned(features: Any) -> Any:
    if isinstance(features, Tensor | TensorDictBase):
        return features.clone()
    if isinstance(features, Mapping):
        return {name: _cloned(member) for name, member in features.items()}
    if isinstance(features, tuple | list):
        members = map(_cloned, features)
        return type(features)(*members) if hasattr(features, "_fields") else type(features)(members)
    return features


def _only_reads(layer: nn.Module) -> bool:
    while type(layer) in (MLP, nn.Sequential) and list(layer.children()) and not has_hooks(layer):
        layer = next(layer.children())
    return type(layer) is nn.Linear and not has_hooks(layer)


def _run(layers: list[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x
