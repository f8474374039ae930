"""SQLAlchemy definitions of the core tables: operators, campaigns, cells, episodes, verdicts and events.

Reviews, lots, deliveries, trials and incidents define their tables beside their queries.
"""

from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData()


class UtcTime(sa.TypeDecorator[datetime]):
    """A column type for timezone-aware times. SQLite keeps no zone, so every database stores plain UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


operators = sa.Table(
    "operators",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("name_key", sa.Text, nullable=False, unique=True),
    sa.Column("tier", sa.Text, nullable=False),
    sa.Column("started_on", sa.Date, nullable=False),
    sa.Column("hourly_rate", sa.Float),
    sa.Column("simulated_skill", sa.Float),
    sa.Column("active", sa.Boolean, nullable=False, server_default=sa.true()),
)

campaigns = sa.Table(
    "campaigns",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("name_key", sa.Text, nullable=False, unique=True),
    sa.Column("spec", sa.JSON, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("state", sa.Text, nullable=False, server_default="open"),
    sa.Column("file_text", sa.Text),  # `spec` as its lead wrote it, with the comments
    # How often the task's `length_s` and `bounds_cm` have been amended.
    sa.Column("length_revision", sa.Integer, nullable=False, server_default="0"),
    sa.Column("bounds_revision", sa.Integer, nullable=False, server_default="0"),
)

cells = sa.Table(
    "cells",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("campaign_id", sa.ForeignKey("campaigns.id"), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("axis_values", sa.JSON, nullable=False),
    sa.Column("quota", sa.Integer, nullable=False),
    sa.Column("held_out", sa.Boolean, nullable=False),
    sa.Column("forgiven", sa.Integer, nullable=False),
    sa.Column("accepted", sa.Integer, nullable=False),
    sa.Column("pending", sa.Integer, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.UniqueConstraint("campaign_id", "number", name="one_cell_a_number"),
)

episodes = sa.Table(
    "episodes",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("campaign_id", sa.ForeignKey("campaigns.id"), nullable=False),
    sa.Column("operator_id", sa.ForeignKey("operators.id")),
    sa.Column("cell_id", sa.ForeignKey("cells.id")),
    sa.Column("rig", sa.Text),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("ending", sa.Text, nullable=False),
    sa.Column("simulated", sa.Boolean, nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("started_at", UtcTime, nullable=False),
    sa.Column("duration_s", sa.Float, nullable=False),
    sa.Column("work_s", sa.Float, nullable=False),
    sa.Column("source", sa.Text),
    sa.Column("source_index", sa.Integer),
    sa.Column("offline", sa.Boolean, nullable=False),
    sa.Column("stored", sa.Boolean, nullable=False),
    sa.Column("identity", sa.Text),
    sa.Column("imported_held_out", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("hourly_rate", sa.Float),
    sa.Column("start_x_cm", sa.Float),  # Where the scene check measured its object
    sa.Column("start_y_cm", sa.Float),
    sa.Column("leader", sa.Text),
    # The rest follow from the logs of verdicts, reviews and labels, and are kept here to be queried.
    sa.Column("instruction", sa.Text),  # NULL until a label corrects `task`
    sa.Column("status", sa.Text),
    sa.Column("gate1", sa.Text),
    sa.Column("gate2", sa.Text),
    sa.Column("score", sa.Float),
    sa.Index("episodes_by_status", "campaign_id", "status"),
    sa.Index("episodes_by_campaign", "campaign_id", "number"),
    sa.Index("episodes_by_operator", "operator_id", "number"),
    sa.Index("episodes_by_own_takes", "campaign_id", "operator_id", "number"),
    sa.Index("episodes_by_rig", "campaign_id", "rig", "number"),
    sa.Index("episodes_by_cell", "cell_id"),
    sa.Index("episodes_by_identity", "identity"),
    sa.Index("episodes_by_status_alone", "status", "number"),
    sa.Index("episodes_by_rig_alone", "rig", "number"),
    sa.Index("episodes_by_start", "started_at", "number"),
    sa.Index("episodes_by_duration", "duration_s", "number"),
    sa.Index("episodes_by_score", "score", "number"),
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("episode_id", sa.ForeignKey("episodes.id"), nullable=False),
    sa.Column("gate", sa.Integer, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("score", sa.Float),
    sa.Column("findings", sa.JSON, nullable=False),
    sa.Column("not_run", sa.JSON, nullable=False),
    sa.Column("versions", sa.JSON, nullable=False),
    sa.Column("logged_at", UtcTime, nullable=False),
    sa.Index("verdicts_by_episode", "episode_id", "gate"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("logged_at", UtcTime, nullable=False),
    sa.Column("actor", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("detail", sa.JSON, nullable=False),
    sa.Index("events_by_subject", "subject"),
    sa.Index("events_by_action", "action"),
)

day_tallies = sa.Table(
    "day_tallies",
    metadata,
    sa.Column("campaign_id", sa.ForeignKey("campaigns.id"), primary_key=True),
    sa.Column("operator_id", sa.Integer, primary_key=True, autoincrement=False),  # 0 for imports
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("accepted", sa.Integer, nullable=False),
    sa.Column("pending", sa.Integer, nullable=False),
    sa.Column("rejected", sa.Integer, nullable=False),
    sa.Column("work_ms", sa.BigInteger, nullable=False),
    # The part of that work for which the operator had an hourly rate, and what it cost.
    sa.Column("rated_ms", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("wages", sa.Float, nullable=False, server_default="0"),
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("cell_id", sa.ForeignKey("cells.id"), nullable=False),
    sa.Column("expires_at", UtcTime, nullable=False),
)

credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("operator_id", sa.ForeignKey("operators.id"), nullable=False),
    sa.Column("secret_sha256", sa.Text, nullable=False, unique=True),
    sa.Column("note", sa.Text, nullable=False),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("revoked_at", UtcTime),
)
