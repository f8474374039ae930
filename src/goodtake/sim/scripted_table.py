"""The protocol of a simulated table with a scripted operator, as a shift needs it."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from goodtake.episodes.video import Image
from goodtake.rigs.cell import Cell
from goodtake.sim.table_sketch import TableSketch
from goodtake.sim.twin.rehearsals import RehearsedFault
from goodtake.tabletop.table_camera import TableCamera


class ScriptedTable(Protocol):
    """A `TableRig` in this process, or the table of a twin in real time. `TableRig` describes each method."""

    def set_scene(self, cell: Cell, seed: int, drawn: Mapping[str, Any] | None = None) -> None: ...
    @property
    def ready(self) -> bool: ...
    def table_camera(self) -> TableCamera | None: ...
    def head_picture(self, width: int, height: int) -> Image: ...
    def sketch(self) -> TableSketch: ...
    def start_operator(self, skill: float, seed: int) -> None: ...
    @property
    def operator_step(self) -> int: ...
    @property
    def operator_done(self) -> bool: ...
    def start_trial(self) -> None: ...
    @property
    def succeeded(self) -> bool: ...


@runtime_checkable
class RehearsingTable(Protocol):
    """A twin's table, at which a fault can be made to happen."""

    def strike(self, fault: RehearsedFault) -> None:
        """Make the fault happen now, to the arm that is on the object's side."""

    def mend(self) -> None:
        """Do what a person would do by hand about that fault, such as plugging a cable back in."""
