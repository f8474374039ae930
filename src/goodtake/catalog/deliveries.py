"""Catalogue tables and queries for deliveries: which episodes each customer has been given."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.tables import UtcTime, campaigns, metadata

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


def insert_delivery(tx: Transaction, row: DeliveryRow, episodes: Sequence[DeliveredEpisode]) -> None:
    tx.execute(deliveries.insert().values(**asdict(row)))
    tx.execute(delivered.insert(), [asdict(episode) for episode in episodes])


def mark_published(tx: Transaction, delivery_id: str) -> None:
    tx.execute(deliveries.update().where(deliveries.c.id == delivery_id).values(published=True))


def forget_delivery(tx: Transaction, delivery_id: str) -> None:
    """Delete the record of an export that never produced its folder."""
    tx.execute(delivered.delete().where(delivered.c.delivery_id == delivery_id))
    tx.execute(deliveries.delete().where(deliveries.c.id == delivery_id))


def list_deliveries(tx: Transaction, *, holding: str | None = None) -> list[DeliveryRow]:
    """Return the deliveries, oldest first. With `holding`, return only those that hold that episode."""
    query = deliveries.select().order_by(deliveries.c.created_at)
    if holding is not None:
        query = query.join(delivered).where(delivered.c.episode_id == holding)
    return [DeliveryRow(*row) for row in tx.execute(query)]


def delivered_to(tx: Transaction, customer_key: str) -> list[DeliveredEpisode]:
    """Return the episodes of all a customer's deliveries, from the oldest delivery to the newest."""
    query = (
        delivered.select()
        .join(deliveries)
        .where(deliveries.c.customer_key == customer_key)
        .order_by(deliveries.c.version, delivered.c.split, delivered.c.episode_index)
    )
    return [DeliveredEpisode(*row) for row in tx.execute(query)]


def delivered_as(tx: Transaction, fingerprints: Iterable[str]) -> list[DeliveredEpisode]:
    """Return the delivered episodes, of any customer, that were written with these fingerprints."""
    queries = (
        delivered.select().where(delivered.c.fingerprint.in_(batch))
        for batch in in_batches(list(fingerprints))
    )
    return [DeliveredEpisode(*row) for query in queries for row in tx.execute(query)]
