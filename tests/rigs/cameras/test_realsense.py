"""The RealSense driver on bags that librealsense itself wrote from a software device."""

import time
from contextlib import closing

import cv2
import numpy as np
import pyrealsense2 as rs
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.delivery.intrinsics import recorded_lenses
from goodtake.rigs.cameras.drivers import make_camera
from goodtake.rigs.cameras.rotation import upright
from goodtake.rigs.cameras.section import CameraSection
from testbed.catalogue import manifest_of
from testbed.episodes import number_in, numbered_image

pytestmark = pytest.mark.realtime

PERIOD_US = 33_333
COUNTERS = [n for n in range(1, 22) if n != 14]
WRAPS_AT = 12


def lens_of(uid):
    intrinsics = rs.intrinsics()
    intrinsics.width, intrinsics.height, intrinsics.fx, intrinsics.fy = 64, 48, 60 + uid, 62
    intrinsics.ppx, intrinsics.ppy, intrinsics.model = 30, 25 - uid, rs.distortion.brown_conrady
    intrinsics.coeffs = [0.1, -0.05, 0.02, -0.03, 0.01]
    return intrinsics


def stream(sensor, kind, pixel_format, depth_bytes, uid):
    video, intrinsics = rs.video_stream(), lens_of(uid)
    video.type, video.fmt, video.bpp, video.uid, video.intrinsics = (
        kind,
        pixel_format,
        depth_bytes,
        uid,
        intrinsics,
    )
    video.width, video.height, video.fps = 64, 48, 30
    return sensor.add_video_stream(video)


def depth_to_colour():
    extrinsics = rs.extrinsics()
    extrinsics.rotation = cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))[0].ravel().tolist()
    extrinsics.translation = [0.015, 0.002, -0.001]
    return extrinsics


def write_bag(
    path, *, depth_unit_m=0.001, domain=rs.timestamp_domain.hardware_clock, metadata=True, stale=()
):
    """Everything is 0.5 m away, the 32-bit clock wraps at WRAPS_AT, and `stale` frames have no depth."""
    device = rs.software_device()
    depth, colour = device.add_sensor("Depth"), device.add_sensor("Color")
    depth.add_read_only_option(rs.option.depth_units, depth_unit_m)
    profiles = [
        stream(depth, rs.stream.depth, rs.format.z16, 2, 0),
        stream(colour, rs.stream.color, rs.format.rgb8, 3, 1),
    ]
    profiles[0].register_extrinsics_to(profiles[1], depth_to_colour())
    recorder = rs.recorder(str(path), device)
    for sensor, profile in zip((depth, colour), profiles, strict=True):
        sensor.open(profile)
        sensor.start(lambda _: None)
    for counter in COUNTERS:
        clock_us = 2**32 + (counter - WRAPS_AT) * PERIOD_US
        pictures = np.full((48, 64), round(0.5 / depth_unit_m), np.uint16), numbered_image(counter)
        for sensor, profile, pixels in zip((depth, colour), profiles, pictures, strict=True):
            if sensor is depth and counter in stale:
                continue
            if metadata:
                sensor.set_metadata(rs.frame_metadata_value.sensor_timestamp, clock_us % 2**32)
            frame = rs.software_video_frame()
            frame.bpp, frame.stride = pixels.nbytes // (64 * 48), pixels.nbytes // 48
            frame.pixels, frame.profile = pixels, profile.as_video_stream_profile()
            frame.timestamp, frame.domain, frame.frame_number = clock_us / 1000, domain, counter
            frame.depth_units = depth_unit_m
            sensor.on_video_frame(frame)
        time.sleep(0.02)
    for sensor in (depth, colour):
        sensor.stop()
        sensor.close()
    del recorder
    return str(path)


def camera(**settings):
    return make_camera(
        "head", CameraSection(**{"driver": "realsense", "width": 64, "height": 48, **settings})
    )


def play(camera):
    camera.open()
    frames, deadline_s = {}, time.monotonic() + 10
    with closing(camera):
        while max(frames, default=0) < COUNTERS[-3] and time.monotonic() < deadline_s:
            if (frame := camera.read(0.1)) is not None:
                frames[frame.counter] = frame
    assert set(frames) >= set(COUNTERS[8:-2])
    return frames


