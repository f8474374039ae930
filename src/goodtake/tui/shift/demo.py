"""The demo's recording screen, on which scripted operators record while a person watches."""

import math
from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType

from goodtake.collect.status import StationStatus
from goodtake.demo import DemoThread
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.palette import MUTED
from goodtake.tui.shift.banner_content import BannerContent, PedalAction
from goodtake.tui.shift.screen import ShiftScreen

_SPEEDS = {1.0: "real time", 2.0: "2x", math.inf: "fastest"}


class DemoScreen(ShiftScreen):
    """Shows the demo's shift. Its pedals stop it, change its speed and pause it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,equals_sign", "faster", "Speed", key_display="+"),
        Binding("escape", "finish", "Stop and review"),
        Binding("q", "app.quit", "Quit"),
    ]
    rig_thread: DemoThread

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        """Return the shift's banner with the demo's own pedals, and show the take's number."""
        content, demo, state = super().banner_content(status), self.rig_thread, self.cycle.state
        self.set_heading(self.cycle.assignment.campaign.name, f"take {state.take_number} of {demo.takes}")
        if state.phase is Phase.SETTING:
            content = replace(
                content, detail="A scripted operator records on a simulated rig. You review afterwards."
            )
        if demo.paused:
            content = replace(content, word="PAUSED", colour=MUTED, filled=False)
        pedals = (
            PedalAction("Stop and review", "finish"),
            PedalAction(f"Speed: {_SPEEDS[demo.speed]}", "faster"),
            PedalAction("Resume" if demo.paused else "Pause", "pause"),
        )
        return replace(content, pedals=pedals)

    def action_faster(self) -> None:
        speeds = list(_SPEEDS)
        self.rig_thread.speed = speeds[(speeds.index(self.rig_thread.speed) + 1) % len(speeds)]

    def action_pause(self) -> None:
        self.rig_thread.paused = not self.rig_thread.paused

    def action_finish(self) -> None:
        self.rig_thread.finish_early()
