"""Locking a camera's controls: a webcam faked at its ioctls, and librealsense's own software sensor."""

import errno
import fcntl
import os
import struct
from contextlib import closing

import cv2
import numpy as np
import pyrealsense2 as rs
import pytest
from pydantic import ValidationError

from goodtake.rigs.cameras.drivers import make_camera
from goodtake.rigs.cameras.realsense_setup import lock_realsense_controls
from goodtake.rigs.cameras.section import CameraSection
from goodtake.rigs.setup.control_checks import check_controls

GET, SET = 0xC008561B, 0xC008561C
EXPOSURE_MODE, EXPOSURE, MAY_DROP_RATE = 0x9A0901, 0x9A0902, 0x9A0903
AUTO_WHITE_BALANCE, TEMPERATURE, GAIN = 0x98090C, 0x98091A, 0x980913


class Webcam:
    """As uvcvideo behaves: it clamps and rounds, and refuses a value while its mode is automatic."""

    def __init__(self):
        self.values = {EXPOSURE_MODE: 3, EXPOSURE: 156, MAY_DROP_RATE: 1, AUTO_WHITE_BALANCE: 1}
        self.values |= {TEMPERATURE: 4000, GAIN: 0}
        self.busy = set()

    def ioctl(self, _descriptor, request, argument):
        key, value = struct.unpack("Ii", argument)
        is_automatic = {
            EXPOSURE: self.values[EXPOSURE_MODE] == 3,
            TEMPERATURE: self.values[AUTO_WHITE_BALANCE],
        }
        for code, fails in (
            (errno.EINVAL, key not in self.values or (request, key, value) == (SET, EXPOSURE_MODE, 0)),
            (errno.EACCES, request == SET and is_automatic.get(key)),
            (errno.EBUSY, request == SET and key in self.busy),
        ):
            if fails:
                raise OSError(code, os.strerror(code))
        if request == SET:
            self.values[key] = min(round(value, -2), 6500) if key == TEMPERATURE else value
        return struct.pack("Ii", key, self.values[key])


@pytest.fixture
def webcam(monkeypatch):
    monkeypatch.setattr(fcntl, "ioctl", (webcam := Webcam()).ioctl)
    return webcam


@pytest.fixture
def findings(tmp_path):
    """Open a camera with these settings, and return what `rig check` says of its controls."""
    writer = cv2.VideoWriter(path := str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (64, 48))
    writer.write(np.zeros((48, 64, 3), np.uint8))
    writer.release()

    def check(**settings):
        camera = make_camera("head", CameraSection(driver="uvc", path=path, width=64, height=48, **settings))
        with closing(camera):
            camera.open()
            camera.read(10)
        return [(each.status, each.message) for each in check_controls("head", camera.setup)]

    return check


def test_an_old_rig_file_changes_nothing_but_the_rate_that_may_no_longer_drop(webcam, findings):
    before = dict(webcam.values)
    assert findings() == [("ok", "Read back: exposure automatic, gain 0, white balance automatic.")]
    assert webcam.values == before | {MAY_DROP_RATE: 0}


def test_controls_are_locked_read_back_and_unlocked(webcam, findings):
    assert findings(exposure_ms=8, gain=20, white_balance_k=4520) == [
        ("ok", "Read back: exposure 8 ms, gain 20, white balance 4500 K (rounded from 4520 K).")
    ]
    assert [webcam.values[key] for key in (EXPOSURE_MODE, EXPOSURE, AUTO_WHITE_BALANCE)] == [1, 80, 0]
    assert findings(exposure_ms="Auto") == [
        ("ok", "Read back: exposure automatic, gain 20, white balance 4500 K.")
    ]


def test_what_a_camera_refuses_clamps_or_lacks_is_said(webcam, findings):
    webcam.busy = {EXPOSURE_MODE}
    assert findings(exposure_ms=8, white_balance_k=9000, focus=0)[:3] == [
        ("warn", "Its exposure is automatic, and not 8 ms: it refused that (Device or resource busy)."),
        ("warn", "Its white balance is 6500 K, and not 9000 K: it went no nearer."),
        ("warn", "It has no control of its focus, which is therefore not 0."),
    ]


@pytest.mark.parametrize(("kind", "counts"), [(rs.stream.color, 80), (rs.stream.depth, 8000)])
def test_a_realsense_gets_its_exposure_in_its_sensors_unit(kind, counts):
    device = rs.software_device()
    sensor, video = device.add_sensor("Sensor"), rs.video_stream()
    video.type, video.width, video.height, video.fps = kind, 64, 48, 30
    sensor.add_video_stream(video)
    option = rs.option
    for key, span in {
        option.exposure: (1, 10_000, 166, 1),
        option.enable_auto_exposure: (0, 1, 1, 1),
        option.white_balance: (2800, 6500, 4600, 10),
    }.items():
        own = rs.option_range()
        own.min, own.max, own.default, own.step = span
        sensor.add_option(key, own, True)
    section = CameraSection(driver="realsense", serial="1", exposure_ms=8, white_balance_k=7000)
    controls = lock_realsense_controls(rs, sensor, section)
    assert (sensor.get_option(option.exposure), sensor.get_option(option.enable_auto_exposure)) == (counts, 0)
    assert {name: each.got for name, each in controls.items()} == {"exposure_ms": 8, "white_balance_k": 6500}


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"exposure_ms": 40}, "between 0 and 33.3 ms"),
        ({"exposure_ms": "short"}, 'or "auto"'),
        ({"white_balance_k": float("nan")}, 'or "auto"'),
        ({"exposure_ms": True}, 'or "auto"'),
        ({"gain": 10}, "Set 'exposure_ms' too"),
        ({"focus": 0}, "fixed focus"),
    ],
)
def test_impossible_controls_are_refused(settings, why):
    with pytest.raises(ValidationError, match=why):
        CameraSection(driver="realsense", serial="1", **settings)
