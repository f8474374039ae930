"""Redraws a camera's picture as the table seen from straight above, at a fixed scale."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats
from goodtake.tabletop.plane import TablePlane

PIXEL_M = 0.0025
_LOG_OFFSET = 10
"""Added to each level before its logarithm, so that the noise of dark pixels stays small."""
_SMOOTHING_PX = 0.8


@dataclass(frozen=True)
class TopView:
    """The table from above, with forward up and left on the left."""

    colour: NDArray[np.float32]
    """Log brightness, red against green, and yellow against blue [rows, columns, 3]. A shadow changes only
    the first."""
    is_seen: NDArray[np.bool_]
    plane: TablePlane

    def to_table(self, pixels: Floats) -> Floats:
        """Return the table's points [n, 2] at pixels [n, 2], each given as its column and row."""
        return np.asarray((self.plane.area_m[1], self.plane.area_m[3]) - pixels[:, ::-1] * PIXEL_M)


def top_view(rgb: Image, plane: TablePlane) -> TopView:
    """Return the calibrated part of the table from above."""
    source, is_seen, shrink = _source_pixels(plane)
    if shrink > 1:
        rgb = np.asarray(cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA))
    above = cv2.remap(rgb, source[..., 0], source[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    logs = cv2.log(cv2.GaussianBlur(above.astype(np.float32), (0, 0), _SMOOTHING_PX) + _LOG_OFFSET)
    colour = cv2.transform(logs, np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]]))
    return TopView(np.asarray(colour, dtype=np.float32), is_seen, plane)


def rgb_of(colour: Floats) -> Floats:
    """Return the red, green and blue levels of one of a top view's colours."""
    brightness, red, yellow = colour
    logs = brightness + np.array([red / 2 + yellow / 3, -red / 2 + yellow / 3, -2 * yellow / 3])
    return np.asarray(np.maximum(np.exp(logs) - _LOG_OFFSET, 0))


@lru_cache(maxsize=4)
def _source_pixels(plane: TablePlane) -> tuple[NDArray[np.float32], NDArray[np.bool_], int]:
    """Return where each pixel comes from, whether that is in view, and how much to shrink the picture."""
    near, far, right, left = plane.area_m
    grid = np.meshgrid(np.arange(far, near, -PIXEL_M), np.arange(left, right, -PIXEL_M), indexing="ij")
    pixels = plane.to_pixels(np.stack(grid, axis=-1))
    is_seen = np.asarray(((pixels >= 0) & (pixels <= (plane.width - 1, plane.height - 1))).all(axis=-1))
    shrink = max(1, int(np.median(np.linalg.norm(np.diff(pixels, axis=1), axis=-1)[is_seen[:, 1:]])))
    return ((pixels + 0.5) / shrink - 0.5).astype(np.float32), is_seen, shrink
