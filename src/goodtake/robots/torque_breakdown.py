"""Splits an arm's logged motor torques into its weight, inertia and friction, and what is left over."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from goodtake.robots.embodiment import Arm
from goodtake.robots.gravity import GravityModel
from goodtake.robots.joint_drives import JointDrives
from goodtake.robots.kinematics import Floats

SAMPLE_S = 0.005
"""A log of any rate is resampled to this period, so that an estimate means the same on every rig."""
EDGE_SAMPLES = 14
"""The filters do not reach this far into each end of a log, so those samples must be left out."""
_SMOOTHING_S = 0.015
"""The standard deviation of the Gaussian filter. Less would let the encoders' steps show as acceleration."""
_SLIDING_RAD_S = 0.05
"""The speed below which a joint may be stuck, so that its friction is unknown in size and sign."""


def evenly_sampled(
    arm: Arm,
    measured_mono_ns: NDArray[np.int64],
    position_rad: NDArray[np.floating],
    torque_nm: NDArray[np.floating],
) -> tuple[NDArray[np.int64], Floats, Floats] | None:
    """Return times SAMPLE_S apart, and one arm's angles and torques then, from a robot's log [ticks, joints].

    Returns None if the arm reports no torque, or if the log is too short to filter.
    """
    readings = np.stack([position_rad[:, arm.joints], torque_nm[:, arm.joints]]).astype(float)
    is_whole = np.isfinite(readings).all(axis=(0, 2))
    times_ns, readings = measured_mono_ns[is_whole, arm.joints], readings[:, is_whole]
    if not readings[1].any():
        return None
    grid_ns = np.arange(times_ns[0].max(), times_ns[-1].min(), round(SAMPLE_S * 1e9))
    if len(grid_ns) <= 2 * EDGE_SAMPLES:
        return None
    return grid_ns, _resampled(readings[0], times_ns, grid_ns), _resampled(readings[1], times_ns, grid_ns)


@dataclass(frozen=True)
class TorqueBreakdown:
    """One arm's smoothed motion, and what its model says that its motors spent. Each is [samples, joints]."""

    angles_rad: Floats
    speed_rad_s: Floats
    sliding: Floats
    """From -1 to 1: the way that each joint slides, or near 0 where it may be stuck."""
    weight_nm: Floats
    inertia_nm: Floats
    friction_nm: Floats
    external_nm: Floats
    """The motors' torque that those three leave unexplained."""
    tool_levers_m: Floats
    """[samples, joints, 3]: each joint's torque for a force of one newton at the fingertips."""

    @classmethod
    def of(cls, gravity: GravityModel, drives: JointDrives, angles_rad: Floats, motors_nm: Floats) -> Self:
        """Break down angles and torques that `evenly_sampled` has returned."""
        angles_rad = _smoothed(angles_rad)
        speed_rad_s = _rate(angles_rad)
        points_m, turns = gravity.chain.frames(angles_rad)
        axes = np.einsum("tjab,jb->tja", turns, np.array(gravity.chain.axes, dtype=float))
        weight_nm = gravity.holding_torque_nm(angles_rad)
        inertia_nm = _links_inertia_nm(gravity, points_m, turns, axes) + drives.rotor_kg_m2 * _rate(
            speed_rad_s
        )
        sliding = np.tanh(speed_rad_s / _SLIDING_RAD_S)
        friction_nm = drives.coulomb_nm * sliding + drives.viscous_nm_s * speed_rad_s
        external_nm = _smoothed(motors_nm) - weight_nm - inertia_nm - friction_nm
        levers_m = np.cross(axes, points_m[:, -1:] - points_m[:, :-1])
        return cls(
            angles_rad, speed_rad_s, sliding, weight_nm, inertia_nm, friction_nm, external_nm, levers_m
        )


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


def _links_inertia_nm(gravity: GravityModel, points_m: Floats, turns: Floats, axes: Floats) -> Floats:
    """Return the torque [samples, joints] that accelerates the links, each taken as a point mass."""
    masses_kg, own_centres_m = (np.array(each, dtype=float) for each in zip(*gravity.links, strict=True))
    origins_m = points_m[:, :-1]
    centres_m = origins_m + np.einsum("tjab,jb->tja", turns, own_centres_m)
    pushes_n = masses_kg[:, None] * _rate(_rate(centres_m))
    beyond = np.triu(np.ones((len(masses_kg), len(masses_kg))))
    moments_nm = beyond @ np.cross(centres_m, pushes_n) - np.cross(origins_m, beyond @ pushes_n)
    return np.asarray((axes * moments_nm).sum(axis=-1))
