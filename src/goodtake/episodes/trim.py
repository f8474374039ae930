"""The part of an episode that is kept when it is delivered or converted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trim:
    """The span of an episode that is kept. Its times count rows: row i is at i / fps."""

    start_s: float
    end_s: float
