"""Tells whether a fixed camera has moved since it was calibrated, whatever now covers or lights the table.

Patches of the calibration's picture are looked for in the present one. A new background, or arms in another
pose, only take patches away. A moved camera leaves none where it was, and shifts the rest together.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats

_WIDTH_PX = 320
_HALF_PATCH_PX = 8
_MOST_PATCHES = 400
_STILL_PX = 2
"""A shift of up to this, which is 0.6% of the picture's width, is not a move."""
_SEARCH_PX = 40
_LEAST_MATCH = 0.75
"""The normalised correlation at which a patch has been found."""
_LEAST_LEAD = 0.05
"""How much better than anywhere else a patch must match, so that a repeating pattern has no say."""
_FEWEST_PATCHES = 6
_LEAST_SPAN_SHARE = 0.4
"""Patches speak for the whole picture if they span this share of its width. One arm's do not."""


class CameraReference:
    """A fixed camera's picture at calibration, ready to be compared with later ones."""

    def __init__(self, rgb: Image, ignored_px: Floats | None = None) -> None:
        """`ignored_px` is a polygon [n, 2] around what will not stay, such as the mat."""
        self._detail = _detail(rgb)
        usable = np.zeros(self._detail.shape, np.uint8)
        usable[_HALF_PATCH_PX:-_HALF_PATCH_PX, _HALF_PATCH_PX:-_HALF_PATCH_PX] = 1
        if ignored_px is not None:
            cv2.fillConvexPoly(usable, np.round(ignored_px * _WIDTH_PX / rgb.shape[1]).astype(np.int32), 0)
        corners = cv2.goodFeaturesToTrack(self._detail, _MOST_PATCHES, 0.0005, 10, mask=usable, blockSize=9)
        self._centres = np.reshape([] if corners is None else corners, (-1, 2)).astype(int)

    def has_moved(self, rgb: Image) -> bool | None:
        """Return whether the camera has moved, or None if too little is left of what it saw."""
        detail = _detail(rgb)
        found = [(centre, self._find(detail, *centre)) for centre in self._centres]
        pairs = np.array([(centre, place) for centre, place in found if place is not None], np.float32)
        if len(pairs) < _FEWEST_PATCHES:
            return None
        is_still = np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1) <= _STILL_PX
        if _speak_for_all(pairs[is_still, 0]):
            return False
        _, agree = cv2.estimateAffine2D(pairs[:, 0].copy(), pairs[:, 1].copy(), ransacReprojThreshold=2.5)
        return (
            True if agree is not None and _speak_for_all(pairs[(agree.ravel() > 0) & ~is_still, 0]) else None
        )

    def _find(self, detail: NDArray[np.float32], x: int, y: int) -> tuple[int, int] | None:
        half, reach = _HALF_PATCH_PX, _HALF_PATCH_PX + _SEARCH_PX
        left, top = max(x - reach, 0), max(y - reach, 0)
        patch = self._detail[y - half : y + half + 1, x - half : x + half + 1]
        match = cv2.matchTemplate(
            detail[top : y + reach + 1, left : x + reach + 1], patch, cv2.TM_CCOEFF_NORMED
        )
        _, best, _, (column, row) = cv2.minMaxLoc(match)
        match[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4] = -1
        if best < _LEAST_MATCH or best - match.max() < _LEAST_LEAD:
            return None
        return left + column + half, top + row + half


def _speak_for_all(centres: NDArray[np.float32]) -> bool:
    return len(centres) >= _FEWEST_PATCHES and np.ptp(centres, axis=0).max() > _LEAST_SPAN_SHARE * _WIDTH_PX


def _detail(rgb: Image) -> NDArray[np.float32]:
    """Return a picture's fine detail, which a change of light or a soft shadow hardly alters."""
    size = (_WIDTH_PX, round(rgb.shape[0] * _WIDTH_PX / rgb.shape[1]))
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    logs = cv2.log(grey.astype(np.float32) + 20)
    return np.asarray(cv2.GaussianBlur(logs, (0, 0), 1.0) - cv2.GaussianBlur(logs, (0, 0), 3.0), np.float32)
