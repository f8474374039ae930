"""What one value of a column means: its quantity, unit, sign, zero and frame."""

from dataclasses import dataclass

from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.joint_names import Quantity, ReadFrom


@dataclass(frozen=True)
class ValueMeaning:
    """The meaning of one value in a row. A field is None where it is not known, or does not apply."""

    what: str
    """The value in words, such as `measured position`."""
    quantity: Quantity = Quantity.OTHER
    is_gripper: bool = False
    unit: str | None = None
    unit_read_from: ReadFrom | None = None
    positive: str | None = None
    """The direction in which the value grows."""
    zero: str | None = None
    frame: str | None = None
    action_kind: ActionKind | None = None
    """For a value of the actions: whether it is a target, a change or a velocity."""
