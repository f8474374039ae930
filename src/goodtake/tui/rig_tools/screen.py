"""The base screen of a rig that moves without recording: its cameras above its joints' readings."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widget import Widget

from goodtake.collect.joint_readings import JointSnapshot, figure, joint_readings
from goodtake.episodes.joint_names import side_in
from goodtake.shifts.rig_thread import RigThread
from goodtake.tui.pacing import RedrawLimiter
from goodtake.tui.palette import MUTED, plain
from goodtake.tui.shift.attended import HOLD_KEY, LEAVE_KEY, LEFT_PEDAL_KEY, PARK_KEY, AttendedScreen
from goodtake.tui.widgets.panel import TextPanel, lines

_LABEL_COLUMNS = 17
_SHARE_OF_A_CORE = 0.3
"""The share of a core that the screen may be using for the readings to be drawn again at once."""


class RigToolScreen(AttendedScreen):
    """A rig's screen with no campaign. It has a shift's hold key, pedals, questions and rules for leaving."""

    BINDINGS: ClassVar[list[BindingType]] = [HOLD_KEY, LEFT_PEDAL_KEY, PARK_KEY, LEAVE_KEY]

    def __init__(self, rig_thread: RigThread[Any], title: str) -> None:
        super().__init__(rig_thread, None, title)
        self._joints, self._joints_limiter = TextPanel("Joints", id="joints"), RedrawLimiter(_SHARE_OF_A_CORE)

    def tiles(self) -> list[Widget]:
        return [self.cameras, self._joints]

    def poll(self) -> None:
        super().poll()
        if (status := self.status()) and self._joints_limiter.due(self._joints.size.area):
            readings = joint_readings(self.cycle.rig.info.embodiment, status.arms)
            self._joints.show(joints_text(readings, self._joints.size.width))

    def _address_panel(self) -> Widget:
        return self._joints

    def _show_work(self, step: int | None) -> None:
        self._show_task_and_rig(None, "not recording")


def joints_text(readings: Sequence[JointSnapshot], width: int) -> Text:
    """Return a table with a column for each joint, and each arm's leader, follower and torque as rows."""
    arms = [(side, list(own)) for side, own in groupby(readings, lambda each: side_in(each.joint) or "")]
    column = max((width - _LABEL_COLUMNS) // max(len(own) for _, own in arms), 5)
    rows, heading = [], None

    def row(label: str, cells: Sequence[str], style: str = "") -> Text:
        figures = "".join(cell[: column - 1].rjust(column) for cell in cells)
        shown = plain(label.strip().ljust(_LABEL_COLUMNS), MUTED) + plain(figures, style)
        shown.truncate(width)
        return shown

    for side, own in arms:
        names = [_short_name(each.joint, side) for each in own]
        if names != heading:
            rows.append(row("", heading := names, MUTED))
        rows += [
            row(f"{side} leader °", [figure(each.leader_deg, 0) for each in own]),
            row(f"{side} follower °", [figure(each.position_deg, 0) for each in own], "bold"),
            row(f"{side} torque Nm", [figure(each.torque_nm, 1) for each in own]),
        ]
    return lines(*rows)


def _short_name(joint: str, side: str) -> str:
    return joint.removeprefix(f"{side}_").removeprefix("joint_").replace("gripper", "grip")
