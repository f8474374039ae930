"""Computes feature vectors of how a camera's picture differs between an episode's start and its end.

Each is called a view, and is zero if nothing changed. Some keep where the change is, which suits a fixed
camera. Others keep only what changed into what, which suits a camera on a wrist or a goal that moves about.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import Image

type Vector = NDArray[np.float32]

CHANGED = "changed"
"""The view that maps how much of each part of the picture changed, from 0 to 1."""
BACKBONE_PREFIX = "backbone."
"""The names of the vectors that come from a backbone begin with this."""
_SIZE, _MAP_SIZE = (80, 60), (20, 15)
_UNSEEN_LAB, _PLAIN_LAB = 6.0, 18.0
"""A colour difference in CIELAB under the first is noise or a shadow's edge, and over the second a change."""
_SURROUNDINGS_PX, _STANDS_OUT_LAB = 15, 10.0
"""A thing has appeared where the picture stands out this much more from its surroundings than before."""
_GREY_CHROMA, _VIVID_CHROMA = 22.0, 38.0
_GREY_LEVELS = 7
"""Pixels are classed as one of these levels of lightness, or as vivid. Hue is left out, since campaigns vary
the object's colour on purpose."""
_TOUCHING_PX = 2.0
_LAB_TO_BYTES = np.array([2.55, 1, 1], np.float32), np.array([0, 128, 128], np.float32)


def pixel_views(start: Image, end: Image) -> dict[str, Vector]:
    """Return the views of the change between two RGB pictures that need no pretrained model."""
    before, after = _lab(start), _lab(end)
    difference = np.maximum(_beyond(before, after), _beyond(after, before))
    changed = ((difference - _UNSEEN_LAB) / (_PLAIN_LAB - _UNSEEN_LAB)).clip(0, 1)
    appeared = changed * np.tanh((_standing_out(after) - _standing_out(before)) / _STANDS_OUT_LAB).clip(0)
    was, now = _classes(before), _classes(after)
    return {
        CHANGED: _coarse(changed),
        "appeared": _coarse(appeared),
        "covered": np.sqrt((was * appeared[..., None]).sum(axis=(0, 1))),
        "turned_into": _pairs(was * changed[..., None], now),
        "touching": _pairs(now, _blurred(now, _TOUCHING_PX)) - _pairs(was, _blurred(was, _TOUCHING_PX)),
    }


def backbone_views(stages: Sequence[Vector]) -> dict[str, Vector]:
    """Return the views that a backbone adds, from its last stages' maps [start and end, height, width, n]."""
    *middle, last = stages
    views = {f"{BACKBONE_PREFIX}seen": last[1].max(axis=(0, 1)) - last[0].max(axis=(0, 1))}
    for number, (before, after) in enumerate(middle):
        gained, lost = (
            np.sqrt((step.clip(0) ** 2).sum(axis=(0, 1))) for step in (after - before, before - after)
        )
        views[f"{BACKBONE_PREFIX}gained_{number}"] = gained - lost
    return views


def thumbnail(picture: Image) -> Vector:
    """Return a picture's colours in CIELAB on a coarse grid, by which whole scenes are compared."""
    return np.asarray(cv2.resize(_lab(picture), _MAP_SIZE, interpolation=cv2.INTER_AREA).ravel().round())


def _lab(picture: Image) -> Vector:
    small = cv2.resize(picture, _SIZE, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2Lab))


def _beyond(picture: Vector, other: Vector) -> Vector:
    """Return how far each pixel lies outside the colours around it in `other`, so that a tremble is none."""
    around = np.ones((3, 3), np.uint8)
    outside = np.maximum(picture - cv2.dilate(other, around), cv2.erode(other, around) - picture)
    return np.asarray(np.linalg.norm(outside.clip(0), axis=2))


def _standing_out(picture: Vector) -> Vector:
    scale, offset = _LAB_TO_BYTES
    levels = (picture * scale + offset).astype(np.uint8)
    surroundings = cv2.medianBlur(levels, _SURROUNDINGS_PX)
    return np.asarray(np.linalg.norm(cv2.absdiff(levels, surroundings) / scale, axis=2))


def _classes(picture: Vector) -> Vector:
    """Return each pixel's shares [height, width, classes] in the levels of lightness, and in "vivid"."""
    chroma = np.hypot(picture[..., 1:2], picture[..., 2:])
    vivid = ((chroma - _GREY_CHROMA) / (_VIVID_CHROMA - _GREY_CHROMA)).clip(0, 1)
    level = picture[..., :1] / 100 * (_GREY_LEVELS - 1)
    greys = (1 - np.abs(level - np.arange(_GREY_LEVELS, dtype=np.float32))).clip(0)
    return np.concatenate([greys * (1 - vivid), vivid], axis=2)


def _pairs(first: Vector, second: Vector) -> Vector:
    """Return the root of how many pixels have each pair of classes. The root lets a small object count."""
    classes = first.shape[-1]
    return np.asarray(np.sqrt(first.reshape(-1, classes).T @ second.reshape(-1, classes)).ravel())


def _blurred(maps: Vector, sigma_px: float) -> Vector:
    return np.asarray(cv2.GaussianBlur(maps, (0, 0), sigma_px))


def _coarse(shares: Vector) -> Vector:
    return _blurred(np.asarray(cv2.resize(shares, _MAP_SIZE, interpolation=cv2.INTER_AREA)), 1.0).ravel()
