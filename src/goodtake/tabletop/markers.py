"""The ArUco markers of the printed mat: where each lies on the table, and how to find them in a picture.

A marker's number alone gives its place, on one lattice in the rig's frame. Any campaign's mat therefore
calibrates any rig.
"""

from dataclasses import dataclass
from functools import cache
from math import ceil, floor

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats

MARKER_M = 0.048
"""A marker's side. Its six squares are then three pixels each at 320x240 from 55 cm."""
CLEAR_M = 0.03
"""How far from a marker's centre the paper must be left white."""
_PITCH_M = 0.06
_SIDE = 31
"""The lattice is this many markers square, which nearly uses up the dictionary."""
_FIRST_X_M, _FIRST_Y_M = -0.48, -0.9
_DETECTION_WIDTHS_PX = (960, 1600)
"""Pictures are searched at each of these widths. Small markers are read better when enlarged."""

type TableArea = tuple[float, float, float, float]
"""The least and greatest x, and the least and greatest y, in metres."""


@dataclass(frozen=True)
class Marker:
    """One marker of the lattice. It is upright when seen from behind the arms."""

    number: int

    @property
    def centre_m(self) -> tuple[float, float]:
        row, column = divmod(self.number, _SIDE)
        return _FIRST_X_M + row * _PITCH_M, _FIRST_Y_M + column * _PITCH_M

    @property
    def corners_m(self) -> Floats:
        """The corners [4, 2] in ArUco's order: far left, far right, near right, near left."""
        return np.asarray(self.centre_m + np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * MARKER_M / 2)

    def black_squares(self) -> NDArray[np.bool_]:
        """Return the pattern [6, 6], from the far row to the near one and from left to right."""
        return np.asarray(cv2.aruco.generateImageMarker(_dictionary(), self.number, 6) == 0)


def markers_inside(area_m: TableArea) -> list[Marker]:
    """Return the markers that fit into an area with their white margins."""

    def steps(low_m: float, high_m: float, first_m: float) -> range:
        first = ceil((low_m + CLEAR_M - first_m) / _PITCH_M - 1e-9)
        last = floor((high_m - CLEAR_M - first_m) / _PITCH_M + 1e-9)
        return range(max(first, 0), min(last + 1, _SIDE))

    rows, columns = steps(*area_m[:2], _FIRST_X_M), steps(*area_m[2:], _FIRST_Y_M)
    return [Marker(row * _SIDE + column) for row in rows for column in columns]


def find_markers(rgb: Image) -> dict[Marker, Floats]:
    """Return the corners [4, 2], in pixels, of each marker that a picture shows. A few may be misread."""
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    settings.adaptiveThreshWinSizeMin, settings.adaptiveThreshWinSizeMax = 13, 53
    settings.adaptiveThreshWinSizeStep = 20
    settings.minMarkerDistanceRate = 0.05  # The markers lie closer together than OpenCV expects.
    settings.perspectiveRemovePixelPerCell, settings.perspectiveRemoveIgnoredMarginPerCell = 8, 0.3
    detector, grey = cv2.aruco.ArucoDetector(_dictionary(), settings), cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    found: dict[Marker, Floats] = {}
    for width_px in _DETECTION_WIDTHS_PX[: 1 + (grey.shape[1] > _DETECTION_WIDTHS_PX[0])]:
        zoom = width_px / grey.shape[1]
        how = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        corners, numbers, _ = detector.detectMarkers(
            cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=how)
        )
        for quad, number in zip(corners, np.ravel(numbers) if corners else (), strict=True):
            if number < _SIDE**2:
                found[Marker(int(number))] = (quad[0].astype(float) + 0.5) / zoom - 0.5
    return found


@cache
def _dictionary() -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_1000)
