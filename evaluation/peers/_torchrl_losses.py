"""TorchRL's counterpart of each loss workload, holding the same weights in plain torch layers."""

import copy
from functools import partial
from typing import Any, cast

import torch
from tensordict import TensorDict
from tensordict.nn import (
    InteractionType,
    NormalParamExtractor,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
)
from torch import Tensor, nn
from torchrl import objectives
from torchrl.data import Bounded
from torchrl.modules import QValueActor, TanhNormal
from torchrl.objectives.deprecated import REDQLoss_deprecated

from bench_suite.cases.loss_workloads import ACTION, Mean
from rlcore.modules import MLP, CriticEnsemble

SPEC = Bounded(-1, 1, (ACTION,))


class Joined(nn.Module):
    """A Q head, reading features and an action."""

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        return cast(Tensor, self.layers(torch.cat([features, action], -1)))


def _layers(mlp: MLP, member: int | None = None) -> nn.Sequential:
    layers = copy.deepcopy(mlp.layers)
    if member is not None:
        for parameter in layers.parameters():
            parameter.data = parameter.data[member].clone()
    return layers


def _trunk(mlp: MLP, member: int | None = None) -> TensorDictModule:
    return TensorDictModule(_layers(mlp, member), ["observation"], ["hidden"])


def _q_head(mlp: MLP, member: int | None = None) -> TensorDictModule:
    return TensorDictModule(Joined(_layers(mlp, member)), ["hidden", "action"], ["state_action_value"])


def _ensemble(critics: CriticEnsemble) -> list[TensorDictSequential]:
    stacked = critics.stacked
    return [
        TensorDictSequential(_trunk(stacked.encoder, member), _q_head(stacked.head, member))
        for member in range(len(critics))
    ]


def _gaussian_actor(trunk: TensorDictModule, head: MLP) -> ProbabilisticTensorDictSequential:
    return ProbabilisticTensorDictSequential(
        trunk,
        TensorDictModule(nn.Sequential(_layers(head), NormalParamExtractor()), ["hidden"], ["loc", "scale"]),
        ProbabilisticTensorDictModule(
            ["loc", "scale"],
            ["action"],
            distribution_class=TanhNormal,
            distribution_kwargs={"safe_tanh": False},
            default_interaction_type=InteractionType.RANDOM,
            return_log_prob=True,
        ),
    )


def _deterministic_actor(trunk: TensorDictModule, *layers: nn.Module) -> TensorDictSequential:
    return TensorDictSequential(trunk, TensorDictModule(nn.Sequential(*layers), ["hidden"], ["action"]))


def counterpart(name: str, ours: Any, *, older_redq: bool = False) -> objectives.LossModule:
    """TorchRL's loss with the settings and the weights of `ours`, the workload called `name`."""
    theirs = _build(name, ours, older_redq)
    if name not in ("a2c", "ppo", "reinforce"):
        theirs.make_value_estimator(objectives.ValueEstimators.TD0, gamma=ours.gamma)
        objectives.SoftUpdate(theirs, tau=0.005)  # Without an updater, each use of a target warns.
    return theirs


def _build(name: str, ours: Any, older_redq: bool) -> objectives.LossModule:
    if name == "dqn":
        network = QValueActor(_layers(ours.q_network), in_keys=["observation"], action_space="categorical")
        return objectives.DQNLoss(network, action_space="categorical", double_dqn=ours.double_q)

    our_trunk, our_head, *_ = ours.actor if name == "ddpg" else ours.actor.network
    trunk = _trunk(our_trunk)
    if name == "ddpg":
        critic = TensorDictSequential(trunk, _q_head(ours.critics.members[0].head))
        actor = _deterministic_actor(trunk, _layers(our_head))
        return objectives.DDPGLoss(actor, critic, delay_actor=True, separate_losses=True)
    if name == "td3":
        actor = _deterministic_actor(trunk, _layers(our_head), Mean(), nn.Tanh())
        return objectives.TD3Loss(actor, _ensemble(ours.critics), action_spec=SPEC)

    actor = _gaussian_actor(trunk, our_head)
    if name in ("sac", "redq", "cql"):
        settings = {"action_spec": SPEC, "alpha_init": ours.log_alpha.exp().item()}
        if name == "cql":
            return _cql(actor, trunk, ours, settings)
        redq = REDQLoss_deprecated if older_redq else objectives.REDQLoss
        return (redq if name == "redq" else objectives.SACLoss)(actor, _ensemble(ours.critics), **settings)

    value = TensorDictSequential(trunk, TensorDictModule(_layers(ours.value[1]), ["hidden"], ["state_value"]))
    if name == "iql":
        settings = {"expectile": ours.expectile, "temperature": ours.beta}
        return objectives.IQLLoss(actor, _ensemble(ours.critics), value, **settings)
    build = {
        "a2c": partial(objectives.A2CLoss, entropy_coeff=ours.entropy_weight),
        "ppo": partial(objectives.ClipPPOLoss, entropy_coeff=ours.entropy_weight),
        "reinforce": objectives.ReinforceLoss,
    }
    return build[name](actor, value)


def _cql(actor: nn.Module, trunk: TensorDictModule, ours: Any, settings: dict[str, Any]) -> objectives.CQLLoss:
    """TorchRL shares the actor's trunk only if it clones the critic itself, so the heads are copied in."""
    heads = [critic.head for critic in ours.critics.members]
    theirs = objectives.CQLLoss(actor, TensorDictSequential(trunk, _q_head(heads[0])), **settings)
    objectives.SoftUpdate(theirs, tau=0.005)  # As in `counterpart`: the loop below uses the targets.
    stacked = TensorDict.from_modules(*(_q_head(head) for head in heads)).data
    for parameters in (theirs.qvalue_network_params, theirs.target_qvalue_network_params):
        parameters.data["module", "1"].update_(stacked)
    return theirs


def their_batch(batch: TensorDict) -> TensorDict:
    """A copy, since TorchRL's losses write into their input, with its name for the log-probability."""
    batch = batch.clone()
    if "log_prob" in batch.keys():  # noqa: SIM118
        batch.rename_key_("log_prob", "action_log_prob")
    return batch


def their_total(output: TensorDict) -> Tensor:
    """The sum of the terms."""
    terms: list[Any] = [value for key, value in output.items() if isinstance(key, str) and key.startswith("loss")]
    return cast(Tensor, sum(terms))
