"""What a twin of each make is made of: its bodies, its motors and its joints' friction."""

from dataclasses import dataclass

from goodtake.robots import openarm
from goodtake.sim.arm_model import OPENARM_BODIES
from goodtake.sim.dk1_model import DK1_BODIES, SPACING_M
from goodtake.sim.sim_robot import SimRobot

PEAK_TORQUE_NM = {"DM4310": 7.0, "DM4340": 27.0, "DM8009": 40.0}
ARMATURE_KG_M2 = {"DM4310": 0.01, "DM4340": 0.16, "DM8009": 0.0081}
"""Each motor's limit and its rotor's inertia at the shaft, as in Enactic's MuJoCo model."""


@dataclass(frozen=True)
class TwinMake:
    """One make of robot. Each tuple has a value for each motor of one arm, the gripper's last."""

    name: str
    """The name of its built-in rig."""
    robot: str
    """The value of `robot` in its rig file."""
    bodies: SimRobot
    motors: tuple[str, ...]
    signs: tuple[int, ...]
    """-1 for a motor that turns against its joint."""
    coulomb_nm: tuple[float, ...]
    viscous_nm_s: tuple[float, ...]
    hand_stiffness_nm_rad: tuple[float, ...]
    """How firmly a person holds each joint of a leader."""
    has_motorised_leaders: bool
    """True if the leaders are arms like the followers, and False for the DK1's, of Dynamixel servos."""
    settings: str = ""
    """The lines that its rig file needs."""


OPENARM_TWIN = TwinMake(
    "twin-openarm",
    "openarm-v2",
    OPENARM_BODIES,
    motors=("DM8009",) * 2 + ("DM4340",) * 2 + ("DM4310",) * 4,
    signs=(1,) * 8,
    coulomb_nm=openarm.COULOMB_FRICTION_NM,
    viscous_nm_s=openarm.VISCOUS_FRICTION_NM_S,
    hand_stiffness_nm_rad=(60, 60, 30, 40, 6, 6, 6, 4),
    has_motorised_leaders=True,
)
DK1_TWIN = TwinMake(
    "twin-dk1",
    "dk1",
    DK1_BODIES,
    motors=("DM4340",) * 3 + ("DM4310",) * 4,
    signs=(1, 1, 1, 1, 1, 1, -1),
    # The maker publishes none. These are near those of the same motors in an OpenArm.
    coulomb_nm=(0.3, 0.3, 0.3, 0.08, 0.08, 0.08, 0.05),
    viscous_nm_s=(0.6, 0.6, 0.6, 0.07, 0.07, 0.07, 0.01),
    hand_stiffness_nm_rad=(20, 20, 20, 3, 3, 3, 0.02),
    has_motorised_leaders=False,
    settings=f"arm_spacing_m = {SPACING_M}",
)
TWIN_MAKES = {make.name: make for make in (OPENARM_TWIN, DK1_TWIN)}
