"""Keep what drove each episode. Earlier episodes do not say, so theirs stays NULL."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("leader", sa.Text))
