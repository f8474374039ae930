"""Keeps a small colour picture of a scene, and tells where two of them show different things."""

import base64
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from goodtake.episodes.video import Image

_SIZE_PX = (64, 48)
"""A head camera then shows a 4 cm cube about four pixels wide."""
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 85, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_BLUR_SIGMA_PX = 0.7
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_OTHER_THING_LEVELS = 40
"""A colour this far from all that the other picture has near that place is of another thing."""
SMALLEST_THING_PX = 4

type Levels = NDArray[np.int16]


def encode_scene(picture: Image) -> str:
    """Return an RGB picture, shrunk, as text that a measurement can hold."""
    small = cv2.resize(picture, _SIZE_PX, interpolation=cv2.INTER_AREA)
    return base64.b64encode(cv2.imencode(".jpg", small[..., ::-1], _JPEG)[1].tobytes()).decode()


@dataclass(frozen=True)
class ScenePicture:
    """A small picture less its median colour, so that a camera's exposure matters little."""

    levels: Levels

    @classmethod
    def decoded(cls, text: str) -> "ScenePicture":
        picture = np.asarray(cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), cv2.IMREAD_COLOR))
        smooth = np.asarray(cv2.GaussianBlur(picture, (0, 0), _BLUR_SIGMA_PX), np.int16)
        return cls((smooth - np.median(smooth, axis=(0, 1)).round()).astype(np.int16))

    def difference(self, other: "ScenePicture") -> Levels:
        """Return each pixel's difference, in the colour that differs most."""
        return _largest_channel(np.abs(self.levels - other.levels))

    def other_things_px(self, other: "ScenePicture") -> int:
        """Count the pixels that show another thing. An edge that has shifted by a pixel does not count."""
        beyond = np.maximum(self._beyond(other), other._beyond(self))
        return int(np.count_nonzero(_largest_channel(beyond) > _OTHER_THING_LEVELS))

    def nearest_colours(self, other: "ScenePicture", chosen: NDArray[np.bool_], within_px: int) -> Levels:
        """Return for each chosen pixel how near the other picture comes to its colour, around that place."""
        padded = np.pad(other.levels, ((within_px,) * 2, (within_px,) * 2, (0, 0)), mode="edge")
        around = sliding_window_view(padded, (2 * within_px + 1, 2 * within_px + 1, 3))[:, :, 0][chosen]
        return np.asarray(
            _largest_channel(np.abs(around - self.levels[chosen][:, None, None])).min(axis=(1, 2))
        )

    @cached_property
    def _nearby_range(self) -> tuple[Levels, Levels]:
        return np.asarray(cv2.erode(self.levels, _NEIGHBOURS)), np.asarray(
            cv2.dilate(self.levels, _NEIGHBOURS)
        )

    def _beyond(self, other: "ScenePicture") -> Levels:
        lowest, highest = other._nearby_range
        return np.asarray(np.maximum(self.levels - highest, lowest - self.levels))


def _largest_channel(levels: Levels) -> Levels:
    return np.asarray(
        np.maximum(np.maximum(levels[..., 0], levels[..., 1]), levels[..., 2])
    )  # Quicker than max.
