"""No failed switch-off is hidden, and a motor gets its own TIMEOUT back only once it is known to be off."""

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.followers.dk1 import home_gripper
from goodtake.sim.emulators.damiao_motor import TIMEOUT
from tests.support.driving import driven

OURS = 100_000
"""5 s in counts, so that no motor times out while a test waits for another."""


@pytest.fixture(params=["dk1", "openarm-v2"])
def rig(request, tmp_path):
    with driven(request.param, tmp_path, settings="motor_timeout_s = 5") as bench_and_arms:
        yield bench_and_arms


def timeouts(bench):
    return [motor.registers[TIMEOUT] for motor in bench.motors]


@pytest.mark.parametrize("mishap", ["stays_on", "silent"])
def test_motors_that_do_not_confirm_are_named_and_keep_their_timeout(rig, mishap):
    bench, arms = rig
    arms.enable()
    stuck = [1, len(bench.motors) - 1]
    for index in stuck:
        setattr(bench.motors[index], mishap, True)
    words = (
        r"left follower's joint_2 .* not confirm.*right follower's gripper .* not confirm.*cut their power"
    )
    with pytest.raises(GoodtakeError, match=words):
        arms.disable()
    assert np.flatnonzero(bench.enabled).tolist() == stuck
    assert list(arms.read_followers().switched_on) == stuck
    assert timeouts(bench) == [OURS * (index in stuck) for index in range(len(bench.motors))]

    for index in stuck:
        setattr(bench.motors[index], mishap, False)
    arms.disable()
    assert not bench.enabled.any()
    assert not any(timeouts(bench))


def test_a_dead_bus_is_named_and_the_other_arm_is_switched_off(rig):
    bench, arms = rig
    arms.enable()
    bench.unplug("left")
    with pytest.raises(GoodtakeError, match=r"^Every motor of the left follower .* did not confirm"):
        arms.disable()
    assert not bench.enabled[len(bench.motors) // 2 :].any()


def test_each_motor_gets_back_its_own_timeout_even_after_a_fault_was_cleared(rig):
    bench, arms = rig
    bench.motors[2].registers[TIMEOUT] = 4321
    found = timeouts(bench)
    arms.enable()
    bench.motors[2].trip(0xE)
    arms.clear_faults()
    arms.enable()
    assert set(timeouts(bench)) == {OURS}
    arms.disable()
    assert timeouts(bench) == found


def test_a_failed_enable_puts_the_timeouts_back(rig):
    bench, arms = rig
    bench.motors[-2].stays_off = True
    with pytest.raises(GoodtakeError, match="would not switch on"):
        arms.enable()
    assert not any(timeouts(bench))


def test_a_failed_enable_gives_no_timeout_to_an_arm_that_was_found_holding(rig):
    bench, arms = rig
    left = bench.motors[: len(bench.motors) // 2]
    arms.enable()
    arms.disable()
    for motor in left:
        motor.status, motor.registers[TIMEOUT] = 1, 0
    bench.motors[-2].stays_off = True
    with pytest.raises(GoodtakeError, match="would not switch on"):
        arms.enable()
    assert all(motor.enabled and not motor.timeout_s for motor in left)


def test_a_failed_enable_that_leaves_a_motor_on_says_so(rig):
    bench, arms = rig
    bench.motors[0].stays_on = bench.motors[-2].stays_off = True
    with pytest.raises(GoodtakeError, match=r"joint_1 .* not confirm.*cut their power.*would not switch on"):
        arms.enable()
    assert np.flatnonzero(bench.enabled).tolist() == np.flatnonzero(timeouts(bench)).tolist() == [0]


def test_homing_puts_the_timeout_back_and_says_if_the_gripper_stays_on(tmp_path):
    with driven("dk1", tmp_path) as (bench, arms):
        home_gripper(arms.followers[0])
        assert not any(timeouts(bench))
        gripper = bench.motors[13]
        gripper.stays_on = True
        # So that it cannot time out, and then count as off, while it is being ordered off.
        advance = gripper.advance
        gripper.advance = lambda seconds: (setattr(gripper, "_unheard_s", 0), advance(seconds))
        with pytest.raises(GoodtakeError, match=r"right follower's gripper .* not confirm.*cut their power"):
            home_gripper(arms.followers[1])
        assert gripper.timeout_s == pytest.approx(0.5)
