"""The catalogue's cache of per-episode measurements for the automatic quality checks.

Gate 1 (the heuristic checks) and gate 2 (the classifier) each have an entry: `content` is the serialised
measurements, and `version` identifies the code that made them. Anything missing is measured again.
"""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from goodtake.catalog.database import Transaction, in_batches
from goodtake.catalog.tables import metadata

OUTCOME_EVIDENCE = 20
"""In place of a gate's number, the key of what gate 2 keeps of the pictures of an episode's start and end."""

measurements = sa.Table(
    "measurements",
    metadata,
    sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
    sa.Column("gate", sa.Integer, primary_key=True),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


def read_measurements(tx: Transaction, gate: int, episode_ids: Iterable[str]) -> dict[str, tuple[str, bytes]]:
    """Return one gate's cached (code version, serialised measurements) by episode id, omitting misses."""
    query = measurements.select().where(measurements.c.gate == gate)
    return {
        row.episode_id: (row.version, row.content)
        for batch in in_batches(episode_ids)
        for row in tx.execute(query.where(measurements.c.episode_id.in_(batch)))
    }


def keep_measurements(tx: Transaction, gate: int, version: str, contents: Mapping[str, bytes]) -> None:
    """Cache one gate's measurements by episode id, replacing any earlier ones."""
    if contents:
        forget_measurements(tx, contents, gate)
        rows = [{"episode_id": key, "content": content} for key, content in contents.items()]
        tx.execute(measurements.insert().values(gate=gate, version=version), rows)


def forget_measurements(tx: Transaction, episode_ids: Iterable[str], gate: int = 1) -> None:
    """Delete one gate's cached measurements of these episodes.

    Gate 1's and `OUTCOME_EVIDENCE` include thumbnails, so they must go when an episode is deleted for good.
    """
    for batch in in_batches(episode_ids):
        chosen = measurements.c.episode_id.in_(batch), measurements.c.gate == gate
        tx.execute(measurements.delete().where(*chosen))
