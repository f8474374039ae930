"""Receives the UDP packets of OpenArm's headset app, and drops and counts those that cannot be trusted."""

import select
import socket
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from goodtake.base.errors import GoodtakeError
from goodtake.robots.inverse_kinematics import Pose, rotation_matrix

LOOPBACK = "127.0.0.1"
_MAX_PACKET_BYTES = 4096
_MAX_PACKETS_A_READ = 16
"""Bounds the time that a flood of packets can take from one control tick."""
_FIRST_PACKET_S = 0.25
"""How long opening waits for a packet, so that a headset that is sending does not start out as silent."""
_UNITY_TO_RIG = np.array([[0.0, 0, 1], [-1, 0, 0], [0, 1, 0]])
"""From the app's left-handed axes (x right, y up, z forward) to the rig's (x forward, y left, z up)."""

type _Metres = Annotated[float, Field(ge=-1000, le=1000)]
type _Pull = Annotated[float, Field(ge=-0.01, le=1.01)]
type _Validity = Literal[0, 1, 2]


class UnityPose(BaseModel):
    """A position in metres and a quaternion, as the headset sends them."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    x: _Metres
    y: _Metres
    z: _Metres
    qx: float
    qy: float
    qz: float
    qw: float

    def in_rig_axes(self) -> Pose:
        """Return the pose with x forward, y left and z up."""
        vector = np.array([self.qx, self.qy, self.qz])
        sine = float(np.linalg.norm(vector))
        rotation = rotation_matrix(vector * 2 * np.arctan2(sine, self.qw) / (sine or 1))
        return Pose(_UNITY_TO_RIG @ (self.x, self.y, self.z), _UNITY_TO_RIG @ rotation @ _UNITY_TO_RIG.T)

    @property
    def has_rotation(self) -> bool:
        """False for a quaternion that is not of unit length, such as the zeros of an untracked controller."""
        return bool(abs(np.linalg.norm([self.qx, self.qy, self.qz, self.qw]) - 1) < 0.1)


class HeadsetPacket(BaseModel):
    """One datagram, with the app's own key names. Other keys, such as the sticks', are ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    t: float | None = None
    """The headset's clock, in seconds."""
    lc: UnityPose | None = None
    """The left controller. `rc` is the right one, and `rf` where the operator stood and looked."""
    rc: UnityPose | None = None
    rf: UnityPose | None = None
    lt: _Pull = 0.0
    """The left trigger, from 0 to 1. `lg` is the left grip button."""
    rt: _Pull = 0.0
    lg: _Pull = 0.0
    rg: _Pull = 0.0
    a: bool = False
    x: bool = False
    v: _Validity = 0
    """The tracking: 0 is good, 1 stale and 2 invalid. `vl` and `vr` are each hand's."""
    vl: _Validity = 0
    vr: _Validity = 0

    @model_validator(mode="after")
    def _require_a_controller(self) -> Self:
        if not (self.lc or self.rc or self.v):
            raise ValueError("it has no controller's pose")
        for pose, validity in ((self.lc, self.vl), (self.rc, self.vr), (self.rf, 0)):
            if pose and not (self.v or validity or pose.has_rotation):
                raise ValueError("a quaternion is not of unit length")
        return self


class HeadsetLink:
    """A UDP socket that takes packets from one address alone: the headset's, or else this computer's own."""

    def __init__(self, headset: str | None, port: int) -> None:
        self.dropped = 0
        """How many packets were malformed, no newer than the one before, or from another address."""
        self._headset, self._port = headset or LOOPBACK, port
        self._socket: socket.socket | None = None
        self._latest_t: float | None = None
        self.is_drained = False
        """True if the latest `receive` left no packet waiting."""
        self.address = ""
        """The address and port to which the headset must send."""

    def open(self) -> None:
        try:
            # Connecting a UDP socket sends nothing. It finds the one interface that faces the headset.
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
                route.connect((self._headset, self._port))
                host = route.getsockname()[0]
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            self._socket.bind((host, self._port))
        except OSError as error:
            raise GoodtakeError(
                f"Cannot listen for the headset {self._headset} on UDP port {self._port}: {error.strerror}. "
                "Check the network, and close any other program that reads the headset."
            ) from error
        self.address = f"{host}:{self._port}"
        self._socket.setblocking(False)
        select.select([self._socket], [], [], _FIRST_PACKET_S)

    def receive(self) -> list[HeadsetPacket]:
        """Return the valid packets that have arrived, oldest first."""
        assert self._socket is not None
        packets, self.is_drained = [], False
        for _ in range(_MAX_PACKETS_A_READ):
            try:
                data, (sender, _) = self._socket.recvfrom(_MAX_PACKET_BYTES)
            except OSError:
                self.is_drained = True
                break
            if packet := self._accepted(data, sender):
                packets.append(packet)
            else:
                self.dropped += 1
        return packets

    def forget_clock(self) -> None:
        """Take the next packet whatever its time, since an app that was restarted counts from zero again."""
        self._latest_t = None

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _accepted(self, data: bytes, sender: str) -> HeadsetPacket | None:
        if sender != self._headset:
            return None
        try:
            packet = HeadsetPacket.model_validate_json(data)
        except ValidationError:
            return None
        if packet.t is not None and self._latest_t is not None and packet.t <= self._latest_t:
            return None
        self._latest_t = packet.t
        return packet
