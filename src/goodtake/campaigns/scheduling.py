"""Chooses which cell (scene) of a campaign an operator records next, and reopens or retires cells."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.grid import fits_any
from goodtake.catalog.campaigns import CellRow, get_campaign_row, list_cells, update_cell
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, EpisodeStatus, list_episodes
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.operators import Operator
from goodtake.episodes.episode import EpisodeKind
from goodtake.operators.tiers import require_lead

_FAILURES_TO_STALL = 4
_HISTORY_TAKES = 200
"""How many of an operator's latest takes are looked at, to spread the axis values evenly among operators."""


def is_stalled(cell: CellRow) -> bool:
    """True if an unfilled cell's failures outnumber its usable takes by four, so that a lead must
    look at it.
    """
    usable = cell.accepted + cell.pending
    return usable < cell.quota and cell.failures - cell.forgiven >= _FAILURES_TO_STALL + usable


def is_open(cell: CellRow) -> bool:
    """True if a cell needs another take. Pending takes and leases count as filling it; rejected
    takes do not.
    """
    return cell.accepted + cell.pending + cell.leased < cell.quota and not is_stalled(cell)


def state_of(cell: CellRow) -> str:
    """Name a cell's state: `held out`, `retired`, `stalled`, `open`, `held` or `filled`.

    A cell is `held` while it has enough takes but some are still pending.
    """
    if not cell.quota:
        return "held out" if cell.held_out else "retired"
    if is_stalled(cell):
        return "stalled"
    if is_open(cell):
        return "open"
    return "filled" if cell.accepted >= cell.quota else "held"


def next_cell(
    tx: Transaction, campaign: Campaign, operator: Operator, rig: str, *, skip: Sequence[int] = ()
) -> CellRow | None:
    """Choose the open cell to record next, or return None if there is none.

    It keeps the slow axes unchanged for a while, and gives each operator an even share of every value. `skip`
    has the numbers of cells that cannot be set up just now.
    """
    spec = campaign.recordable()
    cells = list_cells(tx, campaign.id)
    choices = [cell for cell in cells if is_open(cell) and cell.number not in skip]
    if not choices:
        return None
    own = _demonstrations(
        list_episodes(tx, campaign_id=campaign.id, operator_id=operator.id, last=_HISTORY_TAKES)
    )
    on_rig = _demonstrations(list_episodes(tx, campaign_id=campaign.id, rig=rig, last=1))
    if on_rig and not _usable(on_rig[0]):
        for cell in choices:
            if cell.id == on_rig[0].cell_id:
                return cell  # The scene is still set.

    planned = Counter[tuple[str, str]]()
    for cell in cells:
        planned.update(dict.fromkeys(cell.values.items(), cell.quota))
    recorded = Counter(value for take in own if _usable(take) for value in take.cell.items())

    def familiarity(cell: CellRow, axes: Sequence[str]) -> float:
        """The shares of this cell's values that the operator has already recorded."""
        values = [(axis, cell.values[axis]) for axis in axes]
        return sum(recorded[value] / planned[value] for value in values)

    def setting(values: dict[str, str]) -> list[str | None]:
        return [values.get(axis) for axis in spec.slow_axes]

    # Slow axes change once a run. A run is per operator, so that no setting belongs to one person.
    if on_rig and spec.slow_axes:
        current = setting(on_rig[0].cell)
        run = sum(map(_usable, takewhile(lambda take: setting(take.cell) == current, reversed(own))))
        unchanged = [cell for cell in choices if setting(cell.values) == current]
        least = min(familiarity(cell, spec.slow_axes) for cell in choices)
        is_fresh = bool(unchanged) and familiarity(unchanged[0], spec.slow_axes) <= least
        if is_fresh or (unchanged and run % spec.plan.takes_between_slow_changes):
            choices = unchanged
    quick_axes = [axis for axis in spec.grid if axis not in spec.slow_axes]
    return min(
        choices,
        key=lambda cell: (
            familiarity(cell, spec.slow_axes),
            cell.accepted + cell.pending + cell.leased,
            familiarity(cell, quick_axes),
            -cell.quota,
        ),
    )


def next_held_out_cell(tx: Transaction, campaign: Campaign, *, skip: Sequence[int] = ()) -> CellRow | None:
    """Choose the held-out cell with the fewest takes. Such takes evaluate a policy, and fill no quota."""
    cells = [cell for cell in _offered(tx, campaign, skip) if cell.held_out]
    return min(cells, key=lambda cell: cell.accepted + cell.pending, default=None)


def practice_cell(
    tx: Transaction, campaign: Campaign, seed: int, *, skip: Sequence[int] = ()
) -> CellRow | None:
    """Choose a cell for a practice take. Filled cells will do, since practice never counts."""
    cells = [cell for cell in _offered(tx, campaign, skip) if cell.quota]
    return cells[seed % len(cells)] if cells else None


def reopen_cell(tx: Transaction, campaign: str, number: int, lead: Operator, reason: str) -> CellRow:
    """Put a stalled cell back in the schedule on a lead's word, and log why."""
    require_lead(lead, "reopen a cell")
    cell, _ = _numbered(tx, campaign, number)
    update_cell(tx, cell.id, forgiven=cell.failures)
    log_event(tx, lead.name, EventKind.CELL_REOPENED, f"cell:{cell.id}", reason=reason)
    return cell


def retire_cell(tx: Transaction, campaign: str, number: int, lead: Operator, reason: str) -> CellRow:
    """Stop recording a cell on a lead's word, and log why.

    The takes that it still needs move to the cells most like it, so the campaign's target stays the same.
    """
    require_lead(lead, "retire a cell")
    cell, cells = _numbered(tx, campaign, number)
    others = [other for other in cells if other.quota and other is not cell and not is_stalled(other)]
    if not others:
        raise GoodtakeError(f"Cell {number} is the only one left to record, so it cannot be retired.")
    others.sort(key=lambda other: (-len(other.values.items() & cell.values.items()), other.quota))
    kept = min(cell.quota, cell.accepted)
    rounds, remainder = divmod(cell.quota - kept, len(others))
    for place, other in enumerate(others):
        if extra := rounds + (place < remainder):
            update_cell(tx, other.id, quota=other.quota + extra)
    update_cell(tx, cell.id, quota=kept)
    log_event(
        tx, lead.name, EventKind.CELL_RETIRED, f"cell:{cell.id}", reason=reason, moved=cell.quota - kept
    )
    return cell


def _offered(tx: Transaction, campaign: Campaign, skip: Sequence[int]) -> list[CellRow]:
    """Return the cells that are neither skipped nor excluded. An amendment may exclude one that has takes."""
    exclude = campaign.recordable().plan.exclude
    cells = list_cells(tx, campaign.id)
    return [cell for cell in cells if cell.number not in skip and not fits_any(cell.values, exclude)]


def _numbered(tx: Transaction, campaign: str, number: int) -> tuple[CellRow, list[CellRow]]:
    cells = list_cells(tx, get_campaign_row(tx, campaign).id)
    if not 1 <= number <= len(cells):
        raise GoodtakeError(f"'{campaign}' has no cell {number}. `goodtake campaign cells` lists them.")
    return cells[number - 1], cells


def _demonstrations(takes: list[EpisodeRow]) -> list[EpisodeRow]:
    return [
        take
        for take in takes
        if take.kind is EpisodeKind.DEMONSTRATION and take.cell_id and not take.held_out
    ]


def _usable(take: EpisodeRow) -> bool:
    return take.status in (EpisodeStatus.PENDING, EpisodeStatus.ACCEPTED)
