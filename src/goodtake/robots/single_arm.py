"""Makes the embodiment of one arm from that of a pair, with the names that LeRobot gives a single arm."""

from dataclasses import replace

from goodtake.robots.embodiment import Embodiment


def single_arm(pair: Embodiment, side: str) -> Embodiment:
    """Return one arm of a pair, in the pair's frame. Its joints' names have no side, as in `joint_1`."""
    arm = next(arm for arm in pair.arms if arm.name == side)
    joints = pair.joints[arm.joints.start : arm.gripper + 1]
    return replace(
        pair,
        lerobot_type=pair.lerobot_type.removeprefix("bi_"),
        joints=tuple(replace(joint, name=joint.name.removeprefix(f"{side}_")) for joint in joints),
        arms=(replace(arm, joints=slice(0, len(joints) - 1), gripper=len(joints) - 1),),
    )
