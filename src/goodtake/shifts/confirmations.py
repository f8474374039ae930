"""Which question a person must answer before the arms move or switch off, and when a question lapses.

These are the rules under "Confirmations" in docs/safety.md. The terminal UI and the headless prompts only
put the questions into words.
"""

import time
from collections.abc import Callable, Mapping
from enum import Enum, StrEnum, auto

from goodtake.base.errors import RefusedError
from goodtake.collect.status import PLANNED_HOLD, ArmsStatus, ArmState
from goodtake.rigs.leaders.power import LeaderPower
from goodtake.rigs.stop_reasons import StopCause
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.take_cycle import MOVING, AnyCycle

QUESTION_LIFETIME_S = 30
"""How long a question stays open, so that a stray press much later confirms nothing."""


class Question(StrEnum):
    """What a person is asked to confirm."""

    POWER_LEADERS = auto()
    """Switch the leaders' motors on. It is asked in place of ENGAGE until they carry their weight."""
    POWER_TO_TAKE_OVER = auto()
    """The same in place of TAKE_OVER, for which another pedal asks."""
    ENGAGE = auto()
    GO_TO_START = auto()
    RELEASE_CLUTCH = auto()
    """Follow the leaders from where they now are. Asking it holds the followers: that is the clutch."""
    START_POLICY = auto()
    REPLAY = auto()
    TAKE_OVER = auto()
    PARK = auto()
    RELEASE = auto()
    CLEAR_FAULT = auto()
    """Clear a fault, which switches tripped motors on again."""
    CLEAR_WHILE_OFF = auto()
    """Clear a motor's fault while the arms are off. They stay off."""
    PARK_AND_LEAVE = auto()
    PARK_AND_LEAVE_BY_PEDAL = auto()
    """The same, asked by the right pedal. A no asks LEAVE_HOLDING, so that a stuck pedal cannot leave."""
    LEAVE_HOLDING = auto()
    LEAVE_WITH_FAULT = auto()


class Destination(Enum):
    """Where the operator wants to go once the rig is closed, if not back to the screen before."""

    QUIT = auto()
    NEXT_BATCH = auto()


_PARKING_TO_LEAVE = (Question.PARK_AND_LEAVE, Question.PARK_AND_LEAVE_BY_PEDAL)
_ONLY_IN_A_FAULT = (Question.CLEAR_FAULT, Question.LEAVE_WITH_FAULT)
_POWER_FIRST = {
    Question.ENGAGE: Question.POWER_LEADERS,
    Question.RELEASE_CLUTCH: Question.POWER_LEADERS,
    Question.TAKE_OVER: Question.POWER_TO_TAKE_OVER,
}
_IN_A_TRIAL = (Question.TAKE_OVER, Question.POWER_TO_TAKE_OVER)
_CANNOT_BE_CLEARED = (StopCause.SWITCH_OFF_FAILED, StopCause.CONTROL_PROCESS_LOST)

MOVES: Mapping[Question, Callable[[AnyCycle], object]] = {
    **dict.fromkeys(_POWER_FIRST.values(), lambda cycle: cycle.station.power_leaders()),
    Question.ENGAGE: lambda cycle: cycle.station.engage(),
    Question.GO_TO_START: lambda cycle: cycle.go_to_start(),
    Question.RELEASE_CLUTCH: lambda cycle: cycle.station.release_clutch(),
    Question.START_POLICY: lambda cycle: cycle.start(),
    Question.REPLAY: lambda cycle: cycle.start(),
    Question.TAKE_OVER: lambda cycle: cycle.take_over(),
    Question.RELEASE: lambda cycle: cycle.station.release(),
    Question.CLEAR_FAULT: lambda cycle: cycle.station.clear_fault(),
    Question.CLEAR_WHILE_OFF: lambda cycle: cycle.station.clear_fault(),
    **dict.fromkeys((Question.PARK, *_PARKING_TO_LEAVE), lambda cycle: cycle.station.park()),
}
"""What a yes to each question does to the arms. A yes to any other question closes the rig."""


