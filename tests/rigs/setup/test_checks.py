import shutil
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import cv2
import pytest

from goodtake.base.errors import RefusedError
from goodtake.rigs.calibration import read_calibration, write_calibration
from goodtake.rigs.lock import lock_rig
from goodtake.rigs.rig_file import load_rig
from goodtake.rigs.setup import calibrating, camera_checks
from goodtake.shifts.rig_choice import preflight
from goodtake.shifts.workspace_rigs import calibrate_rig, check_rig
from testbed.episodes import numbered_image
from testbed.filmed_rig import FilmedRig, FilmingCamera
from testbed.workstation import Workstation
from tests.support.pedals import EmulatedPedals


def findings(rig, root, subject):
    return [
        (result.status, str(result)) for result in check_rig(rig, root) if result.subject.startswith(subject)
    ]


def only(bench, root, subject):
    (finding,) = findings(load_rig(bench.rig_file), root, subject)
    return " ".join(finding)


@pytest.fixture
def bench(tmp_path):
    with Workstation("openarm-v2", tmp_path) as workstation:
        yield workstation


def test_a_sound_rig_passes_and_nothing_is_written_to_it(tmp_path):
    pedals = f'[pedals]\ndevice = "{EmulatedPedals(tmp_path).path}"'
    with Workstation("dk1", tmp_path, extra=pedals) as bench:
        statuses = {result.subject: result.status for result in check_rig(load_rig(bench.rig_file), tmp_path)}
    assert statuses.pop("disk") != "fail"
    assert statuses == {"arms": "ok", "guards": "ok", "cameras": "warn", "calibration": "ok", "pedals": "ok"}
    assert not any(motor.heard for motor in bench.motors)


@pytest.mark.parametrize(
    ("attribute", "value", "words"),
    [
        ("silent", True, "fail The right follower's joint_2 (id 2)"),
        ("status", 0x9, "warn Follower right_joint_2: the motor has tripped: undervoltage"),
        ("temperature_c", 75, "warn Follower right_joint_2 is at 75 °C"),
        ("temperature_c", 90, "fail Follower right_joint_2 is at 90 °C"),
        ("encoder_offset_rad", -1.2, "fail The right follower's joint_2 reads -57°"),
    ],
)
def test_a_motor_in_trouble_is_named(bench, tmp_path, attribute, value, words):
    setattr(bench.motors[9], attribute, value)
    assert words in only(bench, tmp_path, "arms")


def test_arms_that_are_held_elsewhere_are_left_alone_and_do_not_block_taking_them_back(bench, tmp_path):
    bench.unplug("left")
    with lock_rig(load_rig(bench.rig_file).info):
        assert only(bench, tmp_path, "arms").startswith("warn Another goodtake has the arms")


def test_an_old_or_missing_calibration(bench, tmp_path):
    calibration = read_calibration(folder := tmp_path / "rigs" / "bench")
    old = calibration.zeros.model_copy(update={"measured_at": datetime.now(UTC) - timedelta(days=45)})
    write_calibration(folder, calibration.model_copy(update={"zeros": old}))
    assert (
        only(bench, tmp_path, "calibration") == "warn It is 45 days old. Run `goodtake rig calibrate bench`."
    )
    shutil.rmtree(folder)
    assert only(bench, tmp_path, "calibration").startswith("fail The arms have never been zeroed")


@pytest.mark.parametrize(("free", "status"), [(10**8, "fail"), (12 * 10**8, "warn"), (10**12, "ok")])
def test_the_disk(bench, tmp_path, monkeypatch, free, status):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=free))
    assert only(bench, tmp_path, "disk").startswith(status)


@pytest.mark.realtime
class TestCameras:
    @pytest.fixture
    def rig(self, bench, tmp_path, monkeypatch):
        monkeypatch.setattr(calibrating, "SETTLING_S", 0.5)
        monkeypatch.setattr(camera_checks, "PROBING_S", 1.0)
        names = ("head", "left_wrist", "right_wrist")
        rig = FilmedRig(
            bench.rig_file, [FilmingCamera(name, bench, seed=seed) for seed, name in enumerate(names)]
        )
        rig.filming[0].joints = (2, 10)
        assert not calibrate_rig(rig, tmp_path, Mock(), ["views"]).problems
        return rig

    def test_swapped_and_moved_cameras_are_named(self, rig, tmp_path):
        assert [status for status, _ in findings(rig, tmp_path, "camera")] == ["ok"] * 3
        head, left, right = rig.filming
        head.knocked_px, left.seed, right.seed = 16, right.seed, left.seed
        (_, moved), *swapped = found = findings(rig, tmp_path, "camera")
        assert [status for status, _ in found] == ["warn", "fail", "fail"]
        assert "moved by 5%" in moved
        assert "the view of right_wrist" in swapped[0][1]

    def test_a_wrist_camera_has_not_moved_just_because_its_arm_has(self, rig, bench, tmp_path):
        bench.place_followers(bench.start_rad + 0.2 * (bench.start_rad != 0))
        assert [status for status, _ in findings(rig, tmp_path, "camera")] == ["ok"] * 3

    def test_report_a_slow_camera_and_a_usb_2_link_are_named_with_format_and_bus(self, rig, tmp_path):
        _, left, right = rig.filming
        left.real_fps, left.link = 17, "YUYV 320x240, USB bus 1 at 480 Mbit/s"
        right.link = "colour 320x240 at 30 fps on USB 2.1"
        _, slow, usb_2 = findings(rig, tmp_path, "camera")
        assert (slow[0], usb_2[0]) == ("fail", "warn")
        assert "17 frames a second, not 30 (YUYV 320x240, USB bus 1" in slow[1]
        assert "USB 2 link" in usb_2[1]


def test_preflight_still_checks_the_rest_of_a_rig_whose_arms_are_holding(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=10**8))
    rig = load_rig(bench.rig_file)
    with lock_rig(rig.info), pytest.raises(RefusedError, match="disk: Only"):
        preflight(Mock(root=tmp_path), rig)


def test_real_arms_with_a_video_file_as_a_camera_get_their_preflight(tmp_path, monkeypatch):
    monkeypatch.setattr(camera_checks, "PROBING_S", 0.3)
    writer = cv2.VideoWriter(
        video := str(tmp_path / "head.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (64, 48)
    )
    for number in range(30):
        writer.write(numbered_image(number))
    writer.release()
    camera = f'[cameras.head]\ndriver = "uvc"\npath = "{video}"\nwidth = 64\nheight = 48\nfps = 30'
    with Workstation("dk1", tmp_path, extra=camera, settings="motor_timeout_s = 0") as bench:
        rig = load_rig(bench.rig_file)
        said = " ".join(f"{result.subject}: {result}" for result in check_rig(rig, tmp_path))
        assert "camera head: It plays a video file" in said and "guards: There is no motor time-out" in said
        assert not rig.info.simulated and rig.info.marks_takes_simulated
        bench.motors[3].silent = True
        with pytest.raises(RefusedError, match="joint_4"):
            preflight(Mock(root=tmp_path), rig)
