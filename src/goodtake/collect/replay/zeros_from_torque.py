"""Measures how an arm's zeros have shifted from the weight that its motors carry, in a take and a replay.

Comparing two runs of one motion cancels the errors in the model's masses. It cannot show a joint that turns
about the vertical, and shows little of one that moves little mass.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from goodtake.collect.replay.player import LoggedRun
from goodtake.collect.replay.zero_verdicts import ShiftEvidence
from goodtake.robots.conventions import ArmConventions
from goodtake.robots.gravity import GravityModel
from goodtake.robots.joint_drives import JointDrives
from goodtake.robots.kinematics import Floats
from goodtake.robots.torque_breakdown import EDGE_SAMPLES, TorqueBreakdown, evenly_sampled

_BIN_S, _LONGEST_S, _LEAST_BINS = 0.1, 60.0, 20
"""The length of the bins over which torques are averaged, and of the part of a run that is used."""
_GAIN_DOUBT, _FRICTION_DOUBT, _BIAS_DOUBT = 0.02, 0.3, 0.03
"""By how much two runs may differ for no shift, as when a motor is warmer: a share of its torque, a share of
its friction, and a constant as a share of that friction."""
_STUCK_S, _RIPPLE_S = 3.0, 0.3
"""For how long the unknown friction of a stuck joint, and the noise of a moving one, stay alike."""
_LEAST_NOISE_SHARE = 0.03
"""The least noise of a joint's torque, as a share of its friction."""
_GRIPPING_NM, _PAYLOAD_DOUBT_N = 0.3, 3.0
"""A gripper with this torque may hold something, whose weight need not be the same in both runs."""
_OUTLIER_SIGMAS, _REWEIGHTINGS = 3.0, 3
_STEP_RAD = 1e-3
_MAD_TO_SIGMA = 1.48


@dataclass(frozen=True)
class _BinnedRun:
    """One arm's means over each bin of time, all [bins, joints]."""

    angles_rad: Floats
    external_nm: Floats
    torque_nm: Floats
    coulomb_nm: Floats
    viscous_nm: Floats
    stuck_share: Floats
    payload_levers_m: Floats
    """Each joint's torque for one newton of weight at the fingertips, or 0 while the gripper is empty."""


def evidence_from_torque(
    arm: ArmConventions, take: LoggedRun, replay: LoggedRun, rate_hz: float
) -> ShiftEvidence | None:
    """Return what one arm's torques show of its shifts, over the rows that both runs have.

    Returns None if its masses are unknown, its motors report no torque, or too little was replayed.
    """
    rows = min(len(take.row_mono_ns), len(replay.row_mono_ns), round(_LONGEST_S * rate_hz))
    edges = np.arange(0, rows - 1, _BIN_S * rate_hz).astype(float)
    if not (arm.gravity and arm.drives) or len(edges) <= _LEAST_BINS:
        return None
    before, after = (_binned(arm, arm.gravity, arm.drives, run, edges) for run in (take, replay))
    return _least_squares(arm.gravity, arm.drives, before, after) if before and after else None


def _binned(
    arm: ArmConventions, gravity: GravityModel, drives: JointDrives, run: LoggedRun, edges: Floats
) -> _BinnedRun | None:
    """Average one arm's log between these rows, or return None if it has no torques for all of them."""
    log, first_ns = run.joints, run.row_mono_ns[0]
    edges_ns = np.interp(edges, np.arange(len(run.row_mono_ns)), run.row_mono_ns - first_ns)
    ticks = slice(np.searchsorted(log.tick_mono_ns - first_ns, edges_ns[-1] + 1e9))
    logged = log.measured_mono_ns[ticks], log.position_rad[ticks], log.torque_nm[ticks]
    if (sampled := evenly_sampled(arm.arm, *logged)) is None:
        return None
    grid_ns, angles_rad, motors_nm = sampled
    parts = TorqueBreakdown.of(gravity, drives, angles_rad, motors_nm)
    # The first and the last bin may lie where the filters do not reach.
    starts = np.searchsorted(grid_ns - first_ns, edges_ns[1:-1])
    if starts[0] < EDGE_SAMPLES or not (np.diff(starts) > 0).all():
        return None
    gripper_nm = np.interp(grid_ns - first_ns, log.tick_mono_ns - first_ns, log.torque_nm[:, arm.arm.gripper])
    signals = (
        parts.angles_rad,
        parts.external_nm,
        motors_nm,
        drives.coulomb_nm * parts.sliding,
        drives.viscous_nm_s * parts.speed_rad_s,
        1 - np.abs(parts.sliding),
        parts.tool_levers_m[..., 2] * (np.abs(gripper_nm) > _GRIPPING_NM)[:, None],
    )
    return _BinnedRun(*(np.add.reduceat(each, starts)[:-1] / np.diff(starts)[:, None] for each in signals))


