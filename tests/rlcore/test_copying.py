import threading
import weakref
from functools import lru_cache, partial
from types import MethodType, SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

from rlcore._copying import independent_copy

ONE = torch.ones(1, 1)


class Routed(nn.Module):
    """Gives its one weight, by whatever route `attach` sets up."""

    def __init__(self, attach):
        super().__init__()
        self.net = nn.Linear(1, 1, bias=False)
        nn.init.ones_(self.net.weight)
        self.route = attach(self)

    def forward(self, x):
        route = self.route
        while not callable(route):
            route = route.call if isinstance(route, SimpleNamespace) else route[0]
        return route(x)


def through_a_hook(module):
    module.register_forward_hook(lambda _, inputs, output: module.net(output))
    return nn.Identity()


def through_a_captured_list(module):
    layers = {"all": [module.net]}
    return lambda x: layers["all"][0](x)


def through_recursion(module):
    def call(x, depth=2):
        return call(x, depth - 1) if depth else module.net(x)

    return call


ROUTES = {
    "closure": lambda m: lambda x: m.net(x),
    "default": lambda m: lambda x, net=m.net: net(x),
    "keyword default": lambda m: lambda x, *, weight=m.net.weight: weight * x,
    "nested containers": lambda m: {0: [(lambda x: m.net(x),)]},
    "namespace": lambda m: SimpleNamespace(call=lambda x: m.net(x)),
    "partial": lambda m: partial(lambda scale, x: scale * m.net(x), 1),
    "method": lambda m: m.net.forward,
    "decorator": lambda m: torch.no_grad()(m.net.forward),
    "compiled function": lambda m: torch.compile(m.net.forward, backend="eager"),
    "compiled module": lambda m: torch.compile(m.net, backend="eager"),
    "hook": through_a_hook,
    "captured list": through_a_captured_list,
    "recursion": through_recursion,
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_copy_computes_with_its_own_weights(route):
    original = Routed(ROUTES[route])
    copied = independent_copy(original)
    original.net.weight.data.fill_(2)
    copied.net.weight.data.fill_(3)
    assert (original(ONE).item(), copied(ONE).item()) == (2, 3)


def test_a_method_is_copied_with_its_module():
    original = Routed(ROUTES["closure"])
    copied = independent_copy(original.forward)
    copied.__self__.net.weight.data.fill_(3)
    assert (original(ONE).item(), copied(ONE).item()) == (1, 3)


@pytest.mark.filterwarnings("ignore:.*weight_norm.*")
@pytest.mark.parametrize(
    "edit",
    [
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.weight_norm,
        parametrizations.spectral_norm,
        parametrizations.orthogonal,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
    ],
)
def test_weights_that_are_computed_from_others_are_copied(edit):
    torch.manual_seed(0)
    original, x = edit(nn.Linear(3, 3)).eval(), torch.randn(2, 3)
    expected = original(x).detach()
    copied = independent_copy(original)
    for parameter in original.parameters():
        parameter.data.normal_()
    torch.testing.assert_close(copied(x), expected)


def test_what_a_hook_reports_to_stays_shared():
    class Trainer:
        def __init__(self):
            self.network, self.other, self.seen = nn.Linear(1, 1), nn.Linear(1, 1), []
            self.network.register_forward_hook(lambda *_: self.note())

        def note(self):
            self.seen.append("called")

    trainer = Trainer()
    independent_copy(trainer.network)(ONE)
    assert trainer.seen == ["called"]


def through_an_object(module):
    holder = SimpleNamespace(net=module.net)
    return lambda x: holder.net(x)


def through_shared_memory(module):
    weight = module.net.weight.detach()
    return lambda x: weight * x


def through_a_global(module):
    return eval("lambda x: net(x)", {"net": module.net})


@pytest.mark.parametrize(
    ("attach", "named"),
    [
        (through_an_object, "route's variable holder.net"),
        (through_shared_memory, "route's variable weight"),
        (through_a_global, "route's global net"),
        (lambda m: weakref.ref(m.net), r"route\(\)"),
        (lambda m: m.net.weight.mul, "route's owner"),
        (lambda m: lru_cache(lambda x: m.net(x)), "route.__wrapped__"),
        (lambda m: MethodType(lambda _, x: m.net(x), m), "route's function"),
        (lambda m: [nn.Linear(1, 1)], r"route\[0\].weight is not among"),
        (lambda m: {"lock": threading.Lock()}, r"route\['lock'\] cannot be copied"),
    ],
)
def test_what_cannot_be_copied_faithfully_is_refused_by_name(attach, named):
    with pytest.raises(ValueError, match=f"Routed.{named}"):
        independent_copy(Routed(attach))


def test_a_class_that_calls_a_layer_without_self_is_refused():
    layer = nn.Linear(1, 1)

    class Careless(nn.Sequential):
        def forward(self, x):
            return layer(x)

    with pytest.raises(ValueError, match=r"Careless\.forward's variable layer"):
        independent_copy(Careless(layer))


def test_a_frozen_layer_may_stay_unregistered():
    original = Routed(lambda _: [nn.Linear(1, 1).requires_grad_(False)])
    assert independent_copy(original)(ONE) == original(ONE)


def test_a_recurrent_layer_reads_its_own_weights():
    original = nn.LSTM(1, 1)
    copied = independent_copy(original)
    for parameter in copied.parameters():
        parameter.data.zero_()
    assert copied(ONE)[0].item() == 0 != original(ONE)[0].item()


def test_a_layer_reached_without_self_is_found_in_a_base_class_and_in_a_helper_method():
    layer = nn.Linear(1, 1)

    class Base(nn.Sequential):
        def forward(self, x):
            return layer(x)

    class Child(Base):
        def forward(self, x):
            return super().forward(x)

    class Helped(nn.Sequential):
        @torch.no_grad()
        def forward(self, x):
            return self.features(x)

        @staticmethod
        def features(x):
            return layer(x)

    for kind, named in ((Child, "Base.forward"), (Helped, "Helped.features")):
        with pytest.raises(ValueError, match=f"{named}'s variable layer"):
            independent_copy(kind(layer))


def test_a_method_that_the_copy_never_runs_may_name_the_original():
    layer = nn.Linear(1, 1)

    class Built(nn.Sequential):
        def __init__(self):
            super().__init__(layer)

        def act(self, x):
            return layer(x)

    assert independent_copy(Built())(ONE) == layer(ONE)
    with pytest.raises(ValueError, match=r"Built\.act's variable layer"):
        independent_copy(Built().act)


@pytest.mark.parametrize("view", [lambda weight: weight.T, lambda weight: weight.detach(), lambda weight: [weight[0]]])
def test_a_kept_view_of_a_parameter_is_refused(view):
    layer = nn.Linear(2, 2)
    layer.kept = view(layer.weight)
    with pytest.raises(ValueError, match=r"Linear\.kept.* shares its memory with a parameter"):
        independent_copy(layer)


def test_a_spectrally_normalised_layer_that_was_never_called_is_copied():
    layer = nn.utils.spectral_norm(nn.Linear(1, 1)).eval()
    assert independent_copy(layer)(ONE) == layer(ONE)
