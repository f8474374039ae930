"""Measures how an arm's zeros have shifted from its wrist camera's views in a take and a replay.

The camera needs no calibration. Its mounting and focal length and the table's height are fitted to how the
table moves between the take's own pictures. That model then says which joint would move the table from where
the take saw it to where the replay does. A camera that was knocked, or a mat that has slid, looks the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import radians

import cv2
import numpy as np
import scipy

from goodtake.collect.replay.table_tracking import CORNER_NOISE, LEAST_FLOW, CornerTracks, clear_of_the_arm
from goodtake.collect.replay.zero_verdicts import ShiftEvidence
from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats, KinematicChain

_LEAST_PAIRS = 4
_POSE_NOISE_RAD = radians(0.4)
"""The error of each joint's angle for one picture, from backlash and from the camera's latency."""
_MOST_MISFIT_SHARE = 0.15
"""The mounting is trusted only if it explains all but this share of the table's motion."""
_MOUNT_DOUBTS = np.array([1.0, 1.0, 1.0, 0.1, 0.1, 0.1, 0.5, 0.05])
"""How far each figure of a mounting may be from its first guess. See `_Mounting`."""
_GRASP_HEIGHT_M, _NEAREST_M = 0.02, 0.02
_USUAL_CHI2 = 20.0
"""The residual at which a pair of pictures gets half its weight in the fit."""
_STEP_RAD, _REWEIGHTINGS = 1e-3, 10


@dataclass(frozen=True)
class PosedPicture:
    """A wrist camera's picture, and what its arm's encoders read then."""

    angles_rad: Floats
    rgb: Image


@dataclass(frozen=True)
class _Pair:
    """An arm's angles for two pictures, and the same corners [n, 2] of the table in each."""

    first_rad: Floats
    second_rad: Floats
    first: Floats
    second: Floats


@dataclass(frozen=True)
class _Mounting:
    """A pinhole camera on the last link of an arm, over a level table."""

    chain: KinematicChain
    figures: Floats
    """A rotation vector and a position in the link's frame, the log of the focal length, the table's z."""

    def poses(self, angles_rad: Floats) -> tuple[Floats, Floats]:
        """Return the camera's position [..., 3] and rotation [..., 3, 3] for angles [..., joints]."""
        points_m, turns = self.chain.frames(angles_rad)
        link = turns[..., -1, :, :]
        return points_m[..., -2, :] + link @ self.figures[3:6], link @ cv2.Rodrigues(self.figures[:3])[0]

    def carried(self, corners: Floats, first_rad: Floats, second_rad: Floats) -> Floats:
        """Return where corners [..., n, 2] of the table in one pose's picture lie in another's."""
        (from_m, from_turn), (to_m, to_turn) = self.poses(first_rad), self.poses(second_rad)
        focal = np.exp(self.figures[6])
        rays = np.insert(corners / focal, 2, 1, axis=-1) @ np.swapaxes(from_turn, -1, -2)
        height_m = np.maximum(from_m[..., None, 2:] - self.figures[7], _NEAREST_M)
        on_table_m = from_m[..., None, :] + rays * height_m / np.maximum(-rays[..., 2:], 0.05)
        seen_m = (on_table_m - to_m[..., None, :]) @ to_turn
        return np.asarray(focal * seen_m[..., :2] / np.maximum(seen_m[..., 2:], _NEAREST_M))