def _least_squares(
    gravity: GravityModel, drives: JointDrives, before: _BinnedRun, after: _BinnedRun
) -> ShiftEvidence:
    """Solve for the shifts by generalised least squares.

    Each joint's noise is measured from bin to bin. Bins that the best fit leaves far off count for less,
    since the arm touched something there in only one of the runs.
    """
    change_nm, (bins, joints) = after.external_nm - before.external_nm, before.angles_rad.shape
    turned_nm = gravity.holding_torque_nm(before.angles_rad[:, None] - _STEP_RAD * np.eye(joints))
    slopes = (turned_nm - gravity.holding_torque_nm(before.angles_rad)[:, None]) / _STEP_RAD
    apart_s = _BIN_S * np.abs(np.subtract.outer(range(bins), range(bins)))
    stuck_share = np.maximum(before.stuck_share, after.stuck_share)
    payload_m = np.maximum(np.abs(before.payload_levers_m), np.abs(after.payload_levers_m))
    noise_nm = np.maximum(
        _spread(np.diff(change_nm, axis=0)), np.multiply(_LEAST_NOISE_SHARE, drives.coulomb_nm)
    )
    excess = np.zeros(bins)
    for _ in range(_REWEIGHTINGS):
        fits = []
        for joint, coulomb_nm in enumerate(drives.coulomb_nm):
            drifts_nm = np.column_stack(
                [
                    _GAIN_DOUBT * before.torque_nm[:, joint],
                    _FRICTION_DOUBT * before.coulomb_nm[:, joint],
                    _FRICTION_DOUBT * before.viscous_nm[:, joint],
                    np.full(bins, _BIAS_DOUBT * coulomb_nm),
                ]
            )
            slow_nm = np.column_stack(
                [coulomb_nm * stuck_share[:, joint], _PAYLOAD_DOUBT_N * payload_m[:, joint]]
            )
            white_nm2 = noise_nm[joint] ** 2 * (1 + excess) + (slow_nm[:, 0] / 2) ** 2
            covariance = drifts_nm @ drifts_nm.T + slow_nm @ slow_nm.T * np.exp(-apart_s / _STUCK_S)
            covariance += noise_nm[joint] ** 2 * np.exp(-apart_s / _RIPPLE_S) + np.diag(white_nm2)
            both = np.column_stack([slopes[..., joint], change_nm[:, joint]])
            fits.append((both, scipy.linalg.solve(covariance, both, assume_a="pos"), white_nm2))
        moments = np.sum([both.T @ weighted for both, weighted, _ in fits], axis=0)
        evidence = ShiftEvidence(moments[:-1, :-1], moments[:-1, -1])
        fitted = np.append(-evidence.best_fit_rad(), 1)
        left_nm = np.column_stack([white_nm2 * (weighted @ fitted) for _, weighted, white_nm2 in fits])
        usual_nm = np.hypot(noise_nm, stuck_share * drives.coulomb_nm / 2)
        excess = np.maximum(np.abs(left_nm / usual_nm).max(axis=1) / _OUTLIER_SIGMAS, 1) ** 4 - 1
    return evidence


def _spread(values: Floats) -> Floats:
    return np.asarray(_MAD_TO_SIGMA * np.median(np.abs(values), axis=0))
