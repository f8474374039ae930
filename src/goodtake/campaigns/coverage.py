"""Adds a campaign's cells (scenes) up over all but two axes, which gives a grid that a page can show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from goodtake.campaigns.scheduling import is_stalled
from goodtake.catalog.campaigns import CellRow


@dataclass(frozen=True)
class CoverageSquare:
    """The totals of the cells that share one value on each of two axes."""

    planned: int
    accepted: int
    """The accepted takes that count toward the target, as the pending ones do."""
    pending: int
    stalled: bool
    held_out: bool
    """True if any of the cells is held out."""


def coverage_grid(
    cells: Sequence[CellRow], down: str, across: str | None
) -> dict[tuple[str, str | None], CoverageSquare]:
    """Return the totals by the cells' values on the two axes. A pair that no cell has is left out."""
    groups = defaultdict[tuple[str, str | None], list[CellRow]](list)
    for cell in cells:
        groups[cell.values[down], cell.values[across] if across else None].append(cell)
    return {
        pair: CoverageSquare(
            planned=sum(cell.quota for cell in group),
            accepted=sum(min(cell.accepted, cell.quota) for cell in group),
            pending=sum(min(cell.pending, max(cell.quota - cell.accepted, 0)) for cell in group),
            stalled=any(map(is_stalled, group)),
            held_out=any(cell.held_out for cell in group),
        )
        for pair, group in groups.items()
    }
