"""Says how unlike two objects, or two tables, look. A distance above 1 means that they are not the same."""

import colorsys
import re
from collections.abc import Sequence

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.tabletop.reading import SeenThing, TableReading
from goodtake.tabletop.top_view import rgb_of

_SIZE_STEP = 0.4
"""The change in the logarithm of an object's length or width that makes it another object."""
_PATTERN_STEP, _BRIGHTNESS_STEP, _HUE_STEP = 0.3, 0.5, 0.25
_OTHER_LIGHT_SLACK = 2.5
"""How much more an object's colour may differ under another light."""
_TABLE_COLOUR_STEPS = np.array([0.16, 0.07, 0.09])
_TEXTURE_STEP = 0.3
_NAMED_HUES_DEG = {
    "red": 0,
    "orange": 28,
    "yellow": 52,
    "green": 130,
    "teal": 180,
    "blue": 220,
    "purple": 275,
    "pink": 335,
}
_NAMED_HUE_SLACK_DEG = 50
"""Wide, since people name colours loosely and a lamp tints them."""
_LEAST_SATURATION = 0.3


def features_of(thing: SeenThing) -> list[float]:
    """Return the numbers by which objects are compared."""
    return [np.log(thing.length_m), np.log(thing.width_m), thing.pattern, *thing.colour]


def object_distances(first: Floats, second: Floats, same_light: Floats | bool = True) -> Floats:
    """Return the distances between objects' features [..., 6], which are broadcast against each other."""
    change, slack = abs(first - second), np.where(same_light, 1, _OTHER_LIGHT_SLACK)
    vividness = np.minimum(*(np.linalg.norm(each[..., 4:], axis=-1) for each in (first, second)))
    return np.asarray(
        np.maximum.reduce(
            [
                change[..., :2].max(axis=-1) / _SIZE_STEP,
                change[..., 2] / _PATTERN_STEP,
                change[..., 3] / _BRIGHTNESS_STEP / slack,
                np.linalg.norm(change[..., 4:], axis=-1) / (_HUE_STEP * (slack + vividness / 2)),
            ]
        )
    )


def table_features(reading: TableReading) -> list[float]:
    """Return the numbers by which tables are compared: three of colour, and then those of texture."""
    return [*(reading.colour / _TABLE_COLOUR_STEPS), *np.divide(reading.texture, _TEXTURE_STEP)]


def table_distances(first: Floats, second: Floats, texture_only: bool = False) -> Floats:
    """Return the distances between tables' features. A change of light leaves the texture as it was."""
    return np.asarray(abs(first - second)[..., 3 * texture_only :].max(axis=-1))


def has_named_colour(name: str, colour: Sequence[float]) -> bool | None:
    """Return whether a colour is the one in a name such as "red cube". None if that cannot be told."""
    named = [_NAMED_HUES_DEG[word] for word in re.findall("[a-z]+", name.lower()) if word in _NAMED_HUES_DEG]
    hue, saturation, _ = colorsys.rgb_to_hsv(*(rgb_of(np.array(colour)) + 1e-6))
    if len(named) != 1 or saturation < _LEAST_SATURATION:
        return None
    return bool(abs((360 * hue - named[0] + 180) % 360 - 180) < _NAMED_HUE_SLACK_DEG)
