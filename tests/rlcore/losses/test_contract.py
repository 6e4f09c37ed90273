"""What holds for every loss, whatever its formula."""

import copy

import pytest
import torch
from tensordict import TensorDict
from torch import nn
from torch.testing import assert_close

from rlcore import _compat, losses
from rlcore.modules import CategoricalActor, Critic, CriticEnsemble, DeterministicActor, TanhNormalActor
from tests.rlcore.losses.small import EVERY_LOSS, OFF_POLICY, actor, critics, make, net, random_batch, seeded
from tests.rlcore.modules.devices import DEVICES, OneDevice

OWNERS = {
    "critic": ("critics.", "q_network."),
    "conservative": ("critics.",),
    "actor": ("actor.",),
    "cloning": ("actor.",),
    "entropy": ("actor.",),
    "value": ("value.",),
    "alpha": ("log_alpha",),
}


def gradients(loss, output):
    trained = [parameter for parameter in loss.parameters() if parameter.requires_grad]
    return torch.autograd.grad(output.total, trained)


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_each_term_trains_its_own_parameters_and_no_others(name):
    loss, batch = make(name)
    for term, value in loss(batch).terms.items():
        loss.zero_grad()
        value.backward(retain_graph=True)
        reached = {key for key, parameter in loss.named_parameters() if parameter.grad is not None}
        owners = "actor.log_std" if (name, term) == ("gaussian ppo", "entropy") else OWNERS[term]
        assert reached == {key for key, _ in loss.named_parameters() if key.startswith(owners)}, term


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_the_batch_is_neither_written_nor_differentiated(name):
    loss, batch = make(name)
    before = batch.clone()
    leaves = [leaf.requires_grad_() for leaf in batch.values(True, True) if leaf.is_floating_point()]
    loss(batch.lock_()).total.backward()
    assert (batch == before).all()
    assert all(leaf.grad is None for leaf in leaves)


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_a_batch_of_sequences_counts_as_its_rows(name):
    loss, batch = make(name, (2, 3))
    output, flat = seeded(loss, batch), seeded(loss, batch.reshape(-1))
    assert_close(output.terms, flat.terms)
    if name in OFF_POLICY:
        assert_close(output.td_error, flat.td_error.view(2, 3))
        assert not output.td_error.requires_grad


@pytest.mark.parametrize("name", OFF_POLICY)
def test_importance_weights_multiply_each_samples_share(name):
    loss, batch = make(name)
    plain, weight = seeded(loss, batch), torch.rand(6)
    shares = [seeded(loss, batch.set("weight", one_hot)).total for one_hot in torch.eye(6)]
    weighted = seeded(loss, batch.set("weight", weight.unsqueeze(1)))
    assert_close(sum(shares), plain.total)
    assert_close(weighted.total, weight @ torch.stack(shares))
    assert_close(weighted.td_error, plain.td_error)


def test_a_weight_belongs_to_its_own_sample():
    loss, batch = make("dqn")
    output = loss(batch.set("weight", torch.tensor([0, 0, 3.0, 0, 0, 0])))
    assert_close(output.total, output.td_error[2] ** 2 / 2)


@pytest.mark.parametrize("name", EVERY_LOSS)
@pytest.mark.slow
def test_the_whole_loss_compiles_to_the_same_values_and_gradients(name):
    loss, batch = make(name)
    batch["weight"] = torch.rand(6)
    torch.compiler.reset()
    compiled = seeded(torch.compile(loss, fullgraph=True, backend="aot_eager"), batch)
    eager = seeded(loss, batch)
    assert_close(compiled, eager)
    assert_close(gradients(loss, compiled), gradients(loss, eager))


@pytest.mark.parametrize("group", [list, CriticEnsemble])
@pytest.mark.slow
def test_a_loss_over_other_layers_compiles_too(group):
    members = [Critic(nn.Sequential(nn.Linear(5, 4), nn.SiLU(), nn.Linear(4, 1))) for _ in range(3)]
    loss, batch = losses.REDQLoss(TanhNormalActor(nn.Linear(3, 4)), group(members)), random_batch()
    torch.compiler.reset()
    assert_close(seeded(torch.compile(loss, fullgraph=True, backend="aot_eager"), batch), seeded(loss, batch))


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_the_public_fallbacks_give_the_same_values_and_gradients(name, monkeypatch):
    loss, batch = make(name, (16,))
    usual = seeded(loss, batch)
    expected = gradients(loss, usual)
    monkeypatch.setattr(_compat, "WORKING", set())
    loss, batch = make(name, (16,))
    public = seeded(loss, batch)
    assert_close((public, gradients(loss, public)), (usual, expected))


