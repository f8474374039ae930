"""Tells a person who drives the simulated pick-and-place task what to do next, one move at a time."""

from dataclasses import dataclass
from math import degrees, hypot

from goodtake.rigs.leaders.jog.interface import KeyAction
from goodtake.sim.settings import TABLE_Z_M
from goodtake.sim.table_sketch import SketchedHand, TableSketch

_CLEAR_M = 0.065
"""The height above its target from which a hand, or what it holds, passes over everything on the table."""
_LOW_M = 0.045
"""The height above its target below which a gripper could hit it by moving sideways."""
_ON_TARGET_M, _NEAR_TARGET_M = 0.008, 0.016
"""How well a hand must be lined up before it goes down, and how far off it may be once it is down."""
_DOWN_M = 0.016
_SQUARE_DEG = 12.0
_ASIDE_M = 0.15
"""A hand that is this far from the centre line leaves the goal free for the other."""
_WITHDRAWN_M = 0.09
"""The height above the table at which open fingers clear what they have put down."""


@dataclass(frozen=True)
class DrivingHint:
    """One move that brings the task nearer to its end."""

    action: KeyAction | None
    """The key press that makes the move, or None if nothing is left to do."""
    words: str
    """The move, such as `forward 4 cm`."""
    purpose: str = ""


def next_hint(sketch: TableSketch, arm: int, is_open: bool) -> DrivingHint | None:
    """Return the next move for the arm that is being driven, or None if the task has no hints."""
    hand = sketch.hands[arm]
    if hand.target:
        return _towards_target(hand, is_open)
    others_target = next((other.target for other in sketch.hands if other.target), None)
    if not (sketch.is_done or others_target):
        return None
    if (rise_m := TABLE_Z_M + _WITHDRAWN_M - hand.position_m[2]) > _ON_TARGET_M:
        return _move(2, rise_m, "to clear the objects")
    if sketch.is_done:
        return DrivingHint(None, "The task is done.")
    side = 1 - 2 * arm
    if (outwards_m := _ASIDE_M - side * hand.position_m[1]) > _ON_TARGET_M:
        return _move(1, side * outwards_m, "to make room")
    return DrivingHint(KeyAction.NEXT_ARM, "change hands", f"to reach the {others_target}")


def _towards_target(hand: SketchedHand, is_open: bool) -> DrivingHint:
    forward_m, left_m, up_m = hand.to_target_m
    purpose, is_low = f"to the {hand.target}", -up_m < _LOW_M
    if hand.holds and is_open and hypot(forward_m, left_m) > _NEAR_TARGET_M:
        return DrivingHint(KeyAction.GRIP, "close the gripper", f"on the {hand.holds}")
    if not hand.holds and not is_open:
        return DrivingHint(KeyAction.GRIP, "open the gripper", f"for the {hand.target}")
    off_m, turn_deg = max(abs(forward_m), abs(left_m)), degrees(hand.turn_rad)
    if off_m > (_NEAR_TARGET_M if is_low else _ON_TARGET_M):
        if is_low:
            return _move(2, _CLEAR_M + up_m, "to clear the objects")
        return _move(1, left_m, purpose) if abs(left_m) > _ON_TARGET_M else _move(0, forward_m, purpose)
    if abs(turn_deg) > _SQUARE_DEG and not is_low:
        action, way = (KeyAction.TURN_LEFT, "left") if turn_deg > 0 else (KeyAction.TURN_RIGHT, "right")
        return DrivingHint(action, f"turn {way} {abs(turn_deg):.0f}°", f"to fit the {hand.target}")
    if -up_m > _DOWN_M:
        return _move(2, up_m, purpose)
    if hand.holds:
        return DrivingHint(KeyAction.GRIP, "open the gripper", f"to leave the {hand.holds}")
    return DrivingHint(KeyAction.GRIP, "close the gripper", f"on the {hand.target}")


def _move(axis: int, distance_m: float, purpose: str) -> DrivingHint:
    ways = (
        (KeyAction.FORWARD, KeyAction.BACK),
        (KeyAction.LEFT, KeyAction.RIGHT),
        (KeyAction.UP, KeyAction.DOWN),
    )
    action = ways[axis][distance_m < 0]
    return DrivingHint(action, f"{action} {max(round(abs(distance_m) * 100), 1)} cm", purpose)
