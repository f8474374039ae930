"""Runs the recording cycle on a thread of its own, so that a screen can send it commands without waiting."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from goodtake.base.error_messages import error_message
from goodtake.base.errors import GoodtakeError
from goodtake.collect.status import OPERATORS_HOLD, StationStatus
from goodtake.episodes.episode import Ending
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.rigs.stepped import SteppedRig
from goodtake.rigs.stop_reasons import StopReason
from goodtake.shifts.take_cycle import AnyCycle, Phase, WrongPhaseError

_TICK_S = 0.05
"""The time between two ticks of the cycle when no command comes."""
_STALE_KEY_S = 0.4
_SETTLE_TICKS = 6
"""How many ticks an idle simulator is stepped after a command, so that its pictures show the result."""


class RigThread[Cycle: AnyCycle]:
    """Opens a take cycle on a new thread, runs its commands in order, and lets time pass between them.

    Every method returns at once. A command that no longer fits the phase when its turn comes is dropped.
    """

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle
        self.speed = 1.0
        """How many seconds a simulated rig's clock advances in one second of real time."""
        self.messages = queue.SimpleQueue[str]()
        """Refusals and news, for the screen to show."""
        self.failure: Exception | None = None
        """The error that ended the thread, if `close` did not."""
        self.has_ended = False
        cycle.notify = self.messages.put
        self._commands = queue.SimpleQueue[Callable[[Cycle], object]]()
        self._settle_ticks_left = _SETTLE_TICKS
        self._moves_sent = self._moves_done = 0
        self._next_tick_mono_s = 0.0
        self._thread = threading.Thread(target=self._run, name="rig")

    @property
    def is_settled(self) -> bool:
        """True if the rig is open and no move is on its way to it, so that its status can be acted on."""
        is_starting = self.cycle.state.phase in (Phase.OPENING, Phase.STARTING)
        return self._moves_done == self._moves_sent and not is_starting

    def status(self) -> StationStatus | None:
        """Return the station's status, or None if the rig has not been opened."""
        return self.cycle.station.status() if hasattr(self.cycle, "station") else None

    def open(self) -> None:
        """Start the thread, which opens the rig and chooses the first scene."""
        self._thread.start()

    def close(self) -> None:
        """Ask the thread to end. An open take is sealed as interrupted, and engaged arms are left holding."""
        self.cycle.is_closing = True
        self.send(lambda cycle: None)

    def join(self) -> None:
        """Wait until the rig is closed."""
        self._thread.join()

    def send(self, command: Callable[[Cycle], object]) -> None:
        """Queue a command that does not move the arms."""
        self._commands.put(command)

    def send_move(self, move: Callable[[Cycle], object]) -> None:
        """Queue a command that moves the arms, or switches them on or off. A later hold cancels it."""
        hold_count = self.cycle.hold_count

        def command(cycle: Cycle) -> None:
            try:
                cycle.move(move, hold_count)
            finally:
                self._moves_done += 1

        self._moves_sent += 1
        self.send(command)

    def send_key(self, action: KeyAction) -> None:
        """Queue a press for the keyboard leader. It is dropped if it must wait, as for a take's saving."""
        pressed_mono_s = time.monotonic()

        def press(cycle: Cycle) -> None:
            if time.monotonic() - pressed_mono_s < _STALE_KEY_S:
                cycle.station.press_key(action)

        self.send(press)

    def hold(self, why: StopReason = OPERATORS_HOLD) -> None:
        """Hold the arms now, ahead of the queue, and cancel every move that is still in it."""
        self.cycle.cancel_moves()
        if self.status() and not self.has_ended:
            hold = partial(self.cycle.station.hold, why)
            threading.Thread(target=self._attempt, args=(hold,), name="hold").start()
            self.send(lambda cycle: None)

    def stop_take(self, ending: Ending = Ending.COMPLETE) -> None:
        """Stop the take. Arms that a policy drives are held at once, even while the policy is computing."""
        is_policy_driving = self.cycle.policy_period_s is not None
        self.cycle.is_stop_requested = True
        self.send(lambda cycle: cycle.stop(ending))
        if is_policy_driving:
            self.hold()

    def _run(self) -> None:
        try:
            with self.cycle.open():
                while not self.cycle.is_closing:
                    if self.cycle.state.phase is Phase.PREPARING:
                        self.cycle.next_scene()  # An error here ends the work: there is no scene to show.
                    else:
                        self._attempt_turn()
        except Exception as error:  # The screen raises it again, on the thread that can show it.
            self.failure = error
        finally:
            self.has_ended = True

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            with suppress(WrongPhaseError):
                action()
        except (GoodtakeError, OSError) as error:
            self.messages.put(error_message(error))

    def _attempt_turn(self) -> None:
        self._attempt(self._turn)

    def _turn(self) -> None:
        """Run the next command, or tick if none comes before the next tick is due."""
        try:
            command = self._commands.get(timeout=max(self._next_tick_mono_s - time.monotonic(), 0))
        except queue.Empty:
            self._tick()
            return
        self._settle_ticks_left = _SETTLE_TICKS
        if not self.cycle.is_closing:
            command(self.cycle)

    def _tick(self) -> None:
        """Step a simulated rig's clock at `speed`. A real rig's time passes while waiting for a command."""
        period_s, step_s = self.cycle.policy_period_s, 0.0
        if isinstance(self.cycle.rig, SteppedRig) and self._needs_time():
            step_s = period_s or _TICK_S
        wait_s = step_s / self.speed if step_s or period_s else _TICK_S  # A real rig's policy paces itself.
        self._settle_ticks_left = max(self._settle_ticks_left - 1, 0)
        self._next_tick_mono_s = max(self._next_tick_mono_s + wait_s, time.monotonic() - _TICK_S)
        self.cycle.tick(step_s)

    def _needs_time(self) -> bool:
        return self._settle_ticks_left > 0 or self.cycle.needs_time
