"""Let a campaign be paused, closed or archived, and an operator be deactivated."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("campaigns", sa.Column("state", sa.Text, nullable=False, server_default="open"))
    op.add_column("operators", sa.Column("active", sa.Boolean, nullable=False, server_default=sa.true()))
