"""Decides how much of the followers' external torque the leaders may exert, and fades it out in doubt."""

import numpy as np

from goodtake.rigs.interface import FollowerSample, LeaderSample, RigInfo
from goodtake.robots.kinematics import Floats

_WEIGHT_ERROR_SHARE = 0.2
"""How wrong a follower's masses may be. Feeding that share of its weight back would move a leader."""
_FADE_IN_S, _FADE_OUT_S = 1.0, 0.1
_MAX_AGE_S = 0.04
"""The oldest reading that feedback is computed from, and so also the longest gap between two ticks."""
_MAX_MEAN_PERIOD_S = 0.0125
"""The longest mean time between ticks for which the leaders' damping is enough."""
_MEAN_PERIOD_TICKS = 10
_PAUSE_AFTER_LATE_S, _PAUSE_AFTER_OSCILLATION_S = 1.0, 3.0
_SWINGS = 6
"""How many quick swings in a row are an oscillation."""
_MAX_SWING_S = 0.4
_MIN_SWING_RAD, _MIN_GRIPPER_SWING_SHARE = 0.02, 0.04
"""The least travel that counts as a swing. A gripper's is a share of its range."""


class FeedbackFader:
    """Scales the torque that is fed back, from 0 to 1. Call `faded` on every tick."""

    def __init__(self, info: RigInfo) -> None:
        self.warning: str | None = None
        """Why feedback has faded although the arms follow, if it has."""
        self._share = 0.0
        self._names = [joint.name for joint in info.embodiment.joints]
        self._swings = [
            _SwingCounter(
                _MIN_GRIPPER_SWING_SHARE * (joint.upper_rad - joint.lower_rad)
                if joint.is_gripper
                else _MIN_SWING_RAD
            )
            for joint in info.embodiment.joints
        ]
        self._mean_period_s = 1 / info.control_rate_hz
        self._ticked_s: float | None = None
        self._paused_until_s = 0.0

    def faded(
        self, external_nm: Floats, leader: LeaderSample, follower: FollowerSample, now_mono_ns: int
    ) -> Floats:
        """Return the world's torque on the followers, as far as the leaders may pass it on.

        `external_nm` is the estimate, which has the motors' sign and so the opposite one.
        """
        now_s = now_mono_ns / 1e9
        tick_s, self._ticked_s = now_s - (self._ticked_s or now_s), now_s
        self._mean_period_s += (min(tick_s, _MAX_AGE_S) - self._mean_period_s) / _MEAN_PERIOD_TICKS
        age_s = now_s - min(leader.captured_mono_ns, int(follower.captured_mono_ns.min())) / 1e9
        if max(age_s, tick_s) > _MAX_AGE_S or self._mean_period_s > _MAX_MEAN_PERIOD_S:
            self._pause(now_s + _PAUSE_AFTER_LATE_S, "the control loop or a bus runs late")
        for name, swings, angle_rad in zip(
            self._names, self._swings, leader.position_rad.tolist(), strict=True
        ):
            if swings.count(angle_rad, now_s) >= _SWINGS:
                self._pause(now_s + _PAUSE_AFTER_OSCILLATION_S, f"leader {name} oscillates")
        if now_s < self._paused_until_s:
            self._share = max(self._share - tick_s / _FADE_OUT_S, 0.0)
        elif self._share < 1:
            self._share = min(self._share + tick_s / _FADE_IN_S, 1.0)
        else:
            self.warning = None
        doubt_nm = _WEIGHT_ERROR_SHARE * np.abs(follower.torque_nm - external_nm)
        felt_nm = self._share * (np.minimum(np.maximum(external_nm, -doubt_nm), doubt_nm) - external_nm)
        return np.where(np.isfinite(felt_nm), felt_nm, 0.0)

    def switch_off(self) -> None:
        """Note that the followers do not follow the leaders. Feedback fades in when they next do."""
        self._share, self._ticked_s, self.warning = 0.0, None, None

    def _pause(self, until_s: float, why: str) -> None:
        if until_s >= self._paused_until_s:
            self._paused_until_s, self.warning = until_s, f"Force feedback has faded out: {why}."


class _SwingCounter:
    """Counts one joint's quick changes of direction in a row."""

    def __init__(self, min_swing_rad: float) -> None:
        self._min_swing_rad = min_swing_rad
        self._direction, self._furthest_rad = 1.0, 0.0
        self._turned_s = -np.inf
        self._swings = 0

    def count(self, angle_rad: float, now_s: float) -> int:
        if now_s - self._turned_s > _MAX_SWING_S:
            self._swings = 0
        onward_rad = (angle_rad - self._furthest_rad) * self._direction
        if onward_rad > 0:
            self._furthest_rad = angle_rad
        elif onward_rad < -self._min_swing_rad:
            self._direction, self._furthest_rad, self._turned_s = -self._direction, angle_rad, now_s
            self._swings += 1
        return self._swings
