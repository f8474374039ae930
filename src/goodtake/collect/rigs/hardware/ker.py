"""The OpenArm KER: one motorless leader for both arms, which streams its encoders at about 1 kHz."""

import io
import time
from contextlib import redirect_stdout, suppress
from typing import Any

import numpy as np

from goodtake.collect.rigs.hardware.links import REOPEN_EVERY_NS, STALE_NS
from goodtake.collect.rigs.hardware.zero import short_name
from goodtake.collect.rigs.interface import LeaderSample
from goodtake.errors import GoodtakeError, import_extra
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats
from goodtake.robots.openarm import OPENARM_V1, OPENARM_V2

USB = "usb"
_LEFT_THEN_RIGHT = [*range(8, 16), *range(8)]
_TRIGGER_CLOSES_DEG = 60 * 60 / 70
"""The maker maps 60° of trigger to 70° of gripper, the last 10° of which lie beyond closed."""
_FIRST_FRAME_S = 2.0


class Ker:
    def __init__(self, address: str, embodiment: Embodiment) -> None:
        """`address` is "usb", or the port of a KER with the serial firmware."""
        self._library = import_extra("openarm_ker.ker_stream", "hardware")
        self._address = address
        self._embodiment = embodiment
        self._stream: Any = None
        self._seen: object = None
        self._position_rad: Floats = np.zeros(16)
        self._captured_mono_ns = self._polled_mono_ns = self._asked_mono_ns = 0
        self._trouble: str | None = None

    def connect(self) -> None:
        transport = "usb" if self._address == USB else "serial"
        self._stream = self._library.KERStream(transport=transport, port=self._address)
        try:
            with redirect_stdout(io.StringIO()):
                self._stream.connect()
        except (OSError, RuntimeError, ValueError) as error:
            self.close()
            cause = "it does not answer" if isinstance(error, TimeoutError) else error
            raise GoodtakeError(
                f"The KER on {self._address} does not open: {cause}. Check its cable."
            ) from error
        if not self._await_frame():
            self.close()
            raise GoodtakeError(self._trouble or f"The KER on {self._address} sends no angles. Restart it.")

    def read(self) -> LeaderSample:
        now_ns = time.monotonic_ns()
        # The library offers its last frame for ever, so only one that was not seen before counts.
        if (frame := self._stream.latest()) is not None and frame is not self._seen:
            self._seen = frame
            self._accept(frame, now_ns if now_ns - self._polled_mono_ns < STALE_NS else self._polled_mono_ns)
        self._polled_mono_ns = now_ns
        problem = self._trouble
        if problem is None and now_ns - self._captured_mono_ns > STALE_NS:
            problem = "The KER has stopped sending, as it does when unplugged or when an encoder jumps."
            self._ask_to_stream(now_ns)
        return LeaderSample(self._captured_mono_ns, self._position_rad, problem)

    def engage(self) -> None:
        """It has no motors."""

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()

    def _ask_to_stream(self, now_ns: int) -> None:
        if now_ns - self._asked_mono_ns > REOPEN_EVERY_NS and self._stream.is_link_up:
            self._asked_mono_ns = now_ns
            with suppress(OSError, RuntimeError):
                self._stream.send_command(self._library.CMD_STREAM)

    def _await_frame(self) -> bool:
        deadline_s = time.monotonic() + _FIRST_FRAME_S
        while self.read().problem:
            if time.monotonic() > deadline_s:
                return False
            time.sleep(0.002)
        return True

    def _accept(self, frame: dict[str, Any], captured_mono_ns: int) -> None:
        if len(frame.get("angles", ())) != 16 or len(frame.get("errors", ())) != 16:
            self._trouble = "The KER's firmware sends other fields than 16 angles and 16 errors. Update it."
            return
        angles_deg = np.array(frame["angles"])[_LEFT_THEN_RIGHT]
        failed = np.array(frame["errors"])[_LEFT_THEN_RIGHT] | ~np.isfinite(angles_deg)
        if failed.any():
            index = int(failed.argmax())
            side, joint = "left" if index < 8 else "right", short_name(OPENARM_V2.joints[index])
            self._trouble = f"The KER's encoder for the {side} {joint} reports an error. Check its cable."
            return
        self._position_rad, self._captured_mono_ns, self._trouble = (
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
