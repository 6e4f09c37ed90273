"""Double DQN on Atari, with prioritized 3-step replay: `python examples/dqn_atari.py --game Pong`."""

from collections import deque
from dataclasses import dataclass
from statistics import mean

import torch
from monitor import Run
from torch import nn

from rlcore.buffers import PrioritizedSampler, ReplayBuffer, TensorStorage
from rlcore.collectors import Collector
from rlcore.envs import end_at_lost_lives, evaluate, make_atari
from rlcore.losses import DQNLoss
from rlcore.modules import ClippedAdam, EpsilonGreedy


@dataclass
class Settings(Run):
    """Double DQN on Atari, with prioritized 3-step replay."""

    steps: int = 2_000_000  # A step is four frames of the emulator.
    check_every: int = 10_000
    stop_at: float = float("inf")
    game: str = "Pong"
    device: str = "cpu"
    envs: int = 4  # One update follows each step of all of them.
    capacity: int = 200_000  # 1.5 GB.
    random_frames: int = 20_000
    exploration_frames: int = 250_000  # Epsilon falls from 1 to 0.01 over these.
    target_every: int = 2_000  # Updates between copies of the target network.
    learning_rate: float = 1e-4
    gamma: float = 0.99
    final_games: int = 10


class QNetwork(nn.Sequential):
    """The network of Mnih et al. (2015). Pixels stay uint8 until they reach it."""

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return super().forward(pixels / 255)


run = Settings.from_command_line()
env = make_atari(run.game, run.envs, seed=run.seed)
q_network = QNetwork(
    *(nn.Conv2d(4, 32, 8, stride=4), nn.ReLU(), nn.Conv2d(32, 64, 4, stride=2), nn.ReLU()),
    *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten()),
    *(nn.Linear(64 * 7 * 7, 512), nn.ReLU(), nn.Linear(512, env.action_space.n)),
)
explorer = EpsilonGreedy(q_network, epsilon=1.0).to(run.device)
loss = DQNLoss(q_network, gamma=run.gamma, double=True, distance="smooth_l1")
optimizer = ClippedAdam(q_network.parameters(), lr=run.learning_rate, eps=1.5e-4, max_grad_norm=10.0)
sampler = PrioritizedSampler(alpha=0.5, beta=0.4)
buffer = ReplayBuffer(TensorStorage(run.capacity), sampler, batch_size=32, n_step=3, gamma=run.gamma, frame_stack=4)
scores = deque(maxlen=20)

with Collector(
    env, explorer, frames_per_batch=run.envs, total_frames=run.steps, policy_device=run.device, storing_device="cpu"
) as collector:
    for update, batch in enumerate(collector, 1):
        scores.extend(batch["next", "episode_return"][batch["next", "done"]].tolist())
        buffer.extend(end_at_lost_lives(batch))
        if collector.frames >= run.random_frames:
            sampler.beta = 0.4 + 0.6 * collector.frames / run.steps
            sample = buffer.sample().to(run.device)
            out = loss(sample)
            optimizer.zero_grad()
            out.total.backward()
            optimizer.step()
            buffer.update_priority(sample["index"], out.td_error)
            if update % run.target_every == 0:
                loss.update_targets(tau=1.0)
            explorer.epsilon = max(0.01, 1 - collector.frames / run.exploration_frames)
            collector.update_weights()

        if collector.frames % run.check_every < run.envs and scores:
            print(f"{collector.frames:,} steps: mean score {mean(scores):.1f} in the last {len(scores)} games")
            if mean(scores) >= run.stop_at:
                break

run.out.mkdir(parents=True, exist_ok=True)
torch.save(q_network.state_dict(), run.out / f"dqn-{run.game}-{run.seed}.pt")
explorer.epsilon = 0.01  # A greedy player can repeat one useless move until the time limit.
with make_atari(run.game, run.final_games, seed=run.seed + 1, device=run.device) as games:
    result = evaluate(games, explorer, run.final_games)
print(f"Score {result.mean:.1f} ± {result.std:.1f} over {run.final_games} new games.")
