import pytest
import torch
from torch import nn
from torch.testing import assert_close

from rlcore.modules import ActorCritic, CategoricalActor, EpsilonGreedy, MultiCategoricalActor, Recurrent
from tests.rlcore.modules.devices import DEVICES, OneDevice

CORES = {
    "lstm": lambda: nn.LSTM(3, 4),
    "two layers, batch first": lambda: nn.LSTM(3, 4, num_layers=2, batch_first=True),
    "projection": lambda: nn.LSTM(3, 6, num_layers=2, proj_size=4),
    "gru": lambda: nn.GRU(3, 4, num_layers=2),
    "rnn": lambda: nn.RNN(3, 4),
}
pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


@pytest.fixture(params=CORES)
def network(request):
    torch.manual_seed(0)
    return Recurrent(CORES[request.param](), nn.Linear(4, 2), encoder=nn.Linear(5, 3))


def stepped(network, observations, state=None):
    """The outputs for one sequence, `[steps, features]`."""
    outputs = []
    for observation in observations:
        output, state = network(observation[None], state)
        outputs.append(output)
    return torch.cat(outputs)


@pytest.mark.parametrize("grad", [True, False])
def test_steps_from_no_state_give_what_the_core_gives_for_the_whole_sequence(network, grad):
    observations = torch.randn(6, 5)
    with torch.set_grad_enabled(grad):
        assert_close(stepped(network, observations), network.head(network.core(network.encoder(observations))[0]))


@pytest.mark.parametrize("lengths", [[1], [5, 5], [2, 20, 1, 1, 3, 9, 1, 1, 1, 1]])
def test_unrolling_gives_the_values_and_gradients_of_stepping_through_each_sequence(network, lengths):
    observation, state = torch.randn(sum(lengths), 5), torch.randn(sum(lengths), network.state_size)
    starts = torch.cat([torch.arange(length) == 0 for length in lengths])
    state[~starts] = torch.nan
    sequences = zip(observation.split(lengths), state.split(lengths), strict=True)
    expected = torch.cat([stepped(network, steps, states[:1]) for steps, states in sequences])
    unrolled = network.unroll(observation, state, starts)
    assert_close(unrolled, expected)
    weights = list(network.parameters())
    assert_close(*(torch.autograd.grad(output.square().mean(), weights) for output in (unrolled, expected)))


def test_a_step_takes_the_batch_axes_of_its_state(network):
    observation, state = torch.randn(2, 3, 5), torch.randn(2, 3, network.state_size)
    output, next_state = network(observation, state)
    assert_close((output[1], next_state[1]), network(observation[1], state[1]))


def test_the_memory_stays_in_full_precision_under_autocast():
    network, observation = Recurrent(nn.LSTM(3, 4), nn.Linear(4, 2)), torch.randn(2, 3)
    with torch.autocast("cpu", torch.bfloat16):
        _, state = network(observation)
    assert_close(state, network(observation)[1])


def test_policies_name_the_state_that_they_read_and_return_the_next():
    memory, observation = Recurrent(nn.GRU(3, 4), nn.Linear(4, 2), key="h"), torch.randn(2, 3)
    actor, greedy, state = CategoricalActor(memory), EpsilonGreedy(memory), torch.randn(2, 4)
    for policy in (actor, actor.deterministic(), greedy):
        assert policy.extra_inputs["state"] == "h"
    for act in (actor, actor.deterministic(), actor.random_action, greedy, greedy.random_action):
        assert_close(act(observation, state=state)["next", "h"], memory(observation, state)[1])


def test_an_actor_critic_advances_both_memories():
    policy, value = (Recurrent(nn.GRU(3, 4), nn.Linear(4, 1), key=key) for key in "ab")
    observation, states = torch.randn(2, 3), torch.randn(2, 2, 4)
    both = ActorCritic(CategoricalActor(policy, mask_key=None), value)
    assert both.extra_inputs == {"state": "a", "value_state": "b"}
    given = both(observation, state=states[0], value_state=states[1])
    assert_close(given["next", "a"], policy(observation, states[0])[1])
    assert_close((given["value"], given["next", "b"]), value(observation, states[1]))


def test_what_would_mix_up_memories_is_refused():
    one, other = (Recurrent(nn.GRU(3, 4), nn.Linear(4, 1)) for _ in range(2))
    with pytest.raises(ValueError, match="keep their state under 'state'"):
        ActorCritic(CategoricalActor(one), other)
    with pytest.raises(ValueError, match="read the future"):
        Recurrent(nn.GRU(3, 4, bidirectional=True), nn.Identity())
    with pytest.raises(ValueError, match=r"'state' must have shape \[2, 4\]"):
        one(torch.zeros(2, 3), torch.zeros(2, 8))
    with pytest.raises(ValueError, match=r"\[rows, features\], not \[2, 5, 3\]"):
        one(torch.zeros(2, 5, 3))
    with pytest.raises(TypeError, match="depends on its state"):
        CategoricalActor(one).distribution(torch.zeros(2, 3))


@pytest.mark.parametrize("device", DEVICES)
def test_acting_and_unrolling_stay_on_the_networks_device(device):
    memory = Recurrent(nn.GRU(3, 4), nn.Linear(4, 2))
    policies = nn.ModuleList([EpsilonGreedy(memory), MultiCategoricalActor(memory, [1, 1])]).to(device)
    observation, mask = torch.zeros(3, 3, device=device), torch.ones(3, 2, device=device)
    with OneDevice():
        given = [act(observation, mask=mask) for policy in policies for act in (policy, policy.random_action)]
        unrolled = memory.unroll(observation, given[0]["next", "state"], torch.tensor([True, False, True]))
    assert {tensor.device.type for tensor in (unrolled, *(each["action"] for each in given))} == {device}
