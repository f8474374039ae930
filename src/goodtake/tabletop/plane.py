"""The table's plane as one fixed camera sees it, and how it is fitted to the markers of the printed mat."""

from math import radians, tan

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.video import Image
from goodtake.robots.kinematics import Floats, Vector
from goodtake.tabletop.markers import MARKER_M, TableArea, find_markers

FEWEST_MARKERS = 6
"""Fewer markers fit a wrong lens as well as the right one."""
_MOST_ERROR_MM = 3.0
"""The RMS error on the table above which the mat is not flat, or its sheets are not joined truly."""
_LEAST_SPREAD_M = 0.03
"""The standard deviation of the markers' corners across their narrowest way. One row has half of it."""
_MISREAD_M = 0.08
"""A marker this far from where the others put it was misread. A badly joined sheet is nearer."""
_USUAL_FOV_DEG = 70.0
"""The horizontal field of view that is assumed where the picture does not show it, as from straight above."""
_FOV_RANGE_DEG = (30.0, 130.0)
_MOST_FOCAL_DOUBT = 0.08
"""The standard error, as a share, up to which a fitted focal length is better than the assumed one."""
_BEYOND_MARKERS_M = 0.05
"""How far outside the markers the fit is still used."""
_ONE_VIEW = (
    cv2.CALIB_USE_INTRINSIC_GUESS
    | cv2.CALIB_FIX_PRINCIPAL_POINT
    | cv2.CALIB_FIX_ASPECT_RATIO
    | cv2.CALIB_ZERO_TANGENT_DIST
    | cv2.CALIB_FIX_K2
    | cv2.CALIB_FIX_K3
)
"""What one picture of a plane cannot tell is held fixed."""


class TablePlane(BaseModel):
    """A camera's lens, and its pose over the table. The table is at z = 0, with x forward and y left."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    camera: str
    width: int
    height: int
    focal_px: float
    distortion: float
    """The first coefficient of radial distortion."""
    rotation_rad: Vector
    """The rotation vector from the table's frame to the camera's."""
    translation_m: Vector
    area_m: TableArea
    """The part of the table in which positions can be measured."""
    markers: int
    error_mm: float
    """The RMS distance on the table between the markers' corners and where the fit puts them."""

    @property
    def eye_m(self) -> Floats:
        """The camera's position [3]."""
        return np.asarray(-self._rotation().T @ self.translation_m)

    @property
    def summary(self) -> str:
        """A sentence that says how good the calibration is."""
        near, far, right, left = (round(100 * edge_m) for edge_m in self.area_m)
        return (
            f"{self.camera} sees {self.markers} markers from about {100 * self.eye_m[2]:.0f} cm above the "
            f"table, and they fit to {self.error_mm:.1f} mm. It measures from x = {near} to {far} cm "
            f"and y = {right} to {left} cm."
        )

    def to_pixels(self, points_m: Floats) -> Floats:
        """Project points [..., 2] of the table into the picture. One that the lens cannot see gives -1."""
        seen = points_m @ self._rotation()[:, :2].T + self.translation_m
        flat = seen[..., :2] / np.maximum(seen[..., 2:], 1e-6)
        bend = self.distortion * (flat**2).sum(axis=-1, keepdims=True)
        pixels = self.focal_px * flat * (1 + bend) + ((self.width - 1) / 2, (self.height - 1) / 2)
        return np.where((seen[..., 2:] > 0) & (3 * bend > -1), pixels, -1.0)  # Beyond, the model folds back.

    def to_table(self, pixels: Floats) -> Floats:
        """Return the points [n, 2] of the table that lie behind pixels [n, 2]."""
        matrix = _camera_matrix(self.focal_px, self.width, self.height)
        flat = cv2.undistortPoints(pixels[:, None], matrix, np.array([self.distortion, 0, 0, 0]))[:, 0]
        rays, eye = np.column_stack([flat, np.ones(len(flat))]) @ self._rotation(), self.eye_m
        return np.asarray(eye[:2] - rays[:, :2] * eye[2] / rays[:, 2:])

    def _rotation(self) -> Floats:
        return np.asarray(cv2.Rodrigues(np.array(self.rotation_rad))[0], dtype=float)


