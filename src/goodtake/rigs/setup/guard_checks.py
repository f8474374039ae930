"""The part of `rig check` that says which safety guards a rig has, and which it cannot have."""

import numpy as np

from goodtake.rigs.file_rig import FileRig
from goodtake.rigs.interface import FollowerSample, Rig
from goodtake.rigs.limits import LimitsInForce
from goodtake.rigs.schema.arms import ArmsFile
from goodtake.rigs.setup.result import RigCheckResult


def check_guards(rig: Rig, followers: FollowerSample | None) -> list[RigCheckResult]:
    """Return a warning for each guard that the rig lacks. `followers` is None if the arms could not
    be read.
    """
    embodiment = rig.info.embodiment
    limits = LimitsInForce(embodiment, rig.info.limits)
    names = np.array([joint.name for joint in embodiment.joints])
    is_arm, missing = ~limits.is_gripper, []

    def lacks(guard: str, joints: np.typing.NDArray[np.bool_], why: str, advice: str) -> None:
        if (joints := joints & is_arm).any():
            where = "" if (joints == is_arm).all() else f" on {', '.join(names[joints])}"
            missing.append(RigCheckResult("guards", "warn", f"There is no {guard}{where}: {why}.", advice))

    no_torque = np.isnan(followers.torque_nm) if followers else np.zeros_like(is_arm)
    only_following_error = "Only its following error stops a blocked follower."
    lacks("torque guard", no_torque, "the motors report no torque", only_following_error)
    advice = "Give each joint a max_torque_nm."
    lacks("torque guard", np.isinf(limits.max_torque_nm) & ~no_torque, "no limit is set", advice)
    advice = "Give each joint a max_following_error_rad."
    lacks("following-error guard", np.isinf(limits.max_following_error_rad), "no limit is set", advice)
    if followers:
        advice = "Feel the motors for heat during a long shift."
        lacks("temperature guard", np.isnan(followers.temperature_c), "the motors report none", advice)
    if not embodiment.arms:
        advice = "Nothing keeps the tools off the table, and a task's bounds are not applied."
        lacks("workspace limit", is_arm, "the robot's kinematics are not known", advice)
    elif not (rig.info.workspace or embodiment.workspace):
        lacks(
            "workspace limit", is_arm, "the rig has no bounds", "Only a task's bounds apply, during a take."
        )
    if len(embodiment.arms) > 1 and not rig.info.keeps_arms_apart:
        advice = "Only the guards on torque and following error stop two arms that meet."
        lacks("guard that keeps the arms apart", is_arm, "the rig lets them touch", advice)
    if isinstance(rig, FileRig) and isinstance(rig.file, ArmsFile) and not rig.file.motor_timeout_s:
        advice = "If the computer fails, the motors stay on until their power is cut."
        lacks("motor time-out", is_arm, "motor_timeout_s is 0", advice)
    if missing or followers is None:
        return missing
    return [
        RigCheckResult("guards", "ok", "Following error, torque, temperature and workspace are all guarded.")
    ]
