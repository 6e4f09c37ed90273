"""PPO on CartPole that can be stopped at any time: `python examples/resume.py run.pt`. Run it again to go on."""

import argparse
from pathlib import Path

import torch

from rlcore.collectors import Collector
from rlcore.envs import GymEnv, ObservationNorm, evaluate
from rlcore.estimators import gae
from rlcore.losses import PPOLoss
from rlcore.modules import MLP, CategoricalActor, ClippedAdam

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint", type=Path)
parser.add_argument("--steps", type=int, default=20_480, help="frames in the whole run, earlier sittings included")
run = parser.parse_args()

torch.set_num_threads(1)
torch.manual_seed(0)
actor, value, norm = CategoricalActor(MLP(4, 2)), MLP(4, 1), ObservationNorm()
loss = PPOLoss(actor, value, normalize_advantage=True)
optimizer = ClippedAdam(loss.parameters(), lr=1e-3, max_grad_norm=0.5)
env = GymEnv("CartPole-v1", num_envs=8, transforms=[norm])

# With a seed, the collector has random streams of its own, and saves them.
with Collector(env, actor, frames_per_batch=256, total_frames=run.steps, seed=0) as collector:
    parts = {"loss": loss, "optimizer": optimizer, "collector": collector}
    if run.checkpoint.exists():
        saved = torch.load(run.checkpoint)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        torch.set_rng_state(saved["generator"])
        print(f"going on from frame {collector.frames:,}")

    for batch in collector:
        with torch.no_grad():
            batch["advantage"], batch["value_target"] = gae(
                batch["next", "reward"],
                value(batch["observation"]),
                value(batch["next", "observation"]),
                done=batch["next", "done"],
                terminated=batch["next", "terminated"],
                gamma=0.98,
                lmbda=0.8,
            )
        for _ in range(10):
            optimizer.zero_grad()
            loss(batch).total.backward()
            optimizer.step()
        collector.update_weights()

        # Renaming a whole file means that a kill at any moment leaves a checkpoint that loads.
        saved = {name: part.state_dict() for name, part in parts.items()} | {"generator": torch.get_rng_state()}
        draft = run.checkpoint.with_name(f"{run.checkpoint.name}.part")
        torch.save(saved, draft)
        draft.replace(run.checkpoint)

with GymEnv("CartPole-v1", num_envs=10, transforms=[ObservationNorm()]) as test_env:
    test_env.transforms[0].load_state_dict(norm.state_dict())
    print(f"mean return {evaluate(test_env, actor.deterministic(), 10, seed=1).mean:.1f}")
