"""Let a delivery be void, and keep its customer's name. The review log may now hold returns too."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("void", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("deliveries", sa.Column("unsent", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("deliveries", sa.Column("customer", sa.Text, nullable=False, server_default=""))
