"""The multi-layer perceptron."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn

from rlcore._compat import has_global_hooks, has_hooks, own_parameters
from rlcore._fast.dense import Activation, dense

_ACTIVATIONS: dict[type[nn.Module], Activation] = {nn.Tanh: "tanh", nn.ReLU: "relu"}


class MLP(nn.Module):
    """Linear layers with `activation` between them and none after the last: `[..., in]` to `[..., out]`.

    `layers` is an ordinary `nn.Sequential`. While it alternates unmodified `nn.Linear` layers with
    `nn.Tanh` or `nn.ReLU`, it runs as one fused operation. Otherwise it runs layer by layer.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        hidden: Sequence[int] = (64, 64),
        activation: Callable[[], nn.Module] = nn.Tanh,
    ) -> None:
        super().__init__()
        widths = [int(width) for width in (in_features, *hidden, out_features)]
        if min(widths) < 1:
            raise ValueError(f"every width of an MLP must be at least 1, got {widths}")
        if isinstance(activation, nn.Module) or not callable(activation):
            raise TypeError(f"activation must be a class such as nn.ReLU, got {activation!r}")
        layers: list[nn.Module] = []
        for n_in, n_out in pairwise(widths):
            if layers:
                layers.append(activation())
            layers.append(nn.Linear(n_in, n_out))
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        chain = dense_chain(self)
        if chain is None:
            output: Tensor = self.layers(x)
            return output
        if x.ndim == 2:
            return dense(x, *chain)
        output = dense(x.reshape(-1, x.shape[-1]), *chain)
        return output.view(*x.shape[:-1], output.shape[-1])


def dense_chain(mlp: MLP) -> tuple[list[Tensor], Activation] | None:
    """The arguments with which `dense` computes what `mlp.layers` does, or None if there are none."""
    sequence = mlp.layers
    if type(sequence) is not nn.Sequential or has_hooks(sequence) or has_global_hooks():
        return None
    layers = list(sequence)
    kind = type(layers[1]) if len(layers) > 1 else nn.ReLU
    if len(layers) % 2 == 0 or kind not in _ACTIVATIONS:
        return None
    parameters = []
    for position, layer in enumerate(layers):
        if type(layer) is not (kind if position % 2 else nn.Linear) or has_hooks(layer):
            return None
        if position % 2 == 0:
            own = own_parameters(layer)
            weight, bias = own.get("weight"), own.get("bias")
            if weight is None or bias is None:
                return None
            parameters += [weight, bias]
    return list(parameters), _ACTIVATIONS[kind]
