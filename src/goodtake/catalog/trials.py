"""Catalogue tables and queries for evaluations of a trained policy and their trials.

A trial's row is made when it is planned, and scored once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from goodtake.base.errors import GoodtakeError
from goodtake.catalog.database import Transaction
from goodtake.catalog.names import clean_name, name_key, unknown_name
from goodtake.catalog.tables import UtcTime, campaigns, metadata

evaluations = sa.Table(
    "evaluations",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("name_key", sa.Text, nullable=False, unique=True),
    sa.Column("campaign_id", sa.ForeignKey("campaigns.id"), nullable=False),
    sa.Column("rig", sa.Text),
    sa.Column("simulated", sa.Boolean, nullable=False),
    sa.Column("policies", sa.JSON, nullable=False),
    sa.Column("baseline_id", sa.ForeignKey("evaluations.id")),
    sa.Column("twin_of_id", sa.ForeignKey("evaluations.id")),
    sa.Column("created_at", UtcTime, nullable=False),
)

trials = sa.Table(
    "trials",
    metadata,
    sa.Column("evaluation_id", sa.ForeignKey("evaluations.id"), primary_key=True),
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
    sa.Column("episode_id", sa.ForeignKey("episodes.id")),
    sa.Column("correction_id", sa.ForeignKey("episodes.id")),
)


@dataclass(frozen=True)
class Evaluation:
    """A named set of trials of one or two policies on one campaign's task."""

    id: int
    name: str
    campaign: str
    rig: str | None
    """The rig that it runs on. None for trials that were logged elsewhere and imported."""
    simulated: bool
    policies: dict[str, str]
    """The checksum of each policy's files, by the policy's name. Empty for a policy that has no files."""
    baseline_id: int | None
    """The evaluation that this is a regression run against."""
    twin_of_id: int | None
    """The evaluation whose starts this repeats in simulation."""
    created_at: datetime


@dataclass(frozen=True)
class Trial:
    """One planned or scored run of a policy from one starting scene."""

    number: int
    batch: int = 1
    """The batch that it is run in. Batch 0 holds the warm-ups, which never count."""
    start: int = 0
    """The number of its starting scene, which trials of different policies share. It also seeds the
    simulator.
    """
    policy: str = ""
    condition: str = ""
    cell: dict[str, str] = field(default_factory=dict)
    success: bool | None = None
    failure: str | None = None
    excluded: str | None = None
    """The reason why the trial does not count, if it has been excluded."""
    note: str = ""
    operator: str | None = None
    episode_id: str | None = None
    correction_id: str | None = None

    @property
    def waiting(self) -> bool:
        """True if the trial has still to be run."""
        return self.success is None and self.excluded is None

    @property
    def counts(self) -> bool:
        """True if the trial enters the success rate."""
        return self.batch > 0 and self.success is not None and self.excluded is None

    def unscored(self) -> "Trial":
        """Return the trial as it was planned, to be run again."""
        return Trial(self.number, self.batch, self.start, self.policy, self.condition, self.cell)


_EVALUATIONS = (
    sa.select(evaluations, campaigns.c.name.label("campaign")).join(campaigns).order_by(evaluations.c.id)
)


def insert_evaluation(tx: Transaction, name: str, planned: Sequence[Trial], **columns: Any) -> Evaluation:
    name = clean_name(name, "evaluation")
    if tx.scalar(sa.select(evaluations.c.id).where(evaluations.c.name_key == name_key(name))):
        raise GoodtakeError(f"There is already an evaluation named '{name}'. Give this one another name.")
    tx.execute(
        evaluations.insert().values(
            name=name, name_key=name_key(name), created_at=datetime.now(UTC), **columns
        )
    )
    evaluation = get_evaluation(tx, name)
    add_trials(tx, evaluation.id, planned)
    return evaluation


def list_evaluations(tx: Transaction) -> list[Evaluation]:
    """Return all evaluations, oldest first."""
    rows = tx.execute(_EVALUATIONS).mappings()
    return [Evaluation(**{name: row[name] for name in Evaluation.__dataclass_fields__}) for row in rows]


def get_evaluation(tx: Transaction, name: str) -> Evaluation:
    known = {name_key(evaluation.name): evaluation for evaluation in list_evaluations(tx)}
    if name_key(name) not in known:
        raise unknown_name(name, "evaluation", [each.name for each in known.values()], "goodtake eval plan")
    return known[name_key(name)]


def add_trials(tx: Transaction, evaluation_id: int, planned: Sequence[Trial]) -> None:
    tx.execute(trials.insert().values(evaluation_id=evaluation_id), [asdict(trial) for trial in planned])


def list_trials(tx: Transaction, evaluation_id: int) -> list[Trial]:
    query = trials.select().where(trials.c.evaluation_id == evaluation_id).order_by(trials.c.number)
    return [Trial(*row[1:]) for row in tx.execute(query)]


def count_waiting(tx: Transaction) -> dict[int, int]:
    """Count the trials still to run, by the id of each evaluation that has any."""
    query = (
        sa.select(trials.c.evaluation_id, sa.func.count())
        .where(trials.c.success.is_(None), trials.c.excluded.is_(None))
        .group_by(trials.c.evaluation_id)
    )
    return dict(tx.execute(query).all())


def update_trial(tx: Transaction, evaluation_id: int, number: int, columns: Mapping[str, Any]) -> None:
    tx.execute(trials.update().filter_by(evaluation_id=evaluation_id, number=number).values(columns))
