"""What a screen reads of a shift at one moment."""

from dataclasses import dataclass

from goodtake.campaigns.forecast import Forecast
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.take_cycle import CycleState, Phase


@dataclass(frozen=True, kw_only=True)
class ShiftState(CycleState):
    """A snapshot of a shift: its phase, its scene and its takes so far."""

    outcomes: tuple[TakeOutcome, ...] = ()
    """The outcomes of this shift's takes, in order. Take 1 is the first."""
    may_recall: bool = False
    """True if the last take's verdict can be shown again: no cell has been skipped since."""
    halted: str | None = None
    """Why no take may begin, such as that the campaign was paused. There is no scene then."""
    forecast: Forecast | None = None
    """The campaign's progress, if the shift was asked to keep it up to date."""
    scene_doubts: tuple[str, ...] = ()
    """What the scene check asks the operator to mend, if it has kept the take from starting."""
    rehearsal_advice: str = ""
    """What to do about the rehearsed fault, from when it happens until the next take starts."""
    needs_start_pose: bool = False
    """True if the task has a start pose, and the arms have not been near it since the scene was chosen."""

    @property
    def take_number(self) -> int:
        """The number of the take whose verdict is shown, or else of the one that is under way or next."""
        return len(self.outcomes) + (self.phase is not Phase.VERDICT)
