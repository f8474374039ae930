"""Forward kinematics of a serial arm, for one pose or a whole episode at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

type Vector = tuple[float, float, float]
type Floats = NDArray[np.float64]

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
"""The indices of a cross product, which is several times as fast written out as `np.cross` is."""


@dataclass(frozen=True)
class KinematicChain:
    """A serial arm of revolute joints whose frames are all parallel at zero.

    In the rig's frame, x is forward, y left and z up.
    """

    offsets_m: tuple[Vector, ...]
    """Each joint's origin from the one before it, and the first's from the rig's origin."""
    axes: tuple[Vector, ...]
    tool_m: Vector
    """The point between the fingertips, from the last joint."""

    def frames(self, position_rad: Floats) -> tuple[Floats, Floats]:
        """Return the origins and rotations of the joints for angles [..., n].

        The origins, [..., n + 1, 3], end with the tool's. The rotations are [..., n, 3, 3].
        """
        identity, cross, cross_twice, links_m = self._arrays
        angle = position_rad[..., None, None]
        turns = identity + np.sin(angle) * cross + (1 - np.cos(angle)) * cross_twice
        for joint in range(1, len(self.axes)):
            turns[..., joint, :, :] = turns[..., joint - 1, :, :] @ turns[..., joint, :, :]
        steps_m = np.empty((*position_rad.shape[:-1], len(self.axes) + 1, 3))
        steps_m[..., 0, :], steps_m[..., 1:, :] = self.offsets_m[0], (turns @ links_m)[..., 0]
        return steps_m.cumsum(axis=-2), turns

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        x, y, z = np.array(self.axes, dtype=float).T
        zero = np.zeros_like(x)
        cross = np.array([[zero, -z, y], [z, zero, -x], [-y, x, zero]]).transpose(2, 0, 1).copy()
        links_m = np.array([*self.offsets_m[1:], self.tool_m], dtype=float)
        return np.eye(3), cross, cross @ cross, links_m[..., None]

    def jacobian(self, origins_m: Floats, turns: Floats, point_m: Floats) -> Floats:
        """Return the Jacobian [3, n] of a point that all the joints move, given one pose's `frames`."""
        axes = (turns @ np.array(self.axes, dtype=float)[..., None])[..., 0].T
        levers_m = (point_m - origins_m[:-1]).T
        return np.asarray(axes[_NEXT] * levers_m[_LAST] - axes[_LAST] * levers_m[_NEXT])

    @property
    def reach_m(self) -> Floats:
        """For each joint, the furthest that any point of the arm can be from it."""
        links_m = np.linalg.norm([*self.offsets_m[1:], self.tool_m], axis=1)
        return np.cumsum(links_m[::-1])[::-1]

    def points_m(self, position_rad: Floats) -> Floats:
        """Return each joint's origin and then the tool's, [..., n + 1, 3]."""
        return self.frames(position_rad)[0]


@dataclass(frozen=True)
class Box:
    """An axis-aligned box in the rig's frame, within which the tools must stay."""

    low_m: Vector
    high_m: Vector

    def outside_m(self, points_m: Floats) -> Floats:
        """Return how far each point [..., 3] lies outside the box, or 0 if it is inside."""
        return np.asarray(np.linalg.norm(points_m - np.clip(points_m, self.low_m, self.high_m), axis=-1))
