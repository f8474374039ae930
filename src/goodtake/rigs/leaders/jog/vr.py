"""VR controllers as a leader. Each tool moves as its controller does while the grip button is held."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from goodtake.episodes.joint_names import SIDES
from goodtake.rigs.leaders.jog.headset_link import HeadsetLink, HeadsetPacket
from goodtake.rigs.leaders.jog.interface import JogStatus
from goodtake.rigs.leaders.jog.leader import JogLeader
from goodtake.rigs.leaders.jog.motion import JogSetup
from goodtake.robots.inverse_kinematics import Pose, rotation_matrix, rotation_vector
from goodtake.robots.kinematics import Floats

SILENT_NS = 80_000_000
"""How long the headset may send nothing before the arms hold, so that they do within 100 ms."""
_GRIP_PRESSED, _GRIP_RELEASED = 0.6, 0.4
_MAX_LEAP_M, _MAX_LEAP_RAD = 0.15, 1.0
"""The most that a controller may move and turn between two packets. More is a tracking error."""
_TRIGGER_PICK_UP = 0.1
"""How near the trigger must come to the gripper's opening before it takes the gripper over."""
_FINE_SHARE = 0.3


@dataclass
class _Clutch:
    """The state of one controller while its grip button is held, and it therefore drives its arm."""

    pose: Pose
    """The controller's latest pose in the room."""
    room_to_rig: Floats
    """The turn about the vertical that makes the way the operator faced the rig's forward."""
    trigger_side: float = 0.0
    """Whether the trigger asks for more opening than the gripper has, or less. 0 once it has met it."""


class VrLeader(JogLeader):
    """Adds each controller's motion to its tool while its grip button, the dead-man and clutch, is held."""

    def __init__(self, setup: JogSetup, link: HeadsetLink, scale: float) -> None:
        super().__init__(setup)
        self._link, self._scale = link, scale
        self._clutches: dict[int, _Clutch] = {}
        self._released_sides: set[int] = set()
        """The controllers whose grip button has been seen released while the followers follow."""
        self._is_up_to_date = False
        """False until the packets that queued up while the arms were being engaged have been passed over."""
        self._heard_mono_ns: int | None = None
        self._was_fine_pressed = False

    @property
    def status(self) -> JogStatus:
        return replace(super().status, dropped_packets=self._link.dropped)

    def connect(self) -> None:
        self._link.open()

    def close(self) -> None:
        self._link.close()

    def _take_input(self) -> str | None:
        packets, now_ns = self._link.receive(), self._wiring.now_mono_ns()
        problems = [problem for packet in packets if (problem := self._handle(packet))]
        if packets:
            self._heard_mono_ns = now_ns
        elif self._heard_mono_ns is None or now_ns - self._heard_mono_ns > SILENT_NS:
            problems.append(self._silence())
        if problems or not self._is_up_to_date:
            self._clutches.clear()
            self._released_sides.clear()
        self._is_up_to_date = self._is_following and (self._is_up_to_date or self._link.is_drained)
        if not self._is_following:
            self._clutches.clear()
            self._link.forget_clock()
        return next(iter(problems), None)

    def _silence(self) -> str:
        if self._heard_mono_ns is not None:
            return "The headset has fallen silent. Check its app and its network."
        nothing = f"The headset sends nothing to {self._link.address}."
        if dropped := self._link.dropped:
            return f"{nothing} {dropped:,} packets were dropped: check `headset` under [vr] in the rig file."
        return f"{nothing} Start its app."

    def _driving(self) -> Sequence[int]:
        return sorted(map(self._arm_on, self._clutches))

    def _handle(self, packet: HeadsetPacket) -> str | None:
        """Act on one packet, and return why the arms must hold, if they must."""
        is_fine_pressed = packet.a or packet.x
        self._is_fine ^= is_fine_pressed and not self._was_fine_pressed
        self._was_fine_pressed = is_fine_pressed
        hands = ((packet.lc, packet.vl, packet.lg, packet.lt), (packet.rc, packet.vr, packet.rg, packet.rt))
        for side, (pose, validity, grip, trigger) in enumerate(hands):
            is_tracked = not (packet.v or validity)
            if side in self._clutches and not (pose and is_tracked):
                return f"The headset lost track of the {SIDES[side]} controller."
            if grip < _GRIP_RELEASED:
                self._released_sides.add(side)
                if self._clutches.pop(side, None):
                    self._arms[self._arm_on(side)].stop()
            elif pose and side in self._clutches:
                if not self._follow(side, pose.in_rig_axes(), 1 - trigger):
                    return f"The {SIDES[side]} controller jumped, so its tracking cannot be trusted."
            elif pose and is_tracked and grip > _GRIP_PRESSED and self._may_clutch(side):
                facing_rad = packet.rf.in_rig_axes().yaw_rad if packet.rf else 0.0
                apart = 1 - trigger - self._arms[self._arm_on(side)].wanted_opening
                self._clutches[side] = _Clutch(
                    pose.in_rig_axes(), rotation_matrix(np.array([0, 0, -facing_rad])), np.sign(apart)
                )
        return None

    def _may_clutch(self, side: int) -> bool:
        """True if the grip button was pressed after the arms were engaged, and its arm is free."""
        return (
            self._is_up_to_date and side in self._released_sides and self._arm_on(side) not in self._driving()
        )

    def _follow(self, side: int, pose: Pose, opening: float) -> bool:
        """Move an arm as its controller has moved. Returns False, and moves nothing, if that has jumped."""
        clutch, arm = self._clutches[side], self._arms[self._arm_on(side)]
        shift_m = pose.position_m - clutch.pose.position_m
        turn_rad = rotation_vector(pose.rotation @ clutch.pose.rotation.T)
        if np.linalg.norm(shift_m) > _MAX_LEAP_M or np.linalg.norm(turn_rad) > _MAX_LEAP_RAD:
            return False
        clutch.pose, share = pose, _FINE_SHARE if self._is_fine else 1.0
        arm.nudge(share * self._scale * clutch.room_to_rig @ shift_m, share * clutch.room_to_rig @ turn_rad)
        # Clutching in with a slack trigger must not drop what the gripper holds.
        apart = opening - arm.wanted_opening
        if abs(apart) < _TRIGGER_PICK_UP or np.sign(apart) != clutch.trigger_side:
            clutch.trigger_side = 0.0
        if not clutch.trigger_side:
            arm.grip(min(max(opening, 0.0), 1.0))
        return True
