"""Compares a replay with its episode: how far each joint strayed, and whether its zero has shifted."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from math import ceil

import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.collect.observation import Observation
from goodtake.collect.replay.player import LoggedRun
from goodtake.collect.replay.targets import ReplayTargets
from goodtake.collect.replay.zero_verdicts import ShiftEvidence, ZeroShift, judge_zeros
from goodtake.collect.replay.zeros_from_torque import evidence_from_torque
from goodtake.collect.replay.zeros_from_views import PosedPicture, evidence_from_views
from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_names import is_camera_on_arm, side_in
from goodtake.episodes.recorded import interpolate_to_rows, ticks_in_force
from goodtake.robots.conventions import conventions_of
from goodtake.robots.embodiment import Arm, Embodiment
from goodtake.robots.kinematics import Floats

_VIEW_EVERY_S, _MOST_VIEWS = 0.3, 32
_STEP_RAD, _MOST_STEPS = 0.04, 24
"""How far the arm moves between two pictures from which its camera's mounting is worked out."""
_LIMITED_RAD = np.radians(2)
"""A command this far from its action was cut by a safety limit, and not merely sampled at another time."""


@dataclass(frozen=True)
class JointComparison:
    """How one joint's replay compares with the episode."""

    joint: str
    rms_deg: float
    max_deg: float
    """How far the joint strayed from where it was in the episode, by its own encoder."""
    limited_share: float
    """The share of the rows in which a safety limit changed its action."""
    zero: ZeroShift
    zero_evidence: tuple[str, ...]
    """`torque` and the name of a wrist camera, if each could be used."""


def rows_to_view(targets: ReplayTargets) -> set[int]:
    """Return the rows at which a replay should keep its pictures: the stillest of each short stretch."""
    speed = np.abs(np.gradient(targets.position_rad, axis=0)).max(axis=1)
    stretches = int(np.clip(targets.duration_s / _VIEW_EVERY_S, 1, min(_MOST_VIEWS, len(speed))))
    return {int(rows[speed[rows].argmin()]) for rows in np.array_split(np.arange(len(speed)), stretches)}


def compare_replay(
    robot: Embodiment,
    episode: Episode,
    targets: ReplayTargets,
    replay: LoggedRun,
    views: Mapping[int, Observation],
) -> list[JointComparison]:
    """Compare the rows that were played. `views` has what the rig saw at some of them."""
    log, rows = replay.joints, len(replay.row_mono_ns)
    position_rad = interpolate_to_rows(log.measured_mono_ns, log.position_rad, replay.row_mono_ns)
    strayed_deg = np.degrees(np.abs(position_rad - targets.position_rad[:rows]))
    cut_rad = np.abs(log.commanded_rad - log.leader_rad)[ticks_in_force(log, replay.row_mono_ns)]
    zeros, evidence = [ZeroShift()] * len(robot.joints), [tuple[str, ...]()] * len(robot.joints)
    for conventions in conventions_of(robot):
        arm, sources = conventions.arm, dict[str, ShiftEvidence | None]()
        if (capture := episode.capture) is not None:
            take = LoggedRun(capture.joints, capture.row_mono_ns)
            sources["torque"] = evidence_from_torque(conventions, take, replay, targets.rate_hz)
        if camera := _wrist_camera(robot, arm, episode, views):
            with suppress(DamagedError):  # The rest of the report stands without that video.
                sources[camera] = _from_camera(camera, arm, episode, targets, views)
        if found := {name: source for name, source in sources.items() if source}:
            zeros[arm.joints] = judge_zeros(list(found.values()))
            evidence[arm.joints] = [tuple(found)] * len(arm.chain.axes)
    return [
        JointComparison(
            joint.name,
            round(float(np.sqrt(np.mean(strayed_deg[:, at] ** 2))), 2),
            round(float(strayed_deg[:, at].max()), 2),
            round(float(np.mean(cut_rad[:, at] > _LIMITED_RAD)), 3),
            zeros[at],
            evidence[at],
        )
        for at, joint in enumerate(robot.joints)
    ]


def _wrist_camera(
    robot: Embodiment, arm: Arm, episode: Episode, views: Mapping[int, Observation]
) -> str | None:
    """Return the camera that rides on this arm, if the episode has it too, at the same size."""
    for name, rgb in next(iter(views.values())).images.items() if views else ():
        video = episode.cameras.get(name)
        is_own = is_camera_on_arm(name) and (len(robot.arms) == 1 or side_in(name) == arm.name)
        if is_own and video and (video.height, video.width) == rgb.shape[:2]:
            return name
    return None


def _from_camera(
    camera: str, arm: Arm, episode: Episode, targets: ReplayTargets, views: Mapping[int, Observation]
) -> ShiftEvidence | None:
    angles_rad = _angles_in_pictures(camera, episode, targets)[:, arm.joints]
    step_rows = _rows_a_step_apart(angles_rad)
    # The targets of an import may have been resampled, and its pictures have not.
    own_rows = np.searchsorted(
        episode.time_s - episode.time_s[0], (np.array([*views]) - 0.5) / targets.rate_hz
    )
    rows = dict(zip(views, np.minimum(own_rows, episode.rows - 1).tolist(), strict=True))
    taken = {
        row: PosedPicture(angles_rad[row], next(episode.cameras[camera].images(row, row + 1)))
        for row in {*rows.values(), *chain(*step_rows)}
    }
    steps = [(taken[first], taken[second]) for first, second in step_rows]
    repeats = [
        (taken[rows[at]], PosedPicture(seen.position_rad[arm.joints], seen.images[camera]))
        for at, seen in views.items()
    ]
    return evidence_from_views(arm.chain, steps, repeats, arm.chain.points_m(angles_rad)[:, -1, 2].min())


def _rows_a_step_apart(angles_rad: Floats) -> list[tuple[int, int]]:
    """Return pairs of rows from all along an arm's path, between which it moves by about _STEP_RAD."""
    rows = [0]
    for row, pose_rad in enumerate(angles_rad):
        if np.linalg.norm(pose_rad - angles_rad[rows[-1]]) > _STEP_RAD:
            rows.append(row)
    steps = list(pairwise(rows))
    return steps[:: ceil(len(steps) / _MOST_STEPS) or 1]


def _angles_in_pictures(camera: str, episode: Episode, targets: ReplayTargets) -> Floats:
    """Return the joints' angles [rows, joints] at the time of each of a camera's pictures."""
    if (capture := episode.capture) is not None:
        log = capture.joints
        return interpolate_to_rows(
            log.measured_mono_ns, log.position_rad, capture.frames[camera].captured_mono_ns
        )
    even_s, time_s = (
        np.arange(len(targets.position_rad)) / targets.rate_hz,
        episode.time_s - episode.time_s[0],
    )
    return np.column_stack([np.interp(time_s, even_s, joint) for joint in targets.position_rad.T])
