"""Estimates the force at each arm's fingertips from a log of its joints' positions and torques."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from goodtake.robots.conventions import conventions_of
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.gravity import GravityModel
from goodtake.robots.joint_drives import JointDrives
from goodtake.robots.kinematics import Floats

SAMPLE_S = 0.005
"""A log of any rate is resampled to this period, so that the estimate means the same on every rig."""
_SMOOTHING_S = 0.015
"""The standard deviation of the Gaussian filter. Less would let the encoders' steps show as acceleration."""
_EDGE_SAMPLES = 14
"""The filters do not reach this far into each end of a log, so those samples are left out."""
_SLIDING_RAD_S = 0.05
"""A slower joint may be stuck, so that its friction is anything up to the full figure, either way."""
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
            readings = np.stack([position_rad[:, arm.joints], torque_nm[:, arm.joints]]).astype(float)
            is_whole = np.isfinite(readings).all(axis=(0, 2))
            times_ns, readings = measured_mono_ns[is_whole, arm.joints], readings[:, is_whole]
            if not readings[1].any():
                continue
            grid_ns = np.arange(times_ns[0].max(), times_ns[-1].min(), round(SAMPLE_S * 1e9))
            if (inner := len(grid_ns) - 2 * _EDGE_SAMPLES) < 1:
                continue
            angles_rad, motors_nm = (_resampled(each, times_ns, grid_ns) for each in readings)
            size = _MOST_SAMPLES_AT_ONCE + 2 * _EDGE_SAMPLES
            pieces = [
                _force_and_doubt_n(gravity, drives, angles_rad[at : at + size], motors_nm[at : at + size])
                for at in range(0, inner, _MOST_SAMPLES_AT_ONCE)
            ]
            force_n, doubt_n = map(np.concatenate, zip(*pieces, strict=True))
            name = arm.name if self._has_several_arms else ""
            forces.append(ArmForce(name, grid_ns[_EDGE_SAMPLES:-_EDGE_SAMPLES], force_n, doubt_n))
        return forces


def _resampled(values: Floats, times_ns: NDArray[np.int64], grid_ns: NDArray[np.int64]) -> Floats:
    """Interpolate each joint at its own readings' times. A lost reply repeats a time, and does no harm."""
    since_ns, wanted_ns = times_ns - grid_ns[0], grid_ns - grid_ns[0]
    return np.column_stack([np.interp(wanted_ns, *own) for own in zip(since_ns.T, values.T, strict=True)])


def _smoothed(values: Floats) -> Floats:
    return np.asarray(
        scipy.ndimage.gaussian_filter1d(values, _SMOOTHING_S / SAMPLE_S, axis=0, mode="nearest")
    )


def _rate(values: Floats) -> Floats:
    return np.asarray(np.gradient(values, SAMPLE_S, axis=0))


def _force_and_doubt_n(
    gravity: GravityModel, drives: JointDrives, angles_rad: Floats, motors_nm: Floats
) -> tuple[Floats, Floats]:
    angles_rad = _smoothed(angles_rad)
    speed_rad_s = _rate(angles_rad)
    points_m, turns = gravity.chain.frames(angles_rad)
    axes = np.einsum("tjab,jb->tja", turns, np.array(gravity.chain.axes, dtype=float))
    weight_nm = gravity.holding_torque_nm(angles_rad)
    inertia_nm = _links_inertia_nm(gravity, points_m, turns, axes) + drives.rotor_kg_m2 * _rate(speed_rad_s)
    sliding = np.tanh(speed_rad_s / _SLIDING_RAD_S)
    friction_nm = drives.coulomb_nm * sliding + drives.viscous_nm_s * speed_rad_s
    external_nm = _smoothed(motors_nm) - weight_nm - inertia_nm - friction_nm

    # Generalised least squares. An error in the masses shows in all joints at once.
    own_nm2 = (
        (_TORQUE_NOISE_NM + _GRAVITY_DOUBT * abs(weight_nm)) ** 2
        + np.multiply(drives.coulomb_nm, 1 - abs(sliding)) ** 2
        + (_FRICTION_DOUBT * friction_nm) ** 2
        + (_VISCOUS_DOUBT_NM_S * speed_rad_s) ** 2
        + (_INERTIA_DOUBT * inertia_nm) ** 2
    )
    covariance = own_nm2[..., None] * np.eye(own_nm2.shape[1])
    covariance += _MASS_DOUBT**2 * weight_nm[:, :, None] * weight_nm[:, None, :]
    levers_m = np.cross(axes, points_m[:, -1:] - points_m[:, :-1])
    weighted = np.linalg.solve(covariance, levers_m).transpose(0, 2, 1)
    spread_n2 = np.linalg.inv(weighted @ levers_m + np.eye(3) / _USUAL_FORCE_N**2)
    force_n = (spread_n2 @ weighted @ external_nm[..., None])[..., 0]
    towards = force_n / np.maximum(np.linalg.norm(force_n, axis=1, keepdims=True), 1e-9)
    doubt_n = np.sqrt(np.einsum("ta,tab,tb->t", towards, spread_n2, towards))
    inner = slice(_EDGE_SAMPLES, -_EDGE_SAMPLES)
    return force_n[inner], doubt_n[inner]


def _links_inertia_nm(gravity: GravityModel, points_m: Floats, turns: Floats, axes: Floats) -> Floats:
    """Return the torque [samples, joints] that accelerates the links, each taken as a point mass."""
    masses_kg, own_centres_m = (np.array(each, dtype=float) for each in zip(*gravity.links, strict=True))
    origins_m = points_m[:, :-1]
    centres_m = origins_m + np.einsum("tjab,jb->tja", turns, own_centres_m)
    pushes_n = masses_kg[:, None] * _rate(_rate(centres_m))
    beyond = np.triu(np.ones((len(masses_kg), len(masses_kg))))
    moments_nm = beyond @ np.cross(centres_m, pushes_n) - np.cross(origins_m, beyond @ pushes_n)
    return np.asarray((axes * moments_nm).sum(axis=-1))
