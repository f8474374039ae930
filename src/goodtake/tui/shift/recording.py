"""The recording screen's keys and actions: start, mark a step, stop, discard, undo and skip."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from goodtake.episodes.episode import Ending
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.shift.arm_labels import arms_banner
from goodtake.tui.shift.attended import HOLD_KEY, LEFT_PEDAL_KEY, PARK_KEY
from goodtake.tui.shift.between_takes import BETWEEN_TAKES_KEYS, BetweenTakesScreen


class RecordingScreen(BetweenTakesScreen):
    """The screen on which an operator records takes. Each action sends one command to the shift."""

    BINDINGS: ClassVar[list[BindingType]] = [
        HOLD_KEY,
        LEFT_PEDAL_KEY,
        Binding("d", "end('discarded')", "Discard", tooltip="Discard the take on the screen"),
        Binding("f", "end('failed')", "Failed", tooltip="Mark the take on the screen as failed"),
        Binding("u", "end('complete')", "Undo", tooltip="Undo its discard or its failed mark"),
        PARK_KEY,
        *BETWEEN_TAKES_KEYS,
        Binding(
            "escape,q", "leave", "End shift", key_display="esc", tooltip="Hold the arms, and end the shift"
        ),
    ]

    def action_start(self) -> None:
        self.rig_thread.send(Shift.start_after_countdown)

    def action_start_anyway(self) -> None:
        self.rig_thread.send(lambda shift: shift.start_after_countdown(anyway=True))

    def action_step(self) -> None:
        self.rig_thread.send(Shift.mark_step)

    def action_stop(self) -> None:
        self.rig_thread.stop_take()

    def action_end(self, ending: str) -> None:
        """Discard the take on the banner, mark it failed, or undo either.

        If the banner shows no take, the last one is shown first and nothing is changed.
        """
        state = self.cycle.state
        if number := self.banner.content.take_number:
            self.rig_thread.send(lambda shift: shift.set_ending(number, Ending(ending)))
        elif state.phase is Phase.SETTING and state.may_recall and self._may_show_a_take():
            self.rig_thread.send(Shift.recall_verdict)
            self.app.tell(f"This is take {len(state.outcomes)} again. Press the key once more to change it.")
        else:
            self.app.tell("No take is on the screen, so none was changed.", "warning")

    def action_next(self) -> None:
        self.rig_thread.send(Shift.next_scene)

    def action_skip(self) -> None:
        self.rig_thread.send(lambda shift: shift.next_scene(skip=True))

    def _may_show_a_take(self) -> bool:
        """True if no question is open, and the arms are neither moving nor in a fault."""
        status = self.status()
        return bool(status and not self.confirmations.question and not arms_banner(status.arms))
