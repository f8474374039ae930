"""Takes back the episodes that a customer returns: they wait for a review, and their cells reopen."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.campaigns import CampaignState, list_cells, update_cell
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import delivered_in
from goodtake.catalog.episodes import EpisodeStatus, episodes_by_id
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.operators import Operator
from goodtake.catalog.reviews import ReviewAction, append_review, entries_of, open_returns
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.ledger import record_telling, return_reasons
from goodtake.delivery.listing import DeliverySummary, find_delivery, summary_of
from goodtake.delivery.returns_file import read_returns
from goodtake.operators.tiers import acting_lead
from goodtake.review.decisions import checked_note
from goodtake.review.episode_status import refresh_status

_LONGEST_REASON = 1_000


@dataclass(frozen=True)
class ReturnedEpisode:
    """One episode of a customer's list."""

    id: str
    split: str
    index: int | None
    campaign: str
    reason: str


@dataclass(frozen=True)
class ReturnsResult:
    """What a customer's list changed or, in a dry run, would change."""

    delivery: str
    returned: list[ReturnedEpisode]
    """The episodes that now wait for a review."""
    already: list[ReturnedEpisode]
    """Those that need none: they are rejected or purged, or were returned before for the same reason."""
    reopened_cells: int
    notes: list[str]
    dry_run: bool


def take_returns(
    workspace: Workspace,
    name: int | str,
    path: Path,
    by: str | None = None,
    *,
    customer: str | None = None,
    dry_run: bool = False,
) -> ReturnsResult:
    """Apply a customer's list of returned episodes to a delivery, in one transaction.

    Each episode counts as rejected, and is queued for a lead to uphold or overrule its return.
    """
    with workspace.writing() as tx:
        delivery = find_delivery(tx, name, customer)
        lead, summary = acting_lead(tx, by, "enter returns"), summary_of(tx, delivery)
        if delivery.void:
            raise RefusedError(
                f"Delivery {summary.name} is void, so nothing can be returned from it. To take an episode "
                "out of later deliveries, reject it with `goodtake review submit`."
            )
        places = {entry.episode_id: entry for entry in delivered_in(tx, delivery.id)}
        listed = read_returns(path, list(places.values()), delivery.version)
        reasons = {key: checked_note(text[:_LONGEST_REASON]) for key, text in listed.reasons.items()}
        rows, before = episodes_by_id(tx, reasons), return_reasons(tx, delivery.id)
        news = {key: reason for key, reason in reasons.items() if before.get(key) != reason}
        waiting = open_returns(entries_of(tx, news))
        usable = {key for key in news if rows[key].status in (EpisodeStatus.ACCEPTED, EpisodeStatus.PENDING)}
        queued = {key: reason for key, reason in news.items() if key in usable or key in waiting}
        lost = Counter(cell_id for key in usable if (cell_id := rows[key].cell_id))
        campaigns = sorted({rows[key].campaign for key in usable})
        reopened, notes = _reopen_cells(tx, campaigns, lost, dry_run)
        if news and not dry_run:
            log_event(tx, lead.name, EventKind.EPISODES_RETURNED, f"delivery:{delivery.id}", reasons=news)
            _queue_for_review(tx, summary, lead, queued)
            # The customer needs no notice of what they sent back, but does need one if it is overruled.
            record_telling(tx, delivery.customer_key, news)
    if listed.unread_columns:
        notes.append(
            f"Every row counts as returned. These columns were not read: {', '.join(listed.unread_columns)}."
        )
    episodes = [
        ReturnedEpisode(key, places[key].split, places[key].episode_index, rows[key].campaign, reason)
        for key, reason in reasons.items()
    ]
    returned, already = ([each for each in episodes if (each.id in queued) is side] for side in (True, False))
    return ReturnsResult(summary.name, returned, already, reopened, notes, dry_run)


def _queue_for_review(
    tx: Transaction, delivery: DeliverySummary, lead: Operator, reasons: Mapping[str, str]
) -> None:
    start = f"Returned by {delivery.customer} from delivery {delivery.version}"
    for key, reason in reasons.items():
        note = f'{start}: "{reason}".' if reason else f"{start}, with no reason given."
        append_review(tx, key, lead.id, ReviewAction.RETURN, reason="returned", note=note)
    refresh_status(tx, reasons)


def _reopen_cells(
    tx: Transaction, campaigns: Sequence[str], lost: Mapping[int, int], dry_run: bool
) -> tuple[int, list[str]]:
    """Count the cells that fall short of their quota, and say of each campaign what prevents replacements.

    Returns are forgiven in advance, since many from one cell would otherwise stall it as failures do.
    """
    reopened, notes = 0, []
    for campaign in (get_campaign(tx, name) for name in campaigns):
        cells = [cell for cell in list_cells(tx, campaign.id) if cell.id in lost]
        reopened += sum(cell.accepted + cell.pending - lost[cell.id] < cell.quota for cell in cells)
        for cell in () if dry_run else cells:
            update_cell(tx, cell.id, forgiven=cell.forgiven + lost[cell.id])
        if campaign.spec is None:
            notes.append(f"'{campaign.name}' was imported and has no cells. Import the replacements into it.")
        elif campaign.state is not CampaignState.OPEN:
            notes.append(f"'{campaign.name}' is {campaign.state}. To record replacements, resume it first.")
    return reopened, notes
