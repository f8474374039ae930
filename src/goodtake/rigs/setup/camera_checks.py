"""The part of `rig check` that runs every camera at once, since that is when a USB bus runs out."""

import re
from math import radians
from pathlib import Path

import numpy as np

from goodtake.episodes.joint_names import is_camera_on_arm
from goodtake.rigs.calibration import Calibration
from goodtake.rigs.cameras.interface import setup_of
from goodtake.rigs.cameras.probe import CameraProbe, probe_cameras
from goodtake.rigs.interface import Rig
from goodtake.rigs.setup.control_checks import check_controls
from goodtake.rigs.setup.passive_recording import connected, watch
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.rigs.setup.table import check_table
from goodtake.rigs.setup.views import ViewComparison, compare_views, load_view
from goodtake.rigs.stepped import SteppedRig
from goodtake.robots.kinematics import Floats

PROBING_S = 2.0
"""How long the cameras run while their frame rates are measured."""
_SIMULATED_PROBING_S = 0.3
"""How long simulated cameras run. Their rate is exact, and their frames are costly to draw."""
_SAME_POSE_RAD = radians(1)
"""How near the arms must be to their calibrated pose for a wrist camera's view to be compared."""
_DARK_LEVEL = 12
"""The mean grey level, of 255, below which a picture counts as black."""


def check_cameras(
    rig: Rig, folder: Path, calibration: Calibration, pose_rad: Floats | None
) -> list[RigCheckResult]:
    """Return what is wrong with each camera: silent, slow, black, moved, swapped or wrongly set.

    `folder` holds the reference views. `pose_rad` is where the followers are, if that is known.
    """
    cameras = rig.cameras()
    if not cameras:
        return [
            RigCheckResult("cameras", "warn", "The rig has no cameras.", "Its takes will hold joints only.")
        ]
    probes = _probe_stepped(rig) if isinstance(rig, SteppedRig) else probe_cameras(cameras, PROBING_S)
    pictures = {probe.name: probe.picture for probe in probes if probe.picture is not None}
    views = {name: load_view(folder / f"{name}.png") for name in calibration.views}
    comparisons = compare_views(pictures, {name: view for name, view in views.items() if view is not None})

    results = []
    for camera, probe in zip(cameras, probes, strict=True):
        info, found = camera.info, []
        subject = f"camera {info.name}"
        if probe.problem:
            found.append(RigCheckResult(subject, "fail", probe.problem))
        elif info.fps < rig.info.fps:
            message = f"It is set to {info.fps} fps and the rig to {rig.info.fps}, so frames would repeat."
            found.append(RigCheckResult(subject, "fail", message, "Change one of them in the rig file."))
        elif re.search(r"USB 2\.\d", link := getattr(camera, "link", "")):
            advice = "It keeps up now, but has little to spare. Use a USB 3 port and cable."
            found.append(RigCheckResult(subject, "warn", f"It is on a USB 2 link: {link}.", advice))
        if probe.picture is not None and probe.picture.mean() < _DARK_LEVEL:
            found.append(
                RigCheckResult(
                    subject, "warn", "Its picture is black.", "Uncover its lens, or turn on the light."
                )
            )
        elif (comparison := comparisons.get(info.name)) is not None:
            then_rad = calibration.views[info.name].position_rad
            found += _judge_view(rig, info.name, comparison, _same_pose(rig, pose_rad, then_rad))
        view = ", with the view that it was calibrated with" if info.name in comparisons else ""
        results += found or [
            RigCheckResult(subject, "ok", f"{info.width}x{info.height} at {probe.fps:.0f} fps{view}.")
        ]
        results += check_controls(info.name, setup_of(camera))
    if not isinstance(rig, SteppedRig) and not rig.info.is_twin:
        results.append(check_table(rig, folder, calibration, pictures))
    return results


def _same_pose(rig: Rig, now_rad: Floats | None, then_rad: tuple[float, ...]) -> bool:
    if now_rad is None or len(now_rad) != len(then_rad):
        return False
    arm_joints = [not joint.is_gripper for joint in rig.info.embodiment.joints]
    return bool(np.all(np.abs(now_rad - then_rad)[arm_joints] < _SAME_POSE_RAD))


def _judge_view(rig: Rig, name: str, comparison: ViewComparison, same_pose: bool) -> list[RigCheckResult]:
    subject, again = f"camera {name}", f"run `goodtake rig calibrate {rig.info.name} --only views`."
    if comparison.outcome == "same":
        return []
    if comparison.outcome == "swapped":
        advice = (
            f"Exchange their plugs, or their entries in the rig file. If that is as it should be, {again}"
        )
        return [
            RigCheckResult(
                subject, "fail", f"It shows the view of {comparison.other}: they are swapped.", advice
            )
        ]
    if not same_pose and is_camera_on_arm(name):
        return [
            RigCheckResult(
                subject, "ok", "It runs. Its view is compared only with the arms where they were calibrated."
            )
        ]
    if comparison.outcome == "moved":
        message = f"Its view has moved by {comparison.shift:.0%} of the picture's width."
        return [RigCheckResult(subject, "warn", message, f"Put it back. If it was moved on purpose, {again}")]
    message = "It sees nothing of the view that it was calibrated with."
    return [
        RigCheckResult(
            subject, "warn", message, f"Look where it points. If the scene has been rebuilt, {again}"
        )
    ]


def _probe_stepped(rig: SteppedRig) -> list[CameraProbe]:
    with connected(rig.arms()) as arms:
        filmed = watch(rig, arms, _SIMULATED_PROBING_S).cameras
    return [
        CameraProbe(samples.info.name, 1 / float(np.diff(samples.time_s).mean()), samples.picture, None)
        if len(samples.time_s) > 1
        else CameraProbe(samples.info.name, 0, None, "It sends no frames.")
        for samples in filmed
    ]