@pytest.mark.parametrize("name", OFF_POLICY)
def test_targets_move_only_when_asked(name):
    loss, _ = make(name)
    before = copy.deepcopy(loss.state_dict())
    with torch.no_grad():
        for parameter in loss.parameters():
            parameter += 4 * parameter.requires_grad
    loss.update_targets(tau=0.25)
    targets = {key: value for key, value in loss.state_dict().items() if key.startswith("target_")}
    assert targets
    assert_close(targets, {key: before[key] + 1 for key in targets})


def test_targets_stay_in_evaluation_mode_and_receive_buffers():
    loss = losses.DQNLoss(nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 2))).train()
    loss(random_batch(discrete=True))
    assert not loss.target_q_network[0].running_mean.any()
    loss.q_network[0].running_mean.fill_(5)
    loss.update_targets(tau=1.0)
    assert loss.target_q_network[0].running_mean.tolist() == [5, 5, 5]


@pytest.mark.parametrize("name", ["ddpg", "td3", "sac", "redq", "cql"])
def test_a_delayed_update_leaves_the_actor_without_gradient(name):
    loss, batch = make(name)
    output = seeded(loss, batch, update_actor=False)
    output.total.backward()
    assert_close(output.terms["critic"], seeded(loss, batch).terms["critic"])
    assert all(parameter.grad is None for parameter in loss.actor.parameters())


@pytest.mark.parametrize("build", [losses.SACLoss, losses.REDQLoss, losses.CQLLoss])
def test_an_ensemble_and_a_list_of_the_same_critics_agree(build):
    policy, members, batch = actor(), critics(3, list), random_batch()
    listed, stacked = build(policy, members), build(policy, CriticEnsemble(members))
    assert_close(seeded(listed, batch), seeded(stacked, batch))


class Overwrites(nn.Module):
    def forward(self, x):
        return x.mul_(2)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("first", [nn.ReLU(), nn.ReLU(inplace=True), Overwrites()], ids=["reads", "inplace", "own"])
def test_a_shared_trunk_runs_once_and_changes_nothing(first, side):
    trunk, calls, batch, heads = nn.Linear(3, 5), [], random_batch(), [net(5, 4), net(5, 1)]
    heads[side] = nn.Sequential(nn.Flatten(), first, heads[side])
    policy, value = TanhNormalActor(nn.Sequential(trunk, heads[0])), nn.Sequential(trunk, heads[1])
    trunk.register_forward_hook(lambda *_: calls.append(1))
    shared, apart = losses.A2CLoss(policy, value), losses.A2CLoss(policy, nn.Sequential(value))
    ours = gradients(shared, seeded(shared, batch))
    assert len(calls) == 1
    assert_close(ours, gradients(apart, seeded(apart, batch)))


@pytest.mark.parametrize("build", [losses.PPOLoss, lambda policy, _: losses.CQLLoss(policy, critics())])
def test_an_actors_own_distribution_method_is_the_one_used(build):
    class Negating(TanhNormalActor):
        def distribution(self, observation):
            return super().distribution(-observation)

    trunk, head, value_head, batch = net(3, 5), net(5, 4), net(5, 1), random_batch()
    negated = copy.deepcopy(trunk)
    negated.layers[0].weight.data.neg_()
    outputs = []
    for policy in (Negating(nn.Sequential(trunk, head)), TanhNormalActor(nn.Sequential(negated, head))):
        torch.manual_seed(0)
        outputs.append(seeded(build(policy, nn.Sequential(trunk, value_head)), batch))
    assert_close(*outputs)


@pytest.mark.slow
def test_a_compiled_ppo_with_a_shared_trunk_follows_a_clip_schedule_without_compiling_again():
    trunk, batch = net(3, 5), random_batch()
    networks = TanhNormalActor(nn.Sequential(trunk, net(5, 4))), nn.Sequential(trunk, nn.ReLU(), net(5, 1))
    loss = losses.PPOLoss(*networks)
    torch.compiler.reset()
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    compiled(batch)
    with torch.compiler.set_stance("fail_on_recompile"):
        for clip in (1.0, 0.1, 0.0):
            loss.clip = clip
            assert_close(compiled(batch), losses.PPOLoss(*networks, clip=clip)(batch))
    with pytest.raises(ValueError, match="clip must lie in"):
        loss.clip = -0.1


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_a_saved_loss_gives_the_same_output_over_new_networks(name, tmp_path):
    loss, batch = make(name)
    for parameter in loss.parameters():
        parameter.data += torch.rand_like(parameter) / 10
    torch.save(loss.state_dict(), tmp_path / "loss.pt")
    restored = EVERY_LOSS[name]()
    restored.load_state_dict(torch.load(tmp_path / "loss.pt"))
    assert_close(seeded(restored, batch), seeded(loss, batch), rtol=0, atol=0)


