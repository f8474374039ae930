"""Add the log of labels, and keep each episode's latest instruction beside the one that it came with."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("instruction", sa.Text))
    op.create_table(
        "label_edits",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("lead_id", sa.Integer, sa.ForeignKey("operators.id"), nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("undoes", sa.Integer, sa.ForeignKey("label_edits.id"), unique=True),
        sa.Column("logged_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "labels",
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("edit_id", sa.Integer, sa.ForeignKey("label_edits.id"), primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
        sa.Index("labels_by_edit", "edit_id"),
    )
