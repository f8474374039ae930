"""A fixed camera that is calibrated to the table, and so can measure its pictures."""

import numpy as np

from goodtake.episodes.video import Image
from goodtake.tabletop.camera_shift import CameraReference
from goodtake.tabletop.plane import TablePlane
from goodtake.tabletop.reading import TableReading, read_table

_INSIDE_THE_MAT_M = 0.04
"""How far inside the measured area the mat's markers begin."""


class TableCamera:
    """The table's plane in one camera, with the picture of the mat that it was fitted to."""

    def __init__(self, plane: TablePlane, mat_rgb: Image) -> None:
        self.plane = plane
        near, far, right, left = plane.area_m + _INSIDE_THE_MAT_M * np.array([1, -1, 1, -1])
        corners_px = plane.to_pixels(np.array([(near, right), (near, left), (far, left), (far, right)]))
        self._reference = CameraReference(mat_rgb, corners_px)

    def has_moved(self, rgb: Image) -> bool | None:
        """Return whether the camera has moved, or None if too little is left of what was around the mat."""
        return self._reference.has_moved(rgb)

    def read(self, rgb: Image) -> TableReading:
        """Measure a picture, and say in the reading whether the camera has moved."""
        return read_table(rgb, self.plane, self.has_moved(rgb))