def evidence_from_views(
    chain: KinematicChain,
    steps: Sequence[tuple[PosedPicture, PosedPicture]],
    repeats: Sequence[tuple[PosedPicture, PosedPicture]],
    lowest_tool_m: float,
) -> ShiftEvidence | None:
    """Return what the pictures show of the shifts, or None if they show too little of the same table.

    `steps` pair pictures of the take between which the arm moved. `repeats` pair one of the take with the
    replay's at the same row. `lowest_tool_m`, the fingertips' least height, is a first guess at the table's.
    """
    if len(steps) < _LEAST_PAIRS:
        return None
    tracks = [CornerTracks.between(first.rgb, second.rgb) for first, second in (*steps, *repeats)]
    is_clear = clear_of_the_arm(tracks[: len(steps)])
    pairs = [
        _Pair(first.angles_rad, second.angles_rad, *corners)
        if (corners := each.of_the_table(is_clear))
        else None
        for (first, second), each in zip((*steps, *repeats), tracks, strict=True)
    ]
    moved = [pair for pair in pairs[: len(steps)] if pair and _flow(pair) > LEAST_FLOW]
    repeated = [pair for pair in pairs[len(steps) :] if pair]
    if min(len(moved), len(repeated)) < _LEAST_PAIRS:
        return None
    mounting = _fit_mounting(chain, moved, lowest_tool_m - _GRASP_HEIGHT_M)
    return _shifts_in(mounting, repeated) if mounting else None


def _flow(pair: _Pair) -> float:
    return float(np.median(np.linalg.norm(pair.second - pair.first, axis=1)))


def _fit_mounting(chain: KinematicChain, pairs: list[_Pair], table_m: float) -> _Mounting | None:
    """Fit a camera that looks roughly along the fingers, in any roll. None if no such camera fits."""
    first_rad, second_rad, first, second = (
        np.array(each) for each in zip(*(vars(pair).values() for pair in pairs), strict=True)
    )

    def misfit(figures: Floats) -> Floats:
        return np.asarray(_Mounting(chain, figures).carried(first, first_rad, second_rad) - second)

    def residuals(figures: Floats, guess: Floats) -> Floats:
        return np.append(misfit(figures) / CORNER_NOISE, (figures - guess) / _MOUNT_DOUBTS)

    rotations = scipy.spatial.transform.Rotation
    along_fingers = rotations.align_vectors([chain.tool_m], [(0, 0, 1)])[0]
    fits = []
    for roll_deg in (0, 90, 180, 270):
        turn = (along_fingers * rotations.from_euler("z", roll_deg, degrees=True)).as_rotvec()
        guess = np.array([*turn, *np.divide(chain.tool_m, 2), np.log(0.8), table_m])
        fits.append(
            scipy.optimize.least_squares(
                residuals, guess, args=(guess,), loss="soft_l1", x_scale=_MOUNT_DOUBTS, max_nfev=40
            )
        )
    best = min(fits, key=lambda fit: fit.cost).x
    shares = np.median(np.linalg.norm(misfit(best), axis=-1), axis=1) / [_flow(pair) for pair in pairs]
    return _Mounting(chain, best) if np.median(shares) < _MOST_MISFIT_SHARE else None


def _shifts_in(mounting: _Mounting, pairs: list[_Pair]) -> ShiftEvidence:
    """Solve for the shifts by least squares. A pair that fits badly, as of a moved prop, counts for less."""
    whitened = []
    for pair in pairs:
        joints = len(pair.second_rad)
        tried_rad = pair.second_rad - _STEP_RAD * np.vstack([np.zeros(joints), np.eye(joints)])
        expected, *turned = mounting.carried(pair.first, pair.first_rad, tried_rad).reshape(joints + 1, -1)
        slopes = (np.array(turned) - expected).T / _STEP_RAD
        covariance = CORNER_NOISE**2 * np.eye(len(slopes)) + _POSE_NOISE_RAD**2 * slopes @ slopes.T
        both = np.column_stack([slopes, pair.second.ravel() - expected])
        whitened.append(np.linalg.solve(np.linalg.cholesky(covariance), both))
    rows, weights = np.array(whitened), np.ones(len(pairs))
    for _ in range(_REWEIGHTINGS):
        moments = np.einsum("p,pia,pib->ab", weights, rows, rows)
        evidence = ShiftEvidence(moments[:-1, :-1], moments[:-1, -1])
        left = rows @ np.append(-evidence.best_fit_rad(), 1)
        weights = 1 / (1 + (np.sum(left**2, axis=1) / _USUAL_CHI2) ** 2)
    return evidence
