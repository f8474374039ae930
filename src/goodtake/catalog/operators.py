"""Catalogue queries for the roster of operators."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction
from goodtake.catalog.names import name_key, unknown_name
from goodtake.catalog.tables import episodes, operators
from goodtake.episodes.episode import TRAINING_KINDS, Ending, EpisodeKind


class Tier(StrEnum):
    """An operator's rank, which decides the task levels that they may record and whether they may review."""

    JUNIOR = "junior"
    SENIOR = "senior"
    LEAD = "lead"


@dataclass(frozen=True)
class Operator:
    """A person on the roster."""

    id: int
    name: str
    tier: Tier
    started_on: date
    hourly_rate: float | None
    simulated_skill: float | None
    """The skill of one of the demo's scripted operators. None for a real person."""
    active: bool = True
    """False for someone who has been deactivated, and may no longer record, review or sign in."""


@dataclass(frozen=True)
class OperatorTotals:
    """The counts of all of an operator's takes, and their working time."""

    accepted: int
    rejected: int
    pending: int
    abandoned: int
    practice: int
    work_s: float


def operator_totals(tx: Transaction, operator_id: int) -> OperatorTotals:
    """Count an operator's takes in all campaigns. Trials are left out, and practice is only counted."""
    take = episodes.c
    counts = take.kind.in_(TRAINING_KINDS)
    wanted = (
        *(counts & (take.status == status) for status in ("accepted", "rejected", "pending")),
        counts & take.ending.in_((Ending.FAILED, Ending.DISCARDED)),
        take.kind == EpisodeKind.PRACTICE,
    )
    query = sa.select(
        *(sa.func.count(sa.case((condition, 1))) for condition in wanted),
        sa.func.coalesce(sa.func.sum(sa.case((counts, take.work_s))), 0.0),
    )
    totals: Sequence[Any] = tx.execute(query.where(take.operator_id == operator_id)).one()
    return OperatorTotals(*totals)


def insert_operator(tx: Transaction, name: str, **columns: Any) -> Operator:
    tx.execute(operators.insert().values(name=name, name_key=name_key(name), **columns))
    return get_operator(tx, name)


def update_operator(tx: Transaction, operator_id: int, **columns: Any) -> None:
    tx.execute(operators.update().where(operators.c.id == operator_id).values(**columns))


def list_operators(tx: Transaction) -> list[Operator]:
    return [_operator(row) for row in tx.execute(operators.select().order_by(operators.c.name_key))]


def find_operator(tx: Transaction, name: str) -> Operator | None:
    row = tx.execute(operators.select().where(operators.c.name_key == name_key(name))).first()
    return None if row is None else _operator(row)


def get_operator(tx: Transaction, name: str) -> Operator:
    """Return the operator of that name, or raise an error that suggests the closest name."""
    if operator := find_operator(tx, name):
        return operator
    known = [operator.name for operator in list_operators(tx)]
    raise unknown_name(name, "operator", known, "goodtake operator add NAME --tier junior")


def _operator(row: sa.Row[Any]) -> Operator:
    return Operator(
        row.id, row.name, Tier(row.tier), row.started_on, row.hourly_rate, row.simulated_skill, row.active
    )
