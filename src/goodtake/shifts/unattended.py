"""Records a shift's takes with nobody at the rig: a scripted operator sets scenes and drives."""

from collections.abc import Iterator
from contextlib import suppress

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.episode import Ending
from goodtake.shifts.cell_leases import CellTakenError
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.shift import SceneDoubtedError, Shift


def scripted_takes(shift: Shift, most: int | None) -> Iterator[TakeOutcome]:
    """Record takes on a simulated rig and yield each outcome, until `most` or until no cell is open."""
    taken = 0
    while taken != most and shift.next_scene():
        start_scripted_take(shift)
        if shift.state.mid_take:
            shift.run_to_end()
            yield require_not_interrupted(shift)
            taken += 1


def start_scripted_take(shift: Shift) -> None:
    """Engage the simulated arms and start. If another rig has filled the cell, only the scene changes."""
    shift.engage()
    with suppress(CellTakenError):
        with suppress(SceneDoubtedError):
            shift.start()
            return
        mends = shift.scene_setter.mends(shift.scene_seed)
        then = "sets the scene again" if mends else "starts anyway"
        shift.notify(f"{' '.join(shift.state.scene_doubts)} The scripted operator {then}.")
        if mends:
            with suppress(SceneDoubtedError):
                shift.start()
                return
        shift.start_anyway()


def require_not_interrupted(shift: Shift) -> TakeOutcome:
    """Return the last take's outcome. Raises if it was interrupted, as nobody is there to mend the cause."""
    if (outcome := shift.state.outcomes[-1]).take.ending is Ending.INTERRUPTED:
        raise GoodtakeError(f"Recording stopped: {outcome.problem} The takes so far are kept.")
    return outcome
