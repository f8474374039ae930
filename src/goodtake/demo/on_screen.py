"""Paces the demo for a person who watches it, and lets that person take over."""

import math
import time

from goodtake.catalog.operators import Tier, find_operator
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import DemoShift
from goodtake.episodes.leader_names import KEYBOARD
from goodtake.operators.roster import add_operator
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase
from goodtake.shifts.unattended import require_not_interrupted, start_scripted_take

_VISITOR = "you"
"""The operator under whose name a person who takes over in the demo records."""
_READING_S = {Phase.SETTING: 1.0, Phase.VERDICT: 2.5}
"""How long the screen stays on a scene and on a verdict, at real-time speed."""
_FASTEST_READING = 4
"""The most by which a higher speed shortens those pauses, so that the banner can still be seen."""


class DemoThread(RigThread[Shift]):
    """Runs the demo's shift by itself, and pauses on each scene and verdict so that a person can read it."""

    def __init__(self, workspace: Workspace, campaign: str, takes: int) -> None:
        super().__init__(DemoShift(workspace, campaign, with_forecast=True))
        self.takes = takes
        self.paused = False
        self._phase, self._since_mono_s = Phase.OPENING, 0.0

    def finish_early(self, at_least: int = 1) -> None:
        """Finish the take under way at full speed, and record no more once there are `at_least` takes."""
        state = self.cycle.state
        is_before_take = state.phase in (Phase.OPENING, Phase.PREPARING, Phase.SETTING)
        self.takes = max(state.take_number - is_before_take, at_least)
        self.speed, self.paused = math.inf, False

    def _needs_time(self) -> bool:
        return not self.paused and super()._needs_time()

    def _attempt_turn(self) -> None:
        self._turn()  # Nobody is there to mend a refusal, so one ends the demo.
        shift, state = self.cycle, self.cycle.state
        if state.phase is not self._phase:
            self._phase, self._since_mono_s = state.phase, time.monotonic()
        reading_s = _READING_S.get(state.phase, math.inf) / min(self.speed, _FASTEST_READING)
        if self.paused or time.monotonic() - self._since_mono_s < reading_s:
            return
        if state.outcomes:
            require_not_interrupted(shift)
        if len(state.outcomes) >= self.takes or state.scene is None:
            self.close()
        elif state.phase is Phase.VERDICT:
            shift.next_scene()
        else:
            start_scripted_take(shift)


def visitors_shift(workspace: Workspace, campaign: str) -> Shift:
    """Return a shift in which the person who watches the demo drives the simulated rig with the keyboard."""
    with workspace.writing() as tx:
        if not find_operator(tx, _VISITOR):
            add_operator(tx, _VISITOR, Tier.JUNIOR)
    assignment = assign(workspace, campaign, _VISITOR)
    rig = rig_for(workspace, SIM, assignment.campaign, leader=KEYBOARD)
    return Shift(workspace, assignment, rig, with_forecast=True)
