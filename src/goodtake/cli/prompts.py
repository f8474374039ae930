"""Asks before each move of a rig that has no screen, and reads the answers and the hold key from stdin."""

import os
import queue
import sys
import termios
import threading
import time
import tty
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.shifts.confirmations import (
    MOVES,
    Question,
    leaders_are_switching,
)
from goodtake.shifts.take_cycle import MOVING, AnyCycle

_TYPED_AHEAD_S = 0.2
"""How long to wait for keys that were typed before the first question, so that they can be dropped."""
POLL_S = 0.02
_PROGRESS_INTERVAL_S = 1.0
"""The least time between two lines on how a move is going, which changes with every tick while aligning."""
_HOLD = "h"
_HOLD_KEYS = (b"h", b"a")
"""The keys that hold the arms at a prompt. The left pedal types `a`."""
_BACKSPACE_KEYS = (b"\x7f", b"\b")
_END_OF_INPUT = (b"", b"\x04")
_QUESTIONS = {
    Question.POWER_LEADERS: (
        "Let the leaders hang. Enter switches their motors on, to carry their weight; h holds; q quits."
    ),
    Question.ENGAGE: "Match the leaders to the followers and stand clear. Enter engages; h holds; q quits.",
    Question.GO_TO_START: (
        "Clear the followers' way. Enter moves them slowly to the start pose; h holds; q quits."
    ),
    Question.RELEASE_CLUTCH: (
        "Move the leaders freely. Enter has the followers follow from there; h holds; q quits."
    ),
    Question.REPLAY: (
        "Stand clear, with a hand on the emergency stop. Enter moves the arms slowly to the episode's start, "
        "and then replays it at FULL SPEED; h holds; q quits."
    ),
    Question.CLEAR_FAULT: (
        "Stand clear. Enter clears the fault, which switches tripped motors on again; h holds; q quits."
    ),
    Question.CLEAR_WHILE_OFF: "Enter clears the fault, and the arms stay off; h holds; q quits.",
    Question.PARK: "Enter parks the arms and switches them off; h holds; q leaves them holding.",
}


def say(text: str) -> None:
    """Print a line for the person at the rig. Standard output is kept for results."""
    click.echo(text, err=True)


class PromptKeyboard:
    """Reads answers from standard input. A hold key holds the arms as it arrives, without an Enter."""

    def __init__(self, shift: AnyCycle) -> None:
        self.lines = queue.Queue[str | None]()
        """Answers in lower case, `_HOLD` for any with a hold key, and None once the input has ended."""
        self.has_ended = False
        self._shift = shift

    def listen(self, descriptor: int) -> None:
        """Read the operator's keys from standard input. If that ends, hold the arms."""
        line = b""
        with suppress(OSError):
            while (key := os.read(descriptor, 1).lower()) not in _END_OF_INPUT:
                if key in _HOLD_KEYS:
                    self._hold()
                if key == b"\n":
                    # The Enter that ends a hold's line must not agree to the next question.
                    is_hold = any(each in line for each in _HOLD_KEYS)
                    self.lines.put(_HOLD if is_hold else line.decode(errors="replace").strip())
                    line = b""
                else:
                    line = line[:-1] if key in _BACKSPACE_KEYS else line + key
        self.has_ended = True
        self._hold()
        self.lines.put(None)

    def _hold(self) -> None:
        self._shift.cancel_moves()
        with suppress(GoodtakeError):  # The control process is gone, which the status says.
            self._shift.station.hold()


class MovePrompts:
    """Asks before each move and reports on it. A hold, or trouble, withdraws the question or ends
    the move.
    """

    def __init__(self, shift: AnyCycle, keyboard: PromptKeyboard) -> None:
        self.quits = False
        self.answer: str | None = None
        """The last answer."""
        self._shift, self._station, self._keyboard = shift, shift.station, keyboard
        self._holds_when_asked = 0

    def agreed(self, question: str, or_else: Collection[str] = ()) -> bool:
        """True for an Enter, or one of `or_else`, typed after the question. All else but a hold quits."""
        keyboard = self._keyboard
        while not keyboard.lines.empty():
            keyboard.lines.get()
        self._holds_when_asked, state = self._shift.hold_count, self._station.status().arms.state
        self.quits = keyboard.has_ended
        if self.quits:
            return False
        say(question)
        while self._station.status().arms.state is state:
            try:
                answer = keyboard.lines.get(timeout=POLL_S)
            except queue.Empty:
                self._shift.advance(POLL_S)
                continue
            self.answer, self.quits = answer, answer not in ("", *or_else, _HOLD)
            return answer in ("", *or_else) and self._shift.hold_count == self._holds_when_asked
        return False

    def ask_and_move(self, question: Question, reason: str) -> bool:
        """Ask a question, and return whether it was agreed to. If so, make its move and wait for the end."""
        words = _QUESTIONS[question]
        if question is Question.ENGAGE and self._station.info.jog_leader:
            words = "Stand clear. Enter engages; h holds; q quits."
        if not self.agreed(f"{reason} {words}".strip()):
            return False
        try:
            self._shift.move(MOVES[question], self._holds_when_asked)
        except RefusedError as error:
            say(str(error))
        said, said_mono_s = "", 0.0
        while (arms := self._station.status().arms).state in MOVING or leaders_are_switching(arms):
            news = f"{arms.reason} h holds." if arms.state in MOVING else " ".join(arms.warnings)
            if news != said and time.monotonic() - said_mono_s > _PROGRESS_INTERVAL_S:
                said, said_mono_s = news, time.monotonic()
                say(said)
            self._shift.advance(POLL_S)
        return True


@contextmanager
def listening(shift: AnyCycle) -> Iterator[PromptKeyboard]:
    """Starts reading standard input. A terminal is set to pass on each key at once, and set back after."""
    keyboard, descriptor = PromptKeyboard(shift), sys.stdin.fileno()
    with ExitStack() as stack:
        if os.isatty(descriptor):
            before = termios.tcgetattr(descriptor)
            stack.callback(_set_terminal, descriptor, before)
            mode = termios.tcgetattr(descriptor)
            mode[tty.LFLAG] &= ~termios.ICANON
            mode[tty.CC][termios.VMIN], mode[tty.CC][termios.VTIME] = 1, 0
            _set_terminal(descriptor, mode)
        threading.Thread(target=keyboard.listen, args=(descriptor,), daemon=True).start()
        time.sleep(_TYPED_AHEAD_S)
        yield keyboard


def _set_terminal(descriptor: int, mode: list[Any]) -> None:
    with suppress(termios.error):  # The terminal has been closed.
        termios.tcsetattr(descriptor, termios.TCSANOW, mode)
