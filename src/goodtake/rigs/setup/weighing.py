"""The step `leaders` of `rig calibrate`, in which each powered leader holds a few poses to weigh itself."""

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from math import radians, sin, tau
from typing import cast

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.rigs.calibration import LeaderWeight
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.followers.damiao_arm import DamiaoArm
from goodtake.rigs.interface import FollowerSample, Rig
from goodtake.rigs.leaders.compensation import FULL_KD, MAX_TORQUE_NM, LeaderCompensation
from goodtake.rigs.leaders.openarm import OpenArmLeaderSettings, arm_led_by
from goodtake.rigs.powered_leader import MOTOR_TIMEOUT_S, RISE_S, SINK_S
from goodtake.rigs.schema.rig import LeaderSlot
from goodtake.rigs.setup.prompter import CalibrationPrompter
from goodtake.rigs.setup.weight_fit import HeldPose, fit_friction_scales, fit_links
from goodtake.rigs.wire import damiao
from goodtake.rigs.wire.damiao import CanFrame
from goodtake.rigs.wire.motor_bus import Motor
from goodtake.robots import openarm
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Floats

POSES = (
    "with its upper arm hanging and its forearm level, pointing forward",
    "reaching forward at about 45°, with its elbow a little bent and its wrist turned",
    "with its elbow bent and raised out to the side by about 45°",
)
LET_GO, TAKE_HOLD = (
    "Let go now. It will rock by 5°.",
    "Take hold again. It gives its weight back, and goes limp.",
)
_KP = (70.0, 70.0, 70.0, 60.0, 10.0, 10.0, 10.0, 0.0)
_KD = (2.75, 2.5, 2.0, 2.0, 0.5, 0.5, 0.5, 0.05)
_ROCK_RAD, _ROCK_S = radians(5), 4.0
_REACTION_S = 2.0
"""How long a person gets to let go, and to take hold again."""
_MAX_ERROR_RAD = radians(15)
"""How far from its target a joint may be before the weighing is given up."""
_MID_STROKE_SHARE = 0.5
"""The middle part of each joint's stroke in which it is measured. It hardly accelerates there."""
_TICK_S = 0.005
_SETTLING_S = 2.0


def weigh_leaders(rig: FileRig, prompter: CalibrationPrompter) -> dict[str, LeaderWeight]:
    """Guide a person through weighing each powered leader, and return the weights by the leaders' buses."""
    if (zeros := rig.zeros) is None:
        raise RefusedError(f"{rig.unzeroed_reason} Run `goodtake rig calibrate {rig.name}` first.")
    return {
        slot.addresses[0]: _weigh(rig, slot, np.array(zeros.leaders_rad[slot.span]), prompter)
        for slot in powered_slots(rig)
    }


def powered_slots(rig: Rig) -> list[LeaderSlot]:
    """Return the leaders that a rig file asks to be powered."""
    slots = rig.leader_slots if isinstance(rig, FileRig) else []
    return [
        slot for slot in slots if isinstance(slot.settings, OpenArmLeaderSettings) and slot.settings.powered
    ]


def stock_weights(rig: FileRig) -> dict[str, LeaderWeight]:
    """Return the maker's figures as each powered leader's weight. That is right only for a twin."""
    embodiment = rig.info.embodiment
    return {
        slot.addresses[0]: LeaderWeight(
            measured_at=zeros.measured_at,
            zero_rad=zeros.leaders_rad[slot.span],
            links=openarm.weight_of(embodiment, arm_led_by(slot.joints, embodiment)).links,
            friction_scales=(1.0,) * len(slot.joints),
        )
        for slot in powered_slots(rig)
        if (zeros := rig.zeros)
    }


def _weigh(rig: FileRig, slot: LeaderSlot, zero_rad: Floats, prompter: CalibrationPrompter) -> LeaderWeight:
    embodiment, leader = rig.info.embodiment, cast(OpenArmLeaderSettings, slot.settings)
    makers = openarm.weight_of(embodiment, arm_led_by(slot.joints, embodiment))
    law, transport = _HoldingLaw(makers), leader.transport(slot.wiring)
    poses = []
    with closing(DamiaoArm(transport, slot.label, slot.joints, law, zero_rad, MOTOR_TIMEOUT_S)) as arm:
        arm.connect(lambda: None)
        for pose in POSES:
            prompter.ask(
                f"Hold the {slot.label} {pose}, clear of everything. Its motors will SWITCH ON and hold it "
                "there. Keep hold until you are told to let go."
            )
            poses.append(_PoseHolder(arm, law).measure(prompter))
    try:
        links = fit_links(makers, poses)
    except GoodtakeError as error:
        raise GoodtakeError(
            f"The {slot.label} was not weighed. {error} Then try `--only leaders`."
        ) from error
    weight = LeaderWeight(
        measured_at=datetime.now(UTC),
        zero_rad=tuple(zero_rad.tolist()),
        links=links,
        friction_scales=fit_friction_scales(poses),
    )
    mass_kg, makers_kg = (sum(mass for mass, _ in each) for each in (links, makers.links))
    prompter.say(f"The {slot.label} acts like {mass_kg:.1f} kg. A stock arm has {makers_kg:.1f}.")
    return weight


