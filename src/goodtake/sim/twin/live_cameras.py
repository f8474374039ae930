"""The cameras of a twin in real time, which render the plant's state in the recorder's process."""

import time
from pathlib import Path
from threading import Lock

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.cameras.interface import Frame
from goodtake.sim.cameras import SimCamera
from goodtake.sim.renderer import Renderer, SceneSnapshot
from goodtake.sim.scene import Scene
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import SimRobot, mujoco
from goodtake.sim.twin.plant_link import PlantLink, PlantMessage
from goodtake.sim.twin.scene_order import SceneOrder
from goodtake.sim.world import PhysicsWorld

_LATENCY_MARGIN_S = 0.002
"""The time that is allowed for a frame's jitter."""
_TOO_OLD_NS = 150_000_000
"""A state that has waited this long to be rendered is dropped, as a camera drops frames on a busy USB."""


class PlantView:
    """A copy of the plant's world that is only posed, and never simulated. Hold `lock` while using it."""

    def __init__(self, robot: SimRobot) -> None:
        self.lock, self._robot = Lock(), robot
        self._order: PlantMessage | None = None
        self._drawing: tuple[PhysicsWorld, Renderer] | None = None
        self._latest: tuple[int, SceneSnapshot] | None = None

    def at(self, state: PlantMessage) -> tuple[SceneSnapshot, PhysicsWorld]:
        """Pose the world as in this state. Cameras that show the same instant share its snapshot."""
        if self._drawing is None or state["scene"] != self._order:
            self._order, self._latest, robot = state["scene"], None, self._robot
            world = (
                SceneOrder.model_validate(self._order).world(robot)
                if self._order
                else PhysicsWorld(Scene(), SimSettings(), robot.start_rad, robot)
            )
            self._drawing = world, Renderer(world)
        world, renderer = self._drawing
        if self._latest is None or self._latest[0] != state["mono_ns"]:
            world.data.qpos[:] = state["qpos"]
            mujoco.mj_kinematics(world.model, world.data)
            self._latest = state["mono_ns"], SceneSnapshot(renderer, world)
        return self._latest[1], world


class LiveTwinCamera:
    """A simulated camera whose exposures are the states that the plant sends, one for each frame."""

    def __init__(self, name: str, size: tuple[int, int], folder: Path, view: PlantView) -> None:
        self._camera = SimCamera(name, *size, self, SimSettings())
        self.info, self._folder, self._view = self._camera.info, folder, view
        self._link: PlantLink | None = None

    @property
    def now_mono_ns(self) -> int:
        return time.monotonic_ns()

    def open(self) -> None:
        self._camera.open()
        try:
            self._link = PlantLink(self._folder)
        except OSError as error:
            raise GoodtakeError("The twin's simulation is not running.") from error
        with self._view.lock:
            self._view.at(self._link.ask("film"))

    def read(self, timeout_s: float) -> Frame | None:
        deadline_s = time.monotonic() + timeout_s
        while (frame := self._camera.read(0)) is None and self._link:
            if (state := self._link.receive(max(deadline_s - time.monotonic(), 0))) is None:
                return None
            if state["stalled_camera"] == self.info.name or self.now_mono_ns - state["mono_ns"] > _TOO_OLD_NS:
                continue
            with self._view.lock:
                self._camera.expose(*self._view.at(state), state["frame"], state["mono_ns"])
            arrives_in_s = (state["mono_ns"] + self.info.latency_ns - self.now_mono_ns) / 1e9
            time.sleep(max(arrives_in_s + _LATENCY_MARGIN_S, 0))
        return frame

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()
