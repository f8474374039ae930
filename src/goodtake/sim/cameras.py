"""The simulator's head and wrist cameras. A frame is exposed on time, arrives late, and is drawn only if
read.
"""

from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from math import dist, radians, tan
from typing import Protocol

import cv2
import numpy as np

from goodtake.rigs.cameras.interface import CameraInfo, Frame
from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.kinematics import Vector
from goodtake.sim.renderer import PinholeCamera, SceneSnapshot
from goodtake.sim.settings import FPS, SimSettings
from goodtake.sim.world import PhysicsWorld

HEAD = "head"
NAMES = (HEAD, "left_wrist", "right_wrist")
_HEAD_FOV_DEG, _WRIST_FOV_DEG = 56.0, 68.0
_BRACKET_M, _BRACKET_LOOKS_AT_M = (0.082, 0.0, 0.08), (0.014, 0.0, -0.012)
"""A wrist camera and its aim, from the fingertips in the hand's frame."""
_BUFFERED_FRAMES = 8
_MEAN_JITTER_NS = 300_000
"""The mean of a frame's random extra delay, as on USB."""
_NOISE_ROWS = 97
_ORIGIN = Pose(np.zeros(3), np.eye(3))


class _Clock(Protocol):
    @property
    def now_mono_ns(self) -> int: ...


@dataclass(frozen=True, slots=True)
class _Exposure:
    snapshot: SceneSnapshot
    lens: PinholeCamera
    counter: int
    exposed_ns: int
    arrives_mono_ns: int


@lru_cache(maxsize=8)
def _aimed(eye_m: Vector, at_m: Vector) -> Pose:
    """Return the pose of a camera at `eye_m` that looks at `at_m`, with its rows along -y as far as
    possible.
    """
    forward = np.subtract(at_m, eye_m) / dist(at_m, eye_m)
    down = np.cross(forward, (0, -1, 0))
    down /= np.linalg.norm(down)
    return Pose(np.array(eye_m), np.column_stack([np.cross(down, forward), down, forward]))


def focal_length_px(camera: str, height: int) -> float:
    """Return a simulated camera's focal length for pictures of this height."""
    return height / 2 / tan(radians(_HEAD_FOV_DEG if camera == HEAD else _WRIST_FOV_DEG) / 2)


def head_lens(settings: SimSettings, width: int, height: int) -> PinholeCamera:
    """Return the fixed head camera."""
    pose = _aimed(settings.head_position_m, settings.head_looks_at_m)
    return PinholeCamera(pose, focal_length_px(HEAD, height), width, height)


class SimCamera:
    """A simulated camera with latency, jitter, pixel noise and a clock of its own."""

    def __init__(self, name: str, width: int, height: int, clock: _Clock, settings: SimSettings) -> None:
        self.info = CameraInfo(name, width, height, FPS, round(settings.camera_latency_s * 1e9))
        self._clock = clock
        self._arm = None if name == HEAD else NAMES.index(name) - 1
        self._rng = np.random.default_rng(NAMES.index(name))
        self._device_offset_ns = int(self._rng.integers(10**12))
        noise = self._rng.binomial(5, 0.5, (height + _NOISE_ROWS, width, 1))
        self._noise = noise.astype(np.uint8).repeat(3, axis=2)
        self._exposures: deque[_Exposure] = deque(maxlen=_BUFFERED_FRAMES)
        self._world: PhysicsWorld | None = None
        self._delayed: deque[tuple[SceneSnapshot, PinholeCamera]] = deque(
            maxlen=1 + round(settings.picture_lag_s * FPS)
        )

    def expose(
        self, snapshot: SceneSnapshot, world: PhysicsWorld, counter: int, exposed_mono_ns: int
    ) -> None:
        """Queue a frame of this snapshot, to arrive after the camera's latency."""
        arrives_ns = exposed_mono_ns + self.info.latency_ns + int(self._rng.exponential(_MEAN_JITTER_NS))
        if world is not self._world:
            self._world = world
            self._delayed.clear()
        self._delayed.append((snapshot, self._lens(world)))
        self._exposures.append(_Exposure(*self._delayed[0], counter, exposed_mono_ns, arrives_ns))

    def _lens(self, world: PhysicsWorld) -> PinholeCamera:
        width, height = self.info.width, self.info.height
        if self._arm is None:
            return head_lens(world.settings, width, height)
        pose = _aimed(_BRACKET_M, _BRACKET_LOOKS_AT_M).carried(_ORIGIN, world.pinch(self._arm))
        return PinholeCamera(pose, focal_length_px(self.info.name, height), width, height)

    def open(self) -> None:
        self._exposures.clear()

    def read(self, timeout_s: float) -> Frame | None:
        if not self._exposures or self._exposures[0].arrives_mono_ns > self._clock.now_mono_ns:
            return None
        exposure = self._exposures.popleft()
        picture = exposure.snapshot.picture(exposure.lens, self.info.name)
        noise = self._noise[exposure.counter * 37 % _NOISE_ROWS :][: self.info.height]
        rgb = np.asarray(cv2.add(picture, noise, picture), dtype=np.uint8)
        return Frame(
            rgb, exposure.arrives_mono_ns, exposure.exposed_ns + self._device_offset_ns, exposure.counter
        )

    def close(self) -> None:
        self._exposures.clear()
