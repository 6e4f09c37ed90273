import itertools

import pytest
import torch
from tensordict import TensorDict, lazy_stack

from rlcore.envs import GymEnv, step_mdp

pytestmark = pytest.mark.usefixtures("either_route")


def numbers(data):
    return {key: value.item() for key, value in data.flatten_keys().items()}


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("nested", [False, True])
def test_every_combination_of_options_keeps_what_it_should(nested, device):
    group = ("agent",) if nested else ()
    step = TensorDict({(*group, name): 0 for name in ("action", "done", "obs", "other")}, device=device)
    step.update({("next", *group, name): 1 for name in ("action", "reward", "done", "obs")})
    before = numbers(step)
    for action, done, reward, other in itertools.product([False, True], repeat=4):
        out = step_mdp(
            step,
            exclude_action=not action,
            exclude_done=not done,
            exclude_reward=not reward,
            keep_other=other,
            **{f"{name}_keys": (*group, name) for name in ("action", "reward", "done")},
        )
        assert out.device == step.device
        present = {"obs": True, "action": action, "done": done, "reward": reward, "other": other}
        assert numbers(out) == {".".join((*group, k)): int(k != "other") for k in present if present[k]}
    assert numbers(step) == before


def test_by_default_the_result_is_the_next_steps_input():
    step = GymEnv("CartPole-v1", 2).rollout(3).refine_names("env", "time")
    out = step_mdp(step)
    assert set(out.keys()) == {"observation", "done", "terminated", "truncated"}
    assert out["observation"] is step["next", "observation"]
    assert (out.batch_size, out.names) == ((2, 3), ["env", "time"])
    assert set(step_mdp(step, exclude_done=True).keys()) == {"observation"}


def test_the_roots_action_survives_without_its_neighbours():
    step = TensorDict({"a": {"move": {"x": 2}, "other": 0}, "b": {"other": 0}, "talk": 3, "next": {"obs": 1}})
    out = step_mdp(step, keep_other=False, exclude_action=False, action_keys=[("a", "move"), "talk"])
    assert numbers(out) == {"a.move.x": 2, "talk": 3, "obs": 1}


def test_groups_are_new_and_keep_their_own_batch_size():
    agents = TensorDict(obs=torch.zeros(2, 5), batch_size=[2, 5])
    step = TensorDict(next=TensorDict(agents=agents, batch_size=[2]), batch_size=[2])
    out = step_mdp(step)
    out["agents", "action"] = torch.ones(2, 5)
    assert out["agents"].batch_size == (2, 5)
    assert "action" not in agents


def test_text_and_empty_groups():
    step = TensorDict({"task": "reach", "agent": {"action": 0}, "next": {"obs": 1}})
    out = step_mdp(step, action_keys=("agent", "action"))
    assert (set(out.keys()), out["task"]) == ({"task", "obs"}, "reach")


def test_a_lazy_stack_may_hold_different_shapes():
    out = step_mdp(lazy_stack([TensorDict(next={"obs": torch.zeros(size)}) for size in (1, 2)]))
    assert [member["obs"].shape for member in out] == [(1,), (2,)]


def test_a_step_without_next_is_refused():
    with pytest.raises(KeyError, match="needs a 'next' entry"):
        step_mdp(TensorDict(obs=0))


def test_text_that_differs_from_row_to_row_survives():
    out = step_mdp(torch.stack([TensorDict(task=word, next={"said": word * 2}) for word in "ab"]))
    assert [(row["task"], row["said"]) for row in out] == [("a", "aa"), ("b", "bb")]


def test_a_group_may_be_a_lazy_stack_of_agents_that_differ():
    before = lazy_stack([TensorDict(obs=torch.zeros(size), action=0, team=size) for size in (1, 2)])
    after = lazy_stack([TensorDict(obs=torch.ones(size)) for size in (1, 2)])
    out = step_mdp(TensorDict(agents=before, next={"agents": after}), action_keys=("agents", "action"))
    assert [set(agent.keys()) for agent in out["agents"]] == [{"obs", "team"}] * 2
    assert [(x["obs"].tolist(), x["team"].item()) for x in out["agents"]] == [([1], 1), ([1, 1], 2)]
