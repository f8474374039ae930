"""The safety state machine that turns the leader arms' joint positions into follower motor commands.

Its states are OFF (motors off), ALIGN (waiting until the leaders are near the followers), RAMP (the speed
limit rises from zero), FOLLOW (teleoperation), HOLD (keeping the pose), PARK (moving to the rest pose),
APPROACH (moving along a planned path to a pose) and FAULT (stopped until a person clears it). It reads no
clock and touches no hardware.
"""

from collections import deque
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.collect.control.approach import SLOW_RAD_S, Approach, JointPath
from goodtake.collect.control.clearance import ClearanceGuard
from goodtake.collect.control.guards import BlockageGuards
from goodtake.collect.control.tool_bounds import ToolBounds, overlap
from goodtake.collect.status import ARRIVED, PLANNED_HOLD, ArmState, StopEvent
from goodtake.rigs.health import HealthMonitor
from goodtake.rigs.interface import FollowerSample, LeaderSample, RigInfo
from goodtake.rigs.limits import LimitsInForce
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.robots.kinematics import Box, Floats

ALIGNED_RAD = 0.5
"""How near every leader joint must be to its follower before the followers start to move."""
RAMP_S = 3.0
"""The time in which the speed limit rises from nothing to its full value after aligning."""
PARK_RAD_S = SLOW_RAD_S
"""The top speed of parking and of backing off."""
JUMP_RAD = 0.5
"""How much further than its speed limit allows a leader may move in a tick.

One that moves more is misread, or was dropped.
"""
_CAUGHT_UP_RAD = 0.01
"""The distance within which a joint counts as being at its target."""
_MAX_HOLD_ERROR_RAD = 0.1
"""How far from the measured pose a hold may leave the command. It allows for a loaded joint's sag."""
_AT_REST_RAD = 0.15
"""How near its rest pose every joint must be before the motors are switched off."""
_SETTLE_S = 2.0
"""How long the followers get to reach the rest pose after their command has."""
_DWELL_S = 0.3
"""How long the followers get to stop trailing their command at the end of a path."""
_MAX_STEP_PERIODS = 2
"""The most control periods' worth of motion that one late tick may make up for."""
_ARRIVED_S = 1e-9
"""A remaining time of travel below this is only rounding error."""
_MAX_SPEED_RAD_S = 30.0
"""The speed limit of a joint whose own is higher or infinite."""

ENGAGED = (ArmState.ALIGN, ArmState.RAMP, ArmState.FOLLOW)
_DRIVEN = (*ENGAGED, ArmState.PARK, ArmState.APPROACH)
_OFF = "The followers are switched off."