class _HoldingLaw:
    """A `MotorController` that holds a pose softly, within a powered leader's torque caps.

    With `share` at 0 it only damps.
    """

    signs, settings = LeaderCompensation.signs, LeaderCompensation.settings

    def __init__(self, makers: GravityModel) -> None:
        self.share, self.is_sinking, self._makers = 0.0, False, makers

    def reset(self) -> None:
        """Do nothing: it keeps no earlier target."""

    def frames(self, motors: Sequence[Motor], motor_rad: Floats, joint_rad: Floats) -> list[CanFrame]:
        weights_nm = np.append(self._makers.holding_torque_nm(joint_rad[:-1]), 0)
        kp, kd = (np.zeros(len(motors)), FULL_KD) if self.is_sinking else (self.share * np.array(_KP), _KD)
        spring_nm = kp * (motor_rad - [motor.state.position_rad for motor in motors])
        most_nm = np.array(MAX_TORQUE_NM)
        torques_nm = (self.share * weights_nm + spring_nm).clip(-most_nm, most_nm) - spring_nm
        return [
            damiao.mit(motor.id, motor.scales, motor_rad[at], 0.0, kp[at], kd[at], torques_nm[at])
            for at, motor in enumerate(motors)
            if motor.scales
        ]


class _PoseHolder:
    """Switches a leader on where it is, rocks it about that pose, lowers it and switches it off."""

    def __init__(self, arm: DamiaoArm, law: _HoldingLaw) -> None:
        self._arm, self._law, self._wiring = arm, law, arm.bus.wiring

    def measure(self, prompter: CalibrationPrompter) -> HeldPose:
        arm, law = self._arm, self._law
        law.share, law.is_sinking = 0.0, False
        arm.clear_faults()
        arm.check_ready()
        try:
            arm.enable()
            arm.finish_enable()
            samples = self._hold_and_rock(prompter)
        except BaseException:
            law.share = 0.0  # The maker's weight may be what pushed it away.
            raise
        finally:
            self._sink()
            arm.disable()
        return _held_pose(samples, arm.bus.label)

    def _hold_and_rock(self, prompter: CalibrationPrompter) -> list[FollowerSample]:
        found_rad = self._arm.position_rad()
        ends_rad = np.array([(joint.lower_rad, joint.upper_rad) for joint in self._arm.joints]).T
        centre_rad = found_rad.clip(ends_rad[0] + 1.5 * _ROCK_RAD, ends_rad[1] - 1.5 * _ROCK_RAD)
        for share in _shares(RISE_S):
            self._law.share = share
            self._step(found_rad + share * (centre_rad - found_rad))
        prompter.say(LET_GO)
        for _ in _shares(_REACTION_S):
            self._step(centre_rad)
        # One and a half cycles, of which the first quarter only takes up the slack.
        samples = [self._step(centre_rad + _ROCK_RAD * sin(1.5 * tau * at)) for at in _shares(1.5 * _ROCK_S)]
        prompter.say(TAKE_HOLD)
        for _ in _shares(_REACTION_S):
            self._step(centre_rad)
        return samples[len(samples) // 6 : -len(samples) // 6]

    def _step(self, target_rad: Floats) -> FollowerSample:
        arm = self._arm
        arm.command(target_rad)
        self._wiring.sleep(_TICK_S)
        sample, motors = arm.read(), arm.bus.motors
        if silence := arm.bus.silence()[1]:
            raise GoodtakeError(silence)
        if sample.faults:
            raise GoodtakeError(
                f"{arm.bus.name(motors[min(sample.faults)])}: {sample.faults[min(sample.faults)]}."
            )
        error_rad = np.abs(sample.position_rad - target_rad)[:-1]
        if error_rad.max() > _MAX_ERROR_RAD:
            raise GoodtakeError(
                f"{arm.bus.name(motors[error_rad.argmax()])} left its pose. If nobody moved it, its zero is "
                "wrong or its plug is swapped: run `goodtake rig calibrate`."
            )
        return sample

    def _sink(self) -> None:
        law, start_share = self._law, self._law.share
        law.is_sinking = True
        for share in _shares(SINK_S + _SETTLING_S):
            law.share = start_share * max(1 - share * (SINK_S + _SETTLING_S) / SINK_S, 0)
            self._arm.command(self._arm.read().position_rad)
            self._wiring.sleep(_TICK_S)


def _shares(seconds: float) -> list[float]:
    """Return the share of this time that has passed at each tick."""
    return [float(share) for share in np.linspace(0, 1, round(seconds / _TICK_S))]


def _held_pose(samples: Sequence[FollowerSample], label: str) -> HeldPose:
    """Average each joint's torque over the middle of its stroke, first on the way down and then up."""
    position_rad, speed_rad_s, torque_nm = (
        np.array([getattr(sample, name)[:-1] for sample in samples])
        for name in ("position_rad", "velocity_rad_s", "torque_nm")
    )
    middle_rad, stroke_rad = (position_rad.max(0) + position_rad.min(0)) / 2, np.ptp(position_rad, axis=0)
    in_middle = np.abs(position_rad - middle_rad) <= _MID_STROKE_SHARE * stroke_rad / 2
    is_up = (np.arange(len(samples)) >= len(samples) / 2)[:, None]
    down, up = in_middle & ~is_up, in_middle & is_up
    if (stuck := (stroke_rad < _ROCK_RAD / 2) | ~down.any(0) | ~up.any(0)).any():
        raise GoodtakeError(f"The {label}'s joint_{stuck.argmax() + 1} did not rock. Did something hold it?")
    down_nm, up_nm = (np.mean(torque_nm, axis=0, where=each) for each in (down, up))
    mean_speed_rad_s = np.mean(np.abs(speed_rad_s), axis=0, where=in_middle)
    return HeldPose(middle_rad, (up_nm + down_nm) / 2, (up_nm - down_nm) / 2, mean_speed_rad_s)
