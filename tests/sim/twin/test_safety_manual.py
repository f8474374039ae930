"""Every promise in the safety manual's two lists has a test on a twin."""

from tests.rigs.leaders.jog import test_gamepad, test_vr
from tests.sim.twin import test_first_power_on, test_real_time, test_what_stops_the_arms
from tests.support.safety_manual import POWER_ON_STEPS, STOPS, shown_by


def test_each_row_of_what_stops_the_arms_and_each_step_of_the_first_power_on_is_shown():
    rows, steps = shown_by(
        test_what_stops_the_arms, test_first_power_on, test_real_time, test_gamepad, test_vr
    )
    assert len(STOPS) >= 11 and len(POWER_ON_STEPS) >= 11
    assert [row.trouble for row in STOPS if row not in rows] == []
    assert [step for step in POWER_ON_STEPS if step not in steps] == []
