"""The take cycle's phases and the rules for confirming a move, with no screen."""

import time
from contextlib import contextmanager

import pytest

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.shifts import confirmations as rules
from goodtake.shifts.assignment import assign
from goodtake.shifts.confirmations import Confirmations, Question
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase, WrongPhaseError
from testbed.catalogue import add_campaign, staffed_workspace
from tests.support.shifts import bench


@pytest.fixture
def shift(tmp_path):
    with staffed_workspace(tmp_path) as workspace:
        add_campaign(workspace)
        yield Shift(workspace, assign(workspace, "cubes", "junior-1"), bench())


def start_take(shift):
    shift.next_scene()
    shift.engage()
    shift.start()
    shift.advance(0.5)


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


@contextmanager
def running(shift):
    thread = RigThread(shift)
    thread.open()
    try:
        wait_until(lambda: shift.state.phase is Phase.SETTING)
        yield thread
    finally:
        thread.close()
        thread.join()


def test_a_command_in_the_wrong_phase_changes_nothing(shift):
    with shift.open():
        start_take(shift)
        for command in (shift.start, shift.next_scene, shift.recall_verdict, shift.take_over):
            with pytest.raises(WrongPhaseError):
                command()
        shift.set_ending(1, Ending.DISCARDED)
        for command in (shift.start, shift.stop, shift.mark_step):
            with pytest.raises(WrongPhaseError):
                command()
        shift.next_scene()
        with pytest.raises(RefusedError, match="no longer on the screen"):
            shift.set_ending(1, Ending.COMPLETE)
    assert [outcome.take.ending for outcome in shift.state.outcomes] == [Ending.DISCARDED]
    assert shift.state.phase is Phase.CLOSED


def test_a_take_that_cannot_be_saved_leaves_the_shift_ready_for_the_next(shift):
    def seal_and_fail(ending):
        seal(ending)
        raise GoodtakeError("The disk has gone.")

    with shift.open():
        start_take(shift)
        seal, shift.station.stop_take = shift.station.stop_take, seal_and_fail
        with pytest.raises(GoodtakeError, match="The disk has gone"):
            shift.stop()
        assert (shift.state.phase, shift.state.outcomes) == (Phase.SETTING, ())


def test_a_hold_cancels_a_confirmed_move_and_has_the_last_word_over_one_under_way(shift):
    with shift.open():
        confirmed_at = shift.hold_count
        shift.cancel_moves()
        shift.move(Shift.engage, confirmed_at)
        assert shift.station.status().arms.state is ArmState.OFF
        shift.move(lambda shift: (shift.cancel_moves(), shift.engage()), shift.hold_count)
        assert shift.station.status().arms.state is ArmState.HOLD


def test_a_question_that_has_lapsed_confirms_nothing(shift, monkeypatch):
    with running(shift) as thread:
        confirmations = Confirmations(thread)
        confirmations.ask(Question.ENGAGE)
        with monkeypatch.context() as patch:
            patch.setattr(rules, "QUESTION_LIFETIME_S", -1)
            confirmations.confirm()
        assert thread.is_settled and not shift.rig.toy.enabled
        confirmations.ask(Question.ENGAGE)
        confirmations.confirm()
        wait_until(lambda: shift.rig.toy.enabled)
