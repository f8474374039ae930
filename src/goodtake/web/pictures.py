"""Makes the pictures that a browser can show of a camera: depth in false colour, and thumbnails."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import cv2
import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.episodes.episode import Episode
from goodtake.episodes.joint_names import is_camera_on_arm
from goodtake.episodes.video import Image, Video
from goodtake.qa.report.thumbnails import small_jpeg

_DEPTH_PERCENTILES = (1, 99)
_THUMBNAIL_AT_S = 0.3
"""Late enough for a camera's exposure to have settled, and too early for an arm to hide the scene."""


def cameras_in_order(episode: Episode) -> list[str]:
    """Return an episode's camera names: those that see the whole scene, those on an arm, then depth."""
    return sorted(episode.cameras, key=lambda name: (episode.cameras[name].is_depth, is_camera_on_arm(name)))


def colour_images(video: Video) -> Iterator[Image]:
    """Yield a camera's pictures as RGB. Depth runs from red, near, to blue, far; black is no reading."""
    images = video.images()
    if not video.is_depth:
        yield from images
    elif (first := next(images, None)) is not None:
        near_mm, far_mm = _depth_range_mm(first)
        for depth_mm in chain([first], images):
            nearness = np.interp(depth_mm, (near_mm, far_mm), (245, 20)).astype(np.uint8)
            yield cv2.applyColorMap(nearness, cv2.COLORMAP_TURBO)[..., ::-1] * (depth_mm > 0)[..., None]


def depth_legend(video: Video) -> str:
    """Say which distances the colours of a depth camera stand for."""
    with suppress(DamagedError, StopIteration):
        near_mm, far_mm = _depth_range_mm(next(video.images(0, 1)))
        return f"red {near_mm / 1000:.2f} m, blue {far_mm / 1000:.2f} m"
    return ""


def thumbnail_jpeg(episode: Episode) -> bytes | None:
    """Return a small picture of an episode's starting scene, or None if it has no colour picture."""
    names = [name for name, video in episode.cameras.items() if not video.is_depth]
    if not names:
        return None
    camera = min(names, key=is_camera_on_arm)
    return small_jpeg(
        episode, camera, min(round(_THUMBNAIL_AT_S * episode.fps), episode.rows - 1)
    ) or small_jpeg(episode, camera, 0)


def _depth_range_mm(depth_mm: Image) -> tuple[float, float]:
    """Return the range to colour. The first picture sets it, so that a colour keeps its meaning."""
    readings = depth_mm[depth_mm > 0]
    near_mm, far_mm = np.percentile(readings, _DEPTH_PERCENTILES) if readings.size else (200.0, 2000.0)
    return float(0.8 * near_mm), float(far_mm) + 1