def question_before_following(arms: ArmsStatus) -> Question | None:
    """Return the next question on the way to arms that follow, or None if their fault cannot be cleared."""
    if arms.cause in _CANNOT_BE_CLEARED:
        return None
    if arms.state is ArmState.FAULT:
        return Question.CLEAR_FAULT
    is_tripped = arms.state is ArmState.OFF and arms.cause is StopCause.MOTOR_FAULT
    if is_tripped:
        return Question.CLEAR_WHILE_OFF
    return Question.POWER_LEADERS if leaders_need_power(arms) else Question.ENGAGE


def require_possible(question: Question, cycle: AnyCycle, arms: ArmsStatus | None) -> None:
    """Raise RefusedError, with the reason, if the start pose or the clutch cannot be asked for now."""
    if arms is None or arms.state is ArmState.FAULT or arms.state in MOVING:
        raise RefusedError(f"That has to wait. {arms.reason if arms else 'The rig is not open yet.'}")
    if question is Question.GO_TO_START:
        cycle.start_pose_rad()
    elif not cycle.has_clutch:
        raise RefusedError("This clutch is for leader arms that a person moves.")
    elif arms.state is ArmState.OFF:
        raise RefusedError("The arms are off, so the leaders move nothing. Engage them first.")


def leaders_need_power(arms: ArmsStatus) -> bool:
    """True if the rig file powers the leaders, and they do not carry their weight."""
    return arms.leader_power is not None and not arms.leader_power.carries_weight


def leaders_are_switching(arms: ArmsStatus) -> bool:
    """True while powered leaders take their weight, or sink in order to switch off after the followers."""
    if arms.cause is StopCause.CONTROL_PROCESS_LOST:
        return False
    is_sinking = arms.leader_power in (LeaderPower.SINKING, LeaderPower.DAMPED)
    return arms.leader_power is LeaderPower.RISING or (is_sinking and arms.state is ArmState.OFF)


def can_be_parked(arms: ArmsStatus) -> bool:
    """True if the arms are on and have no fault."""
    return arms.state not in (ArmState.OFF, ArmState.FAULT)


def is_unasked_hold(arms: ArmsStatus) -> bool:
    """True if the arms hold their pose because something went wrong, and not because they were told to."""
    return arms.state is ArmState.HOLD and arms.cause not in (None, StopCause.REQUESTED, StopCause.PLANNED)


def warning_on_leaving(rig_name: str, arms: ArmsStatus) -> str | None:
    """Return what to tell a person who leaves the rig, or None if its arms are switched off."""
    the_arms, taken_back = f"The arms of '{rig_name}'", "Recording on that rig again takes them back."
    if arms.state is ArmState.OFF:
        are_on = arms.leader_power not in (None, LeaderPower.OFF)
        return f"The leaders of '{rig_name}' now sink, and switch off once they rest." if are_on else None
    if arms.cause is StopCause.SWITCH_OFF_FAILED:
        return f"{the_arms} did not all switch off. {arms.reason}"
    if arms.cause is StopCause.CONTROL_PROCESS_LOST:
        return f"{the_arms} are no longer being held. {arms.reason}"
    if arms.state is ArmState.FAULT:
        return f"{the_arms} were left with a fault. {arms.reason} Motors that work stay on. {taken_back}"
    return f"{the_arms} were left holding, with their motors on. {taken_back}"


