import inspect
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.testing import assert_close

from rlcore import estimators
from rlcore.estimators import gae, n_step, td0, td1, vtrace
from tests.rlcore.estimators import naive

every_estimator = pytest.mark.parametrize("name", estimators.__all__)
# A reward that needs gradients sends a call through the torch scan.
both_paths = pytest.mark.parametrize("scan", [False, True], ids=["kernel", "scan"])
VALUES = ("reward", "value", "next_value", "log_prob", "behavior_log_prob")


def column(*values, grad=False):
    tensor = torch.tensor(values)[:, None]
    return tensor if tensor.dtype == torch.bool else tensor.float().requires_grad_(grad)


def rollout(shape=(2, 9, 1), dtype=torch.float32, seed=0, ends=0.25):
    generator = torch.Generator().manual_seed(seed)
    arguments = {key: torch.randn(shape, generator=generator, dtype=dtype) for key in VALUES}
    done = torch.rand(shape, generator=generator) < ends
    terminated = done & (torch.rand(shape, generator=generator) < 0.5)
    settings = {"gamma": 0.9, "lmbda": 0.8, "n": 3, "rho_max": 1.5, "c_max": 0.9}
    return {**arguments, "done": done, "terminated": terminated, **settings}


def run(name, arguments, scan=False):
    """The outputs of the estimator on those arguments that it takes, stacked along a new first axis."""
    function = getattr(estimators, name)
    taken = {key: value for key, value in arguments.items() if key in inspect.signature(function).parameters}
    if scan:
        taken["reward"] = taken["reward"].clone().requires_grad_()
    result = function(**taken)
    return torch.stack(result if isinstance(result, tuple) else [result])


@every_estimator
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    lead=st.lists(st.integers(1, 3), max_size=2),
    length=st.integers(1, 19),
    ends=st.sampled_from([0.0, 0.2, 1.0]),
    n=st.integers(1, 9),
    coefficient=st.sampled_from([0, 0.7, 1, "tensor"]),
    strided=st.booleans(),
    seed=st.integers(0, 999),
)
def test_both_paths_agree_with_the_naive_sums(name, lead, length, ends, n, coefficient, strided, seed):
    dtype = torch.float32 if coefficient == "tensor" or seed % 2 else torch.float64
    arguments = {**rollout((*lead, length, 1), dtype, seed, ends), "n": n}
    if coefficient == "tensor":
        arguments |= {"gamma": arguments["value"].sigmoid(), "lmbda": arguments["reward"].sigmoid()}
    else:
        arguments["gamma" if n % 2 else "lmbda"] = coefficient
    if strided:
        for key in (*VALUES, "done", "terminated"):
            arguments[key] = arguments[key].repeat_interleave(2, dim=-2)[..., ::2, :]
    expected = naive.estimate(name, arguments).to(dtype)
    tolerance = 2e-5 if dtype == torch.float32 else 1e-12
    for scan in (False, True):
        assert_close(run(name, arguments, scan), expected, atol=tolerance, rtol=tolerance)


@both_paths
@pytest.mark.parametrize("name", ["td0", "td1", "td_lambda", "n_step"])
@pytest.mark.parametrize(
    ("done", "terminated", "target"),
    [(True, False, 10), (True, True, 1), (True, None, 1), (False, True, 1)],
    ids=["truncated", "terminated", "done alone", "terminated alone"],
)
def test_only_termination_drops_the_bootstrap(name, done, terminated, target, scan):
    arguments = {"reward": column(1, 50), "next_value": column(10, 50), "gamma": 0.9, "lmbda": 0.5, "n": 2}
    arguments["done"] = column(done, False)
    arguments["terminated"] = None if terminated is None else column(terminated, False)
    assert run(name, arguments, scan)[0, 0].item() == pytest.approx(target)


