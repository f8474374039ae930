"""A campaign's coverage for a page: its cells over two axes, and where its objects were measured."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.campaign_file import POSITION
from goodtake.campaigns.scheduling import is_stalled
from goodtake.catalog.campaigns import CellRow, list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import start_positions
from goodtake.tabletop.coverage import MeasuredCoverage

_MOST_STARTS = 2_000
"""Only the newest takes are plotted. More would hide each other."""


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


def measured_coverage(tx: Transaction, campaign: Campaign) -> MeasuredCoverage | None:
    """Return where the objects of the accepted and pending takes were measured, or None if none was."""
    if campaign.spec is None:
        return None
    marks_cm = {name: (100 * x_m, 100 * y_m) for name, (x_m, y_m) in campaign.spec.scene_grid.marks_m.items()}
    names = {cell.id: cell.values.get(POSITION, "") for cell in list_cells(tx, campaign.id)}
    starts = [
        (name, (x_cm, y_cm))
        for cell_id, x_cm, y_cm in start_positions(tx, campaign.id, _MOST_STARTS)
        if (name := names.get(cell_id or 0, "")) in marks_cm
    ]
    return MeasuredCoverage(marks_cm, starts) if starts else None
