"""The protocol by which a trial gets its targets from a policy, and its version for one in this process."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import GoodtakeError
from goodtake.collect.observation import Observation
from goodtake.rigs.interface import RigInfo
from goodtake.robots.kinematics import Floats

type PolicyFunction = Callable[[Mapping[str, Any]], ArrayLike]
"""A function from an observation to the next action [joints], or to a chunk of them [n, joints].

Both use LeRobot's keys and units. If it has a `reset` method, that is called before each trial.
"""
type PolicyInputs = Callable[[Observation], Mapping[str, Any]]
"""A function that gives an observation LeRobot's keys and units."""


class PolicyDriver(Protocol):
    """Gives one trial's targets. Each trial has a new one, so nothing that was planned outlives its trial."""

    def prepare(self, seen: Observation) -> None:
        """Try the policy once, before anything moves. Raises GoodtakeError if it does not fit or answer."""

    def next_target(self, seen: Observation) -> tuple[Floats, float]:
        """Return this step's target [joints] in radians, and the seconds in which to reach it."""

    def close(self) -> None: ...


class LocalDriver:
    """Calls a policy in this process, and plays each chunk to its end before it asks for the next."""

    def __init__(self, name: str, policy: PolicyFunction, info: RigInfo, inputs: PolicyInputs) -> None:
        self._name, self._policy, self._info, self._inputs = name, policy, info, inputs
        self._planned_rad = deque[Floats]()

    def prepare(self, seen: Observation) -> None:
        self._predict_rad(seen)
        with self._errors_without_policy_name():
            getattr(self._policy, "reset", lambda: None)()

    def next_target(self, seen: Observation) -> tuple[Floats, float]:
        if not self._planned_rad:
            self._planned_rad.extend(self._predict_rad(seen))
        return self._planned_rad.popleft(), 1 / self._info.fps

    def close(self) -> None:
        self._planned_rad.clear()

    def _predict_rad(self, seen: Observation) -> Floats:
        embodiment, observation = self._info.embodiment, self._inputs(seen)
        with self._errors_without_policy_name():
            actions = np.atleast_2d(np.asarray(self._policy(observation), dtype=float))
        if actions.shape[1:] != (len(embodiment.joints),) or not len(actions):
            raise GoodtakeError(
                f"The policy gave actions of shape {actions.shape}, "
                f"and this rig has {len(embodiment.joints)} joints."
            )
        return embodiment.from_lerobot(actions)

    @contextmanager
    def _errors_without_policy_name(self) -> Iterator[None]:
        """Turn whatever a policy raises into a GoodtakeError that keeps a blind trial blind."""
        try:
            yield
        except Exception as error:
            said = (
                str(error)
                if isinstance(error, GoodtakeError)
                else f"The policy raised {describe_error(error)}"
            )
            raise GoodtakeError(said.replace(self._name, "(the policy)")) from error
