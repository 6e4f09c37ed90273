"""The ten losses: forward, forward with backward, and a whole update."""

from collections.abc import Callable, Iterator
from itertools import product

import pytest
import torch
from tensordict import TensorDict
from torch import Tensor

from bench_suite.cases.loss_workloads import LOSSES, make_batch, make_loss
from bench_suite.timing import Timer
from rlcore.losses import Loss, LossOutput
from rlcore.modules import ClippedAdam

MODES = ("eager", "compiled", "reduce-overhead")


def _cases(*quick: str) -> pytest.MarkDecorator:
    """Every loss in every mode. The eager cases of the losses in `quick` join the quick selection."""
    cases = []
    for name, mode in product(LOSSES, MODES):
        marks = [pytest.mark.compiled] if mode != "eager" else [pytest.mark.quick] if name in quick else []
        cases.append(pytest.param(name, mode, marks=marks))
    return pytest.mark.parametrize(("name", "mode"), cases, scope="module")


@pytest.fixture(autouse=True, scope="module")
def _own_compiler(name: str, mode: str) -> Iterator[None]:
    """The three cases of one loss and mode run in a row and share its compiled code, which no other case sees."""
    yield
    if mode != "eager":
        torch.compiler.reset()


@pytest.fixture
def loss(name: str, device: torch.device) -> Loss:
    return make_loss(name).to(device)


@pytest.fixture
def batch(name: str, device: torch.device) -> TensorDict:
    moved: TensorDict = make_batch(name).to(device)
    return moved


@pytest.fixture
def forward(loss: Loss, batch: TensorDict, mode: str, device: torch.device) -> Callable[[], Tensor]:
    """Computes the loss's total in the given mode."""
    if mode == "eager":
        return lambda: loss(batch).total
    if mode == "reduce-overhead" and device.type != "cuda":
        pytest.skip("CUDA graphs need --device cuda")
    compiled = torch.compile(loss, fullgraph=True, mode="default" if mode == "compiled" else mode)

    def call() -> Tensor:
        # Otherwise a CUDA graph whose last output never saw backward falls back to a slow path.
        torch.compiler.cudagraph_mark_step_begin()
        output: LossOutput = compiled(batch)
        return output.total

    return call


def _time(timed: Timer, target: Callable[[], Tensor]) -> None:
    # One call compiles, and CUDA graphs need two more to record themselves.
    for _ in range(2):
        target()
    assert timed(target).isfinite()


@_cases()
def test_loss_forward(timed: Timer, forward: Callable[[], Tensor]) -> None:
    _time(timed, forward)


@_cases("dqn", "sac", "ppo")
def test_loss_backward(timed: Timer, loss: Loss, forward: Callable[[], Tensor]) -> None:
    parameters = list(loss.parameters())

    def step() -> Tensor:
        for parameter in parameters:
            parameter.grad = None
        total = forward()
        total.backward()
        return total

    _time(timed, step)


@_cases("td3")
def test_loss_update(timed: Timer, loss: Loss, forward: Callable[[], Tensor]) -> None:
    # At a rate of 0 the optimizer does all its work, and every call still meets the same weights.
    optimizer = ClippedAdam(loss.parameters(), lr=0.0)

    def update() -> Tensor:
        optimizer.zero_grad()
        total = forward()
        total.backward()
        optimizer.step()
        loss.update_targets(tau=0.005)
        return total

    _time(timed, update)
