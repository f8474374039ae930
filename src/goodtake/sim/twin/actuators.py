"""Sets a block of a twin's actuators to act as springs and dampers with a feed-forward and a torque limit."""

import numpy as np
from numpy.typing import ArrayLike

from goodtake.robots.kinematics import Floats
from goodtake.sim.world import PhysicsWorld

_NO_TORQUE_NM = 1e-9
"""The smallest torque limit that is set, since MuJoCo needs a range of some width."""


def drive(
    world: PhysicsWorld, block: slice, pull_nm: Floats, kp: Floats, kd: Floats, most_nm: ArrayLike
) -> None:
    """Give each joint the torque `pull_nm - kp * position - kd * velocity`, within `most_nm`.

    MuJoCo works it out anew at every step and integrates the damping implicitly, as a motor's own loop would
    between two frames.
    """
    model, most_nm = world.model, np.maximum(most_nm, _NO_TORQUE_NM)
    world.data.ctrl[block] = pull_nm
    model.actuator_biasprm[block, 1], model.actuator_biasprm[block, 2] = -kp, -kd
    model.actuator_forcerange[block, 0], model.actuator_forcerange[block, 1] = -most_nm, most_nm
