"""How fast a jogged tool moves, and the filter that turns steps of input into smooth motion."""

from dataclasses import dataclass

import numpy as np

from goodtake.rigs.wire.wiring import Wiring
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats

_AT_REST_SHARE = 0.002
"""The share of the largest pending displacement below which the motion counts as finished."""


@dataclass(frozen=True)
class JogMotion:
    """The limits on a jogged tool's motion."""

    speed_m_s: float
    turn_rad_s: float
    lag_s: float
    """The time constant with which the tool follows its input."""
    opening_share: float
    """The share of its travel by which a gripper opens."""


@dataclass(frozen=True)
class JogSetup:
    """What every jog leader is built from."""

    embodiment: Embodiment
    motion: JogMotion
    period_s: float
    """The control period. Each tick moves by this much time, so a late tick makes no longer step."""
    wiring: Wiring


class SmoothedTravel:
    """A critically damped filter that turns requested displacements along three axes into motion.

    Travel that is asked for faster than the top speed can use is dropped, and not queued. So a burst of
    delayed key presses moves the tool no further than one key that is held down and let go.
    """

    def __init__(self, top_speed: float, lag_s: float) -> None:
        self._lag_s, self._most_ahead = lag_s, top_speed * lag_s
        """How far the input may be ahead of the tool, which is also the furthest that the tool runs on."""
        self.stop()

    def stop(self) -> None:
        self._ahead: Floats = np.zeros(3)
        self._velocity: Floats = np.zeros(3)
        self.is_moving = False

    def add(self, travel: Floats) -> None:
        if travel.any():
            ahead = self._ahead + travel
            self._ahead = ahead * self._most_ahead / max(float(np.linalg.norm(ahead)), self._most_ahead)
            self.is_moving = True

    def drop_against(self, push: Floats) -> None:
        """Drop the part of the remaining travel, and of the velocity, that goes against this direction."""
        if size_squared := push @ push:
            self._ahead -= push * min(float(self._ahead @ push), 0) / size_squared
            self._velocity -= push * min(float(self._velocity @ push), 0) / size_squared

    def step(self, period_s: float) -> Floats:
        """Return the travel of the next period."""
        self._velocity += (self._ahead / self._lag_s - self._velocity) * min(4 * period_s / self._lag_s, 1)
        travel = self._velocity * min(period_s, self._lag_s)
        self._ahead -= travel
        left = max(np.linalg.norm(self._ahead), np.linalg.norm(self._velocity) * self._lag_s)
        if left < _AT_REST_SHARE * self._most_ahead:
            self.stop()
        return travel
