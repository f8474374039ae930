"""Gate 3: lots, audits of rejects, the log of reviews, the queue and reviewers' claims."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "lots",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("campaign_id", sa.Integer, sa.ForeignKey("campaigns.id"), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("seed", sa.Text, nullable=False),
        sa.Column("drawn", sa.Integer, nullable=False),
        sa.Column("extended_to", sa.Integer, nullable=False),
        sa.Column("closed_at", sa.DateTime, nullable=False),
        sa.UniqueConstraint("campaign_id", "number", name="one_lot_a_number"),
    )
    op.create_table(
        "lot_members",
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("lot_id", sa.Integer, sa.ForeignKey("lots.id"), nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.UniqueConstraint("lot_id", "place", name="one_member_a_place"),
    )
    op.create_table(
        "audits",
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("seed", sa.Text, nullable=False),
        sa.Column("drawn", sa.Boolean, nullable=False),
    )
    op.create_table(
        "reviews",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), nullable=False),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("operators.id"), nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("accepted", sa.Boolean, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("trim_start_s", sa.Float),
        sa.Column("trim_end_s", sa.Float),
        sa.Column("why", sa.Text),
        sa.Column("blind", sa.Boolean, nullable=False),
        sa.Column("simulated", sa.Boolean, nullable=False),
        sa.Column("undoes", sa.Integer, sa.ForeignKey("reviews.id"), unique=True),
        sa.Column("logged_at", sa.DateTime, nullable=False),
        sa.Index("reviews_by_episode", "episode_id"),
        sa.Index("reviews_by_reviewer", "reviewer_id"),
    )
    op.create_table(
        "review_queue",
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("why", sa.Text, nullable=False),
    )
    op.create_table(
        "claims",
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("operators.id"), nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
    )
