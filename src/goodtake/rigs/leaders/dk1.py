"""The driver of the DK1's leader arm: six limp Dynamixel XL330 servos, and a seventh as a sprung trigger."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from math import pi, tau
from typing import Annotated

import numpy as np
from pydantic import Field

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.rigs.driver_settings import Address
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.wire.can_transports import STALE_NS
from goodtake.rigs.wire.wiring import REAL_WIRING, Wiring
from goodtake.rigs.zero_pose import DK1_ZERO_POSE
from goodtake.robots.dk1 import GRIPPER_TRAVEL_RAD, TRIGGER_NM_PER_MA
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Floats

_BAUD = 1_000_000
_IDS = range(1, 8)
_TRIGGER_ID = 7
_TRIGGER_RELEASED_TICKS, _TRIGGER_PULLED_TICKS = 2280, 1670
_TICKS_PER_TURN = 4096
_MODE, _CURRENT_LIMIT, _TORQUE, _GOAL_CURRENT, _GOAL_POSITION, _POSITION = 11, 38, 64, 102, 116, 132
_SPRING_MA, _MOST_MA = 100, 300
"""The trigger's current as a plain spring, which is the maker's, and under the firmest grip."""
_MA_PER_GRIP_NM = 200
_CURRENT_STEP_MA = 5
"""The least change of current that is worth a packet."""
_GRIP_SMOOTHING_S = 0.1
_RESEND_NS = 100_000_000
"""How often the current is sent unchanged, since nothing acknowledges it."""
_SPRING = (  # address, bytes, value
    (_TORQUE, 1, 0),
    (_MODE, 1, 5),
    (_CURRENT_LIMIT, 2, _SPRING_MA),
    (_TORQUE, 1, 1),
    (_GOAL_POSITION, 4, _TRIGGER_RELEASED_TICKS),
)
_SPRING_WITH_FEEDBACK = (
    *_SPRING[:2],
    (_CURRENT_LIMIT, 2, _MOST_MA),
    (_GOAL_CURRENT, 2, _SPRING_MA),
    *_SPRING[3:],
)
_REPLY_BYTES, _ACKNOWLEDGEMENT_BYTES = 15, 11
_MAX_REPLY_BYTES = 1024
_REFUSALS = 0x7F
"""The bits of a status that say why a request was refused."""
_REPLY_TIMEOUT_NS = 25_000_000
"""How long to wait for all seven positions before asking again."""
_CONNECT_TIMEOUT_S = 0.6
_WRITE_TIMEOUT_S = 0.1
_TRIES = 3

type GripFeedbackGain = Annotated[float, Field(ge=0, le=1)]
"""At 1, a grip of 1 Nm makes the trigger three times as hard to pull."""


class Dk1LeaderSettings(LeaderSettings):
    """The settings of a DK1 leader: its serial port, and how much of the grip its trigger feeds back."""

    port: Address
    grip_feedback: GripFeedbackGain = 0.0
    zero_pose = DK1_ZERO_POSE

    @property
    def has_torque(self) -> bool:
        return bool(self.grip_feedback)

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.port,)

    def require_fit(self, joints: Sequence[Joint], embodiment: Embodiment) -> None:
        if len(joints) != len(_IDS):
            raise ValueError(f"A DK1 leader leads one arm of {len(_IDS)} joints, not {len(joints)} joints")

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        return Dk1Leader(self.port, label, joints, wiring, self.grip_feedback)


class Dk1Leader(Leader):
    """Reads a DK1 leader's servos without blocking.

    It asks on one tick and reads on a later one, since the SDK spins while it waits for a silent servo.
    """

    def __init__(
        self,
        port: str,
        label: str,
        joints: Sequence[Joint],
        wiring: Wiring = REAL_WIRING,
        feedback_gain: float = 0.0,
    ) -> None:
        self.joints, self._wiring, self.feedback_gain = joints, wiring, feedback_gain
        self._wanted_ma, self._sent_ma = float(_SPRING_MA), _SPRING_MA
        self._felt_mono_ns = self._sent_mono_ns = 0
        self._sdk = import_extra("dynamixel_sdk", "hardware")
        self._packets = self._sdk.PacketHandler(2.0)
        self._address = port
        self._label = label
        self._serial = wiring.serial_port(port, _BAUD, low_latency=True)
        self._port = self._sdk.PortHandler(port)
        self._port.ser = self._serial
        self._replies = self._sdk.PortHandler(port)
        self._request = self._sdk.GroupSyncRead(self._port, self._packets, _POSITION, 4)
        for servo in _IDS:
            self._request.addParam(servo)
        self._position_rad = np.zeros(len(_IDS))
        self._captured_mono_ns = 0
        self._asked_mono_ns: int | None = None
        self._problem = ""
        self._sprung_at_opening = 0
        """The port's `times_opened` when the trigger was sprung. A replugged leader has lost its spring."""

    def connect(self) -> None:
        self._serial.open()
        started_ns = self._wiring.now_mono_ns()
        while self.read().captured_mono_ns < started_ns:
            if self._wiring.now_mono_ns() - started_ns > _CONNECT_TIMEOUT_S * 1e9:
                self.close()
                raise GoodtakeError(f"{self._problem} Check the leader's power and the cable to that servo.")
            self._wiring.sleep(0.001)

    def read(self) -> LeaderSample:
        try:
            self._exchange()
        except OSError as error:
            cause = error.strerror or error
            self._problem = f"The {self._label}'s port {self._address} has failed: {cause}."
        stale = self._wiring.now_mono_ns() - self._captured_mono_ns > STALE_NS
        problem, torque_nm = (self._problem or None) if stale else None, None
        if self.feedback_gain:
            torque_nm = np.zeros(len(_IDS))
            torque_nm[-1] = (
                -TRIGGER_NM_PER_MA * self._sent_ma * (self._is_sprung and self._position_rad[-1] > 0)
            )
        return LeaderSample(self._captured_mono_ns, self._position_rad, problem, torque_nm=torque_nm)

    def feel(self, external_nm: Floats) -> None:
        """Stiffen the trigger by what the follower's gripper squeezes with. It only ever pushes open."""
        now_ns = self._wiring.now_mono_ns()
        share, self._felt_mono_ns = min((now_ns - self._felt_mono_ns) / 1e9 / _GRIP_SMOOTHING_S, 1), now_ns
        current_ma = _SPRING_MA + _MA_PER_GRIP_NM * self.feedback_gain * max(-float(external_nm[-1]), 0)
        self._wanted_ma += share * (min(current_ma, _MOST_MA) - self._wanted_ma)

    def engage(self, while_waiting: Callable[[], None]) -> None:
        """Power the trigger's servo as a spring. That moves it, so it is not done on connecting."""
        if self._sprung_at_opening == (opening := self._serial.times_opened):
            return
        while_waiting()
        self._wiring.sleep(
            _REPLY_TIMEOUT_NS / 1e9
        )  # A position on its way would pass for an acknowledgement.
        self._asked_mono_ns = None
        spring = _SPRING_WITH_FEEDBACK if self.feedback_gain else _SPRING
        if not all(self._write_trigger(*setting, while_waiting) for setting in spring):
            raise GoodtakeError(
                f"The {self._label}'s trigger (id 7) on {self._address} does not take its settings. "
                "Check the leader's power and cable."
            )
        self._sprung_at_opening = opening

    def close(self) -> None:
        self._serial.close()

    @property
    def _is_sprung(self) -> bool:
        return self._sprung_at_opening == self._serial.times_opened

    def _send_current(self) -> None:
        """Send the trigger's goal current if it is due, as a sync write, which no servo answers."""
        current_ma, now_ns = (
            round(self._wanted_ma / _CURRENT_STEP_MA) * _CURRENT_STEP_MA,
            self._wiring.now_mono_ns(),
        )
        if current_ma != self._sent_ma or now_ns - self._sent_mono_ns > _RESEND_NS:
            self._port.is_using = False
            entry = [_TRIGGER_ID, *current_ma.to_bytes(2, "little")]
            self._packets.syncWriteTxOnly(self._port, _GOAL_CURRENT, 2, entry, len(entry))
            self._sent_ma, self._sent_mono_ns = current_ma, now_ns

    def _exchange(self) -> None:
        if self._asked_mono_ns is not None:
            whole = self._port.getBytesAvailable() >= _REPLY_BYTES * len(_IDS)
            if not whole and self._wiring.now_mono_ns() - self._asked_mono_ns < _REPLY_TIMEOUT_NS:
                return
            self._take_replies(self._asked_mono_ns)
        if self.feedback_gain and self._is_sprung:
            self._send_current()  # Only now, while no servo is talking on the one wire.
        self._port.is_using = False
        self._asked_mono_ns = self._wiring.now_mono_ns()
        self._request.txPacket()

    def _take_replies(self, asked_mono_ns: int) -> None:
        # The SDK would ask the port twice for each servo, which costs a quarter of a tick.
        ticks, self._replies.ser = [], BytesIO(self._serial.read(_MAX_REPLY_BYTES))
        for servo in _IDS:
            self._replies.setPacketTimeoutMillis(0)
            data, result, _ = self._packets.readRx(self._replies, servo, 4)
            if result != self._sdk.COMM_SUCCESS or len(data) != 4:
                name = "trigger" if servo == _TRIGGER_ID else f"joint_{servo}"
                self._problem = f"The {self._label}'s {name} (id {servo}) on {self._address} gave no answer."
                return
            ticks.append(int.from_bytes(data, "little", signed=True))
        pulled = (_TRIGGER_RELEASED_TICKS - ticks[-1]) / (_TRIGGER_RELEASED_TICKS - _TRIGGER_PULLED_TICKS)
        self._position_rad = np.array(ticks) * tau / _TICKS_PER_TURN - pi
        self._position_rad[-1] = min(max(pulled, 0), 1) * GRIPPER_TRAVEL_RAD
        self._captured_mono_ns, self._problem = asked_mono_ns, ""

    def _write_trigger(self, address: int, size: int, value: int, while_waiting: Callable[[], None]) -> bool:
        for _ in range(_TRIES):
            with suppress(OSError):
                self._port.is_using = False
                self._packets.writeTxOnly(
                    self._port, _TRIGGER_ID, address, size, list(value.to_bytes(size, "little"))
                )
                deadline_ns = self._wiring.now_mono_ns() + _WRITE_TIMEOUT_S * 1e9
                while self._wiring.now_mono_ns() < deadline_ns:
                    while_waiting()
                    self._wiring.sleep(0.001)
                    self._port.setPacketTimeoutMillis(0)
                    if self._port.getBytesAvailable() >= _ACKNOWLEDGEMENT_BYTES:
                        _, result, error = self._packets.readRx(self._port, _TRIGGER_ID, 0)
                        if result == self._sdk.COMM_SUCCESS:
                            return not error & _REFUSALS
        return False
