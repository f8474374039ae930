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

from goodtake.collect.replay.zero_verdicts import ShiftEvidence
from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats, KinematicChain

_TRACKED_WIDTH, _CORNER_SPACING_PX, _WINDOW_PX, _PYRAMID_LEVELS = 320, 12, 21, 3
"""Corners are spread over the picture, so that the table outnumbers the fingers and the props."""
_LEAST_CORNERS, _MOST_CORNERS = 30, 24
"""How many corners two pictures must share on one plane, and how many of those are used."""
_LEAST_PAIRS = 4
_CORNER_NOISE = 0.004
"""Like every length in a picture here, it is a share of the picture's width."""
_POSE_NOISE_RAD = radians(0.4)
"""The error of each joint's angle for one picture, from backlash and from the camera's latency."""
_LEAST_FLOW = 0.01
"""The table must move by this much between two of the take's pictures for them to show the mounting."""
_MOST_MISFIT_SHARE = 0.15
"""The mounting is trusted only if it explains all but this share of the table's motion."""
_MOUNT_DOUBTS = np.array([1.0, 1.0, 1.0, 0.1, 0.1, 0.1, 0.5, 0.05])
"""How far each figure of a mounting may be from its first guess. See `_Mounting`."""
_GRASP_HEIGHT_M, _NEAREST_M = 0.02, 0.02
_STEP_RAD, _REWEIGHTINGS = 1e-3, 5


@dataclass(frozen=True)
class PosedPicture:
    """A wrist camera's picture, and what its arm's encoders read then."""

    angles_rad: Floats
    rgb: Image


@dataclass(frozen=True)
class _Pair:
    """Corners of one plane in two pictures, each [corners, 2] from the picture's centre."""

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
    moved = [each for pair in steps if (each := _tracked(*pair)) and _flow(each) > _LEAST_FLOW]
    repeated = [each for pair in repeats if (each := _tracked(*pair))]
    if min(len(moved), len(repeated)) < _LEAST_PAIRS:
        return None
    mounting = _fit_mounting(chain, moved, lowest_tool_m - _GRASP_HEIGHT_M)
    return _shifts_in(mounting, repeated) if mounting else None


def _flow(pair: _Pair) -> float:
    return float(np.median(np.linalg.norm(pair.second - pair.first, axis=1)))


def _tracked(first: PosedPicture, second: PosedPicture) -> _Pair | None:
    """Track corners from one picture to the other, and return some of the plane that has the most."""
    here, there = _texture(first.rgb), _texture(second.rgb)
    if (corners := cv2.goodFeaturesToTrack(here, 0, 0.005, _CORNER_SPACING_PX)) is None:
        return None
    window = (_WINDOW_PX, _WINDOW_PX)
    ahead = cv2.calcOpticalFlowPyrLK(
        here, there, corners, corners.copy(), None, None, window, _PYRAMID_LEVELS
    )[0]
    back = cv2.calcOpticalFlowPyrLK(there, here, ahead, ahead.copy(), None, None, window, _PYRAMID_LEVELS)[0]
    centre = (np.array(here.shape[::-1]) - 1) / 2
    start, end, returned = ((each[:, 0] - centre) / _TRACKED_WIDTH for each in (corners, ahead, back))
    is_sure = np.linalg.norm(returned - start, axis=1) < _CORNER_NOISE
    start, end = start[is_sure], end[is_sure]
    if len(start) < _LEAST_CORNERS:
        return None
    agreeing = np.flatnonzero(cv2.findHomography(start, end, cv2.RANSAC, _CORNER_NOISE)[1])
    if len(agreeing) < _LEAST_CORNERS:
        return None
    used = agreeing[np.linspace(0, len(agreeing) - 1, _MOST_CORNERS).round().astype(int)]
    return _Pair(first.angles_rad, second.angles_rad, start[used], end[used])


def _texture(rgb: Image) -> Image:
    """Return a small grey picture with even contrast, so that a faint grain counts as much as an edge."""
    size = _TRACKED_WIDTH, round(_TRACKED_WIDTH * rgb.shape[0] / rgb.shape[1])
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    detail: Image = grey - cv2.GaussianBlur(grey, (0, 0), _WINDOW_PX / 2)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), _WINDOW_PX / 3)) + 2
    return np.asarray(np.clip(128 + 48 * detail / contrast, 0, 255), np.uint8)


def _fit_mounting(chain: KinematicChain, pairs: list[_Pair], table_m: float) -> _Mounting | None:
    """Fit a camera that looks roughly along the fingers, in any roll. None if no such camera fits."""
    first_rad, second_rad, first, second = (
        np.array(each) for each in zip(*(vars(pair).values() for pair in pairs), strict=True)
    )

    def misfit(figures: Floats) -> Floats:
        return np.asarray(_Mounting(chain, figures).carried(first, first_rad, second_rad) - second)

    def residuals(figures: Floats, guess: Floats) -> Floats:
        return np.append(misfit(figures) / _CORNER_NOISE, (figures - guess) / _MOUNT_DOUBTS)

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
        covariance = _CORNER_NOISE**2 * np.eye(len(slopes)) + _POSE_NOISE_RAD**2 * slopes @ slopes.T
        both = np.column_stack([slopes, pair.second.ravel() - expected])
        whitened.append(np.linalg.solve(np.linalg.cholesky(covariance), both))
    rows, weights = np.array(whitened), np.ones(len(pairs))
    for _ in range(_REWEIGHTINGS):
        moments = np.einsum("p,pia,pib->ab", weights, rows, rows)
        evidence = ShiftEvidence(moments[:-1, :-1], moments[:-1, -1])
        left = rows @ np.append(-evidence.best_fit_rad(), 1)
        weights = 1 / (1 + np.mean(left**2, axis=1) ** 2)
    return evidence
