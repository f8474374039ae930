"""Keep where each take's object was measured at its start, so that coverage is plotted without its files."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name in ("start_x_cm", "start_y_cm"):
        op.add_column("episodes", sa.Column(name, sa.Float))