class SafetyStateMachine:
    """Computes each control tick's joint position command from the arms' readings and the safety state."""

    def __init__(self, info: RigInfo, now_mono_ns: int) -> None:
        self.state, self.reason, self.since_mono_ns = ArmState.OFF, _OFF, now_mono_ns
        self.trouble: StopReason | None = None
        """Why the arms are in HOLD or FAULT. In OFF, what would keep them from being engaged."""
        self.stops: deque[StopEvent] = deque()
        """The holds and faults that the control loop has yet to collect for the incident log."""
        self.health = HealthMonitor(info)
        self._info = info
        self._embodiment = embodiment = info.embodiment
        self._limits = limits = LimitsInForce(embodiment, info.limits)
        self._guards = BlockageGuards(embodiment, limits)
        self._is_arm = ~limits.is_gripper
        self._speed_rad_s = np.minimum(limits.max_speed_rad_s, _MAX_SPEED_RAD_S)
        self._jump_rad = np.where(self._is_arm, JUMP_RAD, np.inf)
        self._longest_tick_s = _MAX_STEP_PERIODS / info.control_rate_hz
        unset: Floats = np.zeros(len(self._is_arm))
        self._command_rad = self._goal_rad = self._leader_rad = unset
        self._rest_rad: Floats | None = None
        self._backed_off = np.zeros(len(unset), dtype=bool)
        self._tripped_joints: set[str | None] = set()
        self._ticked_mono_ns = self._moved_mono_ns = now_mono_ns
        self._task_bounds: Box | None = None
        self.tool_box: Box | None = None
        """The box that the tools are kept inside: the rig's workspace, narrowed by the task's bounds."""
        self._bounds: ToolBounds | None = None
        self._approach: Approach | None = None
        self._clearance = self._guard_clearance()

    @property
    def warnings(self) -> tuple[str, ...]:
        """A sentence for the operator while the followers are kept from something that they would touch."""
        stopped_by = self._clearance.stopped_by if self.state in ENGAGED else None
        return (f"The followers stop short: {stopped_by}.",) if stopped_by else ()

    @property
    def is_commanding(self) -> bool:
        """True if the motors are meant to be on. They are not after a switch-off, even one that failed."""
        failed_to_switch_off = self.trouble is not None and self.trouble.cause is StopCause.SWITCH_OFF_FAILED
        return self.state is not ArmState.OFF and not failed_to_switch_off

    def held_rad(self, follower: FollowerSample) -> Floats:
        """Return the pose that the followers keep in a hold, and in any other state their position."""
        return self._goal_rad if self.state is ArmState.HOLD else follower.position_rad

    def reason_not_to_engage(
        self, leader: LeaderSample | None, follower: FollowerSample, now_mono_ns: int
    ) -> StopReason | None:
        """Return why the followers may not follow, or with no leader why they may not move at all."""
        if self.state is ArmState.FAULT and self.trouble:
            advice = " Clear the fault first." if self.is_commanding else ""
            return replace(self.trouble, reason=f"{self.reason}{advice}")
        return (
            self.health.follower_problem(follower, now_mono_ns)
            or self.health.overheating(follower)
            or (self.health.leader_problem(leader, now_mono_ns) if leader else None)
            or next(iter(self._guards.sustained_torque(follower)), None)
        )

    def engage(self, leader: LeaderSample, now_mono_ns: int) -> None:
        """Enter ALIGN, the first step towards following the leaders. The motors must be on."""
        self._goal_rad, self._leader_rad = self._command_rad, leader.position_rad.copy()
        self._ticked_mono_ns = now_mono_ns
        self.bound(self._task_bounds)
        self._clearance = self._guard_clearance()
        self._enter(ArmState.ALIGN, "Comparing leaders and followers.", now_mono_ns)

    def switch_on(self, follower: FollowerSample, now_mono_ns: int, *, found_on: bool) -> None:
        """Note that the motors have just been enabled, and hold the pose that they are in.

        `found_on` means that some motors were powered already. The arms may then be in mid-air, so their
        present pose is not used as the rest pose.
        """
        self._command_rad = self._goal_rad = follower.position_rad.astype(float)
        # Limp arms rest on something. Arms that were found on may be in mid-air.
        found_rad = None if found_on else self._command_rad
        self._rest_rad = np.array(self._info.rest_rad) if self._info.rest_rad else found_rad
        self._ticked_mono_ns = now_mono_ns
        self._enter_for(ArmState.HOLD, PLANNED_HOLD, now_mono_ns)

    def approach(self, path: JointPath, now_mono_ns: int) -> None:
        """Start moving along a path from a hold. Raises RefusedError unless it begins at the held pose."""
        self._approach = Approach(self._info, self._limits, path, self._command_rad)
        self._moved_mono_ns = now_mono_ns
        self._enter(ArmState.APPROACH, "Moving slowly to the start pose.", now_mono_ns)

    def bound(self, task_bounds: Box | None) -> None:
        """Confine each end effector to a task's Cartesian box, as well as to the rig's workspace limits.

        None leaves only the rig's limits.
        """
        self._task_bounds = task_bounds
        self.tool_box = box = overlap(self._info.workspace or self._embodiment.workspace, task_bounds)
        known = box is not None and self._embodiment.arms
        self._bounds = ToolBounds(self._embodiment, box, self._command_rad) if box and known else None

    def hold(self, trouble: StopReason, follower: FollowerSample, now_mono_ns: int) -> None:
        """Stop where the followers are, if they are following or on their way somewhere."""
        if self.state in _DRIVEN:
            self._stop(ArmState.HOLD, trouble, follower, now_mono_ns)

    def fault(self, trouble: StopReason, follower: FollowerSample, now_mono_ns: int) -> None:
        """Latch a fault, unless the arms are off or have one already."""
        if self.state not in (ArmState.OFF, ArmState.FAULT):
            self._stop(ArmState.FAULT, trouble, follower, now_mono_ns)

    def hold_where_fallen(self, follower: FollowerSample, stayed_on: Collection[int]) -> None:
        """Command each joint that fell in a motor fault to stay where it is, so it does not jump back.

        Call it after re-enabling the motors that tripped (switched themselves off). The motors that
        `stayed_on` keep their commands, so that a gripper keeps its grip.
        """
        fell = np.abs(follower.position_rad - self._command_rad) > _CAUGHT_UP_RAD
        fell[list(stayed_on)] = False
        self._command_rad = self._goal_rad = np.where(fell, follower.position_rad, self._command_rad)
        self._guards.reset()

    def clear(self, now_mono_ns: int) -> None:
        """Go from a fault to holding."""
        if self.state is ArmState.FAULT:
            self._enter(ArmState.HOLD, "The fault is cleared.", now_mono_ns)

    def park(self, follower: FollowerSample, now_mono_ns: int) -> None:
        """Start moving to the rest pose. Raises RefusedError with a fault, an overload or no known
        rest pose.
        """
        if self.state is ArmState.OFF:
            return
        release = "support the arms and release them."
        if self.state is ArmState.FAULT:
            raise RefusedError(
                self.reason + (f" Clear the fault, or {release}" if self.is_commanding else "")
            )
        if self._rest_rad is None:
            raise RefusedError(
                "The followers were on already when they were engaged, so their rest pose is not known. "
                f"Lead them to rest, then {release}"
            )
        if overloaded := self._guards.sustained_torque(follower):
            raise RefusedError(
                f"Follower {overloaded[0].joint} is overloaded. Take its load off, or {release}"
            )
        self._goal_rad = np.where(self._is_arm, self._rest_rad, self._command_rad)
        self._moved_mono_ns, self._clearance = now_mono_ns, self._guard_clearance()
        self._enter(ArmState.PARK, "Moving slowly to the rest pose.", now_mono_ns)

    def switch_off(self, now_mono_ns: int) -> None:
        """Note that the motors are off."""
        self._guards.reset()
        self._enter(ArmState.OFF, _OFF, now_mono_ns)

    def fail_to_switch_off(self, reason: str, now_mono_ns: int) -> None:
        """Latch a fault in which no commands are sent, so that a motor that is still on can time out."""
        self._enter_for(ArmState.FAULT, StopReason(StopCause.SWITCH_OFF_FAILED, reason), now_mono_ns)

    def step(self, leader: LeaderSample, follower: FollowerSample, now_mono_ns: int) -> Floats | None:
        """Return this tick's command, which is always finite, or None when the motors are to be off."""
        command_rad = self._step_while_on(leader, follower, now_mono_ns) if self.is_commanding else None
        if self.state is ArmState.OFF:
            self.trouble = self.reason_not_to_engage(leader, follower, now_mono_ns)
            self.reason = self.trouble.reason if self.trouble else _OFF
        if follower.faults or self._tripped_joints:
            self._note_trips(follower, now_mono_ns)
        return command_rad

    def _step_while_on(
        self, leader: LeaderSample, follower: FollowerSample, now_mono_ns: int
    ) -> Floats | None:
        # A late tick earns no long step, but counts in full towards a guard's time.
        elapsed_s, self._ticked_mono_ns = (now_mono_ns - self._ticked_mono_ns) / 1e9, now_mono_ns
        tick_s = min(elapsed_s, self._longest_tick_s)
        max_step_rad = self._speed_rad_s * tick_s
        self._guards.watch(self._command_rad, follower, elapsed_s, now_mono_ns)
        if trouble := self.health.follower_problem(follower, now_mono_ns):
            self.fault(trouble, follower, now_mono_ns)
        self._relieve_blocked_arms(follower, now_mono_ns)
        if self.state in ENGAGED and (
            trouble := self._reason_to_hold(leader, follower, max_step_rad, now_mono_ns)
        ):
            self.hold(trouble, follower, now_mono_ns)

        if self.state in ENGAGED:
            self._follow(max_step_rad, now_mono_ns)
        elif self.state is ArmState.PARK:
            if self._approach_rest(follower, tick_s, now_mono_ns):
                self.switch_off(now_mono_ns)
                return None
        elif self.state is ArmState.APPROACH and self._approach:
            if trouble := self._step_along(self._approach, follower, tick_s, now_mono_ns):
                self.hold(trouble, follower, now_mono_ns)
        else:
            max_step_rad = np.where(
                self._backed_off, np.minimum(max_step_rad, PARK_RAD_S * tick_s), max_step_rad
            )
            self._command_rad = self._goal_rad.clip(
                self._command_rad - max_step_rad, self._command_rad + max_step_rad
            )
        return self._command_rad

    def _relieve_blocked_arms(self, follower: FollowerSample, now_mono_ns: int) -> None:
        """Hold if a guard trips, and take the blocked arm's command back to where the arm is.

        Arms that hold already are watched for torque too. Each arm is relieved only once in a hold, or one
        whose torque comes from a heavy load would sink step by step.
        """
        troubles = self._guards.sustained_torque(follower)
        if self.state in _DRIVEN and (lagging := self._guards.following_error()):
            troubles.append(lagging)
        for trouble in troubles:
            arm = self._guards.arm_of(trouble.joint) & np.isfinite(follower.position_rad) & ~self._backed_off
            if not arm.any():
                continue
            if self.state is ArmState.FAULT:
                self.stops.append(StopEvent(trouble, self.state, now_mono_ns))
            else:
                self._stop(ArmState.HOLD, trouble, follower, now_mono_ns)
            backed_off_rad = self._guards.backed_off_rad(self._command_rad, follower)
            self._goal_rad = np.where(arm, backed_off_rad, self._goal_rad)
            self._command_rad = np.where(arm, follower.position_rad, self._command_rad)
            self._backed_off |= arm

    def _note_trips(self, follower: FollowerSample, now_mono_ns: int) -> None:
        """Log each motor's trip once, also while the arms are off or have another fault already."""
        trips = self.health.motor_faults(follower)
        logged = self._tripped_joints | {
            stop.trouble.joint for stop in self.stops if stop.trouble.cause is StopCause.MOTOR_FAULT
        }
        self.stops.extend(
            StopEvent(trip, self.state, now_mono_ns) for trip in trips if trip.joint not in logged
        )
        self._tripped_joints = {trip.joint for trip in trips}

    def _reason_to_hold(
        self, leader: LeaderSample, follower: FollowerSample, max_step_rad: Floats, now: int
    ) -> StopReason | None:
        if trouble := self.health.leader_problem(leader, now) or self.health.overheating(follower):
            return trouble
        jumped = np.abs(leader.position_rad - self._leader_rad) > self._jump_rad + max_step_rad
        self._leader_rad = leader.position_rad.copy()
        if self.state is not ArmState.ALIGN and jumped.any():
            return self.health.jump_reason(int(jumped.argmax()))
        return None

    def _follow(self, max_step_rad: Floats, now_mono_ns: int) -> None:
        # A joint that starts outside the rig's narrower range is not pulled in, and cannot go further out.
        before = self._command_rad
        lower = np.maximum(np.minimum(self._limits.lower_rad, before), self._embodiment.lower_rad)
        upper = np.minimum(np.maximum(self._limits.upper_rad, before), self._embodiment.upper_rad)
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
            max_step_rad = max_step_rad * min(share, 1)
            if share >= 1 or np.abs(target - before).max() < _CAUGHT_UP_RAD:
                self._enter(ArmState.FOLLOW, f"Following the {self.health.source.lower()}s.", now_mono_ns)
        low, high = before - max_step_rad, before + max_step_rad
        wanted = np.minimum(np.maximum(target, low), high)
        low, high = np.minimum(np.maximum(lower, low), high), np.maximum(np.minimum(upper, high), low)
        self._command_rad = self._clearance.confine(before, wanted, low, high)
        if self._bounds is not None:
            inside = self._bounds.confine(before, self._command_rad, low, high)
            self._command_rad = self._clearance.unless_too_near(before, inside)

    def _guard_clearance(self) -> ClearanceGuard:
        """Return a guard that starts from the present command. A task's bounds say nothing of the table."""
        workspace = self._info.workspace or self._embodiment.workspace
        return ClearanceGuard(self._embodiment, workspace, self._info.keeps_arms_apart, self._command_rad)

    def _approach_rest(self, follower: FollowerSample, tick_s: float, now_mono_ns: int) -> bool:
        """Step towards the rest pose so that all joints arrive together. True once the arms are there."""
        remaining = self._goal_rad - self._command_rad
        if (time_s := np.max(np.abs(remaining) / np.minimum(self._speed_rad_s, PARK_RAD_S))) > _ARRIVED_S:
            next_rad = self._command_rad + remaining * min(1, tick_s / time_s)
            if self._clearance.arms_meet_in(next_rad):
                reason = "The arms would touch each other on their way to rest. Lead them apart, then park."
                self.hold(StopReason(StopCause.REST_NOT_REACHED, reason), follower, now_mono_ns)
            else:
                self._command_rad, self._moved_mono_ns = next_rad, now_mono_ns
            return False
        apart = np.abs(follower.position_rad - self._goal_rad) * self._is_arm
        if apart.max() > _AT_REST_RAD and now_mono_ns - self._moved_mono_ns > _SETTLE_S * 1e9:
            name = self._embodiment.joints[apart.argmax()].name
            reason = f"Follower {name} did not reach its rest pose. Is it blocked?"
            self.hold(StopReason(StopCause.REST_NOT_REACHED, reason, name), follower, now_mono_ns)
        return bool(apart.max() <= _AT_REST_RAD)

    def _step_along(
        self, approach: Approach, follower: FollowerSample, tick_s: float, now_mono_ns: int
    ) -> StopReason | None:
        """Take a step along the path, and return the reason to hold if there is one, such as its end."""
        if trouble := self.health.overheating(follower):
            return trouble
        if not approach.is_done:
            next_rad = approach.next_rad(self._command_rad, tick_s)
            if obstacle := approach.guard.obstacle_in(next_rad):
                return StopReason(StopCause.POSE_NOT_REACHED, f"The move was stopped: {obstacle}.")
            self._command_rad, self._moved_mono_ns = next_rad, now_mono_ns
            return None
        waited_s = (now_mono_ns - self._moved_mono_ns) / 1e9
        apart = np.abs(follower.position_rad - self._command_rad) * self._is_arm
        if apart.max() <= _AT_REST_RAD:
            return ARRIVED if waited_s >= _DWELL_S else None
        name = self._embodiment.joints[apart.argmax()].name
        reason = f"Follower {name} did not reach the start pose. Is it blocked?"
        return StopReason(StopCause.POSE_NOT_REACHED, reason, name) if waited_s > _SETTLE_S else None

    def _stop(self, state: ArmState, trouble: StopReason, follower: FollowerSample, now_mono_ns: int) -> None:
        # A follower that lags, or is blocked, must not carry on to its last target. Grippers keep their grip.
        if self.state in _DRIVEN:
            position = follower.position_rad
            near = np.fmin(
                np.fmax(self._command_rad, position - _MAX_HOLD_ERROR_RAD), position + _MAX_HOLD_ERROR_RAD
            )
            self._goal_rad = np.where(self._is_arm & np.isfinite(near), near, self._command_rad)
        self._enter_for(state, trouble, now_mono_ns)

    def _enter_for(self, state: ArmState, trouble: StopReason, now_mono_ns: int) -> None:
        self._enter(state, trouble.reason, now_mono_ns)
        self.trouble = trouble
        if trouble.cause is not StopCause.PLANNED:
            self.stops.append(StopEvent(trouble, state, now_mono_ns))

    def _enter(self, state: ArmState, reason: str, now_mono_ns: int) -> None:
        self.state, self.reason, self.since_mono_ns, self.trouble = state, reason, now_mono_ns, None
        if state in _DRIVEN:
            self._backed_off[:] = False
