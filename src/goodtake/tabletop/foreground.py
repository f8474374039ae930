"""Separates what lies on the table from the table, in one picture and without a picture of it empty.

The table's colours are those that occur all over it, and the same colours in shadow. That holds for any
background, a patterned one too, from its first take on. A thing of the table's own hue is found if it is
darker than a shadow makes its surroundings.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.tabletop.top_view import PIXEL_M, TopView

type Mask = NDArray[np.uint8]

_BIN = np.array([0.08, 0.035, 0.035], np.float32)
"""The steps in which brightness and the two hues are told apart."""
_LOWEST = np.array([2.2, -2.1, -2.1], np.float32)
_BINS = (44, 120, 120)
_TILE_PX = round(0.06 / PIXEL_M)
_WIDESPREAD_SHARE = 0.22
"""A colour in this share of the table's tiles is the table's. The arms, or a bowl, reach about a tenth."""
_SHADOW_BINS = 8
"""A shadow darkens by up to this many steps, which is to about half."""
_SURROUNDINGS_PX = round(0.11 / PIXEL_M) | 1
_DARKER_THAN_SHADOW, _AS_DARK_AS_SHADOW = 0.62, 0.42
"""How far the log brightness of a dark thing's darkest and lightest parts is below its surroundings'."""
_SPECK_PX, _GAP_PX = 4, 5
_LEAST_AREA_PX = round(0.0003 / PIXEL_M**2)
"""Anything under 3 square centimetres is taken for a mark on the table."""
_WIDEST_SINGLE_M = 0.075
"""Anything wider may be several things that touch, and is also split by colour."""
_SAME_HUE = 0.3
"""The distance in hue within which the pixels of one part lie."""
_VIVID_HUE = 0.6
"""A colour this far from the table's hue is no reflection or shadow on it."""
_SAME_VIVID_COSINE = 0.85
"""Vivid colours are one if they differ from the table's in one direction. Shade changes how far."""
_MOST_PARTS = 5


def foreground(view: TopView) -> Mask:
    """Return 1 where the view shows something other than the table."""
    steps = np.clip(((view.colour - _LOWEST) / _BIN).astype(np.int32), 0, np.array(_BINS, np.int32) - 1)
    bins = np.ravel_multi_index(tuple(np.moveaxis(steps, -1, 0)), _BINS)
    rows, columns = np.indices(bins.shape) // _TILE_PX
    tiles = (rows * (columns.max() + 1) + columns)[view.is_seen]
    size = int(np.prod(_BINS))
    spread = np.bincount(np.unique(tiles * size + bins[view.is_seen]) % size, minlength=size)
    least = min(_WIDESPREAD_SHARE * view.is_seen.sum() / _TILE_PX**2, spread.max() / 2)
    common = (spread >= least).reshape(_BINS)
    table = np.zeros(_BINS, np.uint8)
    for level in np.flatnonzero(common.any(axis=(1, 2))):
        hues = cv2.dilate(common[level].astype(np.uint8), _disc(5))
        table[max(level - _SHADOW_BINS, 0) : level + 2] |= hues.astype(np.uint8)
    differs = table.ravel()[bins] == 0
    return _cleaned(((differs | _dark_things(view, differs)) & view.is_seen).astype(np.uint8))


def _dark_things(view: TopView, differs: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return where something of the table's own hue is darker than a shadow, with its lighter faces."""
    darkness = _surroundings(view) - view.colour[..., 0]
    is_certain = cv2.erode(((darkness > _DARKER_THAN_SHADOW) & ~differs).astype(np.uint8), _disc(3)) > 0
    _, regions = cv2.connectedComponents((darkness > _AS_DARK_AS_SHADOW).astype(np.uint8))
    return np.isin(regions, np.unique(regions[is_certain]))


def _surroundings(view: TopView) -> NDArray[np.float32]:
    """Return the median log brightness around each pixel, which follows shadows but not small things."""
    levels = 44  # To a unit, so that the brightest fits into a byte.
    median = cv2.medianBlur((view.colour[..., 0] * levels).astype(np.uint8), _SURROUNDINGS_PX)
    return np.asarray(median / levels, dtype=np.float32)


def outlines(view: TopView, mask: Mask) -> Iterator[Mask]:
    """Yield a mask of each thing in the foreground, and of each part of one colour of those that are wide."""
    table = view.colour[view.is_seen & (mask == 0)][::7, 1:]
    hues = view.colour[..., 1:] - (np.median(table, axis=0) if len(table) else 0)
    for whole in _components(mask):
        yield whole
        if min(cv2.minAreaRect(cv2.findNonZero(whole))[1]) * PIXEL_M < _WIDEST_SINGLE_M:
            continue
        left = whole.astype(bool)
        for _ in range(_MOST_PARTS):
            if left.sum() < _LEAST_AREA_PX:
                break
            alike = left.copy()
            alike[left] = _of_one_colour(hues[left])
            left &= ~alike
            for part in _components(_cleaned(alike.astype(np.uint8))):
                if 10 * int(part.sum()) < 9 * int(whole.sum()):
                    yield part


def _of_one_colour(hues: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which of these hues [n, 2], less the table's, are the commonest. Vivid ones go first."""
    strengths = np.linalg.norm(hues, axis=1)
    is_vivid = strengths > _VIVID_HUE
    if is_vivid.sum() < _LEAST_AREA_PX:
        return np.asarray(np.linalg.norm(hues - _commonest(hues), axis=1) < _SAME_HUE)
    directions = hues / np.maximum(strengths, 1e-6)[:, None]
    is_alike = is_vivid & (directions @ _commonest(directions[is_vivid]) > _SAME_VIVID_COSINE)
    return np.asarray(is_alike & (strengths > np.median(strengths[is_alike]) / 2))


def _commonest(hues: NDArray[np.float32]) -> NDArray[np.float32]:
    coarse = np.round(hues / (_SAME_HUE / 2)).astype(int) @ (1000, 1)
    values, counts = np.unique(coarse, return_counts=True)
    return np.asarray(hues[coarse == values[counts.argmax()]].mean(axis=0))


def _components(mask: Mask) -> Iterator[Mask]:
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(contour) >= _LEAST_AREA_PX:
            filled = np.zeros_like(mask)
            cv2.drawContours(filled, [contour], 0, 1, cv2.FILLED)
            yield filled


def _cleaned(mask: Mask) -> Mask:
    """Drop thin lines, join the pieces of a patterned object, and drop specks."""
    cleaned = cv2.morphologyEx(mask, cv2.MORPH_OPEN, _disc(3))
    cleaned = cv2.morphologyEx(cleaned, cv2.MORPH_CLOSE, _disc(_GAP_PX))
    return np.asarray(cv2.morphologyEx(cleaned, cv2.MORPH_OPEN, _disc(_SPECK_PX + 1)), dtype=np.uint8)


def _disc(width_px: int) -> Mask:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width_px, width_px)), dtype=np.uint8)
