"""The control loop's tick: read the arms, apply the safety rules, send a command and log it.

It is the same on a real rig and on a simulated one.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.control.approach import JointPath
from goodtake.collect.control.clutch import LeaderOffset
from goodtake.collect.control.feedback import FeedbackFader
from goodtake.collect.control.leader_power import PoweredLeaders
from goodtake.collect.control.policy_targets import POLICY_TIMEOUT_S, PolicyTarget, TargetInterpolator
from goodtake.collect.control.safety import ENGAGED, SafetyStateMachine
from goodtake.collect.status import OPERATORS_HOLD, ArmsStatus, ArmState, StopEvent
from goodtake.episodes.take_files import tick_record
from goodtake.rigs.composed_arms import ComposedArms
from goodtake.rigs.interface import Arms, LeaderSample, RigInfo
from goodtake.rigs.leaders.jog.interface import Jogging, KeyCommand
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.robots.external_torque import ExternalTorqueModel
from goodtake.robots.kinematics import Box, Floats

INCIDENT_HISTORY_S = 5.0
"""How much of the joint log is kept with each hold or fault."""
_MAX_UNCOLLECTED_STOPS = 50
"""How many holds and faults are kept while no station is attached to collect them."""


class ArmRequest(StrEnum):
    """What a station can ask of the control loop."""

    ENGAGE = "engage"
    RELEASE_CLUTCH = "release_clutch"
    HOLD = "hold"
    PARK = "park"
    GO_TO = "go_to"
    RELEASE = "release"
    CLEAR_FAULT = "clear_fault"
    BOUND = "bound"
    STEER = "steer"
    POWER_LEADERS = "power_leaders"
    PRESS_KEY = "press_key"


type Detail = Box | JointPath | PolicyTarget | KeyCommand | StopReason | None
"""The argument of a BOUND, GO_TO, PRESS_KEY, STEER or HOLD request.

