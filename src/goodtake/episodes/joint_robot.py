"""Recognises an episode's robot for the checks, and gives its model only where unit and zero are certain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import degrees, tau

import numpy as np

from goodtake.episodes.arm_layout import ArmColumns
from goodtake.episodes.joint_names import JointDimension, ReadFrom
from goodtake.robots.common_arms import (
    OPENARM_TYPE,
    OPENARM_VERSIONS,
    ArmType,
    arm_named,
    arm_of_type,
    arm_with_names,
)
from goodtake.robots.embodiment import Arm, Embodiment, Joint
from goodtake.robots.kinematics import Floats
from goodtake.robots.known import QUANTILES, ZERO_ERROR_RAD, openarm_version
from goodtake.robots.openarm import OPENARM, OPENARM_V1, OPENARM_V2

UNITS_PER_RAD = {"rad": 1.0, "deg": degrees(1)}
"""How many of each unit of angle make one radian."""
_LARGEST_SCALED, _LARGEST_PERCENT, _LARGEST_DEGREES, _LARGEST_COUNT = 1.05, 100.5, 400, 4096
"""The largest values of joints that are scaled to ±1 or to ±100, are in degrees, or are a servo's counts."""
_LEAST_GRIPPER_DEGREES = tau
"""An OpenArm's gripper is an angle like its joints, so that one which opens further shows degrees."""
_NO_TYPE = (None, "", "unknown")
_SAY_SO = "If you know better, say so under [joints]"


@dataclass(frozen=True)
class RobotModel:
    """A robot's limits and kinematics, and where its joints are in the state."""

    embodiment: Embodiment
    dimensions: tuple[int, ...]
    """For each of the embodiment's joints that is no gripper, its dimension of the state's `raw`."""
    per_rad: tuple[float, ...]
    """For each of those, how many of the state's units make one radian."""


@dataclass(frozen=True)
class RecognisedRobot:
    """The robot of an episode, as far as it is known."""

    name: str
    read_from: ReadFrom
    model: RobotModel | None = None
    no_model_because: str = ""
    """Completes "the robot was recognised, but"."""
    unit: str | None = None
    """The unit of the arms' joints, where the values show it."""


def find_arm_type(
    stated: str | None, robot_type: str | None, names: tuple[str, ...]
) -> tuple[ArmType, ReadFrom] | None:
    """Return the make of arm and the evidence for it. Names count only if the dataset gives no type."""
    if stated:
        found, read_from = arm_named(stated), ReadFrom.SETTINGS
    elif robot_type and robot_type not in _NO_TYPE:
        found, read_from = arm_of_type(robot_type), ReadFrom.METADATA
    else:
        found, read_from = arm_with_names(names), ReadFrom.NAMES
    return (found, read_from) if found else None


def robot_of_embodiment(embodiment: Embodiment) -> RecognisedRobot:
    """Return the robot of an episode whose state is exactly an embodiment's joints."""
    arm = {at: joint for at, joint in enumerate(embodiment.joints) if not joint.is_gripper}
    model = RobotModel(embodiment, tuple(arm), tuple(joint.lerobot_per_rad for joint in arm.values()))
    return RecognisedRobot(embodiment.name, ReadFrom.EMBODIMENT, model)


