"""Give leads credentials with which to sign in, and record which review screen holds each claim."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "credentials",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("operator_id", sa.Integer, sa.ForeignKey("operators.id"), nullable=False),
        sa.Column("secret_sha256", sa.Text, nullable=False, unique=True),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
    )
    # The primary key changes, which SQLite cannot do in place.
    op.execute("CREATE TABLE earlier_claims AS SELECT * FROM claims")
    op.drop_table("claims")
    op.create_table(
        "claims",
        sa.Column("episode_id", sa.Text, sa.ForeignKey("episodes.id"), primary_key=True),
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("queue", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("operators.id"), nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
    )
    op.execute(
        "INSERT INTO claims SELECT episode_id, '', 0, reviewer_id, place, expires_at FROM earlier_claims"
    )
    op.drop_table("earlier_claims")
