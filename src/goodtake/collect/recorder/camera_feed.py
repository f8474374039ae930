"""Reads one camera, works out when each frame was captured, and says whether the camera is working."""

from collections import deque
from dataclasses import dataclass

from goodtake.collect.status import CameraStatus
from goodtake.rigs.cameras.clock import ClockFit
from goodtake.rigs.cameras.interface import Camera, Frame

_RATE_WINDOW_S = 2
"""The time over which the frame rate is measured."""
_SILENT_NS = 500_000_000
"""How old the latest frame may be before the operator is told and no take can start."""


@dataclass(frozen=True, slots=True)
class TimedFrame:
    """A frame, and when it was exposed on the computer's clock."""

    frame: Frame
    captured_mono_ns: int
    has_stale_depth: bool = False
    """True if the frame has a new colour picture, but repeats the depth of the frame before."""


class CameraFeed:
    """One camera in use. One thread polls it, and any may look at `latest` and `status`."""

    def __init__(self, camera: Camera) -> None:
        self.device, self.info = camera, camera.info
        self.latest: TimedFrame | None = None
        self.error: str | None = None
        """What the driver said last, until a frame comes again."""
        self._clock = ClockFit(self.info.latency_ns)
        self._captured_mono_ns: deque[int] = deque(maxlen=_RATE_WINDOW_S * self.info.fps)
        self._fps = 0.0
        self._depth_arrived_mono_ns = 0

    def poll(self, timeout_s: float) -> TimedFrame | None:
        """Return the next frame, or None if no new one of the declared shape came."""
        while (frame := self.device.read(timeout_s)) is not None:
            if (shape := frame.rgb.shape) != (self.info.height, self.info.width, 3):
                self.error = f"It sends {shape[1]}x{shape[0]}, not {self.info.width}x{self.info.height}."
            elif self.info.depth and frame.depth_mm is None:
                self.error = "It sends no depth."
            elif frame.counter is None or self.latest is None or frame.counter != self.latest.frame.counter:
                return self._accept(frame)
            if timeout_s:
                break
        return None

    def status(self, now_mono_ns: int) -> CameraStatus:
        latest, name = self.latest, self.info.name
        if latest is None or now_mono_ns - latest.frame.arrived_mono_ns > _SILENT_NS:
            why = self.error or "Check its cable."
            return CameraStatus(name, 0.0, f"Camera {name} gives no pictures. {why}")
        if self.has_frozen_depth:
            problem = (
                f"Camera {name} gives colour, but no new depth. Check that its port and cable are USB 3."
            )
            return CameraStatus(name, self._fps, problem)
        return CameraStatus(name, self._fps, None)

    @property
    def has_frozen_depth(self) -> bool:
        """True if colour has been coming for half a second with no new depth."""
        latest = self.latest
        return latest is not None and latest.frame.arrived_mono_ns - self._depth_arrived_mono_ns > _SILENT_NS

    def _accept(self, frame: Frame) -> TimedFrame:
        last_counter = self.latest.frame.depth_counter if self.latest else None
        if not (is_stale := last_counter is not None and frame.depth_counter == last_counter):
            self._depth_arrived_mono_ns = frame.arrived_mono_ns
        timed_frame = TimedFrame(frame, self._clock.captured_mono_ns(frame), is_stale)
        times = self._captured_mono_ns
        times.append(timed_frame.captured_mono_ns)
        self._fps = (len(times) - 1) * 1e9 / max(times[-1] - times[0], 1)
        self.latest, self.error = timed_frame, None
        return timed_frame