def robot_of_arms(
    arm_type: ArmType,
    read_from: ReadFrom,
    arms: Sequence[ArmColumns],
    dimensions: Sequence[JointDimension],
    state: Floats,
    stated: str | None,
) -> RecognisedRobot:
    """Return the robot whose arms were found in the state. `stated` is the robot that a person named."""
    robot = RecognisedRobot(arm_type.title, read_from)
    joints = [at for arm in arms for at in arm.joints]
    state = state[np.isfinite(state[:, joints]).all(axis=1)]
    if not arms or not len(state):
        return replace(robot, no_model_because="the state does not show its joints")
    spread = np.quantile(np.nan_to_num(state), QUANTILES, axis=0)
    named_units = {dimensions[at].unit for at in joints}
    unit = (len(named_units) == 1 and named_units.pop()) or _unit_of(arm_type, arms, state[:, joints], spread)
    robot = replace(robot, unit=unit)
    if not arm_type.joints:
        return replace(robot, no_model_because="each such arm has its own zero, which its calibration sets")
    if unit not in UNITS_PER_RAD:
        return replace(robot, no_model_because=f"its values are not clearly radians or degrees. {_SAY_SO}")
    if not (stated or all(arm.is_named for arm in arms)):
        return replace(robot, no_model_because=f"no names say which joint is which. {_SAY_SO}")

    low, middle, high = spread / UNITS_PER_RAD[unit]
    embodiment, arms = _embodiment(arm_type, arms, dimensions, _version(arms, low, high, stated))
    joints = [at for arm in arms for at in arm.joints]
    is_arm = [not joint.is_gripper for joint in embodiment.joints]
    within = middle[joints].clip(embodiment.lower_rad[is_arm], embodiment.upper_rad[is_arm])
    back = arm_type.reaches_back_rad
    fits = abs(middle[joints] - within).max() <= ZERO_ERROR_RAD
    if not (stated or (fits and (back is None or min(low[arm.joints[1]] for arm in arms) < back))):
        return replace(
            robot, no_model_because=f"its values do not show that they have the maker's zero. {_SAY_SO}"
        )
    return replace(robot, model=RobotModel(embodiment, tuple(joints), (UNITS_PER_RAD[unit],) * len(joints)))


def _unit_of(arm_type: ArmType, arms: Sequence[ArmColumns], joints: Floats, spread: Floats) -> str | None:
    """Return the unit that the size of the values leaves no doubt about, if any."""
    own = spread[:, [at for arm in arms for at in arm.joints]]
    size = abs(own).max()
    if size > _LARGEST_DEGREES:
        return "counts" if own.min() >= 0 and size <= _LARGEST_COUNT else None
    if size > tau:
        if size > _LARGEST_PERCENT or not arm_type.may_be_normalised:
            return "deg"
        return "percent" if abs(joints).max() == round(_LARGEST_PERCENT) else None
    grippers = spread[:, [arm.gripper for arm in arms if arm.gripper is not None]]
    if arm_type is OPENARM_TYPE and abs(grippers).max(initial=0) > _LEAST_GRIPPER_DEGREES:
        return None  # A resting arm in degrees, or radians beside a gripper in a unit of its own.
    return "rad" if size > _LARGEST_SCALED else None


def angle_unit_by_size(joints: Floats) -> str | None:
    """Return `rad` or `deg` for an unknown robot's joints [rows, joints], unless they may be scaled."""
    size = abs(np.quantile(np.nan_to_num(joints), QUANTILES, axis=0)).max(initial=0)
    if _LARGEST_SCALED < size <= tau:
        return "rad"
    return "deg" if _LARGEST_PERCENT < size <= _LARGEST_DEGREES else None


def _version(arms: Sequence[ArmColumns], low: Floats, high: Floats, stated: str | None) -> Embodiment:
    """Return the OpenArm's version as a person states it, or as its left gripper shows it."""
    if stated in OPENARM_VERSIONS:
        return OPENARM_V1 if stated == OPENARM_V1.name else OPENARM_V2
    left = next((arm.gripper for arm in arms if arm.side == "left"), None)
    return OPENARM if left is None else openarm_version(low[left], high[left])


def _embodiment(
    arm_type: ArmType, arms: Sequence[ArmColumns], dimensions: Sequence[JointDimension], openarm: Embodiment
) -> tuple[Embodiment, list[ArmColumns]]:
    """Return a model of just these arms, with the dataset's names, and the arms in the model's order."""
    sides = [arm.side for arm in arms]
    is_mounted = arm_type is OPENARM_TYPE and None not in sides and len(set(sides)) == len(sides)
    ordered = sorted(arms, key=lambda arm: arm.side or "")
    joints: list[Joint] = []
    chains: list[Arm] = []
    for arm in ordered:
        own, first = arm_type.joints, len(joints)
        if is_mounted:
            own = tuple(joint for joint in openarm.joints if joint.name.startswith(f"{arm.side}_"))
            place = slice(first, first + arm_type.joint_count)
            chains += [
                replace(a, joints=place, gripper=place.stop) for a in openarm.arms if a.name == arm.side
            ]
        joints += [
            replace(joint, name=dimensions[at].name) for joint, at in zip(own, arm.joints, strict=False)
        ]
        joints += own[arm_type.joint_count :]
    workspace = openarm.workspace if is_mounted else None
    return Embodiment(arm_type.title, arm_type.name, tuple(joints), tuple(chains), workspace), ordered
