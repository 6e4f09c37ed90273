"""A pool of envs seen through its transforms, with each env reset when its episode has ended."""

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from rlcore.envs.action_checks import ActionRange
from rlcore.envs.keys import ACTION, REWARD, SKIPPED, TERMINATED, TRUNCATED, Array, Key, Tensors, Values
from rlcore.envs.pool import Pool
from rlcore.envs.random_actions import Mask, RandomActions
from rlcore.envs.seeding import derive_seeds
from rlcore.envs.spaces import leaves, zero_based
from rlcore.envs.transforms import Layout, Transform
from rlcore.envs.values import HostView, all_of, any_of, fit, on_device, rows_of, with_rows

_USERS: "WeakValueDictionary[int, Stepper]" = WeakValueDictionary()


class Stepper:
    """The values it returns are valid until its next call. Its masks are bool `[num_envs]`, or None for no env.

    An env is reset when its next observation is first needed, so nothing overwrites the last one.
    """

    PROGRESS = ("ended", "waiting", "first", "episodes", "_raw", "_observed", "_reset_all", "_untouched", "_seeds")
    """The attributes that say where the episodes stand."""

    def __init__(self, pool: Pool, transforms: Sequence[Transform]) -> None:
        self.pool, self.transforms, self.closed = pool, tuple(transforms), False
        layout = Layout(pool.num_envs, pool.spaces[0], zero_based(pool.spaces[1]))
        self._raw_keys = [leaf.key for leaf in leaves(layout.observed)]
        for transform in self.transforms:
            if not isinstance(transform, Transform):
                raise TypeError(f"transforms must be rlcore.envs.Transform instances, not {transform!r}")
            user = _USERS.get(id(transform))
            if user is not None and not user.closed:
                raise ValueError(f"this {type(transform).__name__} already serves an env; make another")
            layout = transform.attach(layout)
        _USERS.update({id(transform): self for transform in self.transforms})
        self.layout = layout
        self.action_leaves = leaves(layout.action, ACTION)
        self.action_range = ActionRange(self.action_leaves)
        self._keys = [leaf.key for leaf in leaves(layout.observed)]
        self._whole_numbers = [leaf for leaf in leaves(layout.observed) if leaf.dtype.kind != "f"]
        self._everyone, self._all_false = np.ones(pool.num_envs, np.bool_), bytes(pool.num_envs)
        self._raw: Values = {}
        self._observed: Values = {}
        self._reset_all, self._untouched = True, False
        self._options: Mapping[str, Any] | None = None
        self.ended: Array | None = self._everyone
        """The envs whose new episode the next `observe` will show."""
        self.waiting: Array | None = None
        """The envs that will ignore the next action and reset, in a pool that restarts late."""
        self.first: Array | None = None
        """The envs for which `observe` shows an episode's first observation."""
        self.episodes = np.full(pool.num_envs, -1)
        """How many episodes each env had begun before its current one."""
        self.policy_state: Tensors = {}
        """What a recurrent policy gave at the last step."""
        self.backlog: Tensors = {}
        """Frames that were taken but not yet delivered; see `backlog.fill`."""
        self.player: object = None
        """Stands for whoever left the backlog and the state. None if that is not known, as after loading."""

    @property
    def raw_reward(self) -> Any:
        """The last step's reward before the transforms."""
        return self._raw[REWARD]

    def seed(self, seed: int | None, *, envs_too: bool = True) -> None:
        """Start new streams for the random actions and for every env, and end the episodes."""
        actions, *envs = derive_seeds(seed, 1 + self.layout.num_envs)
        self.random_actions = RandomActions(self.action_leaves, self.layout.num_envs, actions)
        self._seeds = envs if envs_too else None
        self.end_episodes()

    def end_episodes(self, *, keep_unplayed: bool = False, options: Mapping[str, Any] | None = None) -> None:
        """Have the next `observe` reset every env, with `options`."""
        self.policy_state, self.backlog = {}, {}
        if self._reset_all or not (keep_unplayed and self._untouched):
            self.ended, self.waiting, self._reset_all, self._options = self._everyone, None, True, options

    def is_ahead_under_another(self, player: object) -> bool:
        """Whether the backlog's actions are not those of `player`."""
        return bool(self.backlog) and self.player not in (None, player)

    def hand_to(self, player: object) -> None:
        """Drop the recurrent state if another has left it."""
        if self.player not in (None, player):
            self.policy_state = {}
        self.player = player

    def observe(self) -> Values:
        """What the next action answers."""
        if self.closed:
            raise RuntimeError("the env is closed")
        if self.ended is not None:
            self._begin(self.ended)
        return self._observed if self.waiting is None else _without(self._observed, self.waiting)

    def find_mask(self, preferred: Key | None = None) -> Mask | None:
        return self.random_actions.find_mask(self.observe(), self._raw, preferred)

    def random_action(self, mask: Mask | None) -> Values:
        """An answer to the last `observe`, as the pool takes it."""
        shown = {} if mask is None else {key: (self._raw if mask.raw else self._observed)[key] for key in mask.keys}
        if self.waiting is not None:
            shown = _without(shown, self.waiting)
        action, device = self.random_actions.draw(shown), self.pool.device
        return action if device is None else {key: on_device(value, device) for key, value in action.items()}

    def refresh(self) -> None:
        """Put the waiting observation through the transforms again, after their weights have changed."""
        if self._observed:
            self._observed = self._present(~self._everyone)

    def step(self, action: Values) -> Values:
        """Answer the last `observe`. Returns the next observation, the reward and the two flags."""
        skipped, before = self.waiting, self._raw
        try:
            data = self._raw = self.pool.step(self._for_the_pool(action) if self.transforms else action)
            if self.transforms:
                data = self._transformed(data, skipped)
            if data is not before:  # A pool that returns the same arrays has updated them already.
                self._observed = {key: data[key] for key in self._keys}
            self.first, self._untouched = None, False
            # Comparing bytes is several times cheaper than any NumPy call, and most steps end no episode.
            if data[TERMINATED].tobytes() != self._all_false or data[TRUNCATED].tobytes() != self._all_false:
                self.ended = _ends(data, skipped)
            if not self.pool.partial_reset:
                self._follow_the_envs(skipped)
        except BaseException as error:
            # Some envs have moved and some have not, so going on would store a false transition.
            self.end_episodes()
            if (problem := self.action_range.problem(action)) is not None:
                error.add_note(problem)
            raise
        return data

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.pool.close()

    def _for_the_pool(self, action: Values) -> Values:
        action, on_host = dict(action), self.pool.device is None
        for transform in reversed(self.transforms):
            transform.on_action(action if on_host else self._view(action, transform))
        return action

    def _transformed(self, outcome: Values, skipped: Array | None) -> Values:
        data, on_host = dict(outcome), self.pool.device is None
        if skipped is not None:
            data[SKIPPED] = skipped
        for transform in self.transforms:
            transform.on_step(data if on_host else self._view(data, transform))
        self._fit(data)
        return data

    def _follow_the_envs(self, skipped: Array | None) -> None:
        """With no partial reset, episodes end where the envs say, or all at once."""
        ended, self.waiting = self.ended, None
        if ended is not None and all_of(ended):
            return
        if self.transforms and not np.array_equal(ended, _ends(self._raw, skipped)):  # type: ignore[arg-type]
            raise ValueError(
                "a transform changed where an episode ends, but this vector env cannot reset one env on request; "
                "give the env its own time limit, or pass partial_reset=True if it takes the reset_mask option"
            )
        if self.pool.restarts_late:
            self.ended, self.waiting = skipped, ended

    def _begin(self, fresh: Array) -> None:
        try:
            self._raw = self.pool.reset(self._seeds, self._options) if self._reset_all else self.pool.restart(fresh)
            data = self._present(fresh)
        except BaseException:
            self.end_episodes()
            raise
        self._seeds, self._options, self._reset_all = None, None, False
        self._untouched = all_of(fresh)
        if self.transforms and not self._untouched:
            # The other envs go on from the very observation stored as their last `next`.
            data = {key: with_rows(old, fresh, rows_of(data[key], fresh)) for key, old in self._observed.items()}
        self._observed, self.first, self.ended = data, fresh, None
        self.episodes += fresh

    def _present(self, fresh: Array) -> Values:
        data = {key: self._raw[key] for key in self._raw_keys}
        if self.transforms:
            for transform in self.transforms:
                transform.on_reset(self._view(data, transform), fresh)
            self._fit(data)
        return {key: data[key] for key in self._keys}

    def _view(self, data: Values, transform: Transform) -> Any:
        device = self.pool.device
        return data if device is None or transform.takes_tensors else HostView(data, device)

    def _fit(self, data: Values) -> None:
        """A transform that gives fractions must also change the space, or they would be cut off when stored."""
        for leaf in self._whole_numbers:
            if data[leaf.key].dtype is not leaf.dtype:
                data[leaf.key] = fit(data[leaf.key], leaf, (self.layout.num_envs,), self.pool.device)


def _without(shown: Values, waiting: Array) -> Values:
    """A last observation may allow no action, so an env that ignores its action shows another env's."""
    other = int(waiting.argmin())
    return {key: with_rows(value, waiting, value[other]) for key, value in shown.items()}


def _ends(data: Values, skipped: Array | None) -> Array | None:
    ended: Array = np.logical_or(data[TERMINATED], data[TRUNCATED]).ravel()
    if skipped is not None:
        ended &= ~skipped
    return ended if any_of(ended) else None
