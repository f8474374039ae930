"""The models of the bimanual OpenArm, v1 and v2. The rig's origin lies between its shoulders.

The figures of v2 are those of openarm-mujoco 2.3, and those of v1 are from openarm_description.
"""

from math import degrees, radians

from goodtake.robots.embodiment import Arm, Embodiment, Joint
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Box, KinematicChain, Vector

_RIGHT_LIMITS_DEG = ((-80, 200), (-10, 190), (-90, 90), (0, 140), (-90, 90), (-45, 45), (-90, 90))
_MAX_SPEED_RAD_S = (3.0, 3.0, 4.0, 4.0, 6.0, 6.0, 6.0)
_GRIPPER_SPEED_RAD_S = 10.0
DRIVER_SPEED_RAD_S = (2.0, 2.0, 3.3, 3.3, 6.3, 6.3, 6.3, 20.0)
"""The fastest that the maker's own driver, openarm_driver, commands one arm."""
COULOMB_FRICTION_NM = (0.306, 0.306, 0.40, 0.166, 0.050, 0.083, 0.172, 0.0512)
VISCOUS_FRICTION_NM_S = (0.063, 0.063, 0.604, 0.813, 0.029, 0.072, 0.084, 0.084)
"""One arm's friction, as the maker measured it on a v1 for openarm_teleop."""
_LEROBOT_TYPE = "bi_openarm_follower"

# The left arm's links, the last with the whole hand. The right arm is their mirror image.
_LINKS: dict[str, tuple[tuple[float, Vector], ...]] = {
    "openarm-v1": (
        (1.1417, (0.0011, 0.0540, 0)),
        (0.2775, (-0.0217, 0, -0.0326)),
        (1.0739, (-0.0021, 0.0006, -0.0885)),
        (0.5599, (-0.0029, 0.0012, -0.0634)),
        (0.5507, (-0.0030, 0.0009, -0.0431)),
        (0.3852, (0.0004, 0.0003, 0)),
        (0.7580, (0, 0.0064, -0.0955)),
    ),
    "openarm-v2": (
        (1.1417, (0.0009, 0.0445, 0)),
        (0.2775, (-0.0247, 0, -0.0313)),
        (1.0739, (-0.0030, -0.0005, -0.1094)),
        (0.6349, (-0.0031, -0.0014, -0.0575)),
        (0.6157, (-0.0007, 0.0004, -0.0471)),
        (0.4752, (0, -0.0007, 0)),
        (0.7680, (0.0051, -0.0061, -0.0700)),
    ),
}


def _joints(side: str, gripper_deg: tuple[float, float]) -> tuple[Joint, ...]:
    joints = []
    for number, ((low, high), speed) in enumerate(zip(_RIGHT_LIMITS_DEG, _MAX_SPEED_RAD_S, strict=True), 1):
        if side == "left" and number <= 2:
            low, high = -high, -low
        joints.append(Joint(f"{side}_joint_{number}", radians(low), radians(high), speed, degrees(1)))
    lower, upper = map(radians, gripper_deg)
    return (*joints, Joint(f"{side}_gripper", lower, upper, _GRIPPER_SPEED_RAD_S, degrees(1), closed_rad=0.0))


def _chain(version: int, left: float) -> KinematicChain:
    """Return one arm's chain: `left` is 1 for the left arm and -1 for the right. Versions differ in wrist and
    hand.
    """
    wrist = ((1, 0, 0), (0, left, 0)) if version == 1 else ((0, -left, 0), (1, 0, 0))
    return KinematicChain(
        offsets_m=(
            (0, 0.0935 * left, 0),
            (0, 0.06 * left, 0),
            (0, 0, -0.06625),
            (0, 0, -0.15375),
            (0, 0, -0.0955),
            (0, 0, -0.1205),
            (0, 0, 0),
        ),
        axes=((0, left, 0), (-1, 0, 0), (0, 0, -1), (0, -1, 0), (0, 0, -1), *wrist),
        tool_m=(0, 0, -0.18 if version == 1 else -0.15),
    )


def _arms(version: int) -> tuple[Arm, Arm]:
    return Arm("left", slice(0, 7), 7, _chain(version, 1)), Arm(
        "right", slice(8, 15), 15, _chain(version, -1)
    )


OPENARM_V1 = Embodiment(
    name="openarm-v1",
    lerobot_type=_LEROBOT_TYPE,
    joints=(*_joints("left", (-60, 0)), *_joints("right", (-60, 0))),
    arms=_arms(1),
    workspace=Box((-0.15, -0.68, -0.65), (0.65, 0.68, 0.35)),
)

OPENARM_V2 = Embodiment(
    name="openarm-v2",
    lerobot_type=_LEROBOT_TYPE,
    joints=(*_joints("left", (0, 60)), *_joints("right", (-60, 0))),
    arms=_arms(2),
    workspace=Box((-0.15, -0.65, -0.62), (0.62, 0.65, 0.35)),
)

OPENARM = Embodiment(
    name="openarm",
    lerobot_type=_LEROBOT_TYPE,
    joints=(*_joints("left", (-60, 60)), *_joints("right", (-60, 0))),
)
"""The OpenArm without kinematics and with the limits of both versions, for data that does not show its
version.
"""


def weight_of(embodiment: Embodiment, arm: Arm) -> GravityModel:
    """Return the gravity model of one arm of an OpenArm v1 or v2."""
    mirror = 1 if arm.name == "left" else -1
    return GravityModel(
        arm.chain, tuple((mass, (x, y * mirror, z)) for mass, (x, y, z) in _LINKS[embodiment.name])
    )
