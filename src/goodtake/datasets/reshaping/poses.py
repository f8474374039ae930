"""Turns joint positions into end-effector poses by forward kinematics."""

import numpy as np

from goodtake.base.errors import RefusedError
from goodtake.datasets.reshaping.joint_values import ModelledArm, SourceJoints
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import Column, Episode
from goodtake.episodes.joint_names import Quantity, ReadFrom
from goodtake.episodes.value_meaning import ValueMeaning
from goodtake.robots.kinematics import Floats


def require_arms(episode: Episode, reading: SourceJoints, option: str) -> list[ModelledArm]:
    """Return the episode's modelled arms, or refuse the option that needs them."""
    if not (arms := reading.arms_of(episode)):
        robot = f"the robot, {episode.robot_type}" if episode.robot_type else "the robot"
        raise RefusedError(f"{option} needs a model of {robot}, but {reading.no_model_because}.")
    return arms


def tool_pose(arm: ModelledArm, positions: Floats, action_kind: ActionKind | None = None) -> Column:
    """Return an arm's tool pose, [rows, 7], for its joints' positions [rows, joints] in the state's units.

    A pose is x, y and z in metres, and then a quaternion with w last. The first row's w is not negative, and
    from there on the quaternion never flips its sign, which would look like a jump to a policy.
    """
    from scipy.spatial.transform import Rotation

    is_finite = np.isfinite(positions).all(axis=1, keepdims=True)
    points_m, turns = arm.conventions.arm.chain.frames(np.nan_to_num(positions) / arm.per_rad)
    quaternions = Rotation.from_matrix(turns[:, -1]).as_quat(canonical=True)
    flips = np.cumsum(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0) % 2 == 1
    quaternions[1:][flips] *= -1
    values = np.where(is_finite, np.hstack([points_m[:, -1], quaternions]), np.nan)

    def meaning(part: str, unit: str, positive: str, zero: str) -> ValueMeaning:
        what, frame = "target" if action_kind else "measured", arm.conventions.frame
        return ValueMeaning(
            f"{what} {part}",
            Quantity.POSE,
            False,
            unit,
            ReadFrom.EMBODIMENT,
            positive,
            zero,
            frame,
            action_kind,
        )

    place = meaning("position of the fingertips", "m", "along the frame's axis", "the frame's origin")
    turn = meaning(
        "orientation", "unit quaternion", "right-handed", f"qw is 1 with the {arm.conventions.zero}"
    )
    names = (f"{arm.prefix}ee.{axis}" for axis in ("x", "y", "z", "qx", "qy", "qz", "qw"))
    return Column(values.astype(np.float32), tuple(names), (place,) * 3 + (turn,) * 4)


def side_by_side(columns: list[Column]) -> Column:
    """Join columns [rows, n] that all have names and meanings."""
    return Column(
        np.hstack([each.values for each in columns]),
        tuple(name for each in columns for name in each.names or ()),
        tuple(meaning for each in columns for meaning in each.meanings or ()),
    )
