"""A UVC camera's controls, through the ioctls of Video4Linux. OpenCV would hide why one is refused."""

import fcntl
import os
import struct
from contextlib import suppress
from pathlib import Path

from goodtake.episodes.camera_setup import ControlName, ControlReadback
from goodtake.rigs.cameras.controls import ControlRefusedError, DeviceControl, lock_controls
from goodtake.rigs.cameras.section import CameraSection

# From linux/videodev2.h and linux/v4l2-controls.h.
_VIDIOC_G_CTRL, _VIDIOC_S_CTRL = 0xC008561B, 0xC008561C
_V4L2_CONTROL = struct.Struct("Ii")
_EXPOSURE_AUTO_PRIORITY = 0x9A0903
"""The id of the control that lets a camera lower its frame rate in dim light."""
_CONTROLS: dict[ControlName, DeviceControl] = {
    # The modes are manual and shutter priority, then aperture priority and fully automatic.
    "exposure_ms": DeviceControl(0x9A0902, 10, 0x9A0901, manual_modes=(1, 2), automatic_modes=(3, 0)),
    "gain": DeviceControl(0x980913),
    "white_balance_k": DeviceControl(0x98091A, mode_key=0x98090C),
    "focus": DeviceControl(0x9A090A, mode_key=0x9A090C),
}


class V4l2ControlPort:
    """The `ControlPort` of an open device node. The kernel itself clamps a value and rounds it to a step."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def get(self, key: int) -> float | None:
        with suppress(OSError):
            answer = fcntl.ioctl(self._descriptor, _VIDIOC_G_CTRL, _V4L2_CONTROL.pack(key, 0))
            return float(_V4L2_CONTROL.unpack(answer)[1])
        return None

    def set(self, key: int, value: float) -> None:
        try:
            fcntl.ioctl(self._descriptor, _VIDIOC_S_CTRL, _V4L2_CONTROL.pack(key, round(value)))
        except OSError as error:
            raise ControlRefusedError(error.strerror) from error


def lock_uvc_controls(node: Path, section: CameraSection) -> dict[ControlName, ControlReadback]:
    """Keep a camera at its frame rate, lock the controls that its section names, and read all of them."""
    descriptor = os.open(node, os.O_RDONLY | os.O_NONBLOCK)
    try:
        port = V4l2ControlPort(descriptor)
        with suppress(ControlRefusedError):  # Many cameras have no such control.
            port.set(_EXPOSURE_AUTO_PRIORITY, 0)
        return lock_controls(port, _CONTROLS, section)
    finally:
        os.close(descriptor)
