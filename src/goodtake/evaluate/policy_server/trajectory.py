"""Joins a policy's chunks of actions into one trajectory in time, by blending each into the one before."""

import numpy as np

from goodtake.collect.control.policy_targets import POLICY_TIMEOUT_S
from goodtake.collect.control.safety import JUMP_RAD
from goodtake.evaluate.policy_server.errors import BadActionsError
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats

MAX_CHUNK_S = POLICY_TIMEOUT_S
"""How much of a chunk is used, so that a frozen server drives the arms no longer than a silent policy may."""
BLEND_S = 0.5
"""The longest time over which one chunk gives way to the next. A shorter overlap is used whole."""


class BlendedTrajectory:
    """The joint targets that are planned from now on. All times are seconds on one clock.

    It begins by standing still for MAX_CHUNK_S, in which the first chunk has to come.
    """

    def __init__(self, embodiment: Embodiment, period_s: float, pose_rad: Floats, now_s: float) -> None:
        self._embodiment, self._period_s = embodiment, period_s
        self._times_s: Floats = np.array([now_s, now_s + MAX_CHUNK_S])
        self._rows_rad: Floats = np.array([pose_rad, pose_rad])
        self._jumps: list[tuple[float, str]] = []
        """When each jump in the plan begins, and a sentence about it."""

    @property
    def end_s(self) -> float:
        """The time of the last planned target."""
        return float(self._times_s[-1])

    def target_rad(self, at_s: float) -> Floats:
        """Return the target at a time. Raises BadActionsError if the way there has a jump."""
        for begins_s, sentence in self._jumps:
            if at_s > begins_s:
                raise BadActionsError(sentence)
        return _interpolated(self._times_s, self._rows_rad, at_s)

    def add(self, chunk_rad: Floats, first_row_s: float, now_s: float) -> None:
        """Blend into a chunk [rows, joints], whose rows are one period apart. Past rows are dropped."""
        chunk_rad = chunk_rad[: round(chunk_duration_s(chunk_rad, self._period_s) / self._period_s) + 1]
        chunk_times_s = first_row_s + self._period_s * np.arange(len(chunk_rad))
        if chunk_times_s[-1] <= now_s:
            return
        times_s = np.array([now_s, *chunk_times_s[chunk_times_s > now_s]])
        old_rad = _interpolated(self._times_s, self._rows_rad, times_s)
        new_rad = _interpolated(chunk_times_s, chunk_rad, times_s)
        overlap_s = min(self.end_s, times_s[-1]) - now_s
        share = np.clip((times_s - now_s) / np.clip(overlap_s, self._period_s, BLEND_S), 0, 1)[:, None]
        weight = share**2 * (3 - 2 * share)  # Smoothstep, so that the velocity has no step either.
        self._times_s, self._rows_rad = times_s, old_rad + weight * (new_rad - old_rad)
        # The old chunk's jumps still count for as long as it is part of the blend.
        self._jumps = [jump for jump in self._jumps if jump[0] < now_s + BLEND_S]
        self._jumps += self._jumps_in(np.vstack([old_rad[0], new_rad]), np.array([now_s, *times_s]))

    def _jumps_in(self, rows_rad: Floats, times_s: Floats) -> list[tuple[float, str]]:
        """Find the steps that the control loop would take for jumps, if no blending hid them."""
        joints, steps_rad = self._embodiment.joints, np.abs(np.diff(rows_rad, axis=0))
        limit_rad = JUMP_RAD + self._embodiment.max_speed_rad_s * self._period_s
        is_jump = (steps_rad > limit_rad) & [not joint.is_gripper for joint in joints]
        return [
            (
                times_s[row],
                f"The policy's target for {joints[at].name} jumped by {steps_rad[row, at]:.2g} rad.",
            )
            for row, at in np.argwhere(is_jump)
        ]


def chunk_duration_s(chunk_rad: Floats, period_s: float) -> float:
    """Return the time from a chunk's first row to the last one that is used."""
    return min(len(chunk_rad) - 1, int(MAX_CHUNK_S / period_s)) * period_s


def _interpolated(times_s: Floats, rows_rad: Floats, at_s: Floats | float) -> Floats:
    """Interpolate rows linearly to other times. Before the first row and after the last, those are kept."""
    return np.stack([np.interp(at_s, times_s, column) for column in rows_rad.T], axis=-1)
