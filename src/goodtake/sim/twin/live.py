"""A twin in real time: the real control process drives a plant that has a process of its own.

The control process imports this module, so MuJoCo is imported only where it is used.
"""

import sys
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.rigs.calibration import Calibration
from goodtake.rigs.cameras.interface import Camera
from goodtake.rigs.lock import socket_path
from goodtake.rigs.schema.rig import RigFile
from goodtake.rigs.wire.wiring import SerialLink, Wiring
from goodtake.sim.twin.table_twin_rig import TableTwinRig

if TYPE_CHECKING:
    from goodtake.sim.twin.live_table import LiveTable
    from goodtake.sim.twin.makes import TwinMake

_WIRES = ("left-follower", "left-leader", "right-follower", "right-leader")


@dataclass(frozen=True)
class FolderWiring(Wiring):
    """Leads to the sockets and ptys in a plant's private folder by their names, and to nothing else."""

    folder: Path

    def open_can_bus(self, channel: str, interface: str) -> Any:
        from goodtake.sim.emulators.python_can import EmulatedBus

        return EmulatedBus(self._path(channel))

    def serial_port(self, path: str, baud: int, low_latency: bool = False) -> SerialLink:
        return super().serial_port(self._path(path), baud, low_latency)

    def _path(self, wire: str) -> str:
        if wire not in _WIRES:
            raise GoodtakeError(f"The twin has no wire {wire}. It has: {', '.join(_WIRES)}.")
        return str(self.folder / wire)


@dataclass(frozen=True, kw_only=True)
class LiveTwin(TableTwinRig):
    """A twin with a person at it. It is run, checked and confirmed as a real rig is.

    Use its arms and cameras inside `with twin.plugged_in()`.
    """

    task: str
    workspace_root: Path
    folder: Path = Path()

    def plugged_in(self) -> AbstractContextManager["LiveTable"]:
        """Start the plant, or join the one that was left running, and keep it for the length of a block."""
        from goodtake.sim.twin.live_table import LiveTable
        from goodtake.sim.twin.makes import TWIN_MAKES

        make, is_scripted = TWIN_MAKES[self.name], not self.info.jog_leader
        return closing(LiveTable(make, self.task, self.folder, self.workspace_root, is_scripted))

    def cameras(self) -> list[Camera]:
        from goodtake.sim.cameras import NAMES
        from goodtake.sim.twin.live_cameras import LiveTwinCamera, PlantView
        from goodtake.sim.twin.live_table import CAMERA_SIZE
        from goodtake.sim.twin.makes import TWIN_MAKES

        view = PlantView(TWIN_MAKES[self.name].bodies)
        return [LiveTwinCamera(name, CAMERA_SIZE, self.folder, view) for name in NAMES]


def live_twin(make: "TwinMake", file: RigFile, task: str, workspace_root: Path) -> LiveTwin:
    """Return a workspace's twin of this make. Each workspace has its own. Nothing is started yet."""
    if sys.platform != "linux":
        raise RefusedError(f"In real time, {make.name} needs Linux, as real rigs do. Record with --headless.")
    root = workspace_root.resolve()
    twin = LiveTwin(
        make.name,
        file,
        Calibration(),
        origin_m=make.bodies.origin_m,
        stands_rad=tuple(make.bodies.start_rad.tolist()),
        lock_name=f"the {make.name} of {root}",
        task=task,
        workspace_root=root,
    )
    folder = socket_path(twin.info).with_suffix("")
    return replace(twin, folder=folder, wiring=FolderWiring(folder))
