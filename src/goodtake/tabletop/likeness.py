"""Says how unlike two objects, or two tables, look. A distance above 1 means that they are not the same."""

import colorsys
import re
from collections.abc import Sequence
from math import dist, nan

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.tabletop.reading import SeenThing, TableReading
from goodtake.tabletop.top_view import rgb_of

_SIZE_STEP = 0.5
"""The change in the logarithm of an object's length or width that makes it another object."""
_PATTERN_STEP, _BRIGHTNESS_STEP, _HUE_STEP = 0.75, 0.7, 0.22
_OTHER_LIGHT_SLACK = 1.9
"""How much more an object's colour may differ under another light."""
_USUAL_SPREADS = np.array([0.15, 0.15, 0.2, 0.3, 0.08, 0.08, 0.05, 0.25])
"""How much each of one object's features varies from take to take."""
_IS_COLOUR = np.array([0, 0, 0, 1, 1, 1, 0, 0], bool)
_LOWEST_M = 0.02
_FAINT_HUE = 0.13
"""A thing this near the table's hue is told from it by brightness alone, so its outline is uncertain."""
_TABLE_COLOUR_STEPS = np.array([0.16, 0.07, 0.09])
_TEXTURE_STEP = 0.3
_NAMED_HUES_DEG = {
    "red": 0,
    "orange": 28,
    "yellow": 52,
    "green": 130,
    "teal": 180,
    "blue": 220,
    "purple": 290,
    "pink": 335,
}
_NAMED_HUE_SLACK_DEG = 45
"""Wide, since people name colours loosely and a lamp tints them."""
_LEAST_SATURATION = 0.3
_COLOURLESS = {"black", "white", "grey", "gray", "silver", "steel"}
_VIVID_SATURATION, _VIVID_LEVEL = 0.55, 60
"""No lamp tints a colourless object this much, and no camera's noise does if it is this bright."""


def is_faint(thing: SeenThing, reading: TableReading) -> bool:
    """True if a thing has the table's hue, so that it may as well be a shadow or a part of an arm."""
    return dist(thing.colour[1:], reading.colour[1:]) < _FAINT_HUE


def features_of(thing: SeenThing, reading: TableReading) -> list[float]:
    """Return the numbers by which objects are compared. Those of a faint one's shape are NaN."""
    if is_faint(thing, reading):
        return [nan, nan, nan, *thing.colour, nan, nan]
    length, width, height = np.log([thing.length_m, thing.width_m, max(thing.height_m, _LOWEST_M)]).tolist()
    return [length, width, thing.pattern, *thing.colour, thing.squareness, height]


def object_distances(first: Floats, second: Floats, same_light: Floats | bool = True) -> Floats:
    """Return the distances between objects' features [..., 8], which are broadcast against each other."""
    change, slack = np.nan_to_num(abs(first - second)), np.where(same_light, 1, _OTHER_LIGHT_SLACK)
    vividness = np.minimum(*(np.linalg.norm(each[..., 4:6], axis=-1) for each in (first, second)))
    return np.asarray(
        np.maximum.reduce(
            [
                change[..., :2].max(axis=-1) / _SIZE_STEP,
                change[..., 2] / _PATTERN_STEP,
                change[..., 3] / _BRIGHTNESS_STEP / slack,
                np.linalg.norm(change[..., 4:6], axis=-1) / (_HUE_STEP * (slack + vividness / 2)),
            ]
        )
    )


def fine_distances(first: Floats, second: Floats, same_light: Floats) -> Floats:
    """Return how far features [8] are from others [n, 8], in the usual spreads of one object.

    It weighs the shape too, which is too uncertain for a limit. It only says which object is nearer.
    """
    slack = np.where(_IS_COLOUR & ~same_light.astype(bool)[:, None], _OTHER_LIGHT_SLACK, 1)
    return np.asarray(
        np.linalg.norm(np.nan_to_num((first - second) / _USUAL_SPREADS / slack, nan=1), axis=-1)
    )


def table_features(reading: TableReading) -> list[float]:
    """Return the numbers by which tables are compared: three of colour, and then those of texture."""
    return [*(reading.colour / _TABLE_COLOUR_STEPS), *np.divide(reading.texture, _TEXTURE_STEP)]


def table_distances(first: Floats, second: Floats, texture_only: bool = False) -> Floats:
    """Return the distances between tables' features. A change of light leaves the texture as it was."""
    return np.asarray(abs(first - second)[..., 3 * texture_only :].max(axis=-1))


def has_named_colour(name: str, colour: Sequence[float]) -> bool | None:
    """Return whether a colour is the one in a name such as "red cube". None if that cannot be told."""
    words = set(re.findall("[a-z]+", name.lower()))
    named = [_NAMED_HUES_DEG[word] for word in words & _NAMED_HUES_DEG.keys()]
    hue, saturation, level = colorsys.rgb_to_hsv(*(rgb_of(np.array(colour)) + 1e-6))
    if words & _COLOURLESS:
        return False if not named and saturation > _VIVID_SATURATION and level > _VIVID_LEVEL else None
    if len(named) != 1 or saturation < _LEAST_SATURATION:
        return None
    return bool(abs((360 * hue - named[0] + 180) % 360 - 180) < _NAMED_HUE_SLACK_DEG)
