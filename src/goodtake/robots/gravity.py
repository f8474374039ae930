"""Computes the joint torques that hold an arm up against its own weight (gravity compensation)."""

from dataclasses import dataclass
from functools import cached_property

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
        points_m, turns = self.chain.frames(position_rad)
        masses_kg, centres_and_axes, beyond = self._arrays
        origins_m, turned = points_m[..., :-1, :], turns @ centres_and_axes
        # Each joint carries its own link and all beyond it.
        moments = beyond @ (masses_kg * (origins_m + turned[..., 0])) - (beyond @ masses_kg) * origins_m
        axes = turned[..., 1]
        return np.asarray(_GRAVITY_M_S2 * (axes[..., 0] * moments[..., 1] - axes[..., 1] * moments[..., 0]))

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        masses_kg, centres_m = zip(*self.links, strict=True)
        beyond = np.triu(np.ones((len(masses_kg), len(masses_kg))))
        return np.array(masses_kg)[:, None], np.stack([centres_m, self.chain.axes], axis=-1), beyond
