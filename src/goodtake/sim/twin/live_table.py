"""Starts a twin's physics process, and sends it the screen's scenes and scripted takes."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.video import Image
from goodtake.rigs.cell import Cell
from goodtake.sim.cameras import head_lens
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import mujoco
from goodtake.sim.table_mat import calibrated_head
from goodtake.sim.table_sketch import TableSketch, sketch_of
from goodtake.sim.tasks import TASKS
from goodtake.sim.twin.live_cameras import PlantView
from goodtake.sim.twin.makes import TwinMake
from goodtake.sim.twin.plant_link import PlantLink, PlantMessage
from goodtake.sim.twin.rehearsals import RehearsedFault
from goodtake.sim.twin.scene_order import SceneOrder
from goodtake.tabletop.table_camera import TableCamera

CAMERA_SIZE = (320, 240)
_START_TIMEOUT_S = 60.0


class LiveTable:
    """The `ScriptedTable` of a twin in real time. Its plant runs for at least as long as this is open."""

    def __init__(
        self, make: TwinMake, task: str, folder: Path, workspace_root: Path, is_scripted: bool = True
    ) -> None:
        self._is_scripted = is_scripted
        self._make, self._task, self._view = make, task, PlantView(make.bodies)
        self._link, self._state = _reach_plant(make, folder, workspace_root)
        self._asking = threading.Lock()

    def close(self) -> None:
        self._link.close()

    def state(self) -> PlantMessage:
        """Return the plant's state, or its last one if it has stopped, which the arms' fault then tells."""
        with suppress(GoodtakeError):
            self._ask("state")
        return self._state

    def set_scene(self, cell: Cell, seed: int, drawn: Mapping[str, Any] | None = None) -> None:
        order = SceneOrder(
            task=self._task, cell=cell, seed=seed, drawn=dict(drawn or {}), is_scripted=self._is_scripted
        )
        self._ask("set_scene", order=order.model_dump(mode="json"))

    @property
    def ready(self) -> bool:
        return bool(self.state()["ready"])

    def table_camera(self) -> TableCamera | None:
        return calibrated_head(SimSettings(), *CAMERA_SIZE, self._make.bodies)

    def head_picture(self, width: int, height: int) -> Image:
        snapshot, world = self._view.at(self.state())
        return snapshot.picture(head_lens(world.settings, width, height))

    def sketch(self) -> TableSketch:
        _, world = self._view.at(self.state())
        mujoco.mj_collision(world.model, world.data)  # Posing finds no contacts, which say who holds what.
        return sketch_of(world, TASKS[self._task])

    def start_operator(self, skill: float, seed: int) -> None:
        self._ask("start_operator", skill=skill, seed=seed)

    @property
    def operator_step(self) -> int:
        return int(self.state()["operator_step"])

    @property
    def operator_done(self) -> bool:
        return bool(self.state()["operator_done"])

    def start_trial(self) -> None:
        self._ask("start_trial")

    @property
    def succeeded(self) -> bool:
        self._ask("judge")
        return bool(self._state["succeeded"])

    def strike(self, fault: RehearsedFault) -> None:
        self._ask("strike", fault=fault)

    def mend(self) -> None:
        self._ask("mend")

    def _ask(self, request: str, **arguments: Any) -> None:
        with self._asking:
            self._state = self._link.ask(request, **arguments)


def _reach_plant(make: TwinMake, folder: Path, workspace_root: Path) -> tuple[PlantLink, PlantMessage]:
    """Connect to the plant, and start one if need be. One that finds another still ending ends at once."""
    deadline_s = time.monotonic() + _START_TIMEOUT_S
    process: subprocess.Popen[bytes] | None = None
    with tempfile.TemporaryFile() as errors:
        while time.monotonic() < deadline_s and not (process and process.returncode):
            with suppress(OSError):
                link = PlantLink(folder)
                with suppress(GoodtakeError):
                    return link, link.ask("state")
                link.close()
            if process is None or process.returncode == 0:
                process = _start_plant(make, folder, workspace_root, errors.fileno())
            time.sleep(0.05)
        errors.seek(0)
        *_, why = ["It does not answer.", *errors.read().decode(errors="replace").splitlines()]
    raise GoodtakeError(f"The simulation of {make.name} did not start: {why}")


def _start_plant(make: TwinMake, folder: Path, workspace_root: Path, errors: int) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "goodtake.sim.twin.plant_process", make.name, folder, workspace_root],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Out of reach of the terminal's Ctrl-C and hang-up.
    )
    threading.Thread(target=process.wait, name="plant process reaper", daemon=True).start()
    return process
