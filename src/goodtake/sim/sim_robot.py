"""Describes a pair of arms as MuJoCo bodies, so that one physics world and one renderer serve any make."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Floats, Vector
from goodtake.sim.solids import VisualPart

# Importing MuJoCo otherwise looks for a GL library, which a fresh machine lacks.
os.environ.setdefault("MUJOCO_GL", "disable")
import mujoco as mujoco

SIDES = ("left", "right")
PROP_CONTACT = {"contype": 4, "conaffinity": 7}
"""The collision masks of props and the table. Each arm collides with these and the other arm, never
itself.
"""


@dataclass(frozen=True, eq=False)
class SimRobot:
    """Two arms' MuJoCo model, and the names by which its joints, hands and fingers are found."""

    embodiment: Embodiment
    spec: Callable[[], "mujoco.MjSpec"]
    """Returns a new MuJoCo model specification of the arms, to which a scene's objects are then added."""
    parts: Callable[[], tuple[VisualPart, ...]]
    """Returns the solids by which the arms are drawn."""
    joints: tuple[str, ...]
    """MuJoCo's joint for each of the embodiment's. A gripper's second finger is the joint after its first."""
    per_rad: tuple[float, ...]
    """How far each of those moves for one radian of its motor: 1, but for a finger that slides."""
    hands: tuple[str, ...]
    """Each arm's hand. Its fingers point along -z, and close along y."""
    fingers: tuple[tuple[str, str], ...]
    pinch_m: Vector
    """The point where the fingertips meet an object, in the hand's frame."""
    start_rad: Floats
    """The start pose, with both hands raised beside the work and the grippers partly open."""
    posture_rad: Floats
    """The left arm's comfortable posture, to which inverse kinematics stays near."""
    mirror: Floats
    """The signs that turn the left arm's angles into the right arm's."""
    elbow: tuple[int, float]
    """The elbow's joint, and the least angle that inverse kinematics may give it."""
    gripper_per_opening: tuple[float, float]
    """How far each gripper's motor turns for a radian of opening. An opening is an OpenArm's finger angle,
    which parts the fingertips by 19 cm a radian."""
    hand_rotation: Floats = field(default_factory=lambda: np.eye(3))
    """The hand's frame within that of the last link."""
    origin_m: Vector = (0.0, 0.0, 0.0)
    """Where the origin of the rig's frame is in the world's."""
    timestep_s: float = 0.0025

    def arm_span(self, arm: int) -> slice:
        """Return where one arm's joints and then its gripper lie among all the joints."""
        own = self.embodiment.arms[arm]
        return slice(own.joints.start, own.gripper + 1)

    def gripper_rad(self, arm: int, opening_rad: float) -> float:
        """Return the angle of a gripper's motor for an opening, or the nearest that it can reach."""
        joint = self.embodiment.joints[self.embodiment.arms[arm].gripper]
        angle_rad = (joint.closed_rad or 0.0) + self.gripper_per_opening[arm] * opening_rad
        return min(max(angle_rad, joint.lower_rad), joint.upper_rad)

    def openings_rad(self, position_rad: Floats) -> Floats:
        """Return how far both grippers are open, [..., 2], for all joints' positions [..., joints]."""
        grippers = [arm.gripper for arm in self.embodiment.arms]
        closed_rad = np.array([self.embodiment.joints[at].closed_rad for at in grippers])
        return np.asarray(abs((position_rad[..., grippers] - closed_rad) / self.gripper_per_opening))


def arm_contact(side: str) -> dict[str, object]:
    """Return the collision settings of one arm's solids."""
    own = 1 + SIDES.index(side)
    return {"contype": own, "conaffinity": 7 - own, "solref": (0.005, 1), "priority": 1}
