"""Real pictures of a table with one yellow object: a guessed camera pose, and the object by a threshold."""

import os
from dataclasses import dataclass
from math import cos, radians, sin, tan
from pathlib import Path

import cv2
import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.datasets.formats.registry import open_dataset
from goodtake.tabletop.plane import TablePlane

_CUP_RADIUS_M = 0.03


@dataclass(frozen=True)
class Footage:
    """Some episodes of a data set, and the guessed pose of its camera."""

    variable: str
    folder: str
    first: int
    height_m: float
    tilt_deg: float
    is_standing: bool


G1_BOTTLE = Footage("GOODTAKE_TEST_DATA", "g1-bottle-v21", 0, 0.42, 42, True)


def first_pictures(footage):
    dataset = open_dataset(Path(os.environ[footage.variable]) / footage.folder)
    for index in dataset.indices[footage.first :]:
        try:
            [video] = dataset.episode(index).cameras.values()
            yield next(video.images(0, 1))
        except (GoodtakeError, StopIteration, ValueError):  # Its video is missing.
            continue


def guessed_plane(footage, picture):
    """A camera with a field of view of 69 degrees, over the origin, that looks forward and down."""
    (height, width), tilt = picture.shape[:2], radians(footage.tilt_deg)
    rotation = np.array([[0, -1, 0], [-cos(tilt), 0, -sin(tilt)], [sin(tilt), 0, -cos(tilt)]])
    plane = TablePlane(
        camera="real",
        width=width,
        height=height,
        focal_px=width / 2 / tan(radians(69) / 2),
        distortion=0,
        rotation_rad=tuple(cv2.Rodrigues(rotation)[0].ravel()),
        translation_m=tuple(-rotation @ (0, 0, footage.height_m)),
        area_m=(0, 1, -1, 1),
        markers=0,
        error_mm=0,
    )
    (near, _), (far, left) = plane.to_table(np.array([[width / 2, height - 1.0], [0, 0.0]]))
    return plane.model_copy(update={"area_m": (near, min(far, near + 0.7), -min(left, 0.4), min(left, 0.4))})


def yellow_object(picture):
    """Return the mask of the largest yellow region with its holes filled, or None."""
    yellow = cv2.inRange(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV), (17, 130, 50), (38, 255, 255))
    yellow = cv2.morphologyEx(yellow, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
    contours = cv2.findContours(yellow, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not contours or cv2.contourArea(largest := max(contours, key=cv2.contourArea)) < 1000:
        return None
    return cv2.drawContours(np.zeros_like(yellow), [largest], 0, 1, cv2.FILLED)


def mark_of(mask, plane, is_standing):
    points_m = plane.to_table(cv2.findNonZero(mask).reshape(-1, 2)[::7].astype(float))
    if not is_standing:
        return tuple(points_m.mean(axis=0))
    reach_m = np.linalg.norm(points_m, axis=1)
    foot_m = points_m[reach_m < reach_m.min() + 0.005].mean(axis=0)
    return tuple(foot_m * (1 + _CUP_RADIUS_M / np.linalg.norm(foot_m)))
