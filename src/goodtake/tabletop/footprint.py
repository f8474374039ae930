"""Works out where an object stands from its outline, which its height smears away from the camera."""

import cv2
import numpy as np

from goodtake.robots.kinematics import Floats

_TALLEST_M = 0.13
"""An outline that only a taller object could explain is taken for a long object that lies flat,
unless it widens away from the camera."""
_LEAST_WIDENING = 1.35
"""How much wider than its foot the top of a tall object looks, being nearer to the camera."""
_LEAST_HEIGHT_SHARE = 0.6
"""An object is taken to be at least this high for its width."""
_HEIGHTS = 14
_SQUAT_RATIO = 2.0
"""An outline that is longer than this for its width is of a standing object only if it points at the
camera."""
_POINTS_AT_CAMERA = 0.94
"""The cosine of 20 degrees."""


def footprint(outline_m: Floats, eye_m: Floats) -> tuple[Floats, float]:
    """Return the convex base [n, 2] of an object, and its guessed height, from its outline on the table.

    The outline of an upright prism is its base, swept away from the point under the camera. One picture does
    not give the height, so it takes the one that leaves the base as deep as it is wide.
    """
    hull = np.asarray(cv2.convexHull(outline_m.astype(np.float32))[:, 0], dtype=float)
    away = hull.mean(axis=0) - eye_m[:2]
    away /= max(float(np.linalg.norm(away)), 1e-6)
    length_m, width_m, yaw_rad = rectangle(hull)
    tallest_m = min(_TALLEST_M, eye_m[2] / 2)
    least_m = min(_LEAST_HEIGHT_SHARE * width_m, tallest_m)
    along = abs(away @ (np.cos(yaw_rad), np.sin(yaw_rad)))
    if length_m < _SQUAT_RATIO * width_m or along > _POINTS_AT_CAMERA:
        for height_m in np.linspace(least_m, tallest_m, _HEIGHTS).tolist():
            if (base := _base(hull, eye_m, height_m)) is None:
                break
            if np.ptp(base @ away) <= np.ptp(base @ (away[1], -away[0])):
                return base, height_m
        if along > _POINTS_AT_CAMERA and (tall := _foot_of_a_tall_object(hull, eye_m, away)):
            return tall
    for height_m in (min(width_m, tallest_m), least_m / 2):
        if (base := _base(hull, eye_m, height_m)) is not None and rectangle(base)[1] > height_m / 2:
            return base, height_m
    return hull, 0.0


def rectangle(points_m: Floats) -> tuple[float, float, float]:
    """Return the length, the width and the long side's yaw of the smallest rectangle around points."""
    _, (first, second), angle_deg = cv2.minAreaRect(points_m.astype(np.float32) * 1000)
    yaw_rad = float(np.radians(angle_deg + 90 * (second > first)) % np.pi)
    return max(first, second) / 1000, min(first, second) / 1000, yaw_rad


def _foot_of_a_tall_object(hull: Floats, eye_m: Floats, away: Floats) -> tuple[Floats, float] | None:
    """Return a round base at the near end of an outline, and a height, if the outline widens enough.

    The far end plays no part in the base, so the object's top may be out of view.
    """
    across = np.array([away[1], -away[0]])
    edge = (
        hull[:, None] + np.linspace(0, 1, 30)[:, None] * (np.roll(hull, -1, axis=0) - hull)[:, None]
    ).reshape(-1, 2)
    along_m, aside_m = (edge - eye_m[:2]) @ away, (edge - eye_m[:2]) @ across
    near_m, widest_m = along_m.min(), np.ptp(aside_m)
    foot_m = aside_m[along_m < near_m + widest_m / 3]
    top_m = aside_m[along_m > along_m.max() - widest_m / 3]
    if near_m <= 0 or np.ptp(top_m) < _LEAST_WIDENING * (width_m := np.ptp(foot_m)):
        return None
    centre_m = eye_m[:2] + away * (near_m + width_m / 2) + across * (foot_m.min() + width_m / 2)
    turns_rad = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    base = centre_m + width_m / 2 * np.column_stack([np.cos(turns_rad), np.sin(turns_rad)])
    return base, float(eye_m[2] * max(1 - (near_m + width_m) / along_m.max(), 0))


def _base(hull: Floats, eye_m: Floats, height_m: float) -> Floats | None:
    """Return the points of an outline above which the top, at this height, is inside the outline too."""
    lowered = eye_m[:2] + (hull - eye_m[:2]) * (1 - height_m / eye_m[2])
    hull_mm, lowered_mm = ((1000 * each).astype(np.float32) for each in (hull, lowered))
    area_mm2, base = cv2.intersectConvexConvex(hull_mm, lowered_mm)
    return np.asarray(base[:, 0] / 1000, dtype=float) if area_mm2 > 1 and len(base) > 2 else None
