"""A gamepad, given as the kernel's input events, drives a twin only while a bumper is held."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.collect.status import ArmState
from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.sim.settings import TABLE_Z_M
from testbed import jogging
from testbed.jogging import (
    DIRECTIONS,
    LEFT_BUMPER,
    LEFT_X,
    LEFT_Y,
    RIGHT_X,
    RIGHT_Y,
    PipeGamepad,
    commanded_tools_m,
)
from tests.support.safety_manual import shows_row


def driven_by(pad, make, root):
    return jogging.jogged_twin(make, root, "gamepad", f'[gamepad]\ndevice = "{pad.path}"')


@pytest.fixture
def driven(tmp_path):
    pad = PipeGamepad(tmp_path / "pad")
    with pad.kernel(), driven_by(pad, "dk1", tmp_path) as (_, station):
        yield pad, station


def is_still(station, seconds=0.3):
    before = station.status().arms.leader_rad
    station.advance(seconds)
    return np.allclose(station.status().arms.leader_rad, before, atol=1e-9)


@pytest.mark.parametrize(("make", "stick_range"), [("dk1", (-32768, 32767)), ("openarm", (0, 255))])
def test_it_picks_the_cube_up(tmp_path, make, stick_range):
    pad = PipeGamepad(tmp_path / "pad", stick_range)
    with pad.kernel(), driven_by(pad, make, tmp_path) as (twin, station):
        pad.button(LEFT_BUMPER, True)
        station.advance(0.02)
        for action, amount in jogging.hints(twin, station):
            if twin.sketch().hands[0].target == "bowl" and action is not KeyAction.UP:
                break
            if action is KeyAction.GRIP:
                pad.tap(jogging.A)
                station.advance(0.8)
                continue
            pushes = -np.array(
                [*DIRECTIONS.get(action, (0, 0, 0)), (action == "turn_left") - (action == "turn_right")]
            )
            for push, seconds in ((pushes, amount / (52 if pushes[3] else 15)), (pushes * 0, 0.3)):
                for axis, value in zip((LEFT_Y, LEFT_X, RIGHT_Y, RIGHT_X), push, strict=True):
                    pad.stick(axis, value)
                station.advance(seconds)
        world = twin.plant.followers
        assert world.holders("object") == {0} and world.pose("object").position_m[2] > TABLE_Z_M + 0.06


def test_nothing_moves_without_the_dead_man_and_letting_go_stops_at_once(driven):
    pad, station = driven
    pad.stick(LEFT_Y, -1)
    pad.tap(jogging.A)
    assert is_still(station)
    before_m = commanded_tools_m(station)
    pad.button(jogging.RIGHT_BUMPER, True)
    station.advance(0.5)
    np.testing.assert_allclose(commanded_tools_m(station) - before_m, [(0, 0, 0), (0.06, 0, 0)], atol=0.004)
    pad.button(jogging.RIGHT_BUMPER, False)
    station.advance(0.005)
    assert is_still(station)


@shows_row("A gamepad is unplugged")
def test_unplugging_holds_and_plugging_in_moves_nothing(driven, row):
    pad, station = driven
    pad.button(LEFT_BUMPER, True)
    pad.stick(RIGHT_Y, -1)
    assert not is_still(station)
    pad.unplug()
    station.advance(row.within_s)
    arms = station.status().arms
    assert arms.state is ArmState.HOLD and "gamepad is unplugged" in arms.reason
    with pytest.raises(GoodtakeError, match="unplugged"):
        station.engage()
    pad.plug()
    pad.button(LEFT_BUMPER, True)
    pad.stick(RIGHT_Y, -1)
    station.advance(0.05)
    assert is_still(station) and station.status().arms.state is ArmState.HOLD
    station.engage()
    assert is_still(station) and station.status().arms.state is ArmState.FOLLOW
    pad.button(LEFT_BUMPER, False)
    pad.button(LEFT_BUMPER, True)
    assert not is_still(station)


def test_lost_events_release_every_control_and_a_frozen_pad_stops(driven):
    pad, station = driven
    pad.button(LEFT_BUMPER, True)
    pad.stick(RIGHT_Y, -0.5)
    assert not is_still(station)
    pad.event(0, 3, 0)
    station.advance(0.005)
    assert is_still(station)
    pad.button(LEFT_BUMPER, True)
    pad.stick(RIGHT_Y, -0.5)
    station.advance(2.7)
    assert is_still(station)


def test_a_device_that_cannot_lead_is_refused_with_advice(tmp_path):
    wireless, pedals = PipeGamepad(tmp_path / "wireless", bus=5), PipeGamepad(tmp_path / "pedals", (0, 0))
    gone = PipeGamepad(tmp_path / "gone")
    gone.unplug()
    for pad, words in ((wireless, "Plug it in by USB"), (pedals, "two sticks"), (gone, "does not open")):
        with pad.kernel(), pytest.raises(GoodtakeError, match=words), driven_by(pad, "dk1", tmp_path):
            pass
