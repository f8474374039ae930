"""The protocol by which a shift or a batch of trials tells the live page what to show."""

from dataclasses import dataclass
from typing import Protocol

from goodtake.campaigns.campaign import Campaign
from goodtake.collect.status import StationStatus
from goodtake.rigs.cell import Cell
from goodtake.shifts.live.view import LiveWords
from goodtake.shifts.take_cycle import AnyCycle


@dataclass(frozen=True)
class WantedScene:
    """The scene that the table should show before the next take."""

    campaign: Campaign
    cell: Cell
    takes_done: int
    """A count that rises with each take, so that the cell's reference take and peers are read again."""
    is_randomised: bool = False
    """True if the simulator varies the light or the camera, so that the table's calibration does not hold."""
    earlier_trial_id: str | None = None
    """The episode of this cell's first trial, which is the reference if no demonstration is."""


class LiveSource(Protocol):
    """Gives the live page its text and its scene. Its methods are called on the page's own threads."""

    @property
    def cycle(self) -> AnyCycle: ...

    def words(self, status: StationStatus | None) -> LiveWords:
        """Return the page's text. `status` is None until the rig is open."""

    def wanted_scene(self) -> WantedScene | None:
        """Return the scene that is being set, or None at any other time."""
