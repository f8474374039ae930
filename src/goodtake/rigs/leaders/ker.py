"""The driver of the OpenArm KER, a motorless leader for both arms that streams its encoders at
about 1 kHz.
"""

import errno
import io
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.rigs.driver_settings import Address
from goodtake.rigs.interface import Leader, LeaderSample
from goodtake.rigs.leaders.frozen_encoders import FrozenEncoderDetector
from goodtake.rigs.leaders.settings import LeaderSettings
from goodtake.rigs.leaders.zeroed import ZeroedLeader
from goodtake.rigs.wire.can_transports import STALE_NS
from goodtake.rigs.wire.encoder_zero import short_name
from goodtake.rigs.wire.serial_port import in_background, port_open_error
from goodtake.rigs.wire.wiring import Wiring
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Floats
from goodtake.robots.openarm import OPENARM_V1, OPENARM_V2

USB = "usb"
_LEFT_THEN_RIGHT = [*range(8, 16), *range(8)]
_TRIGGER_CLOSES_DEG = 60 * 60 / 70
"""The trigger angle at which the gripper is closed.

The maker maps 60° of trigger to 70° of gripper, the last 10° of which lie beyond closed.
"""
_FIRST_FRAME_S = 2.0
"""How long to wait for the first angles on connecting."""
_RESUME_S = 0.5
"""How long to wait for a stopped KER to stream again. In standby it looks for commands every 10 ms."""
_ASK_EVERY_S = 0.2
_WRITE_TIMEOUT_S = 0.02
_CLOSE_TIMEOUT_S = 2.0
_UDEV_RULE = 'SUBSYSTEM=="usb", ATTRS{idVendor}=="303a", MODE="0666"'
_STOPPED = (
    "The KER has stopped sending, as it does when its STOP button is pressed, an encoder jumps or it is "
    "unplugged. Engaging restarts it. After a jump, check its zeros first."
)


type KerAddress = Annotated[
    Address, BeforeValidator(lambda text: text.lower() if isinstance(text, str) and "/" not in text else text)
]
"""Either "usb", in any case, or the port of a KER with the serial firmware."""


class KerSettings(LeaderSettings):
    """The settings of a KER. It has no zero pose, since its own jig zeroes it better than a hand can."""

    port: KerAddress = USB

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.port,)

    def require_fit(self, joints: Sequence[Joint], embodiment: Embodiment) -> None:
        if tuple(joints) not in (OPENARM_V1.joints, OPENARM_V2.joints):
            raise ValueError("A KER leads both arms of an OpenArm, and nothing else")

    def leader(
        self, label: str, joints: Sequence[Joint], embodiment: Embodiment, rate_hz: float, wiring: Wiring
    ) -> Leader:
        return ZeroedLeader(KerLeader(self.port, embodiment), np.zeros(len(joints)))


