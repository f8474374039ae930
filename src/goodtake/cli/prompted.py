"""Recording and replaying on a real rig with no screen: asks before each step, and reads from stdin."""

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
from goodtake.campaigns.problem_reports import PROBLEM_WORDS
from goodtake.cli.console import printable
from goodtake.collect.station import Station
from goodtake.collect.status import PLANNED_HOLD, ArmState
from goodtake.episodes.episode import Ending
from goodtake.shifts.confirmations import (
    MOVES,
    Question,
    can_be_parked,
    leaders_are_switching,
    question_before_following,
    require_possible,
    warning_on_leaving,
)
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.shift import SceneDoubtedError, Shift
from goodtake.shifts.take_cycle import MOVING, AnyCycle

_TYPED_AHEAD_S = 0.2
"""Long enough to read what was typed before the first question, so that it can be dropped."""
_POLL_S = 0.02
_STATUS_DELAY_S = 0.1
"""How long to wait after a move, until the arms' status is that of the motors' next replies."""
_PROGRESS_INTERVAL_S = 1.0
"""The least time between two lines on how a move is going, which changes with every tick while aligning."""
_HOLD = "h"
_OVERRIDE, _PARK = "o", "p"
_HOLD_KEYS = (b"h", b"a")
"""The keys that hold the arms at a prompt. The left pedal types `a`."""
_BACKSPACE_KEYS = (b"\x7f", b"\b")
_END_OF_INPUT = (b"", b"\x04")
_ENDINGS = {"": Ending.COMPLETE, "d": Ending.DISCARDED, "f": Ending.FAILED, None: Ending.INTERRUPTED}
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


class _Keyboard:
    """Reads answers from standard input. A hold key holds the arms as it arrives, without an Enter."""

    def __init__(self, shift: AnyCycle) -> None:
        self.lines = queue.Queue[str | None]()
        """Answers in lower case, `_HOLD` for any with a hold key, and None once the input has ended."""
        self.has_ended = False
        self._shift = shift

    def listen(self, descriptor: int) -> None:
        """Read keys until the input ends, which also holds the arms."""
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


class _Prompts:
    """Asks before each move and reports on it. A hold, or trouble, withdraws the question or ends
    the move.
    """

    def __init__(self, shift: AnyCycle, keyboard: _Keyboard) -> None:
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
        click.echo(question, err=True)
        while self._station.status().arms.state is state:
            try:
                answer = keyboard.lines.get(timeout=_POLL_S)
            except queue.Empty:
                self._shift.advance(_POLL_S)
                continue
            self.answer, self.quits = answer, answer not in ("", *or_else, _HOLD)
            return answer in ("", *or_else) and self._shift.hold_count == self._holds_when_asked
        return False

    def ask_and_move(self, question: Question, reason: str) -> bool:
        """Ask a question, and return whether it was agreed to. If so, make its move and wait for the end."""
        if not self.agreed(f"{reason} {_QUESTIONS[question]}".strip()):
            return False
        try:
            self._shift.move(MOVES[question], self._holds_when_asked)
        except RefusedError as error:
            click.echo(str(error), err=True)
        said, said_mono_s = "", 0.0
        while (arms := self._station.status().arms).state in MOVING or leaders_are_switching(arms):
            news = f"{arms.reason} h holds." if arms.state in MOVING else " ".join(arms.warnings)
            if news != said and time.monotonic() - said_mono_s > _PROGRESS_INTERVAL_S:
                said, said_mono_s = news, time.monotonic()
                click.echo(said, err=True)
            self._shift.advance(_POLL_S)
        return True


def prompted_takes(shift: Shift, most: int | None) -> Iterator[TakeOutcome]:
    """Record takes by prompts on standard input, and yield the outcome of each.

    The arms move only on an answer given after its question. If the input ends, they are left holding.
    """
    station, taken = shift.station, 0
    with _listening(shift) as keyboard:
        prompts = _Prompts(shift, keyboard)
        click.echo(_BETWEEN_TAKES_KEYS, err=True)
        while taken != most and not prompts.quits and (scene := shift.next_scene()):
            if not _make_follow(shift, prompts):
                break
            task = shift.assignment.campaign.recordable().task_in(scene.cell.values)
            click.echo(printable(f"Task: {task.instruction}"), err=True)
            if not prompts.agreed(f"Set up: {scene.cell}. Enter starts; h holds; q quits.", _BETWEEN_TAKES):
                continue
            try:
                if step := _BETWEEN_TAKES.get(prompts.answer or ""):
                    step(shift, prompts)
                    continue
                if not _start(shift, prompts):
                    continue
            except RefusedError as error:
                click.echo(str(error), err=True)
                continue
            keys = "Enter stops; h holds; n marks the next step, d discards, f marks it failed."
            click.echo(f"Recording. {keys}", err=True)
            _follow_take(shift, keyboard)
            yield shift.state.outcomes[-1]
            taken += 1
        _offer_to_park(station, prompts)


