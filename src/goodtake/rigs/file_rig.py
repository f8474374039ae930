"""A rig that is put together from its rig file and its calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from goodtake.rigs.calibration import Calibration, EncoderZeros, LeaderWeight
from goodtake.rigs.cameras.drivers import make_camera
from goodtake.rigs.cameras.interface import Camera
from goodtake.rigs.composed_arms import ComposedArms
from goodtake.rigs.interface import Leader, RigInfo
from goodtake.rigs.leaders.jog.settings import JogSettings
from goodtake.rigs.leaders.openarm import OpenArmLeaderSettings, arm_led_by
from goodtake.rigs.leaders.zeroed import ZeroedLeader
from goodtake.rigs.powered_leader import PoweredOpenArmLeader
from goodtake.rigs.schema.rig import FollowerSlot, LeaderSlot, RigFile
from goodtake.rigs.sensors.interface import Sensor
from goodtake.rigs.wire.wiring import REAL_WIRING, Wiring
from goodtake.robots.kinematics import Floats


@dataclass(frozen=True)
class FileRig:
    """The `Rig` that a rig file describes. It builds the drivers that the file names, and opens nothing."""

    name: str
    file: RigFile
    calibration: Calibration
    wiring: Wiring = REAL_WIRING
    other_leader: JogSettings | None = None
    """A leader to use in place of the file's, which are then not opened."""
    leaders_must_hang: ClassVar[bool] = True
    """Whether a leader is powered only while it hangs."""

    @cached_property
    def info(self) -> RigInfo:
        file = self.file
        return RigInfo(
            self.name,
            file.embodiment,
            file.control_rate_hz,
            file.fps,
            rest_rad=file.rest_rad,
            workspace=file.workspace,
            calibration={**self.calibration.model_dump(mode="json"), "rig_file": file.as_recorded()},
            devices=tuple(address for slot in file.slots() for address in slot.addresses),
            pedals=file.pedals,
            limits=file.rig_limits,
            keeps_arms_apart=file.keeps_arms_apart,
            prerecorded_cameras=tuple(name for name, each in file.cameras.items() if each.plays_a_file),
            leaders_have_torque=any(slot.settings.has_torque for slot in self.leader_slots),
            jog_leader=next(
                (
                    slot.settings.driver
                    for slot in self.leader_slots
                    if isinstance(slot.settings, JogSettings)
                ),
                None,
            ),
        )

    @cached_property
    def follower_slots(self) -> list[FollowerSlot]:
        return [
            replace(slot, wiring=self.wiring) for slot in self.file.slots() if isinstance(slot, FollowerSlot)
        ]

    @cached_property
    def leader_slots(self) -> list[LeaderSlot]:
        if self.other_leader:
            joints = self.file.embodiment.joints
            place = "leader", ("leader",), slice(0, len(joints)), joints
            return [LeaderSlot(*place, (), self.other_leader, wiring=self.wiring)]
        return [
            replace(slot, wiring=self.wiring) for slot in self.file.slots() if isinstance(slot, LeaderSlot)
        ]

    def led_by(self, leader: str) -> Self:
        """Return this rig with the keyboard, the gamepad or VR in place of its own leaders."""
        if leader == self.info.jog_leader:
            return self
        return replace(self, other_leader=self.file.jog_settings(leader))

    @property
    def needs_zeros(self) -> bool:
        """True if any follower or leader has encoders that `rig calibrate` must zero."""
        return any([self.file.zero_pose, *(slot.settings.zero_pose for slot in self.leader_slots)])

    @property
    def zeros(self) -> EncoderZeros | None:
        """The calibrated encoder zeros, or None unless they were measured on the arms that the file names."""
        zeros, joints = self.calibration.zeros, len(self.info.embodiment.joints)
        if zeros is None or (zeros.robot, zeros.devices) != (self.file.robot, self.info.devices):
            return None
        return zeros if len(zeros.followers_rad) == len(zeros.leaders_rad) == joints else None

    @property
    def unzeroed_reason(self) -> str:
        """A sentence that says why `zeros` is None."""
        if self.calibration.zeros:
            return "The rig file now names other arms than those that were zeroed."
        return "The arms have never been zeroed."

    def weight_of(self, slot: LeaderSlot) -> LeaderWeight | None:
        """Return a leader's weight, or None unless it was weighed with the zeros that it has now."""
        weight = next(filter(None, map(self.calibration.leader_weights.get, slot.addresses)), None)
        return (
            weight if weight and self.zeros and weight.zero_rad == self.zeros.leaders_rad[slot.span] else None
        )

    def arms(self) -> ComposedArms:
        if (zeros := self.zeros) is None:
            return self.unzeroed_arms()
        return self._compose(np.array(zeros.followers_rad), np.array(zeros.leaders_rad), refusal=None)

    def unzeroed_arms(self) -> ComposedArms:
        """Return arms that read as their encoders do. If they need zeros, they refuse to be switched on."""
        no_offsets = np.zeros(len(self.info.embodiment.joints))
        refusal = f"{self.unzeroed_reason} Run `goodtake rig calibrate {self.name}`."
        return self._compose(no_offsets, no_offsets, refusal if self.needs_zeros else None)

    def cameras(self) -> list[Camera]:
        """Return the cameras. A latency that the file gives wins over the calibrated one."""
        cameras = []
        for name, section in self.file.cameras.items():
            latency_ms = self.calibration.latency_ms(make_camera(name, section).info)
            if latency_ms is not None and "latency_ms" not in section.model_fields_set:
                section = section.model_copy(update={"latency_ms": latency_ms})
            cameras.append(make_camera(name, section))
        return cameras

    def sensors(self) -> list[Sensor]:
        return [settings.sensor(name) for name, settings in self.file.sensors.items()]

    def _compose(self, followers_rad: Floats, leaders_rad: Floats, refusal: str | None) -> ComposedArms:
        followers = [self.file.make_follower(slot, followers_rad[slot.span]) for slot in self.follower_slots]
        leaders = [self._leader(slot, leaders_rad[slot.span], not refusal) for slot in self.leader_slots]
        return ComposedArms(followers, leaders, refusal, wiring=self.wiring)

    def _leader(self, slot: LeaderSlot, zero_rad: Floats, is_zeroed: bool) -> Leader:
        settings, embodiment = slot.settings, self.info.embodiment
        if is_zeroed and isinstance(settings, OpenArmLeaderSettings) and settings.powered:
            chain, transport = arm_led_by(slot.joints, embodiment).chain, settings.transport(slot.wiring)
            return PoweredOpenArmLeader(
                transport,
                slot.label,
                slot.joints,
                zero_rad,
                chain,
                self.weight_of(slot),
                settings.force_feedback,
                self.leaders_must_hang,
            )
        leader = settings.leader(slot.label, slot.joints, embodiment, self.info.control_rate_hz, slot.wiring)
        return ZeroedLeader(leader, zero_rad) if settings.zero_pose else leader
