"""Measures one picture of the table: the things that lie on it, and how the table looks.

A reading knows neither the cell nor other takes, so it can be kept, and compared again later.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import dist, sqrt

import cv2
import numpy as np

from goodtake.episodes.video import Image
from goodtake.tabletop.footprint import footprint, rectangle
from goodtake.tabletop.foreground import Mask, foreground, outlines
from goodtake.tabletop.plane import TablePlane
from goodtake.tabletop.top_view import PIXEL_M, TopView, top_view

_MOST_THINGS = 24
_LONGEST_M = 0.45
"""Anything longer is an arm, a person or the edge of the table."""
_FLAT_PATTERN = 0.02
_LIT_QUANTILE = 0.8
"""The table's colour is that of this quantile of its brightness, so that shadows may cover most of it."""
_TEXTURE_SCALES_PX = (1, 3)
_FLAT_TEXTURE = 0.004
"""Added to the table's contrast, so that a plain table's noise does not count as a change."""


@dataclass(frozen=True)
class SeenThing:
    """Something that lies on the table: an object, a prop or a part of an arm."""

    x_m: float
    y_m: float
    length_m: float
    width_m: float
    height_m: float
    """A guess from its outline."""
    yaw_rad: float
    """The direction of its long side, from 0 to pi."""
    squareness: float
    """The share of its rectangle that it fills: 0.79 for a circle, and 1 for a box."""
    colour: list[float]
    """Its usual colour, as `TopView.colour`."""
    pattern: float
    """The logarithm of its fine contrast, which print or spots raise."""
    is_cut: bool
    """True if it reaches the edge of what can be seen, as an arm does."""

    def prominence(self, table_colour: Sequence[float]) -> float:
        """Return how much it stands out, by size and colour. Reflections and bits of shadow hardly do."""
        contrast = dist(self.colour[1:], table_colour[1:]) + abs(self.colour[0] - table_colour[0]) / 3
        return contrast * sqrt(self.length_m * self.width_m)


@dataclass(frozen=True)
class TableReading:
    """What one picture shows of the table."""

    things: list[SeenThing]
    colour: list[float]
    """The table's usual colour, as `TopView.colour`."""
    texture: list[float]
    """The logarithm of the table's contrast, along x and along y at two scales."""
    area_m: list[float]
    """The part of the table that was measured, as `TablePlane.area_m`."""
    camera_moved: bool | None = False
    """Whether the camera had moved since it was calibrated. None if that could not be told."""


def read_table(rgb: Image, plane: TablePlane, camera_moved: bool | None = False) -> TableReading:
    """Measure a picture from the plane's camera."""
    view = top_view(rgb, plane)
    mask = foreground(view)
    inside = cv2.erode(view.is_seen.astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=0)
    things = [_thing(view, outline, inside.astype(np.uint8)) for outline in outlines(view, mask)]
    bare = (inside > 0) & (cv2.dilate(mask, np.ones((9, 9), np.uint8)) == 0)
    bare = bare if bare.any() else view.is_seen
    texture = []
    for scale_px in _TEXTURE_SCALES_PX:
        smooth = cv2.GaussianBlur(view.colour[..., 0], (0, 0), scale_px)
        for axis in (0, 1):
            contrast = np.quantile(abs(np.gradient(smooth, axis=axis))[bare][::3], 0.5) * scale_px
            texture.append(round(float(np.log(contrast + _FLAT_TEXTURE)), 3))
    colours = view.colour[bare][::3]
    lit = colours[colours[:, 0] >= np.quantile(colours[:, 0], 2 * _LIT_QUANTILE - 1)]
    colour = np.median(lit, axis=0).astype(float).round(3).tolist()
    things = [each for each in things if each.length_m < _LONGEST_M]
    things.sort(key=lambda each: -each.prominence(colour))
    return TableReading(things[:_MOST_THINGS], colour, texture, list(plane.area_m), camera_moved)


def _thing(view: TopView, outline: Mask, inside: Mask) -> SeenThing:
    contour = cv2.findContours(outline, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0]
    base, height_m = footprint(view.to_table(contour.astype(float)), view.plane.eye_m)
    length_m, width_m, yaw_rad = rectangle(base)
    moments = cv2.moments((1000 * base).astype(np.float32))
    area_mm2 = max(moments["m00"], 1.0)
    core = cv2.erode(outline, np.ones((5, 5), np.uint8))
    colours = view.colour[(core if core.any() else outline) > 0]
    colour = np.median(colours, axis=0)
    inner = cv2.erode(outline, np.ones((7, 7), np.uint8))
    left, top, width, height = cv2.boundingRect(outline)
    box = np.s_[top : top + height, left : left + width]
    brightness, is_inner = view.colour[box][..., 0], (inner if inner.any() else outline)[box] > 0
    fine = (brightness - np.asarray(cv2.medianBlur(brightness, 5), np.float32))[is_inner]
    return SeenThing(
        x_m=round(moments["m10"] / area_mm2 / 1000, 4),
        y_m=round(moments["m01"] / area_mm2 / 1000, 4),
        length_m=round(max(length_m, PIXEL_M), 4),
        width_m=round(max(width_m, PIXEL_M), 4),
        height_m=round(height_m, 3),
        yaw_rad=round(yaw_rad, 3),
        squareness=round(area_mm2 / max(1e6 * length_m * width_m, 1.0), 3),
        colour=colour.astype(float).round(3).tolist(),
        pattern=round(float(np.log(np.sqrt(np.mean(fine**2)) + _FLAT_PATTERN)), 2),
        is_cut=bool((outline > inside).any()),
    )
