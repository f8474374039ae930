"""The one state machine between the leaders and the motors. It has no clock and touches no hardware."""

import numpy as np

from goodtake.collect.control.bounds import ToolBounds, overlap
from goodtake.collect.control.health import Health
from goodtake.collect.rigs.interface import FollowerSample, LeaderSample, RigInfo
from goodtake.collect.status import ArmState
from goodtake.errors import RefusedError
from goodtake.robots.kinematics import Box, Floats

ALIGNED_RAD = 0.5
RAMP_S = 3.0
"""The speed limit rises from nothing to all of it in this time."""
PARK_RAD_S = 0.4
JUMP_RAD = 0.5
"""A leader that moves this much more in a tick than its speed limit allows is misread, or was dropped."""
_CAUGHT_UP_RAD = 0.01
_SLACK_RAD = 0.1
_AT_REST_RAD = 0.15
_SETTLE_S = 2.0
_FASTEST_RAD_S = 30.0

ENGAGED = (ArmState.ALIGN, ArmState.RAMP, ArmState.FOLLOW)
_OFF = "The followers are switched off."


class Safety:
    def __init__(self, info: RigInfo, now_mono_ns: int) -> None:
        self.state, self.reason, self.since_mono_ns = ArmState.OFF, _OFF, now_mono_ns
        self.health = Health(info)
        self._info = info
        self._embodiment = embodiment = info.embodiment
        self._is_arm = np.array([not joint.is_gripper for joint in embodiment.joints])
        self._speed_rad_s = np.minimum(embodiment.max_speed_rad_s, _FASTEST_RAD_S)
        self._jump_rad = np.where(self._is_arm, JUMP_RAD, np.inf)
        self._longest_tick_s = 2 / info.control_rate_hz
        unset: Floats = np.zeros(len(self._is_arm))
        self._command_rad = self._goal_rad = self._rest_rad = self._leader_rad = unset
        self._ticked_mono_ns = self._moved_mono_ns = now_mono_ns
        self._task_bounds: Box | None = None
        self._bounds: ToolBounds | None = None

    def obstacle(self, leader: LeaderSample, follower: FollowerSample, now_mono_ns: int) -> str | None:
        """Why the followers may not follow, if they may not."""
        if self.state is ArmState.FAULT:
            return f"{self.reason} Clear the fault first."
        return (
            self.health.of_followers(follower, now_mono_ns)
            or self.health.of_heat(follower)
            or self.health.of_leaders(leader, now_mono_ns)
        )

    def engage(self, leader: LeaderSample, follower: FollowerSample, now_mono_ns: int) -> None:
        """With the motors on, start towards following."""
        if self.state is ArmState.OFF:
            if not np.isfinite(follower.position_rad).all():
                raise RefusedError("The followers give no position.")
            self._command_rad = follower.position_rad.astype(float)
            self._rest_rad = np.array(self._info.rest_rad or self._command_rad)
        self._goal_rad, self._leader_rad = self._command_rad, leader.position_rad.copy()
        self._ticked_mono_ns = now_mono_ns
        self.bound(self._task_bounds)
        self._enter(ArmState.ALIGN, "Comparing leaders and followers.", now_mono_ns)

    def bound(self, task_bounds: Box | None) -> None:
        self._task_bounds = task_bounds
        box = overlap(self._info.workspace or self._embodiment.workspace, task_bounds)
        known = box is not None and self._embodiment.arms
        self._bounds = ToolBounds(self._embodiment, box, self._command_rad) if box and known else None

    def hold(self, reason: str, follower: FollowerSample, now_mono_ns: int) -> None:
        if self.state in (*ENGAGED, ArmState.PARK):
            self._stop(ArmState.HOLD, reason, follower, now_mono_ns)

    def fault(self, reason: str, follower: FollowerSample, now_mono_ns: int) -> None:
        if self.state not in (ArmState.OFF, ArmState.FAULT):
            self._stop(ArmState.FAULT, reason, follower, now_mono_ns)

    def clear(self, follower: FollowerSample, now_mono_ns: int) -> None:
        """With the motors on again, hold. A joint that fell meanwhile is held where it lies."""
        if self.state is ArmState.FAULT:
            fell = np.abs(follower.position_rad - self._command_rad) > _CAUGHT_UP_RAD
            self._command_rad = self._goal_rad = np.where(fell, follower.position_rad, self._command_rad)
            self._enter(ArmState.HOLD, "The fault is cleared.", now_mono_ns)

    def park(self, now_mono_ns: int) -> None:
        if self.state is ArmState.FAULT:
            raise RefusedError(f"{self.reason} Clear the fault, or support the arms and release them.")
        if self.state is not ArmState.OFF:
            self._goal_rad = np.where(self._is_arm, self._rest_rad, self._command_rad)
            self._moved_mono_ns = now_mono_ns
            self._enter(ArmState.PARK, "Moving slowly to the rest pose.", now_mono_ns)

    def switch_off(self, now_mono_ns: int) -> None:
        self._enter(ArmState.OFF, _OFF, now_mono_ns)

    def step(self, leader: LeaderSample, follower: FollowerSample, now_mono_ns: int) -> Floats | None:
        """This tick's command, which is always finite; None when the motors are to be off."""
        if self.state is ArmState.OFF:
            self.reason = self.obstacle(leader, follower, now_mono_ns) or _OFF
            return None
        # A late tick earns no long step.
        tick_s = min((now_mono_ns - self._ticked_mono_ns) / 1e9, self._longest_tick_s)
        self._ticked_mono_ns = now_mono_ns
        most_rad = self._speed_rad_s * tick_s
        if trouble := self.health.of_followers(follower, now_mono_ns):
            self.fault(trouble, follower, now_mono_ns)
        elif self.state in ENGAGED and (trouble := self._distrust(leader, follower, most_rad, now_mono_ns)):
            self.hold(trouble, follower, now_mono_ns)

        if self.state in ENGAGED:
            self._follow(most_rad, now_mono_ns)
        elif self.state is ArmState.PARK:
            if self._approach_rest(follower, tick_s, now_mono_ns):
                self.switch_off(now_mono_ns)
                return None
        else:
            self._command_rad = self._goal_rad.clip(
                self._command_rad - most_rad, self._command_rad + most_rad
            )
        return self._command_rad

    def _distrust(
        self, leader: LeaderSample, follower: FollowerSample, most_rad: Floats, now: int
    ) -> str | None:
        if trouble := self.health.of_leaders(leader, now) or self.health.of_heat(follower):
            return trouble
        jumped = np.abs(leader.position_rad - self._leader_rad) > self._jump_rad + most_rad
        self._leader_rad = leader.position_rad.copy()
        if self.state is not ArmState.ALIGN and jumped.any():
            return f"{self.health.source} {self._embodiment.joints[jumped.argmax()].name} jumped."
        return None

    def _follow(self, most_rad: Floats, now_mono_ns: int) -> None:
        before, lower, upper = self._command_rad, self._embodiment.lower_rad, self._embodiment.upper_rad
        target = np.minimum(np.maximum(self._leader_rad, lower), upper)
        if self.state is ArmState.ALIGN:
            apart = np.abs(target - before) * self._is_arm
            if apart.max() > ALIGNED_RAD:
                name, degrees = self._embodiment.joints[apart.argmax()].name, np.degrees(apart.max())
                source = self.health.source.lower()
                self.reason = f"Bring {source} {name} to its follower: they are {degrees:.0f}° apart."
            else:
                self._enter(ArmState.RAMP, f"Closing on the {self.health.source.lower()}s.", now_mono_ns)
            return
        if self.state is ArmState.RAMP:
            share = (now_mono_ns - self.since_mono_ns) / 1e9 / RAMP_S
            most_rad = most_rad * min(share, 1)
            if share >= 1 or np.abs(target - before).max() < _CAUGHT_UP_RAD:
                self._enter(ArmState.FOLLOW, f"Following the {self.health.source.lower()}s.", now_mono_ns)
        low, high = before - most_rad, before + most_rad
        self._command_rad = np.minimum(np.maximum(target, low), high)
        if self._bounds is not None:
            low, high = np.minimum(np.maximum(lower, low), high), np.maximum(np.minimum(upper, high), low)
            self._command_rad = self._bounds.confine(before, self._command_rad, low, high)

    def _approach_rest(self, follower: FollowerSample, tick_s: float, now_mono_ns: int) -> bool:
        """Every joint arrives at once. True when the arms themselves are there."""
        remaining = self._goal_rad - self._command_rad
        if (time_s := np.max(np.abs(remaining) / np.minimum(self._speed_rad_s, PARK_RAD_S))) > 1e-9:
            self._command_rad = self._command_rad + remaining * min(1, tick_s / time_s)
            self._moved_mono_ns = now_mono_ns
            return False
        apart = np.abs(follower.position_rad - self._goal_rad) * self._is_arm
        if apart.max() > _AT_REST_RAD and now_mono_ns - self._moved_mono_ns > _SETTLE_S * 1e9:
            name = self._embodiment.joints[apart.argmax()].name
            self.hold(f"Follower {name} did not reach its rest pose. Is it blocked?", follower, now_mono_ns)
        return bool(apart.max() <= _AT_REST_RAD)

    def _stop(self, state: ArmState, reason: str, follower: FollowerSample, now_mono_ns: int) -> None:
        # A follower that lags, or is blocked, must not carry on to its last target. Grippers keep their grip.
        position = follower.position_rad
        near = np.fmin(np.fmax(self._command_rad, position - _SLACK_RAD), position + _SLACK_RAD)
        self._goal_rad = np.where(self._is_arm & np.isfinite(near), near, self._command_rad)
        self._enter(state, reason, now_mono_ns)

    def _enter(self, state: ArmState, reason: str, now_mono_ns: int) -> None:
        self.state, self.reason, self.since_mono_ns = state, reason, now_mono_ns
