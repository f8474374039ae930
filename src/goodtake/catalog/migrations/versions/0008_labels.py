"""Keep each episode's latest instruction beside the one that it was recorded with."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("instruction", sa.Text))
