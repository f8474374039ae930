"""Computes the joint torques that hold an arm up against its own weight (gravity compensation)."""

from dataclasses import dataclass
from functools import cached_property
from math import cos, isfinite, nan, sin

import numpy as np

from goodtake.robots.kinematics import Floats, KinematicChain, Vector

_GRAVITY_M_S2 = 9.81


@dataclass(frozen=True)
class GravityModel:
    """An arm's kinematic chain with the mass of each link."""

    chain: KinematicChain
    links: tuple[tuple[float, Vector], ...]
    """The mass in kg of the link that each joint moves, and its centre of mass from the joint in metres."""

    def holding_torque_nm(self, position_rad: Floats) -> Floats:
        """Return the torque that each joint needs to hold a pose still, for angles [..., joints]."""
        if position_rad.ndim == 1:
            return np.array(self._torques_of_one_pose_nm(position_rad.tolist()))
        points_m, turns = self.chain.frames(position_rad)
        masses_kg, centres_and_axes, beyond = self._arrays
        origins_m, turned = points_m[..., :-1, :], turns @ centres_and_axes
        # Each joint carries its own link and all beyond it.
        moments = beyond @ (masses_kg * (origins_m + turned[..., 0])) - (beyond @ masses_kg) * origins_m
        axes = turned[..., 1]
        return np.asarray(_GRAVITY_M_S2 * (axes[..., 0] * moments[..., 1] - axes[..., 1] * moments[..., 0]))

    def _torques_of_one_pose_nm(self, angles_rad: list[float]) -> list[float]:
        """Work in each link's own frame with plain floats, which for one pose is several times as fast.

        The way up is carried out along the arm, and the first moment of the mass beyond each joint back in.
        """
        x, y, z, outward = 0.0, 0.0, _GRAVITY_M_S2, []
        for (ax, ay, az), angle_rad in zip(self._axes, angles_rad, strict=True):
            s, c = (sin(angle_rad), cos(angle_rad)) if isfinite(angle_rad) else (nan, nan)
            along = (ax * x + ay * y + az * z) * (1 - c)
            x, y, z = (
                x * c - (ay * z - az * y) * s + ax * along,
                y * c - (az * x - ax * z) * s + ay * along,
                z * c - (ax * y - ay * x) * s + az * along,
            )
            outward.append((ax, ay, az, s, c, x, y, z))
        x, y, z, torques_nm = 0.0, 0.0, 0.0, []
        for (ax, ay, az, s, c, ux, uy, uz), (mx, my, mz) in zip(outward[::-1], self._moments, strict=True):
            x, y, z = x + mx, y + my, z + mz
            tx, ty, tz = ay * z - az * y, az * x - ax * z, ax * y - ay * x
            torques_nm.append(tx * ux + ty * uy + tz * uz)
            along = (ax * x + ay * y + az * z) * (1 - c)
            x, y, z = x * c + tx * s + ax * along, y * c + ty * s + ay * along, z * c + tz * s + az * along
        return torques_nm[::-1]

    @cached_property
    def _axes(self) -> list[list[float]]:
        return [[float(part) for part in axis] for axis in self.chain.axes]

    @cached_property
    def _moments(self) -> list[list[float]]:
        """From the last link to the first: its first moment, with all later mass put at the next joint."""
        moments, beyond_kg = [], 0.0
        ends_m = [*self.chain.offsets_m[1:], self.chain.tool_m]
        for (mass_kg, centre_m), end_m in zip(self.links[::-1], ends_m[::-1], strict=True):
            moments.append((mass_kg * np.array(centre_m) + beyond_kg * np.array(end_m)).tolist())
            beyond_kg += mass_kg
        return moments

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        masses_kg, centres_m = zip(*self.links, strict=True)
        beyond = np.triu(np.ones((len(masses_kg), len(masses_kg))))
        return np.array(masses_kg)[:, None], np.stack([centres_m, self.chain.axes], axis=-1), beyond
