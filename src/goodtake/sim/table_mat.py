"""Lays the printed mat on the simulated table, so that the rig `sim` calibrates as a real rig does."""

from functools import lru_cache

import cv2
import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.video import Image
from goodtake.sim import textures
from goodtake.sim.arm_model import OPENARM_BODIES
from goodtake.sim.cameras import HEAD, head_lens
from goodtake.sim.renderer import Renderer, SceneSnapshot
from goodtake.sim.scene import Scene
from goodtake.sim.settings import SimSettings
from goodtake.sim.sim_robot import SimRobot
from goodtake.sim.world import PhysicsWorld
from goodtake.tabletop.markers import MARKER_M, markers_inside
from goodtake.tabletop.plane import fit_plane
from goodtake.tabletop.table_camera import TableCamera

_MAT_M = (0.15, 0.45, -0.33, 0.33)
_PAPER, _INK = 236, 30
_FINE = 4
"""The mat is drawn this many times finer than the table's texture, so that its edges fall between pixels."""


def picture_of_mat(settings: SimSettings, width: int, height: int, robot: SimRobot = OPENARM_BODIES) -> Image:
    """Render what the head camera sees of the mat on the bare table, with the arms at their start pose."""
    world = PhysicsWorld(Scene(), settings, robot.start_rad, robot)
    renderer, mat = Renderer(world), _mat()
    row, column = (round((_MAT_M[2 * axis] - textures.CORNER_M[axis]) / textures.PIXEL_M) for axis in (0, 1))
    renderer.ground[row : row + mat.shape[0], column : column + mat.shape[1]] = mat[..., None]
    return SceneSnapshot(renderer, world).picture(head_lens(settings, width, height))


@lru_cache(maxsize=4)
def calibrated_head(
    settings: SimSettings, width: int, height: int, robot: SimRobot = OPENARM_BODIES
) -> TableCamera | None:
    """Calibrate the head camera from a picture of the mat. None if its pictures are too small for that."""
    picture = picture_of_mat(settings, width, height, robot)
    try:
        return TableCamera(fit_plane(HEAD, picture), picture)
    except GoodtakeError:
        return None


def _mat() -> Image:
    """Draw the mat with its rows along x and its columns along y, as the table's texture has them."""
    pixel_m = textures.PIXEL_M / _FINE
    corner_m = np.array(_MAT_M[::2]) - textures.PIXEL_M / 2
    mat = np.full(np.round(np.subtract(_MAT_M[1::2], _MAT_M[::2]) / pixel_m).astype(int), _PAPER, np.uint8)
    side = round(MARKER_M / pixel_m)
    for marker in markers_inside(_MAT_M):
        row, column = np.round((marker.corners_m[2] - corner_m) / pixel_m).astype(int)
        squares = np.where(marker.black_squares()[::-1, ::-1], _INK, _PAPER).astype(np.uint8)
        drawn = cv2.resize(squares, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
        mat[row : row + side, column : column + side] = drawn
    return np.asarray(
        cv2.resize(mat, None, fx=1 / _FINE, fy=1 / _FINE, interpolation=cv2.INTER_AREA), np.uint8
    )
