"""The limits that rig files set, and what preflight says of a rig's guards."""

from dataclasses import replace
from math import inf, radians

import numpy as np
import pytest

from goodtake import Limits
from goodtake.base.errors import GoodtakeError
from goodtake.rigs.limits import LimitsInForce
from goodtake.rigs.rig_file import load_rig, template
from goodtake.rigs.setup.guard_checks import check_guards
from goodtake.robots.conventions import conventions_of
from goodtake.robots.gravity import GravityModel
from goodtake.robots.openarm import OPENARM_V2
from testbed.toy_rig import ToyRig


def rig_with(folder, name, text="", mode="position"):
    start = template(name).replace('control_mode = "impedance"', f'control_mode = "{mode}"')
    (path := folder / "lab.toml").write_text(f"{start}\n{text}")
    return load_rig(path)


def limits_of(rig):
    return LimitsInForce(rig.info.embodiment, rig.info.limits)


def test_the_defaults_are_no_looser_than_the_makers_drivers(tmp_path):
    dk1, openarm = (limits_of(rig_with(tmp_path, name)) for name in ("dk1", "openarm"))
    assert np.degrees([dk1.upper_rad[[2, 9]], dk1.lower_rad[[3, 10]]]).round().tolist() == [
        [180] * 2,
        [-100] * 2,
    ]
    assert openarm.max_speed_rad_s[8:12].tolist() == [2, 2, 3.3, 3.3]


@pytest.mark.parametrize(
    ("name", "mode", "payload_kg"), [("dk1", "position", 1), ("dk1", "impedance", 0.6), ("openarm", "", 2)]
)
def test_the_default_torque_limits_allow_the_stated_payload_in_any_pose(tmp_path, name, mode, payload_kg):
    rig = rig_with(tmp_path, name, mode=mode)
    arm, limits = rig.info.embodiment.arms[0], limits_of(rig)
    weight = conventions_of(rig.info.embodiment)[0].gravity
    payload = GravityModel(
        arm.chain, (*[(0, (0, 0, 0))] * (arm.joints.stop - 1), (payload_kg, arm.chain.tool_m))
    )
    ends = limits.lower_rad[arm.joints], limits.upper_rad[arm.joints]
    poses_rad = np.random.default_rng(0).uniform(*ends, (1000, arm.joints.stop))
    most_nm = np.abs([weight.holding_torque_nm(q) + payload.holding_torque_nm(q) for q in poses_rad]).max(
        axis=0
    )
    assert (most_nm < limits.max_torque_nm[arm.joints]).all() and most_nm[1] > 0.85 * limits.max_torque_nm[1]


def test_the_narrowest_of_all_that_names_a_joint_holds_in_any_order_and_spelling(tmp_path):
    text = """[Limits]
    "Left Joint-2" = { Max-Torque-Nm = 15, range_deg = [0, 120] }
    ALL = { max_speed_deg_s = 200, max_torque_nm = 16 }
    joint_3 = { max_following_error_deg = "10", range_deg = [-1, 180] }
    gripper = { max_speed_deg_s = 300 }
    """
    limits = limits_of(rig_with(tmp_path, "dk1", text))
    assert limits.max_torque_nm.tolist() == [9, 15, 14, 5, 5, 5, inf, 9, 16, 14, 5, 5, 5, inf]
    assert limits.max_speed_rad_s[7:] == pytest.approx([3, 3, 3, *np.radians([200, 200, 200, 300])])
    assert np.degrees(limits.max_following_error_rad[8:10]) == pytest.approx([20, 10])
    assert np.degrees(limits.upper_rad[[1, 8]]) == pytest.approx([120, 180], abs=0.1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("joint_2 = { max_torque_nm = 28 }", "beyond the default, 21"),
        ("all = { max_following_error_deg = 45 }", "beyond the default, 20"),
        ("joint_4 = { range_deg = [-112, 90] }", "beyond the default, -100"),
        ("joint_3 = { range_deg = [0, 270] }", "beyond the default, 180"),
        ("joint_1 = { max_speed_deg_s = 400 }", "can only narrow"),
        ("joint_1 = { range_deg = [40, 10] }", "lower end first"),
        ("all = { range_deg = [100, 120] }", "leaves left_joint_4 no range"),
        ("joint_7 = { max_torque_nm = 1 }", "no joint of this robot"),
        ("gripper = { max_torque_nm = 1 }", "grip_nm"),
        ("joint_1 = { max_torque = 1 }", "Did you mean 'max_torque_nm'"),
        ("joint_1 = { max_torque_nm = nan }", "finite"),
        ("max_torque_nm = 5", "joint_2 = "),
    ],
)
def test_a_limit_that_would_not_do_what_it_says_is_refused_at_its_line(tmp_path, line, words):
    number = len(template("dk1").splitlines()) + 3
    with pytest.raises(GoodtakeError, match=f"line {number}: .*{words}"):
        rig_with(tmp_path, "dk1", f"[limits]\n{line}")


def test_a_rest_pose_must_lie_in_a_narrowed_range(tmp_path):
    with pytest.raises(GoodtakeError, match=r"0° is outside the range that \[limits\] gives right_joint_2"):
        rig_with(tmp_path, "dk1", "[limits]\nright_joint_2 = { range_deg = [10, 90] }")


def test_a_lerobot_rig_states_its_guards_in_its_joints_own_units(tmp_path):
    text = template("lerobot").replace(
        "max_speed = 240", "max_speed = 240, max_following_error = 9, max_torque_nm = 2"
    )
    (path := tmp_path / "lab.toml").write_text(text)
    limits = limits_of(load_rig(path))
    assert limits.max_following_error_rad[2:] == pytest.approx([radians(20), radians(9), radians(20), inf])
    assert limits.max_torque_nm[2:5].tolist() == [inf, 2, inf]


def guards_missing(rig, **sample):
    rig.toy.connect()
    return [result.message for result in check_guards(rig, replace(rig.toy.read_followers(), **sample))]


def test_preflight_names_each_guard_that_a_rig_cannot_have():
    nothing, limited = np.full(16, np.nan), Limits(max_torque_nm=(5,) * 16)
    blind = ToyRig(embodiment=replace(OPENARM_V2, arms=()), limits=limited)
    assert guards_missing(blind, torque_nm=nothing, temperature_c=nothing) == [
        "There is no torque guard: the motors report no torque.",
        "There is no temperature guard: the motors report none.",
        "There is no workspace limit: the robot's kinematics are not known.",
    ]
    assert guards_missing(ToyRig()) == ["There is no torque guard: no limit is set."]
    assert guards_missing(ToyRig(limits=limited), torque_nm=np.where(np.arange(16) == 9, np.nan, 0)) == [
        "There is no torque guard on right_joint_2: the motors report no torque."
    ]