def test_td0_takes_either_flag_but_needs_one():
    assert td0(column(1), column(10), terminated=column(True), gamma=0.9).item() == 1
    with pytest.raises(TypeError, match="needs terminated"):
        td0(column(1), column(10), gamma=0.9)


@both_paths
def test_gae_bootstraps_at_a_truncation_but_does_not_cross_it(scan):
    flags = {"done": column(False, True, False), "terminated": column(False, False, False)}
    advantage, target = gae(
        column(1, 1, 1, grad=scan), column(1, 2, 3), column(2, 10, 4), **flags, gamma=0.9, lmbda=0.5
    )
    assert_close(advantage, column(5.4, 8, 1.6))
    assert_close(target, column(6.4, 10, 4.6))


@both_paths
def test_n_step_discounts_by_the_steps_it_summed(scan):
    flags = {"done": column(False, False, True, False), "terminated": column(False, False, False, False)}
    target = n_step(column(1, 2, 4, 99, grad=scan), column(7, 7, 8, 7), **flags, gamma=0.5, n=3)
    assert_close(target[:3], column(4, 6, 8))


@every_estimator
@both_paths
@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("terminal", [False, True])
def test_nothing_past_an_episodes_end_reaches_it(name, scan, poison, terminal):
    arguments = rollout(ends=0)
    arguments["done"][:, 4], arguments["terminated"][:, 4] = True, terminal
    expected = run(name, arguments, scan)[..., :5, :]
    for key in VALUES:
        arguments[key][:, 5:] = poison
    if terminal:
        arguments["next_value"][:, 4] = poison
    assert_close(run(name, arguments, scan)[..., :5, :], expected)


@every_estimator
def test_nan_padding_leaves_the_episodes_gradients_finite(name):
    arguments = rollout(ends=0)
    arguments["done"][:, 4] = True
    for key in VALUES:
        arguments[key][:, 5:] = math.nan
        arguments[key].requires_grad_()
    run(name, arguments)[..., :5, :].sum().backward()
    gradients = [arguments[key].grad[:, :5] for key in VALUES if arguments[key].grad is not None]
    assert torch.stack(gradients).isfinite().all()


@both_paths
def test_td1_reads_next_values_only_at_final_steps(scan):
    target = td1(column(1, 1, grad=scan), column(math.nan, 4), done=column(False, False), gamma=0.5)
    assert_close(target, column(2.5, 3))


@every_estimator
def test_gradients_match_finite_differences(name):
    arguments = rollout((1, 5, 1), torch.float64)
    arguments |= {"gamma": torch.tensor(0.9).double(), "lmbda": arguments["value"].sigmoid()}
    keys = (*VALUES, "gamma", "lmbda")
    inputs = [arguments[key].requires_grad_() for key in keys]
    assert torch.autograd.gradcheck(
        lambda *given: run(name, arguments | dict(zip(keys, given, strict=True))), inputs, fast_mode=True
    )


def test_an_overflowing_importance_ratio_is_clipped_with_a_zero_gradient():
    log_prob = column(200, grad=True)
    policies = {"log_prob": log_prob, "behavior_log_prob": column(0)}
    advantage, _ = vtrace(column(3), column(1), column(0), **policies, done=column(True), gamma=0.9)
    advantage.backward()
    assert (advantage.item(), log_prob.grad.item()) == (2, 0)


@every_estimator
@pytest.mark.slow
def test_an_estimator_compiles_as_one_graph(name):
    arguments, function = rollout((2, 4, 1)), getattr(estimators, name)
    taken = {key: arguments[key] for key in inspect.signature(function).parameters}
    assert_close(torch.compile(function, fullgraph=True, backend="eager")(**taken), function(**taken))


def test_vmap_gives_the_batched_result():
    given = rollout()
    mapped = torch.vmap(lambda reward, value, done: td1(reward, value, done=done, gamma=0.9))
    expected = td1(given["reward"], given["value"], done=given["done"], gamma=0.9)
    assert_close(mapped(given["reward"], given["value"], given["done"]), expected)


