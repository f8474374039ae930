"""Teleoperation without recording, under the same safety states and confirmations as a shift."""

from contextlib import ExitStack
from dataclasses import replace

from goodtake.base.errors import RefusedError
from goodtake.catalog.workspace import Workspace
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.rigs.cell import Cell
from goodtake.rigs.interface import Rig
from goodtake.shifts.incident_log import enter_incidents
from goodtake.shifts.take_cycle import CycleState, Phase, SceneSetup, TakeCycle

_NO_TAKES = "Nothing is recorded here. To record, leave and run `goodtake record`."


class Teleoperation(TakeCycle[CycleState, None]):
    """A take cycle that never starts a take. Only its holds and faults are kept, in the incident log.

    A simulated table is laid with the props of its task, so that there is something to pick up.
    """

    def __init__(self, workspace: Workspace, rig: Rig) -> None:
        super().__init__(workspace, rig, CycleState())
        self._scenes_laid = 0

    @property
    def needs_time(self) -> bool:
        """Also True while simulated arms follow, since their leaders may move at any moment."""
        return super().needs_time or self.station.status().arms.state is ArmState.FOLLOW

    def _on_open(self, before_station_closes: ExitStack, after_station_closes: ExitStack) -> None:
        after_station_closes.callback(enter_incidents, self.workspace)

    def _with_next_scene(self, skip: bool) -> CycleState:
        self._scenes_laid += 1
        if self.table:
            self.table.set_scene(Cell({}), self._scenes_laid)
        return replace(self.state, scene=SceneSetup(self._scenes_laid, Cell({}), (), again=False))

    def _start_take(self, scene: SceneSetup) -> None:
        raise RefusedError(_NO_TAKES)

    def _save_take(self, ending: Ending, recorded_in: Phase) -> None:
        raise RefusedError(_NO_TAKES)
