"""What the control loop and the screens know of a jog leader: its methods, its key commands and its state."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Protocol, runtime_checkable

from goodtake.robots.kinematics import Box, Floats


class KeyAction(StrEnum):
    """What one key press does. Directions are those of the rig's frame, as seen from behind the arms."""

    FORWARD = auto()
    BACK = auto()
    LEFT = auto()
    RIGHT = auto()
    UP = auto()
    DOWN = auto()
    TURN_LEFT = auto()
    TURN_RIGHT = auto()
    TILT_UP = auto()
    TILT_DOWN = auto()
    ROLL_LEFT = auto()
    ROLL_RIGHT = auto()
    GRIP = auto()
    """Open the gripper, or close it if it is open."""
    NEXT_ARM = auto()
    FINE = auto()
    """Change between coarse and fine steps."""


@dataclass(frozen=True)
class KeyCommand:
    """One key press, on its way to the keyboard leader in the control loop."""

    action: KeyAction


@dataclass(frozen=True)
class JogStatus:
    """The state of a keyboard, gamepad or VR leader, for the screen."""

    driving: tuple[int, ...]
    """The indices of the arms that it moves now: the chosen one, or those whose dead-man control is held."""
    is_fine: bool
    is_open: tuple[bool, ...]
    """For each arm, whether its gripper has been told to open fully."""
    travel_rad: float = 0.0
    """How far it has turned the arms' joints so far, summed over them all."""
    dropped_packets: int = 0
    """How many of a headset's packets were malformed, out of order, or from another sender."""


@runtime_checkable
class Jogging(Protocol):
    """The methods that a jog leader has beyond those of a `Leader`. `JogLeader` describes each."""

    @property
    def status(self) -> JogStatus: ...
    def track(self, command_rad: Floats, tool_box: Box | None, *, is_following: bool) -> None: ...
    def press(self, command: KeyCommand) -> None: ...
