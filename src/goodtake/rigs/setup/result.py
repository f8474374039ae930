"""The result of one of the tests that `rig check` runs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RigCheckResult:
    """What `rig check` found in one part of a rig, and what to do about it."""

    subject: str
    """`arms`, `guards`, `camera NAME`, `sensor NAME`, `calibration`, `table`, `disk` or `pedals`."""
    status: Literal["ok", "warn", "fail"]
    """How serious it is. Only `fail` keeps a rig from recording."""
    message: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.message} {self.advice}".strip()
