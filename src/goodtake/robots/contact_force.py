"""Estimates the force at each arm's fingertips from a log of its joints' positions and torques."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from goodtake.robots.conventions import conventions_of
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.gravity import GravityModel
from goodtake.robots.joint_drives import JointDrives
from goodtake.robots.kinematics import Floats
from goodtake.robots.torque_breakdown import EDGE_SAMPLES, TorqueBreakdown, evenly_sampled

_MASS_DOUBT, _FRICTION_DOUBT, _INERTIA_DOUBT = 0.15, 0.5, 0.3
"""The share by which a real arm may differ from the model."""
_TORQUE_NOISE_NM, _GRAVITY_DOUBT = 0.05, 0.03
"""A torque's least error, and the share of a joint's load that no one scale of the masses explains."""
_VISCOUS_DOUBT_NM_S = 0.4
"""The maker's measured viscous friction and that of its own MuJoCo model differ by about twice this."""
_MOST_SAMPLES_AT_ONCE = 20_000
"""A long log is worked through in pieces, which bounds the memory."""
_USUAL_FORCE_N = 100.0
"""The prior's spread. It keeps the estimate finite along a straight arm, where no joint feels a force."""


@dataclass(frozen=True)
class ArmForce:
    """The force that one arm exerts at its fingertips, over time. A carried thing's weight is part of it."""

    arm: str
    """Such as `left`. Empty on a robot with one arm."""
    mono_ns: NDArray[np.int64]
    force_n: Floats
    """[samples, 3], in the rig's frame."""
    doubt_n: Floats
    """How large a force the model's errors could feign in that direction, [samples]."""

    @property
    def label(self) -> str:
        """`left arm`, or just `arm`."""
        return f"{self.arm} arm".lstrip()

    @property
    def size_n(self) -> Floats:
        return np.asarray(np.linalg.norm(self.force_n, axis=-1))


class ContactForceModel:
    """Takes weight, inertia and friction off the motors' torques, and finds the force that explains the rest.

    It looks 70 ms ahead, so it is for screens and checks, and not for the control loop.
    """

    def __init__(self, embodiment: Embodiment) -> None:
        known = conventions_of(embodiment)
        self._arms = [(each.arm, each.gravity, each.drives) for each in known if each.gravity and each.drives]
        self._has_several_arms = len(known) > 1

    def estimate(
        self,
        measured_mono_ns: NDArray[np.int64],
        position_rad: NDArray[np.floating],
        torque_nm: NDArray[np.floating],
    ) -> list[ArmForce]:
        """Return each known arm's force, from readings [ticks, joints] and the time of each.

        An arm that reports no torque, or whose log is too short, is left out.
        """
        forces = []
        for arm, gravity, drives in self._arms:
            if (sampled := evenly_sampled(arm, measured_mono_ns, position_rad, torque_nm)) is None:
                continue
            grid_ns, angles_rad, motors_nm = sampled
            inner = len(grid_ns) - 2 * EDGE_SAMPLES
            size = _MOST_SAMPLES_AT_ONCE + 2 * EDGE_SAMPLES
            pieces = [
                _force_and_doubt_n(gravity, drives, angles_rad[at : at + size], motors_nm[at : at + size])
                for at in range(0, inner, _MOST_SAMPLES_AT_ONCE)
            ]
            force_n, doubt_n = map(np.concatenate, zip(*pieces, strict=True))
            name = arm.name if self._has_several_arms else ""
            forces.append(ArmForce(name, grid_ns[EDGE_SAMPLES:-EDGE_SAMPLES], force_n, doubt_n))
        return forces


def _force_and_doubt_n(
    gravity: GravityModel, drives: JointDrives, angles_rad: Floats, motors_nm: Floats
) -> tuple[Floats, Floats]:
    parts = TorqueBreakdown.of(gravity, drives, angles_rad, motors_nm)
    weight_nm, levers_m = parts.weight_nm, parts.tool_levers_m

    # Generalised least squares. An error in the masses shows in all joints at once.
    own_nm2 = (
        (_TORQUE_NOISE_NM + _GRAVITY_DOUBT * abs(weight_nm)) ** 2
        + np.multiply(drives.coulomb_nm, 1 - abs(parts.sliding)) ** 2
        + (_FRICTION_DOUBT * parts.friction_nm) ** 2
        + (_VISCOUS_DOUBT_NM_S * parts.speed_rad_s) ** 2
        + (_INERTIA_DOUBT * parts.inertia_nm) ** 2
    )
    covariance = own_nm2[..., None] * np.eye(own_nm2.shape[1])
    covariance += _MASS_DOUBT**2 * weight_nm[:, :, None] * weight_nm[:, None, :]
    weighted = np.linalg.solve(covariance, levers_m).transpose(0, 2, 1)
    spread_n2 = np.linalg.inv(weighted @ levers_m + np.eye(3) / _USUAL_FORCE_N**2)
    force_n = (spread_n2 @ weighted @ parts.external_nm[..., None])[..., 0]
    towards = force_n / np.maximum(np.linalg.norm(force_n, axis=1, keepdims=True), 1e-9)
    doubt_n = np.sqrt(np.einsum("ta,tab,tb->t", towards, spread_n2, towards))
    inner = slice(EDGE_SAMPLES, -EDGE_SAMPLES)
    return force_n[inner], doubt_n[inner]
