import hashlib
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import rlcore
from rlcore import _fast
from rlcore._fast.dense import dense

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="the kernel needs AVX2"
)


def reference(x, parameters, activation):
    for i, (weight, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True)):
        x = (getattr(x, activation)() if i else x) @ weight.mT + bias.unsqueeze(-2)
    return x


def among_nan(shape, scale=1.0):
    """Random values with NaN on both sides in memory, which a read outside them would spread."""
    size = torch.Size(shape).numel()
    field = torch.full((size + 128,), torch.nan)
    return field[64:-64].uniform_(-scale, scale).view(shape)


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(
    widths=st.lists(st.sampled_from([1, 5, 8, 15, 16, 17, 63, 64, 68, 128, 257]), min_size=2, max_size=5),
    rows=st.sampled_from([1, 7, 16, 17, 23, 255, 256, 257, 515]),
    stacks=st.sampled_from([((), ()), ((), (3,)), ((2,), (2,))]),
    activation=st.sampled_from(["tanh", "relu"]),
    frozen=st.sets(st.integers(0, 8), max_size=2),
)
def test_every_edge_of_a_tile_agrees_with_plain_torch(widths, rows, stacks, activation, frozen):
    torch.manual_seed(0)
    inputs = [among_nan((*stacks[0], rows, widths[0]))]
    for n_in, n_out in pairwise(widths):
        inputs += [among_nan((*stacks[1], n_out, n_in), n_in**-0.5), among_nan((*stacks[1], n_out))]
    trained = [tensor.requires_grad_() for i, tensor in enumerate(inputs) if i not in frozen]
    upstream = among_nan((*stacks[1], rows, widths[-1]), rows**-0.5)

    fused, plain = (run(inputs[0], inputs[1:], activation) for run in (dense, reference))
    assert ("Fused" in fused.grad_fn.name()) is (rows >= 16 or (257, 257) not in pairwise(widths))
    assert_close(fused, plain)
    assert_close(torch.autograd.grad(fused, trained, upstream), torch.autograd.grad(plain, trained, upstream))
    with torch.no_grad():
        assert torch.equal(dense(inputs[0], inputs[1:], activation), fused)


@pytest.mark.parametrize("rows", [64, 320, 515])
@pytest.mark.parametrize("dead", [0.7, 1.0])
@pytest.mark.parametrize("widths", [[5, 64, 512, 128, 3], [64, 128, 100, 64, 64]])
def test_skipping_the_zeros_of_relu_changes_no_value_or_gradient(rows, dead, widths):
    torch.manual_seed(0)
    inputs = [among_nan((rows, widths[0]))]
    for n_in, n_out in pairwise(widths):
        inputs += [among_nan((2, n_out, n_in), n_in**-0.5), among_nan((2, n_out), 0.1)]
    for bias in inputs[2:7:2]:
        bias[torch.rand_like(bias) < dead] = -20
    inputs[0][40:44] *= 300  # These rows wake other units.
    trained = [tensor.requires_grad_() for tensor in inputs]
    upstream = among_nan((2, rows, widths[-1]), 0.01)

    fused, plain = (run(inputs[0], inputs[1:], "relu") for run in (dense, reference))
    assert_close(fused, plain)
    assert_close(torch.autograd.grad(fused, trained, upstream), torch.autograd.grad(plain, trained, upstream))


def test_only_zeros_are_skipped():
    """0 × inf is NaN, so an infinite weight shows whether a term was read."""
    x, weight = torch.full((64, 1), -1.0), torch.full((64, 64), torch.inf)
    x[50] = torch.nan
    parameters = [torch.ones(64, 1), torch.zeros(64), weight, torch.ones(64)]
    assert dense(x, parameters, "relu").isnan().any(1).nonzero().tolist() == [[50]]
    with _fast.switched_off("relu-zeros"):
        assert dense(x, parameters, "relu").isnan().all()


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_an_activation_is_accurate_to_rounding_over_the_whole_line(activation):
    magnitudes = torch.cat([torch.linspace(0, 12, 200_000), torch.logspace(-30, 30, 1_000)])
    x = torch.cat([magnitudes, -magnitudes, torch.tensor([torch.inf, -torch.inf, torch.nan])]).unsqueeze(1)
    with torch.no_grad():
        y = dense(x, [torch.ones(1, 1), torch.zeros(1)] * 2, activation)
    assert_close(y, getattr(x.double(), activation)().float(), rtol=4e-7, atol=0, equal_nan=True)
    assert activation == "relu" or y[:-1].abs().max() <= 1


