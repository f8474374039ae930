"""A station tells which follower touches something, with MuJoCo's contact forces as the answer."""

from dataclasses import replace

import numpy as np
import pytest

from goodtake.collect.station import open_station
from goodtake.collect.status import ArmContact
from goodtake.robots import contact_force
from goodtake.robots.contact_force import ContactForceModel
from goodtake.robots.dk1 import SINGLE_DK1
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.tui.shift.panels import health_text
from testbed.contacts import contact_bench, press, torque_for_nm, true_forces_n
from testbed.toy_rig import NumberedCamera, ToyRig, follow


@pytest.mark.parametrize(
    ("make", "errors"), [("openarm", PlantErrors(1.15, 1.5)), ("dk1", PlantErrors(0.85, 0.5))]
)
def test_a_press_shows_and_free_motion_does_not_though_the_model_is_off(make, errors, tmp_path):
    true_n, shown_n = [], []
    with contact_bench(make, tmp_path, errors) as bench:
        bench.start(press(0.015), seed=1)
        while not bench.rig.operator_done:
            true_n.append(true_forces_n(bench.world))
            shown_n.append([each.force_n for each in bench.station.contacts()] or [0, 0])
            bench.station.advance(0.1)
        bench.station.hold()
        assert bench.station.contacts() == ()
    true_n, shown_n = np.array(true_n), np.array(shown_n)
    touched = np.flatnonzero(true_n[:, 1])[0]
    assert touched > 15 and not shown_n[:touched].any() and not shown_n[:, 0].any()
    assert shown_n[:, 1].max() == pytest.approx(np.sort(true_n[:, 1])[-3], rel=0.4)


def pressing_dk1(ticks, force_n):
    """The log of one still arm, at 500 Hz."""
    pose_rad = np.array([0.2, 1.2, 1.0, -0.5, 0.1, 0.0, 0.0])
    torque_nm = torque_for_nm(SINGLE_DK1, pose_rad, [force_n])
    times_ns = np.tile(np.arange(ticks)[:, None] * 2_000_000, 7)
    return times_ns, np.tile(pose_rad, (ticks, 1)), np.tile(torque_nm, (ticks, 1))


def test_the_force_of_a_single_arm_at_any_rate_with_gaps_and_in_pieces(monkeypatch):
    monkeypatch.setattr(contact_force, "_MOST_SAMPLES_AT_ONCE", 50)
    times_ns, position_rad, torque_nm = pressing_dk1(500, np.array([5.0, -8.0, -20.0]))
    torque_nm[100:103, 2] = np.nan
    [force] = ContactForceModel(SINGLE_DK1).estimate(times_ns, position_rad, torque_nm)
    assert force.label == "arm" and len(force.force_n) == len(force.mono_ns) > 150
    assert abs(force.force_n - [5, -8, -20]).max() < 0.2


def test_nothing_is_estimated_without_masses_or_torques():
    times_ns, position_rad, torque_nm = pressing_dk1(500, np.zeros(3))
    arm = SINGLE_DK1.arms[0]
    other = replace(SINGLE_DK1, arms=(replace(arm, chain=replace(arm.chain, axes=arm.chain.axes[::-1])),))
    assert not ContactForceModel(other).estimate(times_ns, position_rad, torque_nm)
    for missing in (0, np.nan):
        assert not ContactForceModel(SINGLE_DK1).estimate(times_ns, position_rad, torque_nm * missing)


def test_contact_fits_80_columns_and_hides_no_warning(tmp_path):
    with open_station(ToyRig(NumberedCamera()), tmp_path) as station:
        follow(station)
        status = station.status()
    free, both = (
        [ArmContact("left", 0), ArmContact("right", 0)],
        [ArmContact("left", 11), ArmContact("right", 47)],
    )
    assert health_text(status, free, 78).plain == health_text(status).plain
    assert health_text(status, [ArmContact("", 11)], 78).plain.endswith("  ● contact: 10 N")
    line = health_text(replace(status, arms=replace(status.arms, lost_replies=12)), both, 78).plain
    assert len(line) == 78 and "12 lost replies" in line and line.endswith("▲ contact: left 10 N, right 50 N")