class KerLeader(Leader):
    """The KER as a leader. Its stream is started on connecting and on `resume`, and never by `read`.

    The firmware stops the stream for its STOP button or an encoder's jump. Only a person may undo that.
    """

    def __init__(self, address: str, embodiment: Embodiment) -> None:
        """`address` is "usb", or the port of a KER with the serial firmware."""
        self._library = import_extra("openarm_ker.ker_stream", "hardware")
        self._address = address
        self._embodiment, self.joints = embodiment, embodiment.joints
        self._stream: Any = None
        self._seen: object = None
        self._position_rad: Floats = np.zeros(16)
        self._captured_mono_ns = self._polled_mono_ns = 0
        self._request: threading.Thread | None = None
        self._frozen = FrozenEncoderDetector()
        self._problem: str | None = None

    def connect(self) -> None:
        self._stream = _new_stream(self._library, self._address)
        try:
            with redirect_stdout(io.StringIO()):
                self._stream.connect()
        except (OSError, RuntimeError, ValueError) as error:
            self.close()
            raise self._cannot_open(error) from error
        if not self._start_stream(_FIRST_FRAME_S, lambda: None):
            self.close()
            raise GoodtakeError(self._problem or f"The KER on {self._address} sends no angles. Restart it.")

    def read(self) -> LeaderSample:
        now_ns = time.monotonic_ns()
        # The library offers its last frame for ever, so only one that was not seen before counts.
        if (frame := self._stream.latest()) is not None and frame is not self._seen:
            self._seen = frame
            self._accept(frame, now_ns if now_ns - self._polled_mono_ns < STALE_NS else self._polled_mono_ns)
        self._polled_mono_ns = now_ns
        problem = self._problem
        if problem is None and now_ns - self._captured_mono_ns > STALE_NS:
            problem = _STOPPED
        warnings = tuple(
            f"The KER's encoder for the {_joint_name(index)} repeats one angle while the arm moves, as a "
            "dead one does. Move that joint: if its follower stays still, check the encoder's cable."
            for index in self._frozen.suspects
        )
        return LeaderSample(self._captured_mono_ns, self._position_rad, problem, warnings)

    def resume(self, start_rad: Floats, while_waiting: Callable[[], None]) -> None:
        self._start_stream(_RESUME_S, while_waiting)

    def close(self) -> None:
        if self._stream is not None:
            in_background(self._stream.close).join(_CLOSE_TIMEOUT_S)

    def _cannot_open(self, error: Exception) -> GoodtakeError:
        codes = {getattr(each, "errno", None) for each in (error, error.__cause__)}
        if self._address != USB and isinstance(error, OSError) and error.errno:
            return port_open_error(self._address, error)
        if codes & {errno.EACCES, errno.EPERM}:
            return GoodtakeError(
                f"The KER on USB is not open to this user. Put the udev rule `{_UDEV_RULE}` in "
                "/etc/udev/rules.d/99-m5stack.rules, and plug the KER in again."
            )
        cause = "it does not answer" if isinstance(error, TimeoutError) else str(error).rstrip(".")
        advice = "Install libusb-1.0" if type(error).__name__ == "NoBackendError" else "Check its cable"
        return GoodtakeError(f"The KER on {self._address} does not open: {cause}. {advice}.")

    def _start_stream(self, timeout_s: float, while_waiting: Callable[[], None]) -> bool:
        """Ask for the stream until a good frame comes, and return whether one did."""
        ask_s = time.monotonic()
        deadline_s = ask_s + timeout_s
        while self.read().problem:
            if (now_s := time.monotonic()) > deadline_s:
                return False
            # A write to a stalled USB device blocks for a second, which would time the followers out.
            if now_s >= ask_s and not (self._request and self._request.is_alive()):
                self._request, ask_s = in_background(self._ask_to_stream), now_s + _ASK_EVERY_S
            while_waiting()
            time.sleep(0.002)
        return True

    def _ask_to_stream(self) -> None:
        # The library's own thread can take the device away at any moment, and leaves None in its place.
        with suppress(OSError, RuntimeError, AttributeError, TypeError):
            if self._stream.is_link_up:
                self._stream.send_command(self._library.CMD_STREAM)

    def _accept(self, frame: dict[str, Any], captured_mono_ns: int) -> None:
        if len(frame.get("angles", ())) != 16 or len(frame.get("errors", ())) != 16:
            self._problem = "The KER's firmware sends other fields than 16 angles and 16 errors. Update it."
            return
        angles_deg = np.array(frame["angles"])[_LEFT_THEN_RIGHT]
        failed = np.array(frame["errors"])[_LEFT_THEN_RIGHT] | ~np.isfinite(angles_deg)
        if failed.any():
            joint = _joint_name(int(failed.argmax()))
            self._problem = f"The KER's encoder for the {joint} reports an error. Check its cable."
            return
        self._frozen.add(angles_deg, captured_mono_ns)
        self._position_rad, self._captured_mono_ns, self._problem = (
            self._joints(angles_deg),
            captured_mono_ns,
            None,
        )

    def _joints(self, angles_deg: Floats) -> Floats:
        position_rad = np.radians(angles_deg)
        for arm, pull in zip(self._embodiment.arms, (1, -1), strict=True):
            gripper = self._embodiment.joints[arm.gripper]
            closed = min(max(pull * angles_deg[arm.gripper] / _TRIGGER_CLOSES_DEG, 0), 1)
            position_rad[arm.gripper] = (1 - closed) * max(gripper.lower_rad, gripper.upper_rad, key=abs)
            if self._embodiment.name == OPENARM_V1.name:
                # The KER has v2's wrist, whose two axes come in the other order.
                sixth, seventh = arm.gripper - 2, arm.gripper - 1
                position_rad[[sixth, seventh]] = position_rad[seventh], -position_rad[sixth]
        return position_rad


def _joint_name(index: int) -> str:
    return f"{'left' if index < 8 else 'right'} {short_name(OPENARM_V2.joints[index])}"


def _new_stream(library: Any, address: str) -> Any:
    """Return the maker's KERStream, with a timeout on serial writes. Without one it spins on a
    stalled port.
    """

    def set_attribute(stream: object, name: str, value: Any) -> None:
        if name == "_serial" and value is not None:
            value.write_timeout = _WRITE_TIMEOUT_S
        object.__setattr__(stream, name, value)

    kind = type("KERStream", (library.KERStream,), {"__setattr__": set_attribute})
    return kind(transport="usb" if address == USB else "serial", port=address)
