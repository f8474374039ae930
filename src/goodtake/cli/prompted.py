"""Recording on a real rig without the full screen: a prompt for each step, answered on standard input."""

import queue
import sys
import threading
import time
from collections.abc import Iterator

import click

from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.errors import RefusedError
from goodtake.workflows.recording import Shift
from goodtake.workflows.takes import TakeOutcome

_TYPED_AHEAD_S = 0.2
"""Long enough to read what was typed before the first question, so that it can be dropped."""
_ENDINGS = {"": Ending.COMPLETE, "d": Ending.DISCARDED, "f": Ending.FAILED, None: Ending.INTERRUPTED}


def prompted_takes(shift: Shift, most: int | None) -> Iterator[TakeOutcome]:
    """The arms move only on an answer given after its question. If the input ends, they are left holding."""
    answers = _answers()

    def agreed(question: str) -> bool:
        while not answers.empty():
            if answers.get() is None:
                answers.put(None)
                return False
        click.echo(question, err=True)
        answer = answers.get()
        if answer is None:
            answers.put(None)
        return answer == ""

    taken = 0
    while taken != most and (scene := shift.next_scene()):
        if (arms := shift.station.status().arms).state is not ArmState.FOLLOW:
            if not agreed(
                f"{arms.reason} Match the leaders to the followers and stand clear. Enter engages; q quits."
            ):
                break
            shift.station.clear_fault()
            shift.engage()
        if not agreed(f"Set up: {scene.cell}. Enter starts; q quits."):
            break
        try:
            shift.start()
        except RefusedError as error:
            click.echo(str(error), err=True)
            continue
        click.echo("Recording. Enter stops; n marks the next step, d discards, f marks it failed.", err=True)
        yield shift.stop(_ending(shift, answers))
        taken += 1
    if shift.station.status().arms.state is ArmState.OFF:
        return
    if agreed("Enter parks the arms and switches them off; q leaves them holding."):
        shift.station.park()
        shift.station.wait_for(ArmState.OFF, timeout_s=60)
    else:
        click.echo("The arms are holding, with their motors on. The next start takes them back.", err=True)


def _ending(shift: Shift, answers: queue.Queue[str | None]) -> Ending:
    while not shift.advance(0.02):
        if answers.empty():
            continue
        if (answer := answers.get()) == "n":
            shift.station.mark_step()
        elif answer in _ENDINGS:
            if answer is None:
                answers.put(None)
            return _ENDINGS[answer]
    return Ending.INTERRUPTED


def _answers() -> queue.Queue[str | None]:
    """Lines as they are typed, and then None."""
    answers = queue.Queue[str | None]()

    def listen() -> None:
        # Unbuffered, since a thread that waits on a buffered stream can abort the interpreter's exit.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                answers.put(line.decode(errors="replace").strip().lower())
        answers.put(None)

    threading.Thread(target=listen, daemon=True).start()
    time.sleep(_TYPED_AHEAD_S)
    return answers
