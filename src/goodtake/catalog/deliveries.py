"""Catalogue tables and queries for deliveries: which episodes each customer has been given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.tables import UtcTime, campaigns, episodes, metadata

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("customer_key", sa.Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("pseudonym_key", sa.Text, nullable=False),
    sa.Column("published", sa.Boolean, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("label_version", sa.Integer, nullable=False, server_default="0"),
    sa.Column("void", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("unsent", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("customer", sa.Text, nullable=False, server_default=""),
    sa.UniqueConstraint("customer_key", "version", name="one_delivery_a_version"),
)

delivered = sa.Table(
    "delivered",
    metadata,
    sa.Column("delivery_id", sa.ForeignKey("deliveries.id"), primary_key=True),
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("split", sa.Text, nullable=False),
    sa.Column("episode_index", sa.Integer),
    sa.Column("fingerprint", sa.Text),
    sa.Index("delivered_by_episode", "episode_id"),
    sa.Index("delivered_by_fingerprint", "fingerprint"),
)

DELIVERY_STANDS = deliveries.c.published & ~deliveries.c.void
"""The SQL condition that a delivery counts as had by its customer."""


@dataclass(frozen=True)
class DeliveryRow:
    """One export to a customer. `version` counts that customer's deliveries from 1."""

    id: str
    customer_key: str
    version: int
    path: str
    pseudonym_key: str
    """The secret behind the pseudonyms, the same for all of one customer's deliveries."""
    published: bool
    """Whether the delivery's folder has been given its final name. False only while that is under way."""
    created_at: datetime
    label_version: int = 0
    """The id of the newest edit of any label when the export read them, or 0."""
    void: bool = False
    """Whether a lead has cancelled it, so that the customer no longer counts as having its episodes."""
    unsent: bool = False
    """Whether it is void and nobody ever got it, so that its splits bind no later delivery."""
    customer: str = ""
    """The customer's name as it was typed. Empty if there was none, or before format 6."""

    @property
    def stands(self) -> bool:
        """True if the delivery was published and is not void. `DELIVERY_STANDS` is the same in SQL."""
        return self.published and not self.void


@dataclass(frozen=True)
class DeliveredEpisode:
    """One episode's place in one delivery. Formats 1 and 2 kept neither its index nor its fingerprint."""

    delivery_id: str
    episode_id: str
    split: str
    episode_index: int | None
    fingerprint: str | None
    """The fingerprint of the episode as it was written, after any trim and encoding."""


def key_without_customer(campaign_id: int) -> str:
    """Return the customer key for a campaign's deliveries to nobody. No name's key starts with a space."""
    return f" campaign {campaign_id}"


def recipients(tx: Transaction) -> dict[str, str]:
    """Map each customer key that has had a delivery to what a person calls it: a customer or a campaign."""
    names = {key_without_customer(row.id): row.name for row in tx.execute(campaigns.select())}
    keys = sa.select(deliveries.c.customer_key).distinct().order_by(deliveries.c.customer_key)
    return {key: names.get(key, key) for key in tx.scalars(keys)}


def insert_delivery(tx: Transaction, row: DeliveryRow, entries: Sequence[DeliveredEpisode]) -> None:
    tx.execute(deliveries.insert().values(**asdict(row)))
    tx.execute(delivered.insert(), [asdict(entry) for entry in entries])


def mark_published(tx: Transaction, delivery_id: str) -> None:
    tx.execute(deliveries.update().where(deliveries.c.id == delivery_id).values(published=True))


def mark_void(tx: Transaction, delivery_id: str, *, unsent: bool) -> None:
    tx.execute(deliveries.update().where(deliveries.c.id == delivery_id).values(void=True, unsent=unsent))


def forget_delivery(tx: Transaction, delivery_id: str) -> None:
    """Delete the record of an export that never produced its folder."""
    tx.execute(delivered.delete().where(delivered.c.delivery_id == delivery_id))
    tx.execute(deliveries.delete().where(deliveries.c.id == delivery_id))


def list_deliveries(tx: Transaction, *, holding: str | None = None) -> list[DeliveryRow]:
    """Return the deliveries, void ones too, oldest first. `holding` keeps those that hold that episode."""
    query = deliveries.select().order_by(deliveries.c.created_at)
    if holding is not None:
        query = query.join(delivered).where(delivered.c.episode_id == holding)
    return [DeliveryRow(*row) for row in tx.execute(query)]


def delivered_to(tx: Transaction, customer_key: str) -> list[DeliveredEpisode]:
    """Return the episodes of all a customer's deliveries, void ones too, from the oldest to the newest."""
    query = (
        delivered.select()
        .join(deliveries)
        .where(deliveries.c.customer_key == customer_key)
        .order_by(deliveries.c.version, delivered.c.split, delivered.c.episode_index)
    )
    return [DeliveredEpisode(*row) for row in tx.execute(query)]


def delivered_in(tx: Transaction, delivery_id: str) -> list[DeliveredEpisode]:
    """Return one delivery's episodes, by split and index."""
    query = delivered.select().where(delivered.c.delivery_id == delivery_id)
    query = query.order_by(delivered.c.split, delivered.c.episode_index, delivered.c.episode_id)
    return [DeliveredEpisode(*row) for row in tx.execute(query)]


def delivery_contents(tx: Transaction) -> Iterator[tuple[str, str, str, int]]:
    """Yield a delivery's id, a campaign's name, a split, and how many such episodes the delivery holds."""
    keys = (delivered.c.delivery_id, campaigns.c.name, delivered.c.split)
    query = sa.select(*keys, sa.func.count()).select_from(delivered.join(episodes).join(campaigns))
    rows: Iterable[Sequence[Any]] = tx.execute(query.group_by(*keys).order_by(*keys))
    return ((delivery_id, campaign, split, count) for delivery_id, campaign, split, count in rows)


def delivered_as(tx: Transaction, fingerprints: Iterable[str]) -> list[DeliveredEpisode]:
    """Return the delivered episodes, of any customer, that were written with these fingerprints."""
    queries = (
        delivered.select().where(delivered.c.fingerprint.in_(batch)) for batch in in_batches(fingerprints)
    )
    return [DeliveredEpisode(*row) for query in queries for row in tx.execute(query)]
