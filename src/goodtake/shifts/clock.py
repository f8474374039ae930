"""How long a shift has lasted, and how much of that was breaks."""

import time
from collections.abc import Callable


class ShiftClock:
    """Times a shift and its breaks. One thread may change it while others read it."""

    def __init__(self, mono_s: Callable[[], float] = time.monotonic) -> None:
        self.breaks_s: tuple[float, ...] = ()
        """The length of each break that has ended."""
        self._mono_s, self._began_mono_s = mono_s, mono_s()
        self._break_began_mono_s: float | None = None
        self._breaks_before_last_take = 0

    @property
    def elapsed_s(self) -> float:
        """The time since the shift began, breaks included."""
        return self._mono_s() - self._began_mono_s

    @property
    def present_break_s(self) -> float | None:
        """How long the present break has lasted, or None if there is none."""
        began_mono_s = self._break_began_mono_s
        return None if began_mono_s is None else self._mono_s() - began_mono_s

    @property
    def break_since_last_take_s(self) -> float:
        """The time spent on breaks since `note_take` was last called."""
        return sum(self.breaks_s[self._breaks_before_last_take :])

    def begin_break(self) -> None:
        """Start a break, unless there is one."""
        if self._break_began_mono_s is None:
            self._break_began_mono_s = self._mono_s()

    def end_break(self) -> None:
        """End the present break, if there is one."""
        if (length_s := self.present_break_s) is not None:
            self._break_began_mono_s, self.breaks_s = None, (*self.breaks_s, length_s)

    def note_take(self) -> None:
        """Note that a take has begun."""
        self._breaks_before_last_take = len(self.breaks_s)
