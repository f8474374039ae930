"""What an arm's motors and gears spend on themselves: their friction, and their rotors' inertia."""

from dataclasses import dataclass

from goodtake.robots import openarm


@dataclass(frozen=True)
class JointDrives:
    """One arm's drives. Each tuple has a value for each joint, without the gripper."""

    coulomb_nm: tuple[float, ...]
    viscous_nm_s: tuple[float, ...]
    rotor_kg_m2: tuple[float, ...]
    """Each rotor's inertia at the shaft, as in Enactic's MuJoCo model."""


OPENARM_DRIVES = JointDrives(
    openarm.COULOMB_FRICTION_NM[:7],
    openarm.VISCOUS_FRICTION_NM_S[:7],
    (0.0081,) * 2 + (0.16,) * 2 + (0.01,) * 3,
)
DK1_DRIVES = JointDrives((0.3,) * 3 + (0.08,) * 3, (0.6,) * 3 + (0.07,) * 3, (0.16,) * 3 + (0.01,) * 3)
"""The maker publishes no friction. These figures are near those of the same motors in an OpenArm."""
