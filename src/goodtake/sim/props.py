"""The simulated objects on the table, such as the bowl and the peg, each made of boxes, cylinders
or spheres.
"""

from dataclasses import dataclass, replace
from math import cos, pi, sin, tan
from typing import Literal

import numpy as np

from goodtake.robots.kinematics import Vector
from goodtake.sim import solids
from goodtake.sim.appearance import colour_of, lookup_by_word, rng_for_name
from goodtake.sim.solids import Colour, VisualPart

type Form = Literal["box", "cylinder", "sphere"]

BOWL_RADIUS_M = 0.08
BOWL_HEIGHT_M = 0.026
BATON_HALF_M = (0.085, 0.016, 0.018)
PEG_HALF_M = (0.013, 0.013, 0.05)
SOCKET_HEIGHT_M = 0.04
SOCKET_HANDLE_M = 0.085
"""The distance from the socket's hole to where it is held, backwards along its x axis."""
_HOLE_HALF_M = 0.015

_ITEMS: dict[str, tuple[Form, Vector]] = {
    **dict.fromkeys(("cube", "block", "die", "dice"), ("box", (0.021, 0.021, 0.021))),
    **dict.fromkeys(("box", "brick", "sponge", "eraser"), ("box", (0.027, 0.019, 0.02))),
    **dict.fromkeys(
        ("can", "cylinder", "cup", "jar", "bottle", "spool"), ("cylinder", (0.021, 0.021, 0.026))
    ),
    **dict.fromkeys(("ball", "sphere", "apple", "lemon", "tomato"), ("sphere", (0.024, 0.024, 0.024))),
}


@dataclass(frozen=True)
class Shape:
    """One box, cylinder or sphere of a prop, in the prop's frame."""

    form: Form
    half_m: Vector
    colour: Colour
    centre_m: Vector = (0.0, 0.0, 0.0)
    yaw_rad: float = 0.0
    flat: bool = False
    bands: int = 1
    """The number of pieces that it is drawn in. Solids are sorted by their centres, which misleads for a long
    one.
    """


@dataclass(frozen=True)
class Prop:
    """An object in a scene: its shapes, its mass and where it starts."""

    name: str
    shapes: tuple[Shape, ...]
    height_m: float
    """The height of its origin above the table, at rest."""
    mass_kg: float | None = None
    """Its mass, or None for a prop that is fixed to the table."""
    position_m: tuple[float, float] = (0.0, 0.0)
    yaw_rad: float = 0.0
    label: str = ""
    """What a person calls it, such as `red cube`."""

    def at(self, position_m: tuple[float, float], yaw_rad: float = 0.0) -> "Prop":
        return replace(self, position_m=position_m, yaw_rad=yaw_rad)

    def parts(self) -> list[VisualPart]:
        parts = [part for shape in self.shapes for part in self._drawn(shape)]
        if len(parts) == 1 and self.shapes[0].form == "box":
            shape = self.shapes[0]
            ink = (40, 42, 48) if sum(shape.colour) > 480 else (236, 234, 226)
            parts.append(VisualPart(self.name, solids.spots(shape.half_m, 0.0036), ink, marking=True))
        return parts

    def _drawn(self, shape: Shape) -> list[VisualPart]:
        along = np.eye(3)[np.argmax(shape.half_m)]
        x, y, z = (np.array(shape.half_m) * (1 - along + along / shape.bands)).tolist()
        if shape.form == "box":
            solid = solids.box((x, y, z), 0.003 if len(self.shapes) == shape.bands == 1 else 0.0)
        else:
            solid = solids.sphere(x) if shape.form == "sphere" else solids.cylinder(x, z)
        turn, parts = solids.about_z(shape.yaw_rad), []
        for band in range(shape.bands):
            offset = turn @ along * max(shape.half_m) * ((2 * band + 1) / shape.bands - 1)
            red, green, blue = np.array(shape.colour) * (0.8 if band % 2 else 1.0)
            parts.append(
                VisualPart(
                    self.name, solid.moved(offset + shape.centre_m, turn), (red, green, blue), shape.flat
                )
            )
        return parts


def item(name: str, look: str) -> Prop:
    """Build a small object that one hand picks up, shaped and coloured after the words of `look`."""
    kinds = sorted(set(_ITEMS.values()))
    form, half = lookup_by_word(look, _ITEMS) or kinds[rng_for_name(look).integers(len(kinds))]
    return Prop(
        name,
        (Shape(form, half, colour_of(look), bands=3 if form == "cylinder" else 1),),
        half[2],
        0.06,
        label=look,
    )


def baton(name: str, look: str) -> Prop:
    return Prop(
        name, (Shape("box", BATON_HALF_M, colour_of(look), bands=5),), BATON_HALF_M[2], 0.06, label=look
    )


def peg(name: str, look: str) -> Prop:
    return Prop(name, (Shape("box", PEG_HALF_M, colour_of(look), bands=5),), PEG_HALF_M[2], 0.06, label=look)


def bowl(name: str) -> Prop:
    sides, wall, half_height = 14, 0.003, BOWL_HEIGHT_M / 2
    shapes = [
        Shape("cylinder", (BOWL_RADIUS_M, BOWL_RADIUS_M, 0.001), (214, 216, 220), (0, 0, 0.001), flat=True)
    ]
    half = (wall, (BOWL_RADIUS_M + wall) * tan(pi / sides), half_height)
    for turn in np.linspace(0, 2 * pi, sides, endpoint=False).tolist():
        centre = (BOWL_RADIUS_M * cos(turn), BOWL_RADIUS_M * sin(turn), half_height)
        shapes.append(Shape("box", half, (70, 110, 160), centre, turn))
    return Prop(name, tuple(shapes), 0.0, label="bowl")


MAT_HALF_M = (0.115, 0.07, 0.0005)


def mat(name: str) -> Prop:
    x, y, z = MAT_HALF_M
    border = Shape("box", MAT_HALF_M, (236, 236, 230), flat=True)
    return Prop(
        name, (border, Shape("box", (x - 0.006, y - 0.006, z), (56, 62, 76), flat=True)), 0.0, label="mat"
    )


def socket(name: str) -> Prop:
    """Build a loose block with a square hole through it at its origin, and a handle."""
    wall, tall, colour = 0.006, SOCKET_HEIGHT_M / 2, (226, 224, 214)
    shapes = [
        Shape("box", (0.045, 0.017, tall), (96, 104, 120), (-0.045 - _HOLE_HALF_M - 2 * wall, 0, 0), bands=3)
    ]
    for quarter in range(4):
        x, y, _ = solids.about_z(quarter * pi / 2) @ (_HOLE_HALF_M + wall, wall, 0)
        shapes.append(Shape("box", (wall, _HOLE_HALF_M + wall, tall), colour, (x, y, 0), quarter * pi / 2))
    return Prop(name, tuple(shapes), tall, 0.15, label="socket")