class Confirmations[Cycle: AnyCycle]:
    """Keeps the question that is open at a rig, and sends its move to the rig's thread only after a yes.

    Use it from one thread, and call `update` each time before showing `question`. Simulated arms are asked
    nothing.
    """

    def __init__(self, thread: RigThread[Cycle]) -> None:
        self.question: Question | None = None
        self.destination: Destination | None = None
        """Where the operator is leaving for. Cancelling a question forgets it."""
        self._thread, self._cycle = thread, thread.cycle
        self._asked_mono_s = 0.0
        self._arms_when_asked: ArmsStatus | None = None
        self._leaving_question: Question | None = None
        """What to ask about leaving, as soon as the state of the arms is known."""
        self._leaves_once_parked = False

    def ask(self, question: Question) -> None:
        """Open a question. Raises RefusedError, with the reason, if its move is not possible now."""
        if question is not Question.TAKE_OVER:
            self._require_no_take()
        elif self._cycle.policy_period_s:
            self._thread.stop_take()
        arms = self._arms()
        if question is Question.PARK and not (arms and can_be_parked(arms)):
            if arms and arms.state is ArmState.FAULT:
                raise RefusedError("Arms with a fault cannot be parked.")
            return
        if question in (Question.GO_TO_START, Question.RELEASE_CLUTCH):
            require_possible(question, self._cycle, arms)
        if question is Question.RELEASE_CLUTCH:
            self._thread.hold(PLANNED_HOLD)
        if arms and leaders_need_power(arms):
            question = _POWER_FIRST.get(question, question)
        self._open(question)
        if self._cycle.rig.info.simulated and question is not Question.RELEASE_CLUTCH:
            self.confirm()

    def confirm(self) -> None:
        """Answer yes to the open question, unless it has just lapsed."""
        self._drop_lapsed_question()
        question, self.question = self.question, None
        if question and question in MOVES:
            self._leaves_once_parked = question in _PARKING_TO_LEAVE
            self._thread.send_move(MOVES[question])
        elif question:
            self._thread.close()

    def cancel(self) -> None:
        """Withdraw the open question, and any wish to leave."""
        self.question = self._leaving_question = self.destination = None
        self._leaves_once_parked = False

    def leave(self, by_pedal: bool = False) -> None:
        """Hold the arms, and start leaving. Raises RefusedError in mid-take, or if a trial has no score."""
        self._thread.hold()
        self._require_no_take()
        arms = self._arms()
        if self._cycle.state.awaits_score and not (arms and arms.state is ArmState.FAULT):
            raise RefusedError("Score or exclude this trial first.")
        self._leaving_question = Question.PARK_AND_LEAVE_BY_PEDAL if by_pedal else Question.PARK_AND_LEAVE

    def quit(self) -> bool:
        """Handle Ctrl-C: hold the arms, and return True if the program may end at once.

        It may in mid-take, or at the second Ctrl-C. Otherwise this is `leave`, which asks about parking.
        """
        if self.destination is Destination.QUIT or self._cycle.state.mid_take:
            self._thread.close()  # First, so that a trial is known to be cut short and not stopped.
            self._thread.hold()
            return True
        self.cancel()
        self.destination = Destination.QUIT
        self.leave()
        return False

    def update(self) -> None:
        """Take the next step of leaving, and drop a question that has lapsed."""
        self._go_on_leaving()
        self._drop_lapsed_question()

    def _go_on_leaving(self) -> None:
        """Close the rig if the arms are off, and ask otherwise. Arms being switched on still report off."""
        is_leaving = self._leaving_question or self._leaves_once_parked
        if not (is_leaving and self._thread.is_settled and (arms := self._arms())):
            return
        if arms.state is ArmState.OFF and leaders_are_switching(arms) and leaders_need_power(arms):
            return  # So that a motor which does not confirm switching off is still seen.
        question, self._leaving_question = self._leaving_question, None
        if arms.state is ArmState.OFF or (question and self._cycle.rig.info.simulated):
            self._thread.close()
        elif question:
            self._open(question if can_be_parked(arms) else Question.LEAVE_WITH_FAULT)
        elif arms.state is not ArmState.PARK:
            self.cancel()  # Parking was refused or has failed, and the operator stays to deal with it.

    def _drop_lapsed_question(self) -> None:
        """Cancel a question that is too old, or that new trouble or another state has made wrong."""
        if not self.question or not (arms := self._arms()):
            return
        before, is_fault = self._arms_when_asked, arms.state is ArmState.FAULT
        has_changed = before is None or before.since_mono_ns != arms.since_mono_ns
        if (
            time.monotonic() - self._asked_mono_s > QUESTION_LIFETIME_S
            or (has_changed and (is_fault or is_unasked_hold(arms)))
            or (self.question is not Question.RELEASE and is_fault != (self.question in _ONLY_IN_A_FAULT))
            or (self.question in _POWER_FIRST and leaders_need_power(arms))
            or (self._cycle.state.mid_take and self.question not in _IN_A_TRIAL)
        ):
            self.cancel()

    def _open(self, question: Question) -> None:
        self.question, self._asked_mono_s, self._arms_when_asked = question, time.monotonic(), self._arms()

    def _arms(self) -> ArmsStatus | None:
        return status.arms if (status := self._thread.status()) else None

    def _require_no_take(self) -> None:
        if self._cycle.state.mid_take:
            raise RefusedError("Stop the take first.")