def test_inputs_and_gradients_with_any_strides_are_read_correctly():
    parameters = [torch.randn(3, 4, requires_grad=True), torch.randn(3)]
    for x in (torch.randn(4, 20).T, torch.randn(40, 8)[::2, ::2], torch.randn(1, 4).expand(20, 4)):
        fused, plain = (run(x, parameters, "tanh") for run in (dense, reference))
        assert_close(fused, plain)
        assert_close(*(torch.autograd.grad(y.mean(), parameters[0]) for y in (fused, plain)))
    transposed = [torch.randn(4, 3).T, parameters[1]]
    assert_close(dense(x, transposed, "tanh"), reference(x, transposed, "tanh"))


@pytest.mark.parametrize(
    ("x", "weight", "bias"),
    [
        (torch.ones(20, 5), torch.ones(3, 4), torch.ones(3)),
        (torch.ones(20, 4), torch.ones(3, 4), torch.ones(2)),
        (torch.ones(3, 20, 4), torch.ones(2, 3, 4), torch.ones(2, 3)),
        (torch.ones(20, 4), torch.ones(3, 4).half(), torch.ones(3)),
        (torch.ones(20, 4, dtype=torch.int32), torch.ones(3, 4), torch.ones(3)),
    ],
)
def test_operands_that_do_not_fit_raise_as_in_torch(x, weight, bias):
    with pytest.raises(RuntimeError):
        dense(x, [weight, bias], "tanh")


def test_weights_replaced_before_backward_never_reach_the_kernel():
    x, weight = torch.ones(20, 4, requires_grad=True), torch.ones(3, 4, requires_grad=True)
    output = dense(x, [weight, torch.ones(3)], "tanh")
    weight.data = torch.ones(1, 1)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        output.sum().backward()


@pytest.mark.slow
def test_the_narrower_vectors_of_avx2_give_the_same_results(cache):
    program = """
import torch
from rlcore._fast import vectors
from rlcore.modules import MLP
assert vectors.LANES == 8
torch.manual_seed(0)
mlp, x = MLP(5, 3, hidden=(37, 64, 64), activation=torch.nn.ReLU), torch.randn(320, 5, requires_grad=True)
results = [(y, torch.autograd.grad(y.mean(), [x, *mlp.parameters()])) for y in (mlp(x), mlp.layers(x))]
torch.testing.assert_close(*results, rtol=1e-4, atol=1e-6)
"""
    # Compiling takes most of the time. numba would miss an edit to another file, so the sources name the folder.
    sources = b"".join(path.read_bytes() for path in sorted(Path(rlcore.__file__).parent.rglob("*.py")))
    kernels = cache.mkdir(f"avx2-{hashlib.sha256(sources).hexdigest()[:16]}")
    environment = os.environ | {"ATEN_CPU_CAPABILITY": "avx2", "NUMBA_CACHE_DIR": str(kernels)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.parametrize(("threads", "rows", "fused"), [(1, 1024, True), (2, 64, True), (2, 1024, False)])
def test_large_layers_are_left_to_torch_when_it_has_more_threads(monkeypatch, threads, rows, fused):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    output = dense(torch.ones(rows, 256), [torch.ones(256, 256, requires_grad=True), torch.ones(256)], "relu")
    assert ("Fused" in output.grad_fn.name()) is fused


def test_no_rows_give_a_gradient_of_zero():
    weight = torch.ones(3, 4, requires_grad=True)
    dense(torch.ones(5, 4)[2:2], [weight, torch.ones(3)], "tanh").sum().backward()
    assert not weight.grad.any()
