"""What the learning scripts share: their command line, progress bar, evaluation and saved curve."""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

import numpy as np
import plotly.graph_objects as go
import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from torch import nn

from rlcore.envs import GymEnv, evaluate

CHECK_EPISODES, FINAL_EPISODES = 25, 100


@dataclass
class Run:
    """The settings of every script. Each field is also an option, such as `--stop-at`."""

    steps: int  # The most that training may take, rounded up to a whole batch.
    check_every: int  # Steps between points of the learning curve.
    stop_at: float  # Training ends at the first point this high; `inf` runs all the steps.
    seed: int = 0
    threads: int = 1  # More only slow networks this small down.
    out: Path = Path("runs")

    @classmethod
    def from_command_line(cls) -> Self:
        """Read the settings, then seed torch and set its threads."""
        parser = argparse.ArgumentParser(description=cls.__doc__)
        for setting in fields(cls):
            choices = get_args(setting.type) if get_origin(setting.type) is Literal else None
            parser.add_argument(
                f"--{setting.name.replace('_', '-')}",
                type=str if choices else setting.type,
                choices=choices,
                default=setting.default,
                help="default: %(default)s",
            )
        run = cls(**vars(parser.parse_args()))
        if min(run.steps, run.check_every, run.threads) < 1 or run.seed < 0:
            parser.error("--steps, --check-every and --threads must be at least 1, and --seed at least 0")
        torch.manual_seed(run.seed)
        torch.set_num_threads(run.threads)
        return run


class Monitor:
    """Evaluates `policy` as training goes, on episodes that training never sees.

    On leaving, it scores the policy on new episodes again, since the check that ended the run is
    biased upwards, and saves `NAME-SEED.json` and a chart, `NAME-SEED.html`. Its envs are made
    by `maker`, or else from `env_id`, and `options` go to `GymEnv`.
    """

    def __init__(
        self,
        name: str,
        env_id: str,
        policy: nn.Module,
        run: Run,
        *,
        unit: str = "steps",
        maker: Callable[[], Any] | None = None,
        **options: Any,
    ) -> None:
        self.policy, self.run, self.env_id = policy, run, env_id
        self.record = {"algorithm": name, "env": env_id, "unit": unit, "steps": 0, "curve": []}
        self._path = run.out / f"{name}-{run.seed}"
        run.out.mkdir(parents=True, exist_ok=True)
        self._check_seed, self._final_seed = map(int, np.random.SeedSequence(run.seed).generate_state(2))
        self._make_env = partial(GymEnv, maker or env_id, **options)
        self._env = self._make_env(CHECK_EPISODES, seed=self._check_seed)
        columns = (name, BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn(), "{task.description}")
        self._progress = Progress(*columns, console=Console(stderr=True))
        self._task = self._progress.add_task("", total=run.steps)

    def solved(self, steps: int) -> bool:
        """Note that `steps` are done, evaluate if a check is due, and say whether to stop."""
        due = steps // self.run.check_every > self.record["steps"] // self.run.check_every
        self.record["steps"] = steps
        self._progress.update(self._task, completed=steps)
        if not due:
            return False
        mean = evaluate(self._env, self.policy, CHECK_EPISODES).mean
        self.record["curve"].append([steps, mean])
        self._progress.update(self._task, description=f"return {mean:.1f}")
        return mean >= self.run.stop_at

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._progress.stop()
        self._env.close()
        if error_type in (None, KeyboardInterrupt):
            self._save()

    def _save(self) -> None:
        with self._make_env(FINAL_EPISODES, seed=self._final_seed) as env:
            final = evaluate(env, self.policy, FINAL_EPISODES)
        record = self.record | {"return": final.mean, "deviation": final.std}
        record["settings"] = {name: str(value) for name, value in asdict(self.run).items()}
        self._path.with_suffix(".json").write_text(json.dumps(record), encoding="utf-8")

        curve = np.array(record["curve"]).reshape(-1, 2)
        chart = go.Figure(go.Scatter(x=curve[:, 0], y=curve[:, 1], mode="lines+markers"))
        chart.update_layout(
            title=f"{record['algorithm']} on {self.env_id}, seed {self.run.seed}",
            xaxis_title=record["unit"],
            yaxis_title=f"mean return of {CHECK_EPISODES} episodes",
        )
        page = self._path.with_suffix(".html")
        chart.write_html(page, include_plotlyjs="directory", config={"showSendToCloud": False})
        print(
            f"Return {record['return']:.1f} ± {record['deviation']:.1f} over {FINAL_EPISODES} new episodes, "
            f"after {record['steps']:,} {record['unit']}. Learning curve: {page}"
        )
