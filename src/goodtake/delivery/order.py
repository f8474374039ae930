"""The options of an export: which campaigns, episodes, cameras and format a delivery is to have."""

from enum import StrEnum

from pydantic import Field

from goodtake.datasets.formats.table import DEFAULT_FORMAT, FORMATS
from goodtake.datasets.reshaping.options import Reshaping


class Split(StrEnum):
    """The parts of a delivery. Each is a complete dataset of its own."""

    TRAIN = "train"
    VALIDATION = "validation"
    HELD_OUT = "held-out"
    FAILED = "failed"


class DeliveryOrder(Reshaping):
    """The options of `goodtake export`, its edits among them. They are stored in the delivery's manifest.

    A field that is not passed may be filled in from the customer's last delivery. See `delivery.choices`.
    """

    campaigns: tuple[str, ...]
    format: str = DEFAULT_FORMAT
    customer: str | None = None
    """Who gets the delivery. None means the customer that the campaign files name."""
    top_up: bool = False
    """Whether to leave out the episodes that this customer already has."""
    cells: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """A filter on scenes: an episode's cell must have one of these values on each of these axes."""
    episodes: tuple[str, ...] = ()
    """The values of `--episodes`."""
    min_score: float | None = None
    trim_idle: bool = False
    """Whether to cut the idle start and end that gate 1 found. A lead's trim is always used instead."""
    validation_share: float = 0.0
    simulated_per_real: float | None = None
    licence: str | None = None
    afresh: bool = False
    """Whether to ignore the choices of the customer's last delivery."""
    as_before: bool = False
    """Whether to take those choices even where they would not be taken unasked."""

    @property
    def lerobot_version(self) -> str | None:
        """The version of LeRobot's layout that the chosen format has; None for any other layout."""
        return FORMATS[self.format].lerobot_version if self.format in FORMATS else None