@every_estimator
@pytest.mark.parametrize("device", ["meta", "cuda"])
def test_other_devices_keep_their_results(name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    arguments = rollout()
    moved = {key: value.to(device) if torch.is_tensor(value) else value for key, value in arguments.items()}
    assert_close(run(name, moved), run(name, arguments).to(device))


@every_estimator
@both_paths
@pytest.mark.parametrize("shape", [(0, 5, 1), (3, 0, 1)])
def test_an_empty_batch_gives_an_empty_result(name, scan, shape):
    assert run(name, rollout(shape), scan).shape[1:] == shape


@every_estimator
def test_inputs_are_left_alone_and_no_grad_is_honoured(name):
    arguments = rollout()
    arguments["next_value"].requires_grad_()
    with torch.no_grad():
        assert not run(name, arguments).requires_grad
    assert_close(arguments, rollout(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("reward", "value", "result"),
    [
        (torch.float64, torch.float32, torch.float64),
        (torch.int64, torch.float32, torch.float32),
        (torch.int64, torch.int64, torch.float32),
        (torch.float16, torch.float16, torch.float16),
        (torch.bfloat16, torch.bfloat16, torch.bfloat16),
    ],
)
def test_dtypes_promote_and_half_precision_sums_in_float32(reward, value, result):
    ones, done = torch.ones(4096, 1), torch.zeros(4096, 1, dtype=torch.bool)
    target = td1(ones.to(reward), (0 * ones).to(value), done=done, gamma=np.float32(1))
    assert (target.dtype, target[0].item()) == (result, 4096)


@pytest.mark.parametrize(
    ("name", "change", "error", "message"),
    [
        ("gae", {"reward": torch.zeros(2, 9)}, ValueError, r"reward has shape \[2, 9\].*\[..., T, 1\]"),
        ("gae", {"reward": np.zeros((2, 9, 1))}, TypeError, "reward must be a tensor, not ndarray"),
        ("gae", {"value": torch.zeros(2, 9)}, ValueError, "value has shape.*unsqueeze"),
        ("gae", {"value": torch.zeros(1, 9, 1)}, ValueError, "nothing is broadcast"),
        ("gae", {"value": torch.zeros(2, 9, 1, device="meta")}, ValueError, "value is on meta"),
        ("gae", {"value": torch.zeros(2, 9, 1, dtype=torch.cfloat)}, TypeError, "must be real"),
        ("td1", {"done": torch.zeros(2, 9, 1)}, TypeError, "done must be a bool tensor"),
        ("td1", {"terminated": torch.zeros(9, 1).bool()}, ValueError, "terminated has shape"),
        ("td0", {"gamma": torch.ones(2, 1, 1)}, ValueError, "gamma has shape"),
        ("td0", {"gamma": 1.01}, ValueError, "gamma must be between 0 and 1"),
        ("td0", {"gamma": "0.9"}, TypeError, "gamma must be a number or a tensor"),
        ("td_lambda", {"lmbda": math.nan}, ValueError, "lmbda must be between 0 and 1"),
        ("n_step", {"n": 0}, ValueError, "n must be a whole number"),
        ("n_step", {"n": 2.5}, ValueError, "n must be a whole number"),
        ("vtrace", {"c_max": 0}, ValueError, "c_max must be positive"),
        ("vtrace", {"log_prob": torch.zeros(2, 9)}, ValueError, "log_prob has shape"),
    ],
)
def test_bad_input_is_refused_by_name(name, change, error, message):
    with pytest.raises(error, match=message):
        run(name, rollout() | change)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_forward_mode_derivatives_are_not_dropped():
    ones, done = column(1.0, 1.0, 1.0), column(False, False, True)
    with forward_ad.dual_level():
        target = td1(forward_ad.make_dual(ones, ones), ones, done=done, gamma=0.5)
        assert_close(forward_ad.unpack_dual(target).tangent, column(1.75, 1.5, 1.0))