def prompted_replay(replay: EpisodeReplay) -> None:
    """Replay an episode once it has been agreed to, and then offer to park. Ended input holds the arms."""
    with _listening(replay) as keyboard:
        prompts = _Prompts(replay, keyboard)
        while not (prompts.quits or replay.state.mid_take):
            if (question := question_before_following(arms := replay.station.status().arms)) is None:
                break
            is_tripped = question in (Question.CLEAR_FAULT, Question.CLEAR_WHILE_OFF)
            prompts.ask_and_move(question if is_tripped else Question.REPLAY, arms.reason)
        if replay.state.mid_take:
            click.echo(f"Replaying {replay.targets.duration_s:.0f} s. h holds.", err=True)
            replay.run_to_end()
        _offer_to_park(replay.station, prompts)


def _start(shift: Shift, prompts: _Prompts) -> bool:
    """Start the take, and ask again for as long as the scene check doubts it. False on a hold or a quit."""
    anyway = False
    while True:
        try:
            shift.start_after_countdown(anyway=anyway)
            _count_down(shift)
        except SceneDoubtedError as error:
            keys = f"Mend it, and Enter checks again; {_OVERRIDE} records it as it is; h holds; q quits."
            if not prompts.agreed(printable(f"{error} {keys}"), or_else=[_OVERRIDE]):
                return False
            anyway = prompts.answer == _OVERRIDE
        else:
            return shift.state.mid_take


def _count_down(shift: Shift) -> None:
    said_s = None
    while (left_s := shift.countdown.left_s) is not None:
        if left_s != said_s:
            click.echo(f"\aThe take starts in {(said_s := left_s)} s. h holds.", err=True)
        shift.tick(_POLL_S)


def _go_to_start(shift: Shift, prompts: _Prompts) -> None:
    require_possible(Question.GO_TO_START, shift, shift.station.status().arms)
    prompts.ask_and_move(Question.GO_TO_START, "")


def _clutch(shift: Shift, prompts: _Prompts) -> None:
    require_possible(Question.RELEASE_CLUTCH, shift, shift.station.status().arms)
    shift.station.hold(PLANNED_HOLD)
    prompts.ask_and_move(Question.RELEASE_CLUTCH, "The followers hold.")


def _take_a_break(shift: Shift, prompts: _Prompts) -> None:
    shift.begin_break()
    while not prompts.quits:
        may_park = can_be_parked(arms := shift.station.status().arms)
        keys = f"Enter resumes; {f'{_PARK} parks the arms; ' * may_park}h holds; q quits."
        if prompts.agreed(f"On a break. {arms.reason} {keys}", or_else=[_PARK] * may_park):
            if prompts.answer != _PARK:
                shift.end_break()
                return
            prompts.ask_and_move(Question.PARK, "")
            prompts.quits = False  # A q there only leaves the arms holding.


def _report_problem(shift: Shift, prompts: _Prompts) -> None:
    kinds = {str(number): kind for number, kind in enumerate(PROBLEM_WORDS, 1)}
    listed = "".join(f"{number}  {PROBLEM_WORDS[kind]}\n" for number, kind in kinds.items())
    if (
        prompts.agreed(f"{listed}A number reports that problem; Enter none; q quits.", kinds)
        and prompts.answer
    ):
        click.echo(shift.report_problem(kinds[prompts.answer]), err=True)


_BETWEEN_TAKES = {"o": _go_to_start, "y": _clutch, "n": _take_a_break, "r": _report_problem}
_BETWEEN_TAKES_KEYS = (
    "Before a take, answer o for the start pose, y for the clutch, n for a break, or r to report a problem."
)


def _make_follow(shift: Shift, prompts: _Prompts) -> bool:
    """Ask to clear a fault and to engage, until the arms follow. False if they cannot, or on a quit."""
    station = shift.station
    while (arms := station.status().arms).state is not ArmState.FOLLOW and not prompts.quits:
        if (question := question_before_following(arms)) is None:
            return False
        if question is Question.ENGAGE and arms.has_arrived and shift.has_clutch:
            question = Question.RELEASE_CLUTCH
        if prompts.ask_and_move(question, arms.reason):
            station.advance(_STATUS_DELAY_S)
    return not prompts.quits


def _offer_to_park(station: Station, prompts: _Prompts) -> None:
    prompts.quits = False
    while can_be_parked(arms := station.status().arms) and not prompts.quits:
        prompts.ask_and_move(Question.PARK, arms.reason if arms.state is ArmState.HOLD else "")
    if warning := warning_on_leaving(station.info.name, arms):
        click.echo(warning, err=True)


def _follow_take(shift: Shift, keyboard: _Keyboard) -> None:
    """Pass the operator's answers on to the shift, until the take has ended."""
    state, advice = ArmState.FOLLOW, ""
    while shift.state.mid_take:
        if shift.state.rehearsal_advice != advice:
            click.echo(f"Rehearsal: {(advice := shift.state.rehearsal_advice)}", err=True)
        if (arms := shift.station.status().arms).state is not state and not keyboard.has_ended:
            state = arms.state
            click.echo(f"\a{arms.reason} The arms have stopped following. Enter stops the take.", err=True)
        if keyboard.lines.empty():
            shift.tick(_POLL_S)
        elif (answer := keyboard.lines.get()) == "n":
            shift.mark_step()
        elif answer in _ENDINGS:
            shift.stop(_ENDINGS[answer])


@contextmanager
def _listening(shift: AnyCycle) -> Iterator[_Keyboard]:
    """Starts reading standard input. A terminal is set to pass on each key at once, and set back after."""
    keyboard, descriptor = _Keyboard(shift), sys.stdin.fileno()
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
