"""The driver of a RealSense camera, which gives colour and, if asked, depth."""

import time
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from goodtake.base.errors import GoodtakeError, import_extra
from goodtake.episodes.camera_setup import CameraSetup
from goodtake.episodes.video import Image
from goodtake.rigs.cameras.clock import CounterUnwrapper
from goodtake.rigs.cameras.interface import CameraInfo, FoundCamera, Frame
from goodtake.rigs.cameras.realsense_setup import set_up_realsense
from goodtake.rigs.cameras.rotation import upright
from goodtake.rigs.cameras.section import CameraSection

_CLOCK_PERIOD_US = 2**32
_QUEUED_FRAMES = 8
_RESET_S = 8.0
"""How long a camera may take to be listed again after a reset."""
_STILL_LISTED_S = 2.0
"""How long a camera stays listed after it is told to reset."""
_NO_ACCESS = ("permission denied", "error_access", "status_access", "failed to set power state")
"""What librealsense says, in lower case, when the user may not open the device."""
_UDEV_ADVICE = (
    "install librealsense's udev rules (99-realsense-libusb.rules) in /etc/udev/rules.d, and plug it in again"
)


def _library() -> ModuleType:
    return import_extra("pyrealsense2", "hardware")


def _detail(device: Any, name: str) -> str:
    key = getattr(_library().camera_info, name)
    return str(device.get_info(key)) if device.supports(key) else "unknown"


def _usb(device: Any) -> str:
    return f"USB {_detail(device, 'usb_type_descriptor')}"


def list_realsense() -> list[FoundCamera]:
    """Return the RealSense cameras that are plugged in, or none if their library is missing or fails."""
    try:
        return [
            FoundCamera(
                "realsense", _detail(device, "serial_number"), None, _detail(device, "name"), _usb(device)
            )
            for device in _library().context().query_devices()
        ]
    except (GoodtakeError, RuntimeError):
        return []


class RealSenseCamera:
    """A RealSense, or a recording of one. Depth keeps its own lens, and `setup` says how to reproject it."""

    def __init__(self, info: CameraInfo, section: CameraSection) -> None:
        self.info, self._section = info, section
        self.link = ""
        """Format and bus in words, once open."""
        self.setup: CameraSetup | None = None
        self._pipeline: Any = None

    def open(self) -> None:
        rs, section = _library(), self._section
        mode = f"{'colour and depth' if section.depth else 'colour'} {section.width}x{section.height}"
        try:
            config = rs.config()
            if section.path:
                config.enable_device_from_file(section.path, repeat_playback=False)
            else:
                mode += f" at {section.fps} fps on {_usb(self._device())}"
                config.enable_device(section.serial)
            config.enable_stream(rs.stream.color, section.width, section.height, rs.format.rgb8, section.fps)
            if section.depth:
                config.enable_stream(
                    rs.stream.depth, section.width, section.height, rs.format.z16, section.fps
                )
            # The pipeline's own queue holds one frame, and would lose the next whenever we are late.
            self._frames, pipeline = rs.frame_queue(_QUEUED_FRAMES), rs.pipeline()
            streaming = pipeline.start(config, self._frames)
        except RuntimeError as error:
            advice = (
                "Check that it has this mode, that its port and cable are USB 3, and that it is not in use"
            )
            if not section.path and any(words in str(error).lower() for words in _NO_ACCESS):
                advice = f"Unless another program has it, this user may not open it: {_UDEV_ADVICE}"
            raise GoodtakeError(
                f"Camera {self.info.name} ({section.serial or section.path}) cannot stream {mode}: {error}. "
                f"{advice}."
            ) from error
        self._pipeline, self._unwrap, self.link = pipeline, CounterUnwrapper(_CLOCK_PERIOD_US), mode
        for sensor in streaming.get_device().query_sensors():
            # Global time jumps, so we fit the clocks ourselves. Exposure priority cuts the rate in dim light.
            for option in (rs.option.global_time_enabled, rs.option.auto_exposure_priority):
                with suppress(RuntimeError):
                    if sensor.supports(option):
                        sensor.set_option(option, 0)
        self.setup = set_up_realsense(rs, streaming, section)

    def read(self, timeout_s: float) -> Frame | None:
        came, frame = self._frames.try_wait_for_frame(round(timeout_s * 1000))
        arrived_mono_ns = time.monotonic_ns()
        if not came or not frame.is_frameset():
            return None
        frames = frame.as_frameset()
        colour, depth = frames.get_color_frame(), frames.get_depth_frame()
        if not colour or (self.info.depth and not depth):
            return None
        # A copy, as the library lends out only a few buffers and stops when they are all held.
        rgb = upright(np.array(colour.get_data()), self._section.rotate)
        stamps = arrived_mono_ns, self._device_ns(colour), colour.get_frame_number()
        if not self.info.depth:
            return Frame(rgb, *stamps)
        # The library fills a frameset with the last depth that it got, however old. Its number tells.
        depth_mm = upright(_millimetres(depth), self._section.rotate)
        return Frame(rgb, *stamps, depth_mm, depth.get_frame_number())

    def reset(self) -> None:
        """Restart the camera's firmware, and wait until it is back."""
        if self._section.path:
            return
        with suppress(RuntimeError):
            self._device().hardware_reset()
        deadline_s = time.monotonic() + _RESET_S
        time.sleep(_STILL_LISTED_S)
        while time.monotonic() < deadline_s:
            with suppress(GoodtakeError, RuntimeError):
                self._device()
                return
            time.sleep(0.2)

    def close(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline is not None:
            with suppress(RuntimeError):
                pipeline.stop()

    def _device(self) -> Any:
        devices = {
            _detail(device, "serial_number"): device for device in _library().context().query_devices()
        }
        if self._section.serial not in devices:
            raise GoodtakeError(
                f"Camera {self.info.name} (RealSense {self._section.serial}) is not plugged in. "
                f"Found: {', '.join(devices) or 'none'}. If `lsusb` lists it, {_UDEV_ADVICE}."
            )
        return devices[self._section.serial]

    def _device_ns(self, colour: Any) -> int | None:
        """Return a frame's time on the camera's own clock. Its other two time domains follow the
        wall clock.
        """
        rs = _library()
        for stamp in (rs.frame_metadata_value.sensor_timestamp, rs.frame_metadata_value.frame_timestamp):
            if colour.supports_frame_metadata(stamp):
                return 1000 * self._unwrap(colour.get_frame_metadata(stamp) % _CLOCK_PERIOD_US)
        if colour.get_frame_timestamp_domain() == rs.timestamp_domain.hardware_clock:
            return 1000 * self._unwrap(round(colour.get_timestamp() * 1000) % _CLOCK_PERIOD_US)
        return None


def _millimetres(depth: Any) -> Image:
    """Return a depth frame in millimetres. The unit differs by model: a D405 counts tenths of a
    millimetre.
    """
    counts, millimetres_each = np.asarray(depth.get_data()), np.float32(1000 * depth.get_units())
    return np.asarray(np.rint(counts * millimetres_each).clip(0, 65535), np.uint16)
