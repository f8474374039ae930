"""Evaluations and their trials."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "evaluations",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("name_key", sa.Text, nullable=False, unique=True),
        sa.Column("campaign_id", sa.Integer, sa.ForeignKey("campaigns.id"), nullable=False),
        sa.Column("rig", sa.Text),
        sa.Column("simulated", sa.Boolean, nullable=False),
        sa.Column("policies", sa.JSON, nullable=False),
        sa.Column("baseline_id", sa.Integer, sa.ForeignKey("evaluations.id")),
        sa.Column("twin_of_id", sa.Integer, sa.ForeignKey("evaluations.id")),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "trials",
        sa.Column("evaluation_id", sa.Integer, sa.ForeignKey("evaluations.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("batch", sa.Integer, nullable=False),
        sa.Column("start", sa.Integer, nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("condition", sa.Text, nullable=False),
        sa.Column("cell", sa.JSON, nullable=False),
        sa.Column("success", sa.Boolean),
        sa.Column("failure", sa.Text),
        sa.Column("excluded", sa.Text),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("operator", sa.Text),
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id")),
        sa.Column("correction_id", sa.Text, sa.ForeignKey("episodes.id")),
    )