def test_networks_may_read_images_in_a_dict_observation():
    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolution = nn.Conv2d(1, 2, 4)

        def forward(self, observation, action=0):
            return self.convolution(observation["pixels"]).flatten(1) + action

    class Q(Reader):
        def forward(self, observation, action):
            return super().forward(observation, action).sum(1)

    batch = random_batch((2, 3))
    for key in ("observation", ("next", "observation")):
        batch[key] = TensorDict({"pixels": torch.randn(2, 3, 1, 4, 4)}, [2, 3])
    policy = TanhNormalActor(nn.Sequential(Reader(), nn.Linear(2, 4)))
    members = [Q(), Q()]
    listed, stacked = (losses.CQLLoss(policy, group(members)) for group in (list, CriticEnsemble))
    assert_close(seeded(listed, batch), seeded(stacked, batch))


@pytest.mark.parametrize("name", EVERY_LOSS)
def test_a_loss_moves_to_another_dtype_whole(name):
    loss, batch = make(name)
    wide = batch.apply(lambda leaf: leaf.double() if leaf.is_floating_point() else leaf)
    assert {term.dtype for term in loss.double()(wide).terms.values()} == {torch.float64}


@pytest.mark.parametrize("name", EVERY_LOSS)
@pytest.mark.parametrize("device", DEVICES)
def test_a_loss_moves_to_another_device_whole(name, device):
    loss, batch = make(name)
    batch["weight"], batch["next", "discount"] = torch.rand(2, 6)
    loss, batch = loss.to(device), batch.to(device)
    with OneDevice():
        loss(batch).total.backward()
        loss.update_targets(tau=0.5)
    assert {p.grad.device.type for p in loss.parameters() if p.requires_grad} == {device}


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: losses.DQNLoss(net(3, 2), gamma=1.5), ValueError, r"gamma must lie in \[0, 1\]"),
        (lambda: losses.DQNLoss(net(3, 2), distance="l1"), ValueError, "distance must be one of"),
        (lambda: losses.DQNLoss(nn.LazyLinear(2)), ValueError, "lazy"),
        (lambda: losses.DDPGLoss(actor(), critics()), TypeError, "deterministic actor"),
        (lambda: losses.TD3Loss(DeterministicActor(net(3, 2)), critics(1)), ValueError, "two critics"),
        (lambda: losses.TD3Loss(net(3, 2), critics()), ValueError, "pass both low and high"),
        (lambda: losses.SACLoss(CategoricalActor(net(3, 2)), critics()), TypeError, "continuous"),
        (lambda: losses.SACLoss(actor(), critics(), alpha=0), ValueError, "alpha must be finite and above 0"),
        (lambda: losses.SACLoss(actor(), critics(), target_entropy="auto"), ValueError, "None for the default"),
        (lambda: losses.REDQLoss(actor(), critics(), subset_size=3), ValueError, "the 2 critics"),
        (lambda: losses.CQLLoss(actor(), critics(), num_samples=0), ValueError, "num_samples"),
        (lambda: losses.PPOLoss(net(3, 2), net(3, 1)), TypeError, "wrap the network"),
    ],
)
def test_impossible_settings_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_a_batch_that_does_not_fit_is_an_error_and_never_a_broadcast():
    loss, batch = make("ppo")
    with pytest.raises(KeyError, match="reads 'advantage'"):
        loss(batch.exclude("advantage"))
    with pytest.raises(ValueError, match=r"log_prob must be one number, but 6 samples have \[6, 2\]"):
        loss(batch.clone().set("log_prob", torch.zeros(6, 2)))
    with pytest.raises(ValueError, match="at least one sample"):
        loss(batch[:0])
    with pytest.raises(ValueError, match="a state's value must be one number"):
        losses.PPOLoss(actor(), net(3, 6))(batch)
    with pytest.raises(ValueError, match="one value for each of 6 rows"):
        losses.DDPGLoss(net(3, 2), Critic(net(5, 2)))(batch)
