"""The network that the Atari cases act and learn with."""

import torch
from torch import nn

GAME, ACTIONS, ENVS = "pong", 6, 8


class QNetwork(nn.Module):
    """The network of Mnih et al. (2015), on uint8 stacks."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(4, 32, 8, stride=4), nn.ReLU(), nn.Conv2d(32, 64, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(64 * 7 * 7, 512), nn.ReLU(), nn.Linear(512, ACTIONS)),
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        values: torch.Tensor = self.layers(pixels / 255)
        return values


class GreedyPlayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = QNetwork()

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return torch.argmax(self.network(observation), dim=-1)
