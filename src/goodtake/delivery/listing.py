"""Lists the workspace's deliveries, finds one by its number, and says what became of its episodes."""

import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.database import Transaction
from goodtake.catalog.deliveries import (
    DeliveryRow,
    delivered_in,
    delivery_contents,
    list_deliveries,
    recipients,
)
from goodtake.catalog.episodes import episodes_by_id
from goodtake.catalog.events import EventKind, list_events
from goodtake.catalog.names import name_key
from goodtake.catalog.reviews import entries_of, open_returns
from goodtake.delivery.ledger import customer_key_named, failures_among, return_reasons
from goodtake.delivery.order import Split
from goodtake.review.withdrawals import withdrawals_of

_MOST_NAMED = 10


class ReturnState(StrEnum):
    """How far a customer's return of an episode has come."""

    WAITING = "waiting"
    UPHELD = "upheld"
    OVERRULED = "overruled"


@dataclass(frozen=True)
class VoidRecord:
    """Who voided a delivery, when and why."""

    by: str | None
    at: str
    why: str
    unsent: bool


@dataclass(frozen=True)
class DeliverySummary:
    """One delivery, as `goodtake delivery list` gives it."""

    name: str
    """`CUSTOMER:NUMBER`, which no other delivery has."""
    id: str
    customer: str
    """The customer, or for a delivery without one, its campaign."""
    version: int
    """Its number among that customer's deliveries."""
    at: str
    path: str
    campaigns: list[str]
    episodes: int
    splits: dict[str, int]
    returned: int
    void: bool
    voided: VoidRecord | None


@dataclass(frozen=True)
class DeliveredEpisodeState:
    """An episode's place in a delivery, and what has become of it since."""

    id: str
    split: str
    index: int | None
    campaign: str
    status: str | None
    withdrawn: str | None
    """Why it must no longer be used, if that is so."""
    returned: ReturnState | None
    return_reason: str | None


@dataclass(frozen=True)
class DeliveryDetails:
    """One delivery with each of its episodes, as `goodtake delivery show` gives it."""

    summary: DeliverySummary
    contents: list[DeliveredEpisodeState]

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self.summary), "contents": [asdict(each) for each in self.contents]}


def summaries(tx: Transaction, customer: str | None = None) -> list[DeliverySummary]:
    """Return the finished deliveries, oldest first: all of them, or one customer's."""
    return _summaries(tx, _rows_of(tx, customer))


def find_delivery(tx: Transaction, name: int | str, customer: str | None = None) -> DeliveryRow:
    """Return the delivery that `N` or `CUSTOMER:N` names. `N` alone must fit only one customer's."""
    found = re.fullmatch(r"(?:(.+):)?\s*[#v]?(\d{1,9})", str(name).strip())
    if not found:
        raise GoodtakeError(
            f"'{name}' names no delivery. Give its number, or CUSTOMER:NUMBER, from `goodtake delivery list`."
        )
    if found[1] and customer and name_key(found[1]) != name_key(customer):
        raise GoodtakeError(f"'{name}' is not a delivery to '{customer}'. Name the customer once.")
    rows, names = _rows_of(tx, found[1] or customer), recipients(tx)
    fitting = [row for row in rows if row.version == int(found[2])]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(
        f"'{row.customer or names[row.customer_key]}:{row.version}'"
        for row in (fitting or rows)[-_MOST_NAMED:]
    )
    if fitting:
        raise GoodtakeError(
            f"Each customer's deliveries count from 1, and {len(fitting)} customers have a delivery "
            f"{found[2]}. Name one of these: {choices}."
        )
    others = f"The latest are: {choices}." if rows else "Nothing has been exported yet."
    raise GoodtakeError(f"There is no delivery {name}. {others}")


def summary_of(tx: Transaction, row: DeliveryRow) -> DeliverySummary:
    return _summaries(tx, [row])[0]


def details_of_delivery(tx: Transaction, row: DeliveryRow) -> DeliveryDetails:
    """Return a delivery's episodes in the order of its splits, each as it stands now."""
    entries = sorted(delivered_in(tx, row.id), key=lambda entry: list(Split).index(Split(entry.split)))
    episodes = episodes_by_id(tx, (entry.episode_id for entry in entries))
    withdrawn = withdrawals_of(tx, episodes.values(), as_failures=failures_among(entries))
    reasons = return_reasons(tx, row.id)
    waiting = open_returns(entries_of(tx, reasons))

    def return_state(key: str) -> ReturnState:
        if key in withdrawn:
            return ReturnState.UPHELD
        return ReturnState.WAITING if key in waiting else ReturnState.OVERRULED

    contents = [
        DeliveredEpisodeState(
            id=(key := entry.episode_id),
            split=entry.split,
            index=entry.episode_index,
            campaign=episodes[key].campaign,
            status=episodes[key].status,
            withdrawn=f"{withdrawn[key].cause}: {withdrawn[key].reason}" if key in withdrawn else None,
            returned=return_state(key) if key in reasons else None,
            return_reason=reasons.get(key),
        )
        for entry in entries
    ]
    return DeliveryDetails(summary_of(tx, row), contents)


def _rows_of(tx: Transaction, customer: str | None) -> list[DeliveryRow]:
    rows = [row for row in list_deliveries(tx) if row.published]
    if customer is None:
        return rows
    key = customer_key_named(tx, customer)
    return [row for row in rows if row.customer_key == key]


def _summaries(tx: Transaction, rows: list[DeliveryRow]) -> list[DeliverySummary]:
    names = recipients(tx)
    campaigns, splits = defaultdict[str, set[str]](set), defaultdict[str, Counter[str]](Counter)
    for delivery_id, campaign, split, count in delivery_contents(tx):
        campaigns[delivery_id].add(campaign)
        splits[delivery_id][split] += count
    voided = {
        event.subject.removeprefix("delivery:"): VoidRecord(
            event.actor, event.logged_at.isoformat(), event.detail["why"], event.detail["unsent"]
        )
        for event in list_events(tx, EventKind.DELIVERY_VOIDED)
    }
    return [
        DeliverySummary(
            name=f"{row.customer or names[row.customer_key]}:{row.version}",
            id=row.id,
            customer=row.customer or names[row.customer_key],
            version=row.version,
            at=row.created_at.isoformat(),
            path=row.path,
            campaigns=sorted(campaigns[row.id]),
            episodes=splits[row.id].total(),
            splits={split.value: splits[row.id][split] for split in Split if splits[row.id][split]},
            returned=len(return_reasons(tx, row.id)),
            void=row.void,
            voided=voided.get(row.id),
        )
        for row in rows
    ]
