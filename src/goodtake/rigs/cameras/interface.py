"""The protocol of a camera, real or simulated, and the frames that it gives."""

from dataclasses import dataclass
from typing import Protocol

from goodtake.episodes.camera_setup import CameraSetup
from goodtake.episodes.video import Image


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture from a camera, with its timestamps. Do not change its arrays after returning it."""

    rgb: Image
    """The colour picture, uint8 [height, width, 3]."""
    arrived_mono_ns: int
    """When it reached the computer, by `time.monotonic_ns()`."""
    device_ns: int | None = None
    """Its time on the camera's own clock, unwrapped. Without one, it is timed by its arrival."""
    counter: int | None = None
    """The camera's frame number, if it has one. A frame that repeats the last number is dropped."""
    depth_mm: Image | None = None
    """The depth picture, uint16 [height, width], with 0 for no reading. Needed if `info.depth` is set."""
    depth_counter: int | None = None
    """The depth picture's own frame number. Depth that repeats the last number is stale, and is dropped."""


@dataclass(frozen=True)
class CameraInfo:
    """A camera's name in the dataset, and the size and rate of its pictures."""

    name: str
    width: int
    height: int
    fps: int
    latency_ns: int = 0
    """The delay from exposure to arrival, as calibrated against the arms."""
    depth: bool = False


class Camera(Protocol):
    """A source of pictures that are recorded as video.

    Each camera is read by a thread of its own in the recorder's process, so it may block and can never stall
    the control loop. If `open` or `read` raises, or no frame comes for 5 s, the camera is closed and opened
    again a second later, and the error is shown to the operator.

    A camera may also have an attribute `setup`, a `CameraSetup` that is set by the time of its first frame.
    """

    @property
    def info(self) -> CameraInfo:
        """The camera's name, size and rate. It is known before `open`, and never changes."""

    def open(self) -> None:
        """Open the device and start it sending. On failure, raise GoodtakeError with what to try."""

    def read(self, timeout_s: float) -> Frame | None:
        """Return the next frame, or None if none came in time. A simulated camera never waits."""

    def close(self) -> None:
        """Close the device. Also called after an `open` that failed."""


def setup_of(camera: Camera) -> CameraSetup | None:
    """Return the controls and lenses that a camera reported when it was last opened, if it reports any."""
    return setup if isinstance(setup := getattr(camera, "setup", None), CameraSetup) else None


@dataclass(frozen=True)
class FoundCamera:
    """A camera that is plugged in. Of `serial` and `path`, only the one that a rig file should use is set."""

    driver: str
    serial: str | None
    path: str | None
    model: str
    usb: str
    """The camera's USB bus and link speed, in words."""
