"""The steps of a shift and of a replay on a real rig with no screen, each behind a prompt."""

from collections.abc import Iterator

from goodtake.base.errors import RefusedError
from goodtake.campaigns.problem_reports import PROBLEM_WORDS
from goodtake.cli.console import printable
from goodtake.cli.prompts import POLL_S, MovePrompts, PromptKeyboard, listening, say
from goodtake.collect.station import Station
from goodtake.collect.status import PLANNED_HOLD, ArmState
from goodtake.episodes.episode import Ending
from goodtake.shifts.confirmations import (
    Question,
    can_be_parked,
    question_before_following,
    require_possible,
    warning_on_leaving,
)
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.shift import SceneDoubtedError, Shift

_STATUS_DELAY_S = 0.1
"""How long to wait after a move, until the arms' status is that of the motors' next replies."""
_OVERRIDE, _PARK = "o", "p"
_ENDINGS = {"": Ending.COMPLETE, "d": Ending.DISCARDED, "f": Ending.FAILED, None: Ending.INTERRUPTED}


def prompted_takes(shift: Shift, most: int | None) -> Iterator[TakeOutcome]:
    """Record takes by prompts on standard input, and yield the outcome of each.

    The arms move only on an answer given after its question. If the input ends, they are left holding.
    """
    station, taken = shift.station, 0
    with listening(shift) as keyboard:
        prompts = MovePrompts(shift, keyboard)
        say(_BETWEEN_TAKES_KEYS)
        while taken != most and not prompts.quits and (scene := shift.next_scene()):
            if not _make_follow(shift, prompts):
                break
            task = shift.assignment.campaign.recordable().task_in(scene.cell.values)
            say(printable(f"Task: {task.instruction}"))
            if not prompts.agreed(f"Set up: {scene.cell}. Enter starts; h holds; q quits.", _BETWEEN_TAKES):
                continue
            try:
                if step := _BETWEEN_TAKES.get(prompts.answer or ""):
                    step(shift, prompts)
                    continue
                if not _start(shift, prompts):
                    continue
            except RefusedError as error:
                say(str(error))
                continue
            keys = "Enter stops; h holds; n marks the next step, d discards, f marks it failed."
            say(f"Recording. {keys}")
            _follow_take(shift, keyboard)
            yield shift.state.outcomes[-1]
            taken += 1
        _offer_to_park(station, prompts)


def prompted_replay(replay: EpisodeReplay) -> None:
    """Replay an episode once it has been agreed to, and then offer to park. Ended input holds the arms."""
    with listening(replay) as keyboard:
        prompts = MovePrompts(replay, keyboard)
        while not (prompts.quits or replay.state.mid_take):
            if (question := question_before_following(arms := replay.station.status().arms)) is None:
                break
            is_tripped = question in (Question.CLEAR_FAULT, Question.CLEAR_WHILE_OFF)
            prompts.ask_and_move(question if is_tripped else Question.REPLAY, arms.reason)
        if replay.state.mid_take:
            say(f"Replaying {replay.targets.duration_s:.0f} s. h holds.")
            replay.run_to_end()
        _offer_to_park(replay.station, prompts)


def _start(shift: Shift, prompts: MovePrompts) -> bool:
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
            say(f"\aThe take starts in {(said_s := left_s)} s. h holds.")
        shift.tick(POLL_S)


def _go_to_start(shift: Shift, prompts: MovePrompts) -> None:
    require_possible(Question.GO_TO_START, shift, shift.station.status().arms)
    prompts.ask_and_move(Question.GO_TO_START, "")


def _clutch(shift: Shift, prompts: MovePrompts) -> None:
    require_possible(Question.RELEASE_CLUTCH, shift, shift.station.status().arms)
    shift.station.hold(PLANNED_HOLD)
    prompts.ask_and_move(Question.RELEASE_CLUTCH, "The followers hold.")


def _take_a_break(shift: Shift, prompts: MovePrompts) -> None:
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


def _report_problem(shift: Shift, prompts: MovePrompts) -> None:
    kinds = {str(number): kind for number, kind in enumerate(PROBLEM_WORDS, 1)}
    listed = "".join(f"{number}  {PROBLEM_WORDS[kind]}\n" for number, kind in kinds.items())
    if (
        prompts.agreed(f"{listed}A number reports that problem; Enter none; q quits.", kinds)
        and prompts.answer
    ):
        say(shift.report_problem(kinds[prompts.answer]))


_BETWEEN_TAKES = {"o": _go_to_start, "y": _clutch, "n": _take_a_break, "r": _report_problem}
_BETWEEN_TAKES_KEYS = (
    "Before a take, answer o for the start pose, y for the clutch, n for a break, or r to report a problem."
)


def _make_follow(shift: Shift, prompts: MovePrompts) -> bool:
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


def _offer_to_park(station: Station, prompts: MovePrompts) -> None:
    prompts.quits = False
    while can_be_parked(arms := station.status().arms) and not prompts.quits:
        prompts.ask_and_move(Question.PARK, arms.reason if arms.state is ArmState.HOLD else "")
    if warning := warning_on_leaving(station.info.name, arms):
        say(warning)


def _follow_take(shift: Shift, keyboard: PromptKeyboard) -> None:
    """Pass the operator's answers on to the shift, until the take has ended."""
    state, advice = ArmState.FOLLOW, ""
    while shift.state.mid_take:
        if shift.state.rehearsal_advice != advice:
            say(f"Rehearsal: {(advice := shift.state.rehearsal_advice)}")
        if (arms := shift.station.status().arms).state is not state and not keyboard.has_ended:
            state = arms.state
            say(f"\a{arms.reason} The arms have stopped following. Enter stops the take.")
        if keyboard.lines.empty():
            shift.tick(POLL_S)
        elif (answer := keyboard.lines.get()) == "n":
            shift.mark_step()
        elif answer in _ENDINGS:
            shift.stop(_ENDINGS[answer])
