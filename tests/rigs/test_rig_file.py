import json
import pickle
import re
from datetime import UTC, datetime

import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.rigs.calibration import Calibration, CameraLatency, write_calibration
from goodtake.rigs.rig_file import load_rig, template
from testbed.workstation import Workstation


def loaded(folder, text, encoding="utf-8"):
    (path := folder / "lab.toml").write_bytes(text.encode(encoding))
    return load_rig(path)


@pytest.mark.parametrize(("name", "joints"), [("dk1", 14), ("openarm", 16), ("lerobot", 6)])
def test_a_template_loads_as_it_is_and_can_be_sent_to_the_control_process(tmp_path, name, joints):
    rig = loaded(tmp_path, template(name))
    assert (rig.info.name, len(rig.info.embodiment.joints)) == ("lab", joints)
    assert rig.cameras()[0].info.name == "head"
    assert pickle.loads(pickle.dumps(rig)).info == rig.info
    assert json.loads(json.dumps(rig.info.calibration))["rig_file"]["robot"] == rig.file.robot


@pytest.mark.parametrize("name", ["dk1", "openarm"])
def test_the_commented_out_settings_are_right_too(tmp_path, name):
    text = re.sub(r"(?m)^# (\[\w+\]|\w+ = )", r"\1", template(name))
    if name == "openarm":  # A KER and powered leaders exclude each other.
        assert loaded(tmp_path, re.sub(r"(?m)^ker = .*", "", text)).info.leaders_have_torque
        text = re.sub(r"(?m)^(leader|powered_leaders|force_feedback) = .*", "", text)
    rig = loaded(tmp_path, text)
    assert rig.info.workspace.low_m[0] == -0.1
    assert rig.info.pedals.middle == 48
    assert set(rig.info.rest_rad) == {0}


@pytest.mark.parametrize("spelling", ["OpenArm v2", "openarm_v2", " OPENARM-V2 ", "OpenArm 2.0"])
def test_a_file_as_people_type_it(tmp_path, spelling):
    clean = loaded(tmp_path, template("openarm")).info
    text = template("openarm").replace('"openarm-v2"', f'"{spelling}"', 1).replace("[left]", "[Left]")
    text = text.replace("control_rate_hz = 200", 'Control-Rate-Hz = "200"').replace(
        '"realsense"', '"RealSense"'
    )
    assert loaded(tmp_path, text.replace("\n", "\r\n"), "utf-16").info == clean


@pytest.mark.parametrize(
    ("name", "right", "wrong", "words"),
    [
        ("openarm", 'robot = "openarm-v2"', 'robot = "openarm"', "openarm-v1"),
        ("openarm", 'robot = "openarm-v2"', 'robot = "aloha"', "not one of dk1"),
        ("openarm", 'follower = "can2"', 'follower = "can3"', "already the left follower"),
        ("openarm", 'follower = "can2"', "follower = can2", "not valid TOML"),
        ("openarm", 'follower = "can2"', 'folower = "can2"', "Did you mean 'follower'"),
        ("openarm", "kp = [70, 70, 70, 60, 10, 10, 10, 10]", "kp = [70, 70]", "at least 8"),
        ("openarm", "kd = [2.75,", "kd = [0,", "greater than 0"),
        ("openarm", "gravity_share = 1.0", "gravity_share = 100", "less than or equal"),
        ("openarm", 'serial = "000000000003"', "serial = 42.5", "string"),
        ("openarm", "motor_timeout_s = 1.0", "motor_timeout_s = 0.01", "drop the arms"),
        ("openarm", "[cameras.left_wrist]", '[cameras."left/wrist"]', "letters, digits"),
        ("dk1", '"/dev/serial/by-path/RIGHT-LEADER"', '"/dev/ttyACM0"', "another arm after a restart"),
        ("dk1", "arm_spacing_m = 0.6", "arm_spacing_m = 60", "less than or equal to 3"),
        ("dk1", "arm_spacing_m = 0.6", "arm_spacing_m = 0,6", "decimal point"),
        ("dk1", "grip_nm = 1.0", "grip_nm = nan", "finite"),
        ("dk1", "rest_deg = [0, 0, 0, 0, 0, 0, 0]", "rest_deg = [0, 0, 0, 0, 0, 0]", "needs 7 angles"),
        ("dk1", "rest_deg = [0, 0, 0, 0, 0, 0, 0]", "rest_deg = [0, -45, 0, 0, 0, 0, 0]", "left_joint_2"),
        ("lerobot", "range = [-160, 160]", "range = [160, -160]", "lowest, highest"),
    ],
)
def test_a_mistake_is_refused_at_its_line(tmp_path, name, right, wrong, words):
    text = template(name)
    line = text[: text.index(right)].count("\n") + 1
    with pytest.raises(GoodtakeError, match=rf"(?s)lab\.toml, line {line}: .*{words}"):
        loaded(tmp_path, text.replace(right, wrong, 1))


def test_hazard_a_side_cannot_be_left_out(tmp_path):
    with pytest.raises(GoodtakeError, match="'right' is missing"):
        loaded(tmp_path, 'robot = "openarm-v1"\n[left]\nfollower = "can0"\nleader = "can1"')


def test_newer_formats_are_refused_by_name(tmp_path):
    with pytest.raises(GoodtakeError, match=r"lab\.toml has format version 2"):
        loaded(tmp_path, 'format_version = 2\nrobot = "a robot of the future"')
    write_calibration(tmp_path / "lab", Calibration(format_version=9))
    with pytest.raises(GoodtakeError, match=r"calibration\.json has format version 9"):
        loaded(tmp_path, template("dk1"))


def test_a_latency_holds_only_for_the_mode_it_was_measured_in_and_yields_to_the_file(tmp_path):
    latency = CameraLatency(measured_at=datetime.now(UTC), latency_ms=64, fit=0.8, mode="640x480 at 30 fps")
    write_calibration(
        tmp_path / "lab", Calibration(latencies=dict.fromkeys(("head", "left_wrist", "right_wrist"), latency))
    )
    text = (
        template("openarm")
        .replace('02"\nwidth = 640', '02"\nwidth = 848')
        .replace('03"', '03"\nlatency_ms = 20')
    )
    assert [camera.info.latency_ns for camera in loaded(tmp_path, text).cameras()] == [64e6, 0, 20e6]


def test_zeros_are_not_applied_to_other_arms(tmp_path):
    with Workstation("dk1", tmp_path) as bench:
        assert load_rig(bench.rig_file).zeros
        text = bench.rig_file.read_text()
        bench.rig_file.write_text(
            text.replace("[left]", "[x]").replace("[right]", "[left]").replace("[x]", "[right]")
        )
        with pytest.raises(GoodtakeError, match="other arms than those that were zeroed"):
            load_rig(bench.rig_file).arms().enable()
