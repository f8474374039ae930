"""Says where the simulated hands and objects are, and how far each hand is from its next target.

A terminal's pictures are too coarse to drive by, so the screen shows this beside them. No gate sees it.
"""

from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING

import numpy as np

from goodtake.robots.kinematics import Floats, Vector
from goodtake.sim.scene import GOAL, OBJECT
from goodtake.sim.settings import TABLE_Z_M

if TYPE_CHECKING:
    from goodtake.sim.tasks import SimTask
    from goodtake.sim.world import PhysicsWorld

_PLACES_M = (0.012, -0.042)
"""How far beyond the goal's middle each object is put down. Side by side, the fingers would hit the first."""
_DROP_M = 0.008
"""An object is let go this far above the goal's floor, so that it is not pressed into it."""
_SQUARE_SHARE = 0.9
"""A box whose width is more than this share of its length can be grasped across either."""


@dataclass(frozen=True)
class SketchedProp:
    """One of the task's objects, or the place where they go."""

    label: str
    position_m: Vector
    is_goal: bool = False
    is_placed: bool = False


@dataclass(frozen=True)
class SketchedHand:
    """One hand and the way to its target: the next object, if that is its own, or the goal of a held one."""

    position_m: Vector
    holds: str | None = None
    target: str | None = None
    to_target_m: Vector = (0.0, 0.0, 0.0)
    """The displacement to the target, forward, left and up. It starts at a held object, if any."""
    turn_rad: float = 0.0
    """The turn to the left that squares the fingers with the target."""


@dataclass(frozen=True)
class TableSketch:
    """The hands and the task's objects at one moment, in the rig's frame."""

    hands: tuple[SketchedHand, ...]
    props: tuple[SketchedProp, ...] = ()

    @property
    def is_done(self) -> bool:
        """True if every object lies where it should, and no hand holds one."""
        items = [prop for prop in self.props if not prop.is_goal]
        return (
            bool(items)
            and all(item.is_placed for item in items)
            and not any(hand.holds for hand in self.hands)
        )


def sketch_of(world: "PhysicsWorld", task: "SimTask") -> TableSketch:
    """Return the sketch of a world. Before its scene is laid out, that has only the hands."""
    arms = range(len(world.robot.hands))
    if not world.scene.props:
        return TableSketch(tuple(SketchedHand(_vector(world.pinch(arm).position_m)) for arm in arms))
    props = [
        SketchedProp(
            world.scene.prop(name).label,
            _vector(world.pose(name).position_m),
            is_goal=name == GOAL,
            is_placed=name != GOAL and task.is_placed(world, name),
        )
        for name in (GOAL, *task.items)
    ]
    return TableSketch(tuple(_hand(world, task, arm) for arm in arms), tuple(props))


def _hand(world: "PhysicsWorld", task: "SimTask", arm: int) -> SketchedHand:
    pinch, scene = world.pinch(arm), world.scene
    here = _vector(pinch.position_m)
    if not task.is_pick_and_place:
        return SketchedHand(here)
    if held := next((name for name in task.items if arm in world.holders(name)), None):
        placed = sum(task.is_placed(world, name) for name in task.items if name != held)
        x_m, y_m, _ = world.pose(GOAL).position_m
        rest_m = np.array([x_m + _PLACES_M[placed], y_m, TABLE_Z_M + scene.prop(held).height_m + _DROP_M])
        way_m = _vector(rest_m - world.pose(held).position_m)
        if task.is_placed(world, held) and any(
            world.touches(held, name) for name in task.items if name != held
        ):
            way_m = (0.0, 0.0, 0.0)  # It rests on the first object, and can go no lower.
        return SketchedHand(here, scene.prop(held).label, scene.prop(GOAL).label, way_m)
    name = next((name for name in task.items if not task.is_placed(world, name)), None)
    if name is None or arm != (scene.near_arm if name == OBJECT else 1 - scene.near_arm):
        return SketchedHand(here)
    way_m = _vector(world.pose(name).position_m - pinch.position_m)
    shape, turn_rad = scene.prop(name).shapes[0], 0.0
    if shape.form == "box":
        period_rad = pi / 2 if shape.half_m[1] > _SQUARE_SHARE * shape.half_m[0] else pi
        turn_rad = (world.pose(name).yaw_rad - pinch.yaw_rad + period_rad / 2) % period_rad - period_rad / 2
    return SketchedHand(here, None, scene.prop(name).label, way_m, turn_rad)


def _vector(values: Floats) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
