"""Projects a cell's mark, and the object that was found, from the table's plane into a camera's picture."""

import numpy as np

from goodtake.rigs.cell import Cell
from goodtake.robots.kinematics import Floats
from goodtake.shifts.live.view import Outline, TableMarks
from goodtake.tabletop.plane import TablePlane
from goodtake.tabletop.reading import SeenThing

_RING_POINTS = 36
_ARROW_M = np.array([(0, 0), (0.06, 0), (0.042, 0.012), (0.06, 0), (0.042, -0.012)])
"""An arrow along x, drawn in one stroke from the ring's edge."""
_CORNERS = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) / 2


def table_marks(
    plane: TablePlane, cell: Cell, radius_cm: float, found: SeenThing | None = None
) -> TableMarks | None:
    """Return the marks to draw, or None if the cell has no position or the camera does not see it."""
    if cell.position_m is None:
        return None
    centre_m, radius_m = np.array(cell.position_m), radius_cm / 100
    ((x_px, y_px),) = _projected(plane, centre_m[None]) or ((-1, -1),)
    if not (0 <= x_px < plane.width and 0 <= y_px < plane.height):
        return None
    angles_rad = np.linspace(0, 2 * np.pi, _RING_POINTS, endpoint=False)
    ring = _projected(plane, centre_m + radius_m * np.column_stack([np.cos(angles_rad), np.sin(angles_rad)]))
    arrow: Outline = ()
    base: Outline = ()
    if cell.yaw_rad is not None:
        arrow = _projected(plane, centre_m + _turned(_ARROW_M + np.array([radius_m, 0]), cell.yaw_rad))
    if found:
        corners_m = _turned(_CORNERS * (found.length_m, found.width_m), found.yaw_rad)
        base = _projected(plane, corners_m + np.array([found.x_m, found.y_m]))
    return TableMarks(plane.camera, ring, (x_px, y_px), arrow, base)


def _turned(points_m: Floats, yaw_rad: float) -> Floats:
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.asarray(points_m @ np.array([(cos, sin), (-sin, cos)]))


def _projected(plane: TablePlane, points_m: Floats) -> Outline:
    """Return the points' pixels, or none if the lens cannot see all of them."""
    pixels = plane.to_pixels(points_m)
    if (pixels == -1).all(axis=1).any():
        return ()
    return tuple((x, y) for x, y in pixels.round(1).tolist())
