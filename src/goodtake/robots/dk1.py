"""The model of two TRLC-DK1 arms side by side, with the figures of the maker's URDF.

The rig's origin lies on the table, halfway between the arms' bases.
"""

from dataclasses import replace
from math import inf, pi, radians

import numpy as np

from goodtake.robots.embodiment import Arm, Embodiment, Joint
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Box, KinematicChain, Vector
from goodtake.robots.single_arm import single_arm

GRIPPER_TRAVEL_RAD = 4.7
"""How far the gripper's motor turns from open to closed.

The gripper's joint is measured from open, so that it grows as LeRobot's value does.
"""

TRIGGER_NM_PER_MA = 0.146e-3
"""The torque constant of a leader's trigger. Its servo, an XL330-M077, stalls at 0.215 Nm and 1.47 A."""

_LIMITS_RAD = (
    (-2.094, 2.094),
    (-0.01, 3.142),
    (-0.01, 4.712),
    (-1.95, 1.571),
    (-1.571, 1.571),
    (-3.142, 3.142),
)
DRIVER_LOWER_RAD = (-pi, -pi, -pi, radians(-100), -pi / 2, -pi, -inf)
DRIVER_UPPER_RAD = (pi, pi, pi, radians(100), pi / 2, pi, inf)
"""The joint ranges that the maker's own driver allows one arm. For joints 3 and 4 the URDF's are wider."""
_MAX_SPEED_RAD_S = (3.0, 3.0, 3.0, 6.0, 6.0, 6.0)
_GRIPPER_SPEED_RAD_S = 20.0
LINKS: tuple[tuple[float, Vector], ...] = (
    (0.5965, (0.0054, 0, 0.0171)),
    (0.9084, (-0.132, 0, 0)),
    (0.7089, (0.1853, 0.0007, 0.0516)),
    (0.3995, (0.0402, 0.0045, 0.0353)),
    (0.4121, (0.0036, 0, 0)),
    (0.5, (0.0417, 0, 0.0001)),
)
"""Each link's mass in kg and centre of mass in metres."""
FINGERS_KG, FINGERS_CENTRE_M = 0.1, (0.08, 0.0, 0.0)
_REACH_M = 0.8
"""How far a tool can get from its arm's base, which bounds the default workspace."""


def _joints(side: str) -> tuple[Joint, ...]:
    joints = (
        Joint(f"{side}_joint_{number}", *limits, speed, 1.0)
        for number, (limits, speed) in enumerate(zip(_LIMITS_RAD, _MAX_SPEED_RAD_S, strict=True), 1)
    )
    travel = GRIPPER_TRAVEL_RAD
    return (*joints, Joint(f"{side}_gripper", 0, travel, _GRIPPER_SPEED_RAD_S, 1 / travel, closed_rad=travel))


def _chain(base_y_m: float) -> KinematicChain:
    return KinematicChain(
        offsets_m=(
            (0, base_y_m, 0.0615),
            (0.02, 0, 0.0385),
            (-0.264, 0, 0),
            (0.244004, 0, 0.059971),
            (0.061868, 0, 0.0425),
            (0.032, 0, -0.0425),
        ),
        axes=((0, 0, 1), (0, 1, 0), (0, -1, 0), (0, -1, 0), (0, 0, -1), (1, 0, 0)),
        tool_m=(0.158, 0, 0),
    )


DK1 = Embodiment(name="dk1", lerobot_type="bi_dk1_follower", joints=(*_joints("left"), *_joints("right")))
"""The DK1 pair without kinematics, since each lab bolts the arms where it likes and a dataset does not say
where.
"""


def mounted_dk1(spacing_m: float) -> Embodiment:
    """Return the DK1 pair with kinematics, for arms that both face forward with their bases this
    far apart.
    """
    half_m = spacing_m / 2
    return replace(
        DK1,
        arms=(Arm("left", slice(0, 6), 6, _chain(half_m)), Arm("right", slice(7, 13), 13, _chain(-half_m))),
        workspace=Box((-0.2, -half_m - _REACH_M, 0.0), (_REACH_M, half_m + _REACH_M, 0.9)),
    )


SINGLE_DK1 = single_arm(mounted_dk1(0), "left")
"""One DK1. The rig's origin lies on the table, under the centre of its base."""


def weight_of(arm: Arm) -> GravityModel:
    """Return the gravity model of one DK1 arm, without a camera or anything in its gripper."""
    *links, (hand_kg, hand_centre_m) = LINKS
    x, y, z = np.average([hand_centre_m, FINGERS_CENTRE_M], axis=0, weights=[hand_kg, FINGERS_KG]).tolist()
    return GravityModel(arm.chain, (*links, (hand_kg + FINGERS_KG, (x, y, z))))
