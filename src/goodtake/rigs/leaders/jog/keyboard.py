"""The station's keyboard as a leader. Each press is one step, so it needs no key-up events."""

from collections.abc import Sequence
from math import radians

import numpy as np

from goodtake.rigs.leaders.jog.interface import KeyAction, KeyCommand
from goodtake.rigs.leaders.jog.leader import JogLeader

STEP_M, STEP_RAD = 0.01, radians(5)
FINE_SHARE = 0.2
"""The size of a fine step, as a share of a coarse one."""
_SHIFTS = {
    KeyAction.FORWARD: (1, 0, 0),
    KeyAction.BACK: (-1, 0, 0),
    KeyAction.LEFT: (0, 1, 0),
    KeyAction.RIGHT: (0, -1, 0),
    KeyAction.UP: (0, 0, 1),
    KeyAction.DOWN: (0, 0, -1),
}
_TURNS = {
    KeyAction.TURN_LEFT: (1, 0, 0),
    KeyAction.TURN_RIGHT: (-1, 0, 0),
    KeyAction.TILT_UP: (0, 1, 0),
    KeyAction.TILT_DOWN: (0, -1, 0),
    KeyAction.ROLL_RIGHT: (0, 0, 1),
    KeyAction.ROLL_LEFT: (0, 0, -1),
}
"""Each key's turn, tilt and roll."""


class KeyboardLeader(JogLeader):
    """Moves one chosen arm by a step for each key press. A held key repeats, and so keeps it moving."""

    _chosen = 0

    def connect(self) -> None:
        """Do nothing: the station reads the keyboard, and sends its presses."""

    def close(self) -> None:
        """Do nothing: there is no device to close."""

    def press(self, command: KeyCommand) -> None:
        action, arm = command.action, self._arms[self._chosen]
        if action == KeyAction.NEXT_ARM:
            self._chosen = (self._chosen + 1) % len(self._arms)
        elif action == KeyAction.FINE:
            self._is_fine = not self._is_fine
        elif not self._is_following:
            return
        elif action == KeyAction.GRIP:
            self._toggle_gripper(arm)
        else:
            share = FINE_SHARE if self._is_fine else 1.0
            arm.nudge(
                share * STEP_M * np.array(_SHIFTS.get(action, (0, 0, 0))),
                arm.turn_about_own_axes(share * STEP_RAD * np.array(_TURNS.get(action, (0, 0, 0)))),
            )

    def _take_input(self) -> None:
        """Do nothing: presses arrive through `press`, and without them nothing moves."""

    def _driving(self) -> Sequence[int]:
        return (self._chosen,)