def fit_plane(camera: str, rgb: Image) -> TablePlane:
    """Find the table in a picture of the mat. Raises GoodtakeError, with what to try, if the fit is poor."""
    found = find_markers(rgb)
    table_m: Floats = np.array([marker.corners_m for marker in found]).reshape(-1, 4, 2)
    pixels: Floats = np.array(list(found.values())).reshape(-1, 4, 2)
    if len(found) >= FEWEST_MARKERS:
        _, agrees = cv2.findHomography(pixels.reshape(-1, 2), table_m.reshape(-1, 2), cv2.RANSAC, _MISREAD_M)
        kept = agrees.reshape(-1, 4).all(axis=1)
        table_m, pixels = table_m[kept], pixels[kept]
    if len(table_m) < FEWEST_MARKERS:
        raise GoodtakeError(
            f"{camera} sees {len(table_m)} of the mat's markers, and needs {FEWEST_MARKERS}. Move the arms "
            f"and anything else off the mat, and avoid glare. A marker is {100 * MARKER_M:g} cm wide, and "
            "must cover about 16 pixels."
        )
    table_m, pixels = table_m.reshape(-1, 2), pixels.reshape(-1, 2)
    if np.sqrt(np.linalg.eigvalsh(np.cov(table_m.T))[0]) < _LEAST_SPREAD_M:
        raise GoodtakeError(f"{camera} sees only one row of the mat's markers. Uncover more of the mat.")
    plane = _fitted(camera, rgb, table_m, pixels)
    error_mm = 1000 * float(np.sqrt(((plane.to_table(pixels) - table_m) ** 2).sum(axis=1).mean()))
    if not error_mm <= _MOST_ERROR_MM:
        raise GoodtakeError(
            f"The markers that {camera} sees fit a flat table only to {error_mm:.1f} mm, and the limit is "
            f"{_MOST_ERROR_MM:g}. Check that the sheets are cut along their frames, joined edge to edge in "
            "their order, and lie flat. A fisheye lens cannot be used."
        )
    return plane.model_copy(update={"error_mm": round(error_mm, 2)})


def _fitted(camera: str, rgb: Image, table_m: Floats, pixels: Floats) -> TablePlane:
    height, width = rgb.shape[:2]
    usual_px, longest_px, shortest_px = (
        width / 2 / tan(radians(fov_deg) / 2) for fov_deg in (_USUAL_FOV_DEG, *_FOV_RANGE_DEG)
    )
    points = np.column_stack([table_m, np.zeros(len(table_m))]).astype(np.float32)
    for flags in (_ONE_VIEW, _ONE_VIEW | cv2.CALIB_FIX_FOCAL_LENGTH):
        _, matrix, bend, rotations, translations, doubts, *_ = cv2.calibrateCameraExtended(
            [points],
            [pixels.astype(np.float32)],
            (width, height),
            _camera_matrix(usual_px, width, height),
            np.zeros(5),
            flags=flags,
        )
        focal_px = float(matrix[0, 0])
        if shortest_px < focal_px < longest_px and doubts[:2].max() < _MOST_FOCAL_DOUBT * focal_px:
            break
    (near, right), (far, left) = table_m.min(axis=0), table_m.max(axis=0)
    return TablePlane(
        camera=camera,
        width=width,
        height=height,
        focal_px=focal_px,
        distortion=float(bend.ravel()[0]),
        rotation_rad=_vector(rotations[0]),
        translation_m=_vector(translations[0]),
        area_m=tuple(
            np.round(np.array([near, far, right, left]) + _BEYOND_MARKERS_M * np.array([-1, 1] * 2), 3)
        ),
        markers=len(table_m) // 4,
        error_mm=0.0,
    )


def _vector(column: ArrayLike) -> Vector:
    x, y, z = np.ravel(column).tolist()
    return x, y, z


def _camera_matrix(focal_px: float, width: int, height: int) -> Floats:
    return np.array([[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]])
