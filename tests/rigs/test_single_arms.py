"""One DK1 or one OpenArm, with a sensor from outside goodtake, from its rig file to a delivery."""

import os
import sys
import time
from contextlib import ExitStack
from unittest.mock import Mock

import numpy as np
import pytest

from goodtake import SensorInfo, SensorSample, add_sensor
from goodtake.base.errors import GoodtakeError
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.rig_file import load_rig, parse_rig_file, template
from goodtake.rigs.sensors import added
from goodtake.rigs.setup import calibrating, camera_checks
from goodtake.rigs.setup.discovery import DK1_FOLLOWER, DK1_LEADER, FoundDevice
from goodtake.rigs.setup.draft import draft
from goodtake.shifts.workspace_rigs import calibrate_rig, find_rig
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.filmed_rig import FilmingCamera
from testbed.peers import load_in_lerobot
from testbed.workstation import Workstation

ARM = '[arm]\nfollower = "a"\nleader = "b"\n'
PAD = '[sensors.pad]\ndriver = "Tactile Pad"\ntaxels = 3\n'


class TactilePad:
    def __init__(self, name, taxels, rate_hz=100):
        self.info = SensorInfo(name, tuple(f"taxel_{n}_n" for n in range(taxels)), rate_hz)

    def open(self):
        pass

    def read(self, timeout_s):
        time.sleep(0.8 / self.info.rate_hz)
        return SensorSample(time.monotonic_ns(), list(range(len(self.info.channels))))

    def close(self):
        pass


@pytest.fixture(autouse=True)
def pad_driver(monkeypatch):
    monkeypatch.setattr(added, "_added", {})
    add_sensor("tactile-pad", TactilePad)


@pytest.mark.parametrize("side", ["left", "right"])
def test_one_openarm_has_lerobots_type_and_names_and_its_own_sides_limits(side, tmp_path):
    from lerobot.robots.openarm_follower import OpenArmFollower, OpenArmFollowerConfig

    theirs = OpenArmFollower(OpenArmFollowerConfig(port="none", side=side, calibration_dir=tmp_path))
    file = parse_rig_file(template("openarm", one_arm=True).replace('side = ""', f'side = "{side}"'), "solo")
    assert file.embodiment.lerobot_type == theirs.name
    assert file.embodiment.lerobot_names == tuple(
        key for key in theirs.action_features if key.endswith(".pos")
    )
    assert round(np.degrees(file.rig_limits.upper_rad[0])) == {"left": 80, "right": 200}[side]
    assert list(file.cameras) == ["head", "wrist"]


def test_one_dk1_follower_and_leader_are_drafted_as_one_arm():
    devices = [FoundDevice(DK1_FOLLOWER, "/dev/a", ""), FoundDevice(DK1_LEADER, "/dev/b", "")]
    file = parse_rig_file(draft(devices, []), "solo")
    assert [(slot.label, slot.addresses) for slot in file.slots()] == [
        ("follower", ("/dev/a",)),
        ("leader", ("/dev/b",)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('robot = "openarm-v2"\n' + ARM, 'Say side = "left" or "right"'),
        ('robot = "openarm-v2"\nker = "usb"\n[arm]\nside = "Left"\nfollower = "a"', "A KER leads both arms"),
        ('robot = "dk1"\n' + ARM + 'side = "left"', "the same on either side"),
        ('robot = "dk1"\narm_spacing_m = 0.5\n' + ARM, "A single arm has no spacing"),
        ('robot = "dk1"\narm_spacing_m = 0.5\n' + ARM.replace("arm", "left"), "'right' is missing"),
        ('robot = "dk1"\n' + ARM + ARM.replace("arm", "left"), r"either \[arm\] for one arm"),
        ('robot = "dk1"\n' + ARM + PAD + "colour = 1", "takes taxels, rate_hz, but .*'colour'"),
        ('robot = "dk1"\n' + ARM + PAD.replace("Tactile", "Tactful"), "The drivers are: tactile_pad"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message):
    with pytest.raises(GoodtakeError, match=message):
        parse_rig_file(text, "solo.toml")


def test_a_sensor_is_found_as_an_installed_packages_entry_point(monkeypatch, tmp_path):
    (tmp_path / "my_pad.py").write_text(
        "import goodtake, types\n"
        "def make(name, taxels): return types.SimpleNamespace(info=goodtake.SensorInfo(name, ('a',), taxels))"
    )
    (record := tmp_path / "my_pad-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: my-pad\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[goodtake.sensors]\nmy-pad = my_pad:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "solo.toml").write_text(
        'robot = "dk1"\n' + ARM + PAD.replace("Tactile Pad", "my-pad")
    )
    assert [sensor.info for sensor in load_rig(path).sensors()] == [SensorInfo("pad", ("a",), 3)]


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("robot", "kind", "joints"), [("dk1", "dk1_follower", 6), ("openarm-v2", "openarm_follower", 7)]
)
def test_a_campaign_on_one_arm_goes_from_headless_recording_to_lerobot(
    robot, kind, joints, tmp_path, goodtake, monkeypatch
):
    monkeypatch.setattr(calibrating, "SETTLING_S", 0.3)
    monkeypatch.setattr(camera_checks, "PROBING_S", 0.7)
    add_campaign(workspace := staffed_workspace(tmp_path / "lab"))
    here = "--workspace", workspace.root
    with Workstation(robot, workspace.root, single="right", extra=PAD) as bench, ExitStack() as stack:
        monkeypatch.setattr(FileRig, "cameras", lambda _: [FilmingCamera("head", bench)])
        calibrate_rig(find_rig(workspace.root, "bench"), workspace.root, Mock(), ["views"])
        stdin, keyboard = (stack.enter_context(os.fdopen(*end)) for end in zip(os.pipe(), "rw", strict=True))
        monkeypatch.setattr(sys, "stdin", stdin)

        def answer(text, **_):
            if "Recording" in text:
                bench.move_leaders(lambda s: bench.start_rad + 0.2 * np.sin(min(s, 2.5) / 5 * np.pi) ** 2)
                time.sleep(3)
            if "Enter" in text:
                print(file=keyboard, flush=True)

        monkeypatch.setattr("goodtake.cli.prompts.click", Mock(echo=answer))
        options = "--campaign", "cubes", "--operator", "junior-1", "--rig", "bench", "--episodes", 1
        done = goodtake("record", *options, "--headless", "--json", *here)
        assert done.status == 0 and done.json["recorded"] == 1, done.err
        bench.wait_until(lambda: not bench.enabled.any())
        keyboard.close()
    assert goodtake("qa", "run", "cubes", *here).status == 0
    [take] = goodtake("episodes", "list", "cubes", "--json", *here).json["episodes"]
    assert goodtake("review", "submit", take["id"], "--reviewer", "lead-1", "--accept", *here).status == 0
    exported = goodtake("export", "cubes", out := tmp_path / "out", "--with", "pose,external-torque", *here)
    assert exported.status == 0, exported.err
    assert goodtake("verify", out, "--skip-lerobot", "--for", "openpi").status == 0

    dataset = load_in_lerobot(out)
    names = [*(f"joint_{number}.pos" for number in range(1, joints + 1)), "gripper.pos"]
    assert (dataset.meta.robot_type, dataset.features["action"]["names"]) == (kind, names)
    assert dataset.features["signal.pose"]["names"][0] == "ee.x"
    last = dataset[len(dataset) - 1]
    np.testing.assert_allclose(
        bench.embodiment.from_lerobot(last["observation.state"].numpy()), bench.start_rad + 0.2, atol=0.02
    )
    assert last["sensor.pad"].tolist() == [0, 1, 2]
