"""What each customer has been given, what has been withdrawn since, and what they have been told of that."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import Campaign
from goodtake.catalog import deliveries
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import DeliveredEpisode, DeliveryRow
from goodtake.catalog.episodes import EpisodeRow, episodes_by_id
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.names import clean_name, name_key
from goodtake.delivery.manifest import MANIFEST
from goodtake.delivery.order import Split
from goodtake.review.withdrawals import Withdrawal, withdrawals_of


@dataclass(frozen=True)
class Ledger:
    """One customer's deliveries and the episodes in them, oldest first."""

    deliveries: list[DeliveryRow]
    """All of them. A void one keeps its number, which is never used again."""
    entries: list[DeliveredEpisode]
    """What the customer has: the episodes of the deliveries that are not void."""
    episodes: dict[str, EpisodeRow]
    """The delivered episodes by id, as they stand now."""
    void_splits: dict[str, Split]
    """By identity, the split of each episode in a void delivery that may have reached the customer."""
    returned: set[str]
    """The ids of the episodes that the customer has ever sent back."""

    def splits_by_identity(self) -> dict[str, Split]:
        """Map each identity that the customer has to the split that last held it, but for failed takes."""
        return {
            self.episodes[entry.episode_id].identity: Split(entry.split)
            for entry in self.entries
            if entry.split != Split.FAILED
        }

    def withdrawals(self, tx: Transaction, others: Iterable[EpisodeRow] = ()) -> dict[str, Withdrawal]:
        """Return by id why any of the customer's episodes, or of some others, must not be used by them."""
        rows = [*others, *self.episodes.values()]
        return withdrawals_of(tx, rows, self.returned, as_failures=failures_among(self.entries))


def failures_among(entries: Sequence[DeliveredEpisode]) -> set[str]:
    """Return the ids of the episodes that were delivered as failed takes, and as nothing else."""
    failed = {entry.episode_id for entry in entries if entry.split == Split.FAILED}
    return failed - {entry.episode_id for entry in entries if entry.split != Split.FAILED}


def read_ledger(tx: Transaction, customer_key: str) -> Ledger:
    entries = deliveries.delivered_to(tx, customer_key)
    theirs = [row for row in deliveries.list_deliveries(tx) if row.customer_key == customer_key]
    by_id = {row.id: row for row in theirs}
    episodes = episodes_by_id(tx, {entry.episode_id for entry in entries})
    had = [entry for entry in entries if not by_id[entry.delivery_id].void]
    void_splits = {
        episodes[entry.episode_id].identity: Split(entry.split)
        for entry in entries
        if by_id[entry.delivery_id].void and not by_id[entry.delivery_id].unsent
        if entry.split != Split.FAILED
    }
    returned = {key for row in theirs for key in return_reasons(tx, row.id)}
    return Ledger(
        theirs, had, {each.episode_id: episodes[each.episode_id] for each in had}, void_splits, returned
    )


def return_reasons(tx: Transaction, delivery_id: str) -> dict[str, str]:
    """Map the id of each episode that was returned from a delivery to the customer's latest reason."""
    events = list_events(tx, EventKind.EPISODES_RETURNED, subject=f"delivery:{delivery_id}")
    return {key: reason for event in events for key, reason in event.detail["reasons"].items()}


def customer_of(named: str | None, campaigns: Sequence[Campaign]) -> str:
    """Return the customer that was named, else the one in the campaigns' files, else an empty string."""
    if named is not None:
        return clean_name(named, "customer")
    customers = {
        name_key(campaign.customer): campaign.customer for campaign in campaigns if campaign.customer
    }
    if len(customers) > 1:
        raise RefusedError(
            f"These campaigns are for {' and '.join(customers.values())}, and a delivery is for one "
            "customer. Name that one with --customer."
        )
    return next(iter(customers.values()), "")


def customer_key_of(customer: str, campaigns: Sequence[Campaign]) -> str:
    """Return the key of a customer's ledger. Deliveries for nobody in particular are kept by campaign."""
    return name_key(customer) or deliveries.key_without_customer(min(campaign.id for campaign in campaigns))


def customer_key_named(tx: Transaction, customer: str) -> str:
    """Return the key under which a customer's deliveries are stored, or a campaign's if it has none."""
    known = deliveries.recipients(tx)
    keys = [key for key, name in known.items() if name_key(name) == name_key(customer)]
    if not keys:
        others = (
            f"Name one of these: {', '.join(known.values())}." if known else "Nothing has been exported yet."
        )
        raise GoodtakeError(f"No delivery went to a customer called '{customer}'. {others}")
    return name_key(customer) if name_key(customer) in keys else keys[0]


def told_withdrawn(tx: Transaction, customer_key: str) -> set[str]:
    """Return the ids that the customer's notices and deliveries have left standing as withdrawn."""
    told, void = set[str](), {row.id for row in deliveries.list_deliveries(tx) if row.void}
    for event in list_events(tx, EventKind.WITHDRAWALS_TOLD, subject=f"customer:{customer_key}"):
        if event.detail.get("delivery") not in void:
            told = told.union(event.detail["withdrawn"]).difference(event.detail["reinstated"])
    return told


def record_telling(
    tx: Transaction,
    customer_key: str,
    withdrawn: Collection[str],
    reinstated: Collection[str] = (),
    *,
    delivery_id: str | None = None,
) -> None:
    """Log that a notice or a delivery has named these episodes as withdrawn, or as usable again."""
    if withdrawn or reinstated:
        told = {"withdrawn": sorted(withdrawn), "reinstated": sorted(reinstated), "delivery": delivery_id}
        log_event(tx, None, EventKind.WITHDRAWALS_TOLD, f"customer:{customer_key}", **told)


def resolve_interrupted_exports(tx: Transaction) -> None:
    """Mark as published, or else forget, each delivery whose export was killed before it finished.

    An export that was killed between its record and its rename delivered either everything or nothing. The
    caller must hold the export lock, or a running export would be taken for a killed one.
    """
    for row in deliveries.list_deliveries(tx):
        if row.published:
            continue
        manifest = Path(row.path, MANIFEST)
        if manifest.is_file() and row.id.encode() in manifest.read_bytes():
            deliveries.mark_published(tx, row.id)
        else:
            deliveries.forget_delivery(tx, row.id)
