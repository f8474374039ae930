"""Let a campaign be amended, paused, closed or archived, and an operator be deactivated."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("campaigns", sa.Column("state", sa.Text, nullable=False, server_default="open"))
    op.add_column("campaigns", sa.Column("file_text", sa.Text))
    for name in ("length_revision", "bounds_revision"):
        op.add_column("campaigns", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.add_column("operators", sa.Column("active", sa.Boolean, nullable=False, server_default=sa.true()))
