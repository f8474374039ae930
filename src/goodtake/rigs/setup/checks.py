"""Runs `rig check`: tests a rig's arms, cameras, sensors, calibration, pedals and disk before it records."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.disk_space import TO_START_BYTES
from goodtake.episodes.take_files import SensorLayout
from goodtake.rigs.calibration import Calibration, read_calibration
from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.interface import Rig, sensors_of
from goodtake.rigs.lock import in_use, lock_rig
from goodtake.rigs.pedals import Pedals, PedalsSection
from goodtake.rigs.setup.arm_checks import check_arms
from goodtake.rigs.setup.camera_checks import check_cameras
from goodtake.rigs.setup.guard_checks import check_guards
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.rigs.setup.sensor_checks import check_sensors
from goodtake.rigs.stepped import SteppedRig

_OLD_DAYS = 30
"""The age at which a calibration is worth repeating."""
_VIDEO_BYTES_PER_PIXEL = 0.03
"""A rough size of encoded colour, for estimating the hours that the disk has room for."""
_DEPTH_BYTES_PER_PIXEL = 0.6
_LOG_BYTES_PER_JOINT = 32
_SHIFT_H = 8
"""The hours of takes for which the disk should have room."""


def check(rig: Rig, folder: Path, disk: Path) -> list[RigCheckResult]:
    """Check every part of a rig, and return the results.

    `folder` has the rig's calibration, and `disk` is where takes will go.
    """
    calibration, is_exact = read_calibration(folder), isinstance(rig, SteppedRig) or rig.info.is_twin
    if isinstance(rig, SteppedRig):
        arms, pose_rad = check_arms(rig)
    elif in_use(rig.info):
        message = "Another goodtake has the arms, or they were left holding, so they were not checked."
        arms, pose_rad = (
            [
                RigCheckResult("arms", "warn", message, "Recording takes back arms that are holding."),
                *check_guards(rig, None),
            ],
            None,
        )
    else:
        with lock_rig(rig.info):
            arms, pose_rad = check_arms(rig)
    return [
        *arms,
        *check_cameras(rig, folder, calibration, pose_rad),
        *check_sensors(rig),
        *map(_prerecorded, rig.info.prerecorded_cameras),
        *([] if is_exact else _check_calibration(rig, calibration)),
        *([_check_pedals(rig.info.pedals)] if rig.info.pedals else []),
        _check_disk(rig, disk),
    ]


def _prerecorded(camera: str) -> RigCheckResult:
    message = "It plays a video file, so takes are marked as simulated. The arms are real all the same."
    return RigCheckResult(f"camera {camera}", "warn", message)


def _check_calibration(rig: Rig, calibration: Calibration) -> list[RigCheckResult]:
    command, results = f"goodtake rig calibrate {rig.info.name}", []
    cameras = [camera.info for camera in rig.cameras()]
    dates = [view.measured_at for info in cameras if (view := calibration.views.get(info.name))]
    dates += [latency.measured_at for info in cameras if (latency := calibration.latencies.get(info.name))]
    if isinstance(rig, FileRig) and rig.needs_zeros:
        if rig.zeros is None:
            return [RigCheckResult("calibration", "fail", rig.unzeroed_reason, f"Run `{command}`.")]
        dates.append(rig.zeros.measured_at)
    untimed = [info.name for info in cameras if not info.latency_ns and calibration.latency_ms(info) is None]
    if untimed:
        message = (
            f"The latency of {', '.join(untimed)} is not known at this size and rate, so video will lag."
        )
        results.append(RigCheckResult("calibration", "warn", message, f"Run `{command} --only latency`."))
    if unseen := [info.name for info in cameras if info.name not in calibration.views]:
        message = f"There is no reference view of {', '.join(unseen)}, so a move or a swap would go unseen."
        results.append(RigCheckResult("calibration", "warn", message, f"Run `{command} --only views`."))
    if not dates:
        return results
    if (age_days := (datetime.now(UTC) - min(dates)).days) > _OLD_DAYS:
        results.append(
            RigCheckResult("calibration", "warn", f"It is {age_days} days old.", f"Run `{command}`.")
        )
    return results or [RigCheckResult("calibration", "ok", f"Made on {min(dates).astimezone():%Y-%m-%d}.")]


def _check_pedals(section: PedalsSection) -> RigCheckResult:
    try:
        with Pedals(section):
            return RigCheckResult("pedals", "ok", f"They are at {section.device}.")
    except GoodtakeError as error:
        return RigCheckResult("pedals", "warn", str(error), "Until then, use the keyboard.")


def _check_disk(rig: Rig, disk: Path) -> RigCheckResult:
    info = rig.info
    bytes_per_s = info.control_rate_hz * len(info.embodiment.joints) * _LOG_BYTES_PER_JOINT
    for camera in (camera.info for camera in rig.cameras()):
        per_pixel = _VIDEO_BYTES_PER_PIXEL + camera.depth * _DEPTH_BYTES_PER_PIXEL
        bytes_per_s += camera.width * camera.height * info.fps * per_pixel
    for sensor in sensors_of(rig):
        layout = SensorLayout.model_validate(sensor.info, from_attributes=True)
        bytes_per_s += layout.rate_hz * layout.record.itemsize
    free = shutil.disk_usage(disk).free
    hours = max(free - TO_START_BYTES, 0) / bytes_per_s / 3600
    message, advice = (
        f"{free / 1e9:.1f} GB are free",
        f"Free some space on the disk that has {disk.resolve()}.",
    )
    if not hours:
        return RigCheckResult("disk", "fail", f"Only {message}.", advice)
    message = f"{message}, for roughly {hours:.{0 if hours >= 10 else 1}f} hours of takes."
    return (
        RigCheckResult("disk", "ok", message)
        if hours >= _SHIFT_H
        else RigCheckResult("disk", "warn", message, advice)
    )
