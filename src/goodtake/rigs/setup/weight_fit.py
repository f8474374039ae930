"""Fits an OpenArm leader's masses and friction to the torques with which it held itself in a few poses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.robots import openarm
from goodtake.robots.gravity import GravityModel
from goodtake.robots.kinematics import Floats, Vector

_SCALE_SD, _LINK_SCALE_SD, _HAND_SHIFT_SD_M = 0.5, 0.15, 0.03
"""How far the whole arm's mass, each link's, and the hand's centre of mass may be from the maker's."""
_TORQUE_SD_NM = np.array([0.1, 0.1, 0.05, 0.05, 0.02, 0.02, 0.02])
_MAX_MISFIT_NM = 5 * _TORQUE_SD_NM
_MIN_LOAD_NM = 2.0
"""The least weight that the shoulder and the elbow must each have carried in some pose."""
_MASS_SHARES = (0.6, 1.3)
"""The lightest and heaviest leader, as a share of the maker's arm. More would meet the torque caps."""
_MAX_FRICTION_SCALE = 3.0

type Links = tuple[tuple[float, Vector], ...]


@dataclass(frozen=True)
class HeldPose:
    """What a leader's seven joints exerted while they rocked slowly about one pose, with no hand on them."""

    position_rad: Floats
    holding_nm: Floats
    """The mean of the torques in the two directions, from which friction cancels."""
    friction_nm: Floats
    """Half of their difference."""
    speed_rad_s: Floats


def fit_links(makers: GravityModel, poses: Sequence[HeldPose]) -> Links:
    """Return the masses and centres nearest to the maker's that explain the torques.

    Raises GoodtakeError if the poses do not show the weight, or if no likely arm explains it.
    """

    def torques_nm(links: Links) -> Floats:
        model = GravityModel(makers.chain, links)
        return np.array([model.holding_torque_nm(pose.position_rad) for pose in poses])

    def changed(change: Floats) -> Links:
        scales, (x, y, z) = 1 + change[0] + change[1:-3], makers.links[-1][1] + change[-3:]
        centres = [*(centre for _, centre in makers.links[:-1]), (float(x), float(y), float(z))]
        masses_kg = (scales * [mass_kg for mass_kg, _ in makers.links]).tolist()
        return tuple(zip(masses_kg, centres, strict=True))

    expected_nm, measured_nm = torques_nm(makers.links), np.array([pose.holding_nm for pose in poses])
    if min(np.abs(expected_nm[:, :2]).max(), np.abs(expected_nm[:, 3]).max()) < _MIN_LOAD_NM:
        raise GoodtakeError("It was not raised far enough to show its weight. Hold it further out.")
    spreads = np.array([_SCALE_SD, *[_LINK_SCALE_SD] * len(makers.links), *[_HAND_SHIFT_SD_M] * 3])
    change = np.zeros(len(spreads))
    for _ in range(3):  # Gauss-Newton with a prior. Only the hand's mass times its shift is not linear.
        now_nm = torques_nm(changed(change))
        slopes = np.array(
            [
                ((torques_nm(changed(change + step)) - now_nm) / _TORQUE_SD_NM).ravel()
                for step in np.diag(spreads)
            ]
        ).T
        misfit = np.concatenate([((measured_nm - now_nm) / _TORQUE_SD_NM).ravel(), -change / spreads])
        change += spreads * np.linalg.lstsq(np.vstack([slopes, np.eye(len(spreads))]), misfit)[0]
    links = changed(change)
    fitted_nm = torques_nm(links)
    share = float((fitted_nm * expected_nm).sum() / (expected_nm**2).sum())
    if (np.abs(measured_nm - fitted_nm) > _MAX_MISFIT_NM).any() or min(mass for mass, _ in links) <= 0:
        raise GoodtakeError(
            "Its torques fit no OpenArm in those poses. Either something touched it, or its zero is wrong, "
            "or its plug is swapped, or its base is not upright."
        )
    if not _MASS_SHARES[0] <= share <= _MASS_SHARES[1]:
        raise GoodtakeError(f"It seems to weigh {share:.0%} of a stock arm. Did something touch it?")
    return links


def fit_friction_scales(poses: Sequence[HeldPose]) -> tuple[float, ...]:
    """Return each joint's friction as a share of the maker's figures. The gripper's is not measured."""
    coulomb_nm, viscous_nm_s = np.array([openarm.COULOMB_FRICTION_NM, openarm.VISCOUS_FRICTION_NM_S])[:, :-1]
    scales = [pose.friction_nm / (coulomb_nm + viscous_nm_s * pose.speed_rad_s) for pose in poses]
    # The least, since cancelling more friction than there is would drive the joint.
    return (*np.min(scales, axis=0).clip(0, _MAX_FRICTION_SCALE).tolist(), 0.0)
