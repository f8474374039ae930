"""Tracks the table from one picture of a wrist camera to another, and leaves out the fingers and the props.

Lengths are shares of the picture's width, and positions are from its centre.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats

CORNER_NOISE = 0.004
LEAST_FLOW = 0.01
"""The table must move by this much between two pictures for them to show how the camera is mounted."""
_WIDTH_PX = 320
"""The width to which a wrist camera's pictures are scaled before features are tracked in them."""
_CORNER_SPACING_PX = 12
"""The least distance between tracked corners, so that more of them lie on the table than on any object."""
_WINDOW_PX, _PYRAMID_LEVELS = 21, 3
"""The search window and the pyramid depth of the Lucas-Kanade optical flow."""
_LEAST_CORNERS, _RETURNED_CORNERS = 15, 24
_MOST_PLANES = 3
"""How many motions are tried. A grid on the table is also tracked to a cell beside the right one."""
_LEAST_LIKENESS, _CLEAR_LEAD = 0.5, 0.03
"""The correlation that the two pictures must have under the best motion, and its lead over the next."""


@dataclass(frozen=True)
class CornerTracks:
    """Corners [n, 2] of one picture, and where they are in another. One that was lost is NaN there."""

    first: Floats
    second: Floats
    textures: tuple[Image, Image]

    @classmethod
    def between(cls, first_rgb: Image, second_rgb: Image) -> Self:
        """Track corners there and back by optical flow, and keep those that return to where they began."""
        textures = here, there = _texture(first_rgb), _texture(second_rgb)
        if (corners := cv2.goodFeaturesToTrack(here, 0, 0.005, _CORNER_SPACING_PX)) is None:
            return cls(np.zeros((0, 2)), np.zeros((0, 2)), textures)
        search = None, None, (_WINDOW_PX, _WINDOW_PX), _PYRAMID_LEVELS
        ahead = cv2.calcOpticalFlowPyrLK(here, there, corners, corners.copy(), *search)[0]
        back = cv2.calcOpticalFlowPyrLK(there, here, ahead, ahead.copy(), *search)[0]
        start, end, returned = (
            (each[:, 0] - _centre_px(here)) / _WIDTH_PX for each in (corners, ahead, back)
        )
        end[np.linalg.norm(returned - start, axis=1) > CORNER_NOISE] = np.nan
        return cls(start, end, textures)

    def of_the_table(self, is_clear: Image) -> tuple[Floats, Floats] | None:
        """Return 24 corners of the table in both pictures, or None unless one motion clearly fits it.

        `is_clear` masks the arm out: over another table its fingers alone would match, and show no shift.
        """
        here = self.textures[0]
        first_px, second_px = (each * _WIDTH_PX + _centre_px(here) for each in (self.first, self.second))
        columns, rows = np.rint(first_px).astype(int).T
        left = np.flatnonzero(is_clear[rows, columns] & np.isfinite(second_px[:, 0]))
        planes: list[tuple[float, NDArray[np.intp]]] = []
        while len(left) >= _LEAST_CORNERS and len(planes) < _MOST_PLANES:
            motion, agrees = cv2.findHomography(
                first_px[left], second_px[left], cv2.RANSAC, CORNER_NOISE * _WIDTH_PX
            )
            if motion is None or np.count_nonzero(agrees) < _LEAST_CORNERS:
                break
            planes.append((self._likeness(motion, is_clear), left[agrees[:, 0] > 0]))
            left = left[agrees[:, 0] == 0]
        (likeness, best), (runner_up, _), *_ = sorted(
            [*planes, (0, left), (0, left)], key=lambda plane: -plane[0]
        )
        if likeness < max(_LEAST_LIKENESS, runner_up + _CLEAR_LEAD):
            return None
        used = best[np.linspace(0, len(best) - 1, _RETURNED_CORNERS).round().astype(int)]
        return self.first[used], self.second[used]

    def _likeness(self, motion: Image, is_clear: Image) -> float:
        """Return the correlation of the two pictures under a homography, where both show the table."""
        here, there = self.textures
        brought, is_seen = (
            cv2.warpPerspective(each, motion, here.shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
            for each in (there, is_clear.astype(np.uint8))
        )
        shared = is_clear & (is_seen > 0)
        first, second = (each[shared] - 128.0 for each in (here, brought))
        return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1))


def clear_of_the_arm(steps: Sequence[CornerTracks]) -> Image:
    """Return a mask of a wrist camera's picture that leaves out the gripper, whose corners do not move.

    `steps` are tracks between pictures of one camera, at least one pair, between which its arm moved.
    """
    mask = np.ones_like(steps[0].textures[0])
    for step in steps:
        flow = np.linalg.norm(step.second - step.first, axis=1)
        if np.count_nonzero(flow > 2 * LEAST_FLOW) > len(flow) / 4:
            for x, y in step.first[flow < CORNER_NOISE / 2] * _WIDTH_PX + _centre_px(mask):
                cv2.circle(mask, (round(x), round(y)), _CORNER_SPACING_PX, 0, cv2.FILLED)
    return np.asarray(mask, dtype=bool)


def _centre_px(picture: Image) -> Floats:
    return np.asarray((np.array(picture.shape[::-1]) - 1) / 2)


def _texture(rgb: Image) -> Image:
    """Return a small grey picture with even contrast, so that a faint grain counts as much as an edge."""
    size = _WIDTH_PX, round(_WIDTH_PX * rgb.shape[0] / rgb.shape[1])
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    detail: Image = grey - cv2.GaussianBlur(grey, (0, 0), _WINDOW_PX / 2)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), _WINDOW_PX / 3)) + 2
    return np.asarray(np.clip(128 + 48 * detail / contrast, 0, 255), np.uint8)
