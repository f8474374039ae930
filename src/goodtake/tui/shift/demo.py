"""The demo's recording screen, on which scripted operators record while a person watches."""

import asyncio
import math
from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding, BindingType

from goodtake.catalog.workspace import Workspace
from goodtake.collect.status import StationStatus
from goodtake.demo.on_screen import DemoThread, visitors_shift
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.palette import MUTED
from goodtake.tui.shift.banner_content import BannerContent, PedalAction
from goodtake.tui.shift.recording import RecordingScreen
from goodtake.tui.shift.screen import ShiftScreen
from goodtake.tui.shift.session import run_shift

_SPEEDS = {1.0: "real time", 2.0: "2x", math.inf: "fastest"}


async def watch_and_take_over(app: GoodtakeApp, workspace: Workspace, campaign: str, takes: int) -> None:
    """Show the scripted takes. The person may break in to drive, and the script then does the rest."""
    while takes > 0:
        await run_shift(app, screen := DemoScreen(DemoThread(workspace, campaign, takes)))
        if not screen.wants_to_drive:
            return
        takes -= len(screen.cycle.state.outcomes)
        shift = await asyncio.to_thread(visitors_shift, workspace, campaign)
        app.tell("Your turn. Esc gives the arms back to the script.")
        await run_shift(app, RecordingScreen(RigThread(shift)))


class DemoScreen(ShiftScreen):
    """Shows the demo's shift. Its pedals stop it, change its speed and pause it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "take_over", "Drive it yourself", tooltip="Do a take yourself, with the keyboard"),
        Binding("plus,equals_sign", "faster", "Speed", key_display="+"),
        Binding("escape", "finish", "Stop and review"),
        Binding("q", "app.quit", "Quit"),
    ]
    rig_thread: DemoThread
    wants_to_drive = False

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        """Return the shift's banner with the demo's own pedals, and show the take's number."""
        content, demo, state = super().banner_content(status), self.rig_thread, self.cycle.state
        self.set_heading(self.cycle.assignment.campaign.name, f"take {state.take_number} of {demo.takes}")
        if state.phase is Phase.SETTING:
            content = replace(
                content, detail="A scripted operator records. Press t to drive the arms yourself."
            )
        if self.wants_to_drive:
            content = replace(content, detail="The script finishes this take, and then it is your turn.")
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

    def action_take_over(self) -> None:
        self.wants_to_drive = True
        self.rig_thread.finish_early(at_least=0)

    def action_finish(self) -> None:
        self.wants_to_drive = False
        self.rig_thread.finish_early()
