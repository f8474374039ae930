"""Compares each camera's picture with its reference view, to find cameras that were moved or swapped."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from goodtake.base.atomic_writes import write_atomically
from goodtake.episodes.video import Image

_SIZE = (480, 360)
_MIN_MATCHES = 15
"""The fewest matching corners that show two pictures to be of one scene."""
_MOVED_SHARE = 0.02
"""The shift, as a share of the picture's width, beyond which a camera has moved."""
_SWAPPED_MATCH_RATIO = 3
"""How many times as many corners another camera's view must match for the two to count as swapped."""
_MAX_CORNERS, _CORNER_CONTRAST = 800, 10
"""ORB's settings. Its threshold in grey levels is low, since a bare table has only faint corners."""
_LOWE_RATIO = 0.8
"""A match counts only if it is this much nearer than the second best."""
_RANSAC_TOLERANCE_PX = 3
_MIN_ZOOM, _MAX_ZOOM = 0.5, 2
"""A fitted zoom outside this range comes from false matches, not from a camera that was nudged."""
_MIN_CORRELATION = 0.85
"""The correlation of thumbnails at which two pictures with too few corners count as the same view."""


@dataclass(frozen=True)
class ViewComparison:
    """How a camera's picture compares with the reference views."""

    outcome: Literal["same", "moved", "swapped", "unlike"]
    shift: float = 0.0
    """How far the view has moved, as a share of the picture's width."""
    other: str = ""
    """The camera whose view it has, if they are swapped."""


@dataclass(frozen=True)
class _ViewFeatures:
    """A picture's ORB corners and its normalised thumbnail."""

    points: Any
    descriptors: Any
    thumbnail: Any


def save_view(path: Path, rgb: Image) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())


def load_view(path: Path) -> Image | None:
    """Return a reference picture as RGB, or None if it is missing or unreadable."""
    bgr = cv2.imread(str(path)) if path.is_file() else None
    return None if bgr is None else np.ascontiguousarray(bgr[..., ::-1], dtype=np.uint8)


def compare_views(
    pictures: Mapping[str, Image], references: Mapping[str, Image]
) -> dict[str, ViewComparison]:
    """Compare the picture of each camera that has a reference view with all of those views.

    Corners are matched, so a change of light or of objects is not taken for a move.
    """
    stored = {name: _features_of(picture) for name, picture in references.items()}
    return {
        name: _compare(name, _features_of(picture), stored)
        for name, picture in pictures.items()
        if name in stored
    }


def _compare(name: str, features: _ViewFeatures, stored: Mapping[str, _ViewFeatures]) -> ViewComparison:
    found = {other: _match(features, reference) for other, reference in stored.items()}
    correlation = {
        other: float((features.thumbnail * reference.thumbnail).sum()) for other, reference in stored.items()
    }
    matches, shift = found[name]
    # A picture with too few corners is judged by its broad look.
    in_place = [
        other
        for other, (count, moved) in found.items()
        if (moved <= _MOVED_SHARE if count >= _MIN_MATCHES else correlation[other] >= _MIN_CORRELATION)
    ]
    # Both wrist cameras see like fingers in place, so another's view wins only if it fits clearly better.
    for other in sorted(found.keys() - {name}, key=lambda other: (-found[other][0], -correlation[other])):
        count = found[other][0]
        if count >= max(_MIN_MATCHES, _SWAPPED_MATCH_RATIO * matches) or (
            other in in_place and name not in in_place
        ):
            return ViewComparison("swapped", other=other)
    if name in in_place:
        return ViewComparison("same")
    return ViewComparison("moved", shift) if matches >= _MIN_MATCHES else ViewComparison("unlike")


def _features_of(rgb: Image) -> _ViewFeatures:
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _SIZE, interpolation=cv2.INTER_AREA)
    stretched = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX)
    corners, descriptors = cv2.ORB.create(_MAX_CORNERS, fastThreshold=_CORNER_CONTRAST).detectAndCompute(
        stretched, None
    )
    thumbnail = cv2.resize(grey, (32, 24), interpolation=cv2.INTER_AREA).astype(float)
    thumbnail -= thumbnail.mean()
    points = np.array([corner.pt for corner in corners], np.float32)
    return _ViewFeatures(points, descriptors, thumbnail / (np.linalg.norm(thumbnail) or 1))


def _match(features: _ViewFeatures, reference: _ViewFeatures) -> tuple[int, float]:
    """Return how many corners agree on one shift, turn and zoom, and how far that moves the
    picture's edges.
    """
    if min(len(features.points), len(reference.points)) < _MIN_MATCHES:
        return 0, 0.0
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(features.descriptors, reference.descriptors, k=2)
    clear = [best for best, second in pairs if best.distance < _LOWE_RATIO * second.distance]
    if len(clear) < _MIN_MATCHES:
        return 0, 0.0
    here, there = features.points[[m.queryIdx for m in clear]], reference.points[[m.trainIdx for m in clear]]
    motion, agreeing = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=_RANSAC_TOLERANCE_PX)
    if motion is None or not _MIN_ZOOM < np.hypot(*motion[:, 0]) < _MAX_ZOOM:
        return 0, 0.0
    corners = np.array([(x, y, 1) for x in (0, _SIZE[0]) for y in (0, _SIZE[1])])
    return int(agreeing.sum()), float(
        np.linalg.norm(corners @ motion.T - corners[:, :2], axis=1).mean() / _SIZE[0]
    )