None lifts the bounds, or gives the arms back to the leaders.
"""


class ControlLoop:
    """Drives connected arms one tick at a time, and carries out requests between ticks. Use it from one
    thread.
    """

    def __init__(self, info: RigInfo, arms: Arms, clock: Callable[[], int]) -> None:
        self._arms, self._clock, self._embodiment = arms, clock, info.embodiment
        self._policy: TargetInterpolator | None = None
        self._offset: LeaderOffset | None = None
        """The leaders' joint offset, from a release of the clutch until the next ordinary engage."""
        self._record = np.zeros(1, tick_record(len(info.embodiment.joints), info.leaders_have_torque))
        self._records_torques = info.leaders_have_torque
        self._composed = composed = arms if isinstance(arms, ComposedArms) else None
        self._leaders = PoweredLeaders(composed.leader_motors if composed else ())
        self._fader = FeedbackFader(info) if composed and composed.gives_feedback else None
        self._jog: Jogging | None = getattr(arms, "jog_leader", None)
        self._no_torque_nm: Floats = np.zeros(len(info.embodiment.joints))
        self._external = ExternalTorqueModel(info.embodiment)
        self._seen_since_mono_ns = 0
        self._ticks_mono_ns: deque[int] = deque(maxlen=max(2, round(info.control_rate_hz)))
        self._recent_records: deque[bytes] = deque(maxlen=round(INCIDENT_HISTORY_S * info.control_rate_hz))
        self._stops: deque[tuple[StopEvent, bytes]] = deque(maxlen=_MAX_UNCOLLECTED_STOPS)
        self._safety = SafetyStateMachine(info, self._read())

    @property
    def state(self) -> ArmState:
        return self._safety.state

    @property
    def since_mono_ns(self) -> int:
        """When the state was last entered. It also changes when one hold gives way to another."""
        return self._safety.since_mono_ns

    @property
    def is_commanding(self) -> bool:
        """True if the motors are meant to be on."""
        return self._safety.is_commanding

    @property
    def leaders_are_on(self) -> bool:
        """True if a powered leader's motors are meant to be on."""
        return self._leaders.are_on

    @property
    def silent_for_s(self) -> float:
        """The time since any motor answered."""
        return self._safety.health.silent_for_s(self._follower, self._clock())

    def tick(self, due_mono_ns: int) -> bytes:
        """Run one control tick, and return its record for the joint log."""
        # Drivers promise not to raise. If one does, the other motors must still be told to hold.
        try:
            self._read()
        except Exception as error:
            self.fault(f"The arms' driver failed to read: {error!r}.")
        now = self._clock()
        if self._policy is not None and now - self._policy.heard_mono_ns > POLICY_TIMEOUT_S * 1e9:
            silence = StopReason(
                StopCause.POLICY_FAILED, f"The policy sent no target for {POLICY_TIMEOUT_S:.0f} s."
            )
            self._change_source(None, silence)
        leader, follower, was_on = self._target_sample(now), self._follower, self.is_commanding
        command = self._safety.step(leader, follower, now)
        try:
            if command is not None:
                self._arms.command(command)
            elif was_on:
                self._switch_off()
            self._tell_jog_leader(command)
        except Exception as error:
            self.fault(f"The arms' driver failed to send: {error!r}.")
        external_nm = self._no_torque_nm
        if self._fader or self._records_torques:
            external_nm = self._external.estimate_nm(follower.position_rad, follower.torque_nm)
        self._drive_leaders(external_nm, now)
        self._ticks_mono_ns.append(now)
        leader_nm = self._no_torque_nm if self._leader.torque_nm is None else self._leader.torque_nm
        self._record[0] = (
            now,
            due_mono_ns,
            leader.captured_mono_ns,
            follower.lost_replies,
            follower.captured_mono_ns,
            leader.position_rad,
            follower.position_rad if command is None else command,
            follower.position_rad,
            follower.velocity_rad_s,
            follower.torque_nm,
            *((leader_nm, external_nm) if self._records_torques else ()),
        )
        self._recent_records.append(record := self._record.tobytes())
        self._keep_stops()
        return record

    def collect_stops(self) -> list[tuple[StopEvent, bytes]]:
        """Return the holds and faults since the last call, each with the tick records that led up to it."""
        self._keep_stops()
        stops = list(self._stops)
        self._stops.clear()
        return stops

    def request(self, request: ArmRequest, detail: Detail = None) -> None:
        """Carry out a station's request, such as to engage, hold or park.

        Raises GoodtakeError if it cannot be done. Only a failed release has then changed anything, or a
        move to a pose that has switched the followers on, which then hold.
        """
        match request:
            case ArmRequest.ENGAGE:
                self._engage()
            case ArmRequest.RELEASE_CLUTCH:
                self._release_clutch()
            case ArmRequest.HOLD:
                self.hold(detail if isinstance(detail, StopReason) else OPERATORS_HOLD)
            case ArmRequest.PARK:
                self._safety.park(self._follower, self._clock())
                self._leaders.lower()
            case ArmRequest.GO_TO if isinstance(detail, JointPath):
                self._go_to(detail)
            case ArmRequest.RELEASE:
                self._leaders.lower()
                if not self._switch_off() or not self._note_left_on(self._leaders.retry_switch_off()):
                    raise GoodtakeError(self._safety.reason)
            case ArmRequest.CLEAR_FAULT:
                self._clear_fault()
            case ArmRequest.BOUND:
                self._safety.bound(detail if isinstance(detail, Box) else None)
            case ArmRequest.STEER:
                self._steer(detail if isinstance(detail, PolicyTarget) else None)
            case ArmRequest.POWER_LEADERS:
                self._power_leaders()
            case ArmRequest.PRESS_KEY if self._jog and isinstance(detail, KeyCommand):
                self._jog.press(detail)

    def lower_leaders(self, trouble: StopReason | None = None) -> None:
        """Have powered leaders damp and give their weight back, as when nobody watches them.

        Trouble that finds the followers off stops nothing else, so it is logged here.
        """
        if trouble is None or self.state is not ArmState.OFF:
            self._leaders.lower()
        elif self._leaders.lower_for(trouble):
            self._log_once(trouble)

    def hold(self, trouble: StopReason) -> None:
        """Hold the arms for this reason, if they are following or on their way somewhere."""
        self._safety.hold(trouble, self._follower, self._clock())

    def fault(self, reason: str) -> None:
        """Latch a fault for an error in the arms' driver."""
        self._safety.fault(StopReason(StopCause.DRIVER_FAILED, reason), self._follower, self._clock())

    def status(self) -> ArmsStatus:
        safety, follower, ticks = self._safety, self._follower, self._ticks_mono_ns
        left_on = safety.health.left_on(follower) if safety.state is ArmState.OFF else ()
        offset = self._offset if self.state in ENGAGED else None
        faded = (self._fader.warning,) if self._fader and self._fader.warning else ()
        return ArmsStatus(
            state=safety.state,
            reason=safety.reason,
            since_mono_ns=safety.since_mono_ns,
            warnings=(
                *safety.health.warnings(follower),
                *safety.warnings,
                *(offset.warnings if offset else ()),
                *self._leader.warnings,
                *left_on,
                *self._leaders.warnings,
                *faded,
            ),
            leader_rad=tuple(self._leader.position_rad.tolist()),
            position_rad=tuple(follower.position_rad.tolist()),
            temperature_c=tuple(follower.temperature_c.tolist()),
            lost_replies=int(follower.lost_replies),
            rate_hz=(len(ticks) - 1) * 1e9 / max(ticks[-1] - ticks[0], 1) if ticks else 0.0,
            cause=safety.trouble.cause if safety.trouble else None,
            joint=safety.trouble.joint if safety.trouble else None,
            leader_power=self._leaders.power,
            torque_nm=tuple(follower.torque_nm.tolist()),
            leader_offset_rad=tuple(offset.offset_rad.tolist()) if offset else (),
            held_rad=tuple(safety.held_rad(follower).tolist()),
            jog=self._jog.status if self._jog else None,
        )

    def _tell_jog_leader(self, command_rad: Floats | None) -> None:
        """Have a jog leader go on from the command, or from the followers' pose while they are off."""
        if self._jog:
            self._jog.track(
                self._follower.position_rad if command_rad is None else command_rad,
                self._safety.tool_box,
                is_following=self.state is ArmState.FOLLOW and self._policy is None,
            )

    def _power_leaders(self) -> None:
        if not self._composed or not self._composed.leader_motors:
            raise RefusedError("This rig has no powered leaders. Set `powered_leaders = true` in its file.")
        if self.state not in (ArmState.OFF, ArmState.HOLD):
            raise RefusedError(
                f"The leaders are powered only while the arms are off or holding. {self._safety.reason}"
            )
        now, health = self._read(), self._safety.health
        if trouble := health.follower_problem(self._follower, now) or health.leader_problem(
            self._leader, now
        ):
            raise RefusedError(trouble.reason)
        self._composed.switch_leaders(self._leaders.power_on)
        self._seen_since_mono_ns = self.since_mono_ns

    def _drive_leaders(self, external_nm: Floats, now_mono_ns: int) -> None:
        """Give the leaders their feedback and their torques, and lower them if the rig has failed."""
        safety, leaders = self._safety, self._leaders
        if self._fader and self._composed:
            if self.state is ArmState.FOLLOW and self._policy is None:
                felt_nm = self._fader.faded(external_nm, self._leader, self._follower, now_mono_ns)
            else:
                self._fader.switch_off()
                felt_nm = self._no_torque_nm
            try:
                self._composed.feel(felt_nm)
            except Exception as error:
                self.fault(f"A leader's driver failed to feed back: {error!r}.")
        if not leaders.are_on:
            return
        # A hold keeps its cause after the leaders have been powered again, so only a new one lowers them.
        is_new, self._seen_since_mono_ns = self.since_mono_ns != self._seen_since_mono_ns, self.since_mono_ns
        if (
            safety.trouble
            and safety.trouble.cause.is_the_rigs
            and (is_new or self.state is not ArmState.HOLD)
        ):
            self.lower_leaders(safety.trouble)
        if trouble := leaders.drive():
            if self.state in ENGAGED:
                self.hold(trouble)
            else:
                self._log_once(trouble)
        if not self.is_commanding:
            self._note_left_on(leaders.switch_off_once_at_rest())

    def _log_once(self, trouble: StopReason) -> None:
        if not any(stop.trouble.cause is trouble.cause for stop in self._safety.stops):
            self._safety.stops.append(StopEvent(trouble, self.state, self._clock()))

    def _note_left_on(self, unconfirmed: str | None) -> bool:
        """Latch a fault if a leader's motor did not confirm switching off, and return whether all did."""
        if unconfirmed:
            self._safety.fail_to_switch_off(f"A leader may still be on. {unconfirmed}", self._clock())
        return not unconfirmed

    def _keep_stops(self) -> None:
        if self._safety.stops:
            records = b"".join(self._recent_records)
            self._stops.extend((stop, records) for stop in self._safety.stops)
            self._safety.stops.clear()

    def _switch_off(self) -> bool:
        """Switch the motors off.

        Returns False, and latches a fault, unless every motor is known to be off.
        """
        try:
            self._arms.disable()
        except Exception as error:
            cause = str(error) if isinstance(error, GoodtakeError) else f"Their driver failed: {error!r}."
            self._safety.fail_to_switch_off(f"The arms may still be on. {cause}", self._clock())
            return False
        self._safety.switch_off(self._clock())
        return True

    def _read(self) -> int:
        self._leader, self._follower = self._arms.read_leaders(), self._arms.read_followers()
        return self._clock()

    def _target_sample(self, now_mono_ns: int) -> LeaderSample:
        if self._policy is not None:
            return self._policy.sample(now_mono_ns)
        return self._offset.shifted(self._leader) if self._offset else self._leader

    def _steer(self, target: PolicyTarget | None) -> None:
        policy = (
            None
            if target is None
            else TargetInterpolator(self._embodiment, target, self._policy, self._clock())
        )
        if (policy is None) != (self._policy is None):
            reason = f"Held to hand over to the {'policy' if policy else 'leaders'}."
            self._change_source(policy, StopReason(StopCause.PLANNED, reason))
        self._policy = policy

    def _change_source(self, policy: TargetInterpolator | None, trouble: StopReason) -> None:
        if self.state in ENGAGED:
            self.hold(trouble)
        self._policy, self._safety.health.policy_drives = policy, policy is not None

    def _engage(self) -> None:
        if self.state in ENGAGED:
            return
        self._offset = None
        if self._policy is None:
            self._resume_leaders()
        now = self._read()
        self._require_fit_to_move(self._target_sample(now), now)
        if self.state is ArmState.OFF:
            now = self._switch_on()
        if self._policy is not None:
            self._policy.heard_mono_ns = now  # Switching on can outlast the patience.
        self._safety.engage(self._target_sample(now), now)

    def _release_clutch(self) -> None:
        if self.state is not ArmState.HOLD or self._policy is not None:
            raise RefusedError(f"The clutch is released only while the arms hold. {self._safety.reason}")
        self._resume_leaders()
        now = self._read()
        self._require_fit_to_move(self._leader, now)
        held_rad = self._safety.held_rad(self._follower)
        self._offset = LeaderOffset(self._embodiment, self._leader.position_rad, held_rad)
        self._safety.engage(self._target_sample(now), now)

    def _require_fit_to_move(self, leader: LeaderSample | None, now_mono_ns: int) -> None:
        """Raise RefusedError if the followers, or the leader that they are to follow, have a problem."""
        if trouble := self._safety.reason_not_to_engage(leader, self._follower, now_mono_ns):
            raise RefusedError(trouble.reason)

    def _resume_leaders(self) -> None:
        if resume_leaders := getattr(self._arms, "resume_leaders", None):
            resume_leaders()

    def _go_to(self, path: JointPath) -> None:
        now = self._read()
        self._require_fit_to_move(None, now)
        if self.state is ArmState.OFF:
            now = self._switch_on()
        if self.state is not ArmState.HOLD:
            raise RefusedError(f"A move to a pose begins from a hold. {self._safety.reason}")
        self._safety.approach(path, now)

    def _switch_on(self) -> int:
        """Switch the followers on, holding the pose that they are in, and return the time afterwards."""
        before = self._follower
        self._arms.enable()
        now = self._read()
        # A position that is lost just now is a fault on the next tick. Switching off could drop the arms.
        known = np.isfinite(self._follower.position_rad)
        follower = replace(
            before, position_rad=np.where(known, self._follower.position_rad, before.position_rad)
        )
        self._safety.switch_on(follower, now, found_on=bool(before.switched_on))
        return now

    def _clear_fault(self) -> None:
        if self.state is ArmState.OFF:
            self._arms.clear_faults()
        elif not self.is_commanding:
            raise RefusedError(f"{self._safety.reason} Release the arms again, or cut their power.")
        elif self.state is ArmState.FAULT:
            stayed_on = [joint for joint in self._follower.switched_on if joint not in self._follower.faults]
            self._arms.clear_faults()
            self._arms.enable()
            now = self._read()
            # Even if the fault remains: a fallen joint that is on again must not spring back up.
            self._safety.hold_where_fallen(self._follower, stayed_on)
            if trouble := self._safety.health.follower_problem(self._follower, now):
                raise RefusedError(f"The fault remains. {trouble.reason}")
            self._safety.clear(now)
