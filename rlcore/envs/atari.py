"""Atari games with the preprocessing of the published results (Mnih et al., 2015; Machado et al., 2018)."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDictBase

from rlcore.envs.gym_env import GymEnv
from rlcore.envs.keys import REWARD, Arrays
from rlcore.envs.transforms import EpisodeReturn, Transform

# With each of these, ALE would hide a part of the score, restart a game at its first lost life, or drop steps.
_REFUSED = {
    "episodic_life": "use end_at_lost_lives",
    "life_loss_info": "use end_at_lost_lives",
    "reward_clipping": "use clip_rewards",
    "repeat_action_probability": "use sticky_actions",
    "autoreset_mode": "the env resets by itself",
    "batch_size": "every env takes every step",
}
_LIVES = ("info", "lives")


class _RewardSign(Transform):
    def on_step(self, data: Arrays) -> None:
        data[REWARD] = np.sign(data[REWARD])


def make_atari(
    game: str,
    num_envs: int = 1,
    *,
    seed: int | None = None,
    sticky_actions: float = 0.0,
    clip_rewards: bool = True,
    transforms: Sequence[Transform] = (),
    device: torch.device | str | int | None = None,
    **ale_options: Any,
) -> GymEnv:
    """`num_envs` copies of a game, such as "Pong" or "ms_pacman", stepped by ALE's threads.

    An observation is uint8 `[4, 84, 84]`. An episode is a whole game, and `episode_return` is its true score
    whether or not the rewards are clipped. `ale_options` go to `ale_py.AtariVectorEnv`.
    """
    try:
        from ale_py import roms
        from ale_py.vector_env import AtariVectorEnv
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("Atari games need ALE: pip install ale-py", name=error.name) from error
    if not isinstance(num_envs, Integral) or num_envs < 1:
        raise ValueError(f"num_envs must be at least 1 and an integer, not {num_envs!r}")
    if isinstance(sticky_actions, bool) or not 0 <= sticky_actions < 1:
        raise ValueError(f"sticky_actions is a probability below 1, usually 0 or 0.25, not {sticky_actions!r}")
    if refused := sorted(_REFUSED.keys() & ale_options.keys()):
        raise ValueError(f"make_atari does not take ALE's {refused[0]}: {_REFUSED[refused[0]]}")
    games = AtariVectorEnv(
        _rom_name(game, roms.get_all_rom_ids()),
        int(num_envs),
        repeat_action_probability=float(sticky_actions),
        reward_clipping=False,
        **{"use_fire_reset": False, **ale_options},
    )
    return GymEnv.from_vector(
        games,
        seed=seed,
        transforms=[EpisodeReturn(), *([_RewardSign()] if clip_rewards else []), *transforms],
        info_keys={"lives": spaces.Box(0, np.iinfo(np.int32).max, (1,), np.int32)},
        device=device,
    )


def end_at_lost_lives(batch: TensorDictBase) -> TensorDictBase:
    """A batch for a learner, in which each step that lost a life is terminated and done.

    The game itself goes on. Only the flags are new tensors, and `batch` keeps its own, so it still gives the scores.
    """
    before, after = (batch.get(key, None) for key in (_LIVES, ("next", *_LIVES)))
    if before is None or after is None:
        raise KeyError(
            "end_at_lost_lives reads ('info', 'lives') at the root and under 'next', as make_atari stores it"
        )
    marked: TensorDictBase = batch.clone(recurse=False)
    for flag in ("terminated", "done"):
        ended = batch.get(("next", flag))
        marked.set(("next", flag), ended | (after < before).reshape(ended.shape))
    return marked


def _rom_name(game: str, known: Sequence[str]) -> str:
    by_letters = {name.replace("_", ""): name for name in known}
    letters = re.sub(r"[\W_]", "", game).lower()
    if letters in by_letters:
        return by_letters[letters]
    if re.search(r"-v\d+$", game):
        # An id also fixes sticky actions and the frame skip, which would be dropped in silence.
        raise ValueError(f"make_atari takes a game's name, such as 'Pong', not the id {game!r}")
    similar = [by_letters[each] for each in get_close_matches(letters, by_letters, n=1)]
    raise ValueError(f"ALE has no game {game!r}" + (f"; did you mean {similar[0]!r}?" if similar else ""))
