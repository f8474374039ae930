"""Keeps a tool that a person jogs from being driven into the simulated table."""

from dataclasses import replace

from goodtake.rigs.interface import RigInfo
from goodtake.robots.kinematics import Box
from goodtake.sim.settings import TABLE_Z_M

_LOWEST_TOOL_M = {"openarm-v2": 0.036, "dk1": 0.026}
"""Each robot's least tool height above the table. Its fingertips then just clear it, and grasp any object."""


def jogged_at_the_table(info: RigInfo) -> RigInfo:
    """Return a simulated rig's facts with the floor of its workspace raised to the height for grasping."""
    box = info.workspace or info.embodiment.workspace
    assert box is not None
    x_m, y_m, z_m = box.low_m
    return replace(
        info,
        workspace=Box((x_m, y_m, max(z_m, TABLE_Z_M + _LOWEST_TOOL_M[info.embodiment.name])), box.high_m),
    )