@pytest.mark.parametrize("metadata", [True, False])
def test_pictures_counters_and_the_cameras_own_clock_come_through_a_wrap(tmp_path, metadata):
    frames = play(camera(path=write_bag(tmp_path / "a.bag", metadata=metadata)))
    assert 14 not in frames
    for counter, frame in frames.items():
        assert number_in(frame.rgb) == counter and frame.depth_mm is None
        assert frame.device_ns == 1000 * (2**32 + (counter - WRAPS_AT) * PERIOD_US)


@pytest.mark.parametrize("depth_unit_m", [0.001, 0.0001])
def test_depth_is_in_millimetres_whatever_the_cameras_unit(tmp_path, depth_unit_m):
    frames = play(
        camera(path=write_bag(tmp_path / "a.bag", depth_unit_m=depth_unit_m), depth=True, rotate=270)
    )
    for frame in frames.values():
        assert frame.depth_mm.shape == (64, 48) and frame.depth_mm.dtype == np.uint16
        assert (frame.depth_mm == 500).all()


def test_the_stored_lenses_take_turned_depth_to_the_colour_pixel_that_librealsense_gives(tmp_path):
    bag = write_bag(tmp_path / "a.bag")
    own_depth, own_colour = lens_of(0), lens_of(1)
    point_m = rs.rs2_deproject_pixel_to_point(own_depth, [50, 10], 0.5)
    colour_px = rs.rs2_project_point_to_pixel(
        own_colour, rs.rs2_transform_point_to_point(depth_to_colour(), point_m)
    )
    for rotate in (0, 90, 180, 270):
        with closing(head := camera(path=bag, depth=True, rotate=rotate)):
            head.open()
        stored = {"name": "head", "width": head.info.width, "height": head.info.height}
        layout = {"kind": "recorded", "cameras": [{**stored, "setup": head.setup.model_dump(mode="json")}]}
        lenses = recorded_lenses(manifest_of(layout=layout))
        depth, colour = lenses["head_depth"], lenses["head"]
        # Each pixel of the turned picture says where it was before.
        came_from = upright(np.dstack(np.meshgrid(np.arange(64.0), np.arange(48.0))), rotate)
        depth_px = np.argwhere((came_from == (50, 10)).all(axis=-1))[:, ::-1].astype(float)
        ray = np.append(cv2.undistortPoints(depth_px[None], matrix_of(depth), depth.distortion), 1)
        moved_m = depth.depth_to_colour.rotation @ (0.5 * ray) + depth.depth_to_colour.translation_m
        seen_px = cv2.projectPoints(moved_m, np.zeros(3), np.zeros(3), matrix_of(colour), colour.distortion)[
            0
        ]
        was_px = [
            cv2.getRectSubPix(each, (1, 1), seen_px.ravel()).item()
            for each in cv2.split(np.float32(came_from))
        ]
        assert was_px == pytest.approx(colour_px, abs=0.02)


def matrix_of(lens):
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])


def test_depth_that_the_library_repeats_keeps_its_old_number(tmp_path):
    frames = play(camera(path=write_bag(tmp_path / "a.bag", stale=range(12, 99)), depth=True))
    # The library may pair a picture with the depth just before or after its own.
    assert (
        frames[9].depth_counter in (8, 9, 10) and frames[17].depth_counter == frames[18].depth_counter == 11
    )


def test_global_time_is_not_taken_for_the_cameras_clock(tmp_path):
    bag = write_bag(tmp_path / "a.bag", domain=rs.timestamp_domain.global_time, metadata=False)
    assert {frame.device_ns for frame in play(camera(path=bag)).values()} == {None}


def test_a_serial_that_is_not_plugged_in_is_named():
    with pytest.raises(GoodtakeError, match=r"Camera head \(RealSense 123\) is not plugged in.*udev rules"):
        camera(serial=123).open()


def test_a_camera_that_is_closed_to_this_user_names_the_udev_rules(monkeypatch):
    def refuse():
        raise RuntimeError("failed to set power state")

    monkeypatch.setattr(rs, "context", refuse)
    with pytest.raises(GoodtakeError, match=r"may not open it.*99-realsense-libusb\.rules"):
        camera(serial=123).open()


def test_a_mode_that_it_lacks_is_named(tmp_path):
    with pytest.raises(GoodtakeError, match=r"Camera head .* cannot stream colour 640x48"):
        camera(path=write_bag(tmp_path / "a.bag"), width=640).open()
