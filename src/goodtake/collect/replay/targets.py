"""Turns an episode's actions into a rig's joint targets, and refuses any episode that is not surely those."""

from dataclasses import dataclass
from math import degrees, isclose, radians

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.joint_signals import JointSignals
from goodtake.robots.embodiment import Embodiment, Joint
from goodtake.robots.kinematics import Floats
from goodtake.robots.known import ZERO_ERROR_RAD
from goodtake.robots.openarm import OPENARM_V1, OPENARM_V2

_LEAST_RATE_HZ, _MOST_RATE_HZ = 10.0, 60.0
"""An imported episode is resampled to its own rate, within these."""
_LONGEST_S = 3600
_MOST_APART_RAD = radians(20)
"""A joint that is mostly further than this from its target was not given that target in its own unit."""
_SAY_SO = "If you know better, say so under [joints] in goodtake.toml."


@dataclass(frozen=True)
class ReplayTargets:
    """An episode's joint targets and the positions that it reached, each [rows, joints], at an even rate."""

    rate_hz: float
    target_rad: Floats
    position_rad: Floats

    @property
    def duration_s(self) -> float:
        return len(self.target_rad) / self.rate_hz


def replay_targets(
    episode: Episode, robot: Embodiment, what: str, corrections: JointCorrections = NO_CORRECTIONS
) -> ReplayTargets:
    """Return an episode's actions as targets for this robot. `what` names the episode in a refusal.

    Raises RefusedError for another robot's episode, for unknown units, and for actions of any other kind.
    """
    if episode.rows < 2 or not {STATE, ACTION} <= episode.columns.keys():
        raise RefusedError(f"{what} has no actions and joint positions to replay.")
    signals = JointSignals(episode, corrections)
    if episode.capture is None:  # Otherwise the actions are the commands that a rig's motors were sent.
        _require_targets(signals, what)
    _require_same_robot(episode, signals, robot, what)
    _require_same_units(episode, signals, robot, what)
    target_rad, position_rad = (robot.from_lerobot(episode.columns[key].values) for key in (ACTION, STATE))
    if not np.isfinite([target_rad, position_rad]).all():
        raise RefusedError(f"{what} lacks some of its actions or positions. `goodtake check` says where.")
    if episode.capture is not None:
        return ReplayTargets(episode.fps, target_rad, position_rad)
    _require_plausible(target_rad, position_rad, robot, what)
    time_s = episode.time_s - episode.time_s[0]
    if not (np.diff(time_s) > 0).all() or time_s[-1] > _LONGEST_S:
        raise RefusedError(f"The timestamps of {what} do not rise, or span more than an hour.")
    rate_hz = min(max(episode.fps, _LEAST_RATE_HZ), _MOST_RATE_HZ)
    even_s = np.arange(max(round(time_s[-1] * rate_hz), 1) + 1) / rate_hz
    target_rad, position_rad = (
        np.column_stack([np.interp(even_s, time_s, joint) for joint in each.T])
        for each in (target_rad, position_rad)
    )
    return ReplayTargets(rate_hz, target_rad, position_rad)


def _require_targets(signals: JointSignals, what: str) -> None:
    if others := [kind for kind in signals.action_kinds if kind is not ActionKind.TARGETS]:
        kind = max(others, key=others.count)
        found = "of an unknown kind" if kind is ActionKind.UNKNOWN else kind
        raise RefusedError(f"{what} has actions that are {found}, and only joint targets can be replayed.")


def _require_same_robot(episode: Episode, signals: JointSignals, robot: Embodiment, what: str) -> None:
    model = signals.robot and signals.robot.model
    own = episode.embodiment or (model.embodiment if model else None)
    other = f"Replay it on the robot that made it: this rig is {robot.name} ({robot.lerobot_type})."
    if episode.robot_type != robot.lerobot_type:
        raise RefusedError(
            f"{what} is of another robot, {episode.robot_type or 'which it does not name'}. {other}"
        )
    if episode.columns[STATE].names != robot.lerobot_names:
        raise RefusedError(f"{what} names other joints than this rig has, or has them in another order.")
    if episode.columns[ACTION].names != robot.lerobot_names:
        raise RefusedError(f"The actions of {what} are not named as targets for this rig's joints.")
    if own and own.arms and robot.arms and _build_of(own) != _build_of(robot):
        raise RefusedError(f"{what} is of another robot, {own.name}, or of the other side's arm. {other}")
    has_unit = signals.robot is not None and signals.robot.unit is not None
    if robot.name in (OPENARM_V1.name, OPENARM_V2.name) and (own or has_unit) and not (own and own.arms):
        raise RefusedError(
            f"{what} does not show which version or side of an OpenArm made it, and their joints turn "
            f"differently. {_SAY_SO}"
        )


def _build_of(robot: Embodiment) -> list[object]:
    """Return what tells one make of arm from another, wherever its base stands."""
    return [(arm.chain.axes, arm.chain.offsets_m[1:]) for arm in robot.arms]


def _require_same_units(episode: Episode, signals: JointSignals, robot: Embodiment, what: str) -> None:
    for joint, dimension in zip(robot.joints, signals.tracks[STATE].dimensions, strict=True):
        if joint.is_gripper or (episode.capture is not None and dimension.unit == _unit_of(joint)):
            continue
        if dimension.unit is None or _unit_of(joint) is None:
            raise RefusedError(f"The unit of {joint.name} in {what} is not known to be this rig's. {_SAY_SO}")
        if dimension.unit != _unit_of(joint):
            raise RefusedError(
                f"{what} has {joint.name} in {dimension.unit}, and this robot's datasets have it in "
                f"{_unit_of(joint)}. Run `goodtake convert` with --units, and import that."
            )


def _unit_of(joint: Joint) -> str | None:
    units = {"rad": 1.0, "deg": degrees(1)}
    return next((unit for unit, per_rad in units.items() if isclose(per_rad, joint.lerobot_per_rad)), None)


def _require_plausible(target_rad: Floats, position_rad: Floats, robot: Embodiment, what: str) -> None:
    """Refuse values that belie their names, such as actions in radians beside a state in degrees."""
    outside_rad = np.abs(target_rad - target_rad.clip(robot.lower_rad, robot.upper_rad)).max(axis=0)
    apart_rad = np.median(np.abs(target_rad - position_rad), axis=0)
    for joint, outside, apart in zip(robot.joints, outside_rad, apart_rad, strict=True):
        if outside > ZERO_ERROR_RAD:
            raise RefusedError(
                f"{what} sends {joint.name} {degrees(outside):.0f}° past its range, so its unit or its zero "
                "is not this robot's."
            )
        if apart > _MOST_APART_RAD and not joint.is_gripper:
            raise RefusedError(
                f"In {what}, {joint.name} is mostly {degrees(apart):.0f}° from its action, so the actions "
                "are not targets in the positions' units."
            )
