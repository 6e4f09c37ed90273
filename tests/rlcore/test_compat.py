import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tensordict
import torch
from torch import nn
from torch.autograd import forward_ad

import rlcore
from rlcore import _compat, _fast
from rlcore.estimators import td0
from rlcore.modules import MLP

ROOT = Path(rlcore.__file__).parent


def test_every_private_name_works_in_the_pinned_versions():
    assert _compat.WORKING == _compat.PROBED != set()


def test_a_name_that_is_gone_or_behaves_differently_is_not_used():
    program = """
import torch, tensordict
del torch._C._are_functorch_transforms_active
torch._foreach_lerp_ = lambda *_: None
from rlcore import _compat
from rlcore.modules import soft_update
assert _compat.PROBED - _compat.WORKING == {"transforms", "foreach"}
target, online = torch.nn.PReLU(init=0.0), torch.nn.PReLU(init=4.0)
soft_update(target, online, tau=0.25)
assert target.weight.item() == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONPATH": str(ROOT.parent)})


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def test_no_other_file_uses_a_private_name_of_torch_or_tensordict():
    owners = (torch, torch._C, torch.Tensor, nn.Module(), nn.modules.module, forward_ad, tensordict.TensorDict())
    theirs = {name for owner in owners for name in dir(owner) if is_private(name)}
    trees = {path: ast.parse(path.read_text()) for path in ROOT.rglob("*.py") if path.name != "_compat.py"}
    nodes = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    ours = {node.name for _, node in nodes if isinstance(node, ast.FunctionDef)}
    ours |= {node.attr for _, node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    found = []
    for path, node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in theirs - ours:
            found.append((path.name, node.attr))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                first, *rest = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if first in ("torch", "tensordict") and any(map(is_private, rest)):
                    found.append((path.name, alias.name))
    assert found == []


def test_a_tensordict_is_built_without_copies(either_route):
    entry = torch.zeros(2, 3)
    made = _compat.unchecked_tensordict({"x": entry}, torch.Size([2]), None, ["rows"])
    assert (made["x"] is entry, made.batch_size, made.names) == (True, (2,), ["rows"])


def test_a_hook_is_never_skipped(either_route):
    network = MLP(2, 1)
    network.layers[-1].register_forward_hook(lambda *_: torch.full((32, 1), 7.0))
    assert network(torch.zeros(32, 2)).unique().tolist() == [7]


def test_a_forward_derivative_is_never_dropped(either_route):
    with forward_ad.dual_level():
        value = forward_ad.make_dual(torch.ones(1, 1), torch.ones(1, 1))
        target = td0(torch.ones(1, 1), value, done=torch.tensor([[False]]), gamma=0.5)
        assert forward_ad.unpack_dual(target).tangent.item() == 0.5


def test_the_switch_turns_paths_off_for_a_while(monkeypatch):
    monkeypatch.delenv(_fast.VARIABLE, raising=False)
    with _fast.switched_off("mlp"):
        assert "Fused" not in MLP(2, 1)(torch.zeros(32, 2)).grad_fn.name()
        assert (_fast.enabled("adam"), os.environ[_fast.VARIABLE]) == (True, "mlp")
        with _fast.switched_off("all"):
            assert not any(map(_fast.enabled, _fast.PATHS))
        assert not _fast.enabled("mlp")
    assert all(map(_fast.enabled, _fast.PATHS))
    assert _fast.VARIABLE not in os.environ
    with pytest.raises(ValueError, match="'mpl', which is not a fast path"), _fast.switched_off("mpl"):
        pass


def test_the_switch_is_read_from_the_environment():
    program = "from rlcore._fast import enabled; print(enabled('mlp'), enabled('adam'))"
    environment = os.environ | {"RLCORE_FAST_OFF": "mlp", "PYTHONPATH": str(ROOT.parent)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "False True\n"
