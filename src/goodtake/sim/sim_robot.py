"""Describes a pair of arms as MuJoCo bodies, so that one physics world and one renderer serve any make."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Vector
from goodtake.sim.solids import VisualPart

# Importing MuJoCo otherwise looks for a GL library, which a fresh machine lacks.
os.environ.setdefault("MUJOCO_GL", "disable")
import mujoco as mujoco

SIDES = ("left", "right")
PROP_CONTACT = {"contype": 4, "conaffinity": 7}
"""The collision masks of props and the table. Each arm collides with these and the other arm, never
itself.
"""


@dataclass(frozen=True)
class SimRobot:
    """Two arms' MuJoCo model, and the names by which its joints, hands and fingers are found."""

    embodiment: Embodiment
    spec: Callable[[], "mujoco.MjSpec"]
    """Returns a fresh specification, for a scene to be added to."""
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
    origin_m: Vector = (0.0, 0.0, 0.0)
    """Where the origin of the rig's frame is in the world's."""
    timestep_s: float = 0.0025


def arm_contact(side: str) -> dict[str, object]:
    """Return the collision settings of one arm's solids."""
    own = 1 + SIDES.index(side)
    return {"contype": own, "conaffinity": 7 - own, "solref": (0.005, 1), "priority": 1}
