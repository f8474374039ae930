"""What is known of an arm beyond its kinematic chain: its pose at zero, its frame's origin and its masses."""

from dataclasses import dataclass, replace

from goodtake.robots import dk1, openarm
from goodtake.robots.embodiment import Arm, Embodiment
from goodtake.robots.gravity import GravityModel
from goodtake.robots.joint_drives import DK1_DRIVES, OPENARM_DRIVES, JointDrives

_AXES = "x forward, y left, z up"


@dataclass(frozen=True)
class ArmConventions:
    """One arm with its zero and its frame in words, and its gravity model if its masses are known."""

    arm: Arm
    zero: str
    frame: str
    gravity: GravityModel | None = None
    drives: JointDrives | None = None


def conventions_of(embodiment: Embodiment) -> list[ArmConventions]:
    """Return the conventions of each arm whose kinematics are known.

    A DK1 pair whose spacing is not known has each arm in the frame of its own base.
    """
    if embodiment.name == dk1.DK1.name and not embodiment.arms:
        return [
            replace(_of_arm(arm), frame=f"the {arm.name} arm's base: {_AXES}")
            for arm in dk1.mounted_dk1(0).arms
        ]
    return [_of_arm(arm) for arm in embodiment.arms]


def _of_arm(arm: Arm) -> ArmConventions:
    """Tell the make by the chain, since a dataset or a rig may call its robot anything."""
    for version in (openarm.OPENARM_V1, openarm.OPENARM_V2):
        for own in version.arms:
            if own.chain == arm.chain:
                frame = f"between the shoulders: {_AXES}"
                return ArmConventions(
                    arm, "arm hanging straight down", frame, openarm.weight_of(version, own), OPENARM_DRIVES
                )
    folded = dk1.SINGLE_DK1.arms[0].chain
    if (arm.chain.offsets_m[1:], arm.chain.axes) == (folded.offsets_m[1:], folded.axes):
        where = "between the arms' bases" if arm.chain.offsets_m[0][1] else "under the arm's base"
        # A twin shares the frame of the simulated table's campaigns.
        above_cm = 100 * (folded.offsets_m[0][2] - arm.chain.offsets_m[0][2])
        height = f"{above_cm:.0f} cm above" if above_cm else "on"
        frame = f"{height} the table, {where}: {_AXES}"
        return ArmConventions(
            arm, "arm folded, as in the maker's URDF", frame, dk1.weight_of(arm), DK1_DRIVES
        )
    return ArmConventions(arm, "as the rig is calibrated", f"the rig's: {_AXES}")
