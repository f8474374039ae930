"""The registry of rigs that are written in Python instead of a rig file, behind `goodtake.add_rig`."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import entry_points
from typing import Any, cast

from goodtake.rigs.calibration import Calibration
from goodtake.rigs.cameras.interface import Camera, CameraInfo
from goodtake.rigs.interface import Arms, Rig, RigInfo, sensors_of
from goodtake.rigs.leaders.jog.settings import JogSettings
from goodtake.rigs.sensors.interface import Sensor
from goodtake.rigs.stepped import SteppedRig

_added: dict[str, Callable[[], Rig]] = {}


def add_rig(name: str, make: Callable[[], Rig]) -> None:
    """Offer a rig of your own under this name, wherever this process asks for a rig.

    `make` returns a `Rig`: an object with `info`, `arms()`, `cameras()` and, if it has any, `sensors()`. It
    must open nothing, and its class must be importable, since the arms are run by another process. For the
    command line, declare `make` as an entry point of your package in the group `goodtake.rigs`.
    """
    _added[name] = make


def added_rigs() -> dict[str, Callable[[], Rig]]:
    """Return a function that makes each rig that was added, by `add_rig` or as an entry point."""

    def maker(point: Any) -> Callable[[], Rig]:
        return lambda: cast(Rig, point.load()())

    makers = {point.name: maker(point) for point in entry_points(group="goodtake.rigs")} | _added
    return {name: partial(_make, make) for name, make in makers.items()}


def _make(make: Callable[[], Rig]) -> Rig:
    """Make an added rig. One with a clock of its own is stepped only if it declares itself simulated."""
    rig = make()
    has_own_clock = hasattr(rig, "step") and hasattr(rig, "now_mono_ns")
    if has_own_clock and rig.info.simulated and not isinstance(rig, SteppedRig):
        return _AddedSimulator(rig)
    return rig


class _AddedSimulator(SteppedRig):
    """An added simulator as a `SteppedRig`, which is not public and so cannot be its base class."""

    def __init__(self, rig: Any) -> None:
        self.info, self._rig = rig.info, rig

    def arms(self) -> Arms:
        return cast(Arms, self._rig.arms())

    def cameras(self) -> list[Camera]:
        return list(self._rig.cameras())

    def sensors(self) -> list[Sensor]:
        return sensors_of(self._rig)

    def now_mono_ns(self) -> int:
        return int(self._rig.now_mono_ns())

    def step(self) -> None:
        self._rig.step()


@dataclass(frozen=True)
class CalibratedRig:
    """An added rig under the name that it was added by, with the latencies that `rig calibrate` measured."""

    name: str
    rig: Rig
    calibration: Calibration
    other_leader: JogSettings | None = None
    """A leader to follow in place of the rig's own. Those are still connected, since its `Arms` has them."""

    @cached_property
    def info(self) -> RigInfo:
        record = {**self.calibration.model_dump(mode="json"), **(self.rig.info.calibration or {})}
        info = replace(self.rig.info, name=self.name, calibration=record)
        return replace(info, jog_leader=self.other_leader.driver) if self.other_leader else info

    def arms(self) -> Arms:
        if self.other_leader:
            return self.other_leader.in_place_of_leaders(self.rig.arms(), self.info, time.monotonic_ns)
        return self.rig.arms()

    def cameras(self) -> list[Camera]:
        return [self._calibrated(camera) for camera in self.rig.cameras()]

    def sensors(self) -> list[Sensor]:
        return sensors_of(self.rig)

    def _calibrated(self, camera: Camera) -> Camera:
        info = camera.info
        latency_ms = self.calibration.latency_ms(info)
        if latency_ms is None or info.latency_ns:
            return camera
        return cast(Camera, _CalibratedCamera(camera, replace(info, latency_ns=round(latency_ms * 1e6))))


@dataclass(frozen=True)
class _CalibratedCamera:
    """A camera whose `info` has its calibrated latency. Everything else is passed through."""

    camera: Camera
    info: CameraInfo

    def __getattr__(self, name: str) -> Any:
        return getattr(self.camera, name)
