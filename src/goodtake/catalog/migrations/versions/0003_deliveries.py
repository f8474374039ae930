"""Deliveries, and the episodes that each holds."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("customer_key", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("pseudonym_key", sa.Text, nullable=False),
        sa.Column("published", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.UniqueConstraint("customer_key", "version", name="one_delivery_a_version"),
    )
    op.create_table(
        "delivered",
        sa.Column("delivery_id", sa.Text, sa.ForeignKey("deliveries.id"), primary_key=True),
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("split", sa.Text, nullable=False),
        sa.Index("delivered_by_episode", "episode_id"),
    )
