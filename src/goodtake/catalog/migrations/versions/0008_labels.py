"""Add the log of labels, and keep each episode's latest instruction beside the one that it came with.

A delivery notes which labels it had. A campaign whose task holds braces keeps them as text, as it always has.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("instruction", sa.Text))
    op.create_table(
        "label_edits",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("lead_id", sa.Integer, sa.ForeignKey("operators.id")),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("model_name", sa.Text),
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
    op.add_column("deliveries", sa.Column("label_version", sa.Integer, nullable=False, server_default="0"))
    _keep_braces_as_text()


def _keep_braces_as_text() -> None:
    campaigns = sa.table("campaigns", sa.column("id", sa.Integer), sa.column("spec", sa.JSON))
    for row in op.get_bind().execute(campaigns.select()).all():
        task = row.spec.get("task", {})
        if "{" in "".join([task.get("instruction", ""), *task.get("steps", ()), task.get("success", "")]):
            spec = {**row.spec, "task": {**task, "placeholders": False}}
            op.get_bind().execute(campaigns.update().where(campaigns.c.id == row.id).values(spec=spec))
