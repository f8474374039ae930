"""The optional countdown between an operator's start and the take's."""

from collections.abc import Callable
from math import ceil

from pydantic import Field

from goodtake.base.toml_file import Section
from goodtake.collect.status import ArmState
from goodtake.shifts.take_cycle import AnyCycle, Phase

_USUAL_LENGTH_S = 3
"""The countdown that an operator switches on, where the workspace sets none."""


class ShiftSection(Section):
    """The `[shift]` table of a workspace's settings."""

    countdown_s: int = Field(default=0, ge=0, le=30)
    """The seconds between an operator's start and the take's. With 0 a take starts at once."""


class Countdown:
    """Starts a take some seconds later on the rig's clock, unless the arms are held or the scene changes."""

    def __init__(self, cycle: AnyCycle) -> None:
        self.length_s = cycle.workspace.settings("shift", ShiftSection).countdown_s
        """The countdown's length, or 0 if there is none."""
        self.left_s: int | None = None
        """The whole seconds that are left, while they are being counted. Any thread may read it."""
        self._cycle, self._length_when_on_s = cycle, self.length_s or _USUAL_LENGTH_S
        self._start: Callable[[], None] = cycle.start
        self._ends_mono_ns = self._hold_count = 0

    def toggle(self) -> None:
        """Switch the countdown of later takes on or off."""
        self.length_s = 0 if self.length_s else self._length_when_on_s

    def begin(self, start: Callable[[], None]) -> None:
        """Have `tick` call `start` in time. With no countdown, or no take to wait for, call it at once."""
        if not (self.length_s and self._may_start):
            start()
        elif self.left_s is None:
            self._ends_mono_ns = self._cycle.station.now_mono_ns() + self.length_s * 1_000_000_000
            self._start, self._hold_count, self.left_s = start, self._cycle.hold_count, self.length_s

    def cancel(self) -> None:
        """Do not start the take that is being counted down to, if there is one."""
        self.left_s = None

    def tick(self) -> None:
        """Count on, and start the take if its time has come."""
        if self.left_s is None:
            return
        left_s = ceil((self._ends_mono_ns - self._cycle.station.now_mono_ns()) / 1e9)
        if self._cycle.hold_count != self._hold_count or not self._may_start:
            self.cancel()
        elif left_s > 0:
            self.left_s = left_s
        else:
            try:
                self._start()
            finally:
                self.cancel()

    @property
    def _may_start(self) -> bool:
        state, arms = self._cycle.state, self._cycle.station.status().arms
        return state.phase is Phase.SETTING and state.scene is not None and arms.state is ArmState.FOLLOW
