"""The recording screen: an operator's commands."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from goodtake.collect.status import StationStatus
from goodtake.episodes.episode import Ending
from goodtake.tui.shift.attended import HOLD_KEY, LEAVE_KEY, PARK_KEY, AttendedScreen
from goodtake.tui.shift.faces import Face
from goodtake.tui.shift.screen import ShiftScreen
from goodtake.tui.shift.worker import Phase


class RecordingScreen(AttendedScreen, ShiftScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        HOLD_KEY,
        Binding("d", "end('discarded')", "Discard", tooltip="Discard this take, or the last"),
        Binding("f", "end('failed')", "Failed", tooltip="Mark this take, or the last, as failed"),
        Binding("u", "undo", "Undo", tooltip="Undo a discard or a failed mark"),
        PARK_KEY,
        LEAVE_KEY,
    ]

    def face(self, status: StationStatus | None) -> Face:
        return self.asked(status) or super().face(status)

    def action_start(self) -> None:
        self.driver.start()

    def action_step(self) -> None:
        self.driver.mark_step()

    def action_end(self, ending: str) -> None:
        if self.driver.state.phase is Phase.RECORDING:
            self.driver.stop(Ending(ending))
        elif ending != Ending.COMPLETE:
            self.driver.amend(Ending(ending))

    def action_undo(self) -> None:
        if (outcomes := self.driver.state.outcomes) and outcomes[-1].take.ending is not Ending.COMPLETE:
            self.driver.amend(Ending.COMPLETE)

    def action_next(self) -> None:
        self.driver.next_scene()

    def action_skip(self) -> None:
        self.driver.skip_scene()
