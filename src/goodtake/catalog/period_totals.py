"""Catalogue queries that total the takes, working time and causes of rejects of a period."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction
from goodtake.catalog.reviews import IN_FORCE, ReviewAction, reviews
from goodtake.catalog.tables import campaigns, episodes, operators, verdicts
from goodtake.episodes.episode import TRAINING_KINDS

_ROWS_A_BATCH = 500


@dataclass(frozen=True)
class TakeScope:
    """Chooses the takes that began from `start` on and before `end`, in one campaign or in all."""

    start: datetime | None = None
    end: datetime | None = None
    campaign_id: int | None = None


@dataclass(frozen=True)
class WorkGroup:
    """The totals of one operator on one rig in one campaign. Imports have no operator."""

    campaign: str
    operator: str | None
    rig: str | None
    accepted: int
    rejected: int
    pending: int
    work_s: float
    unrated_s: float
    """The part of the work that was done while the operator had no hourly rate."""
    wages: float
    """What the rest of the work cost, at the rates of its time."""


@dataclass(frozen=True)
class RejectedTake:
    """Who recorded a rejected take where, and why it was rejected."""

    campaign: str
    operator: str | None
    rig: str | None
    by_lead: bool
    cause: str
    """The lead's reason, or else the check behind the gate's gravest finding."""


_WHO = (campaigns.c.name, operators.c.name, episodes.c.rig)
_TAKES = episodes.join(campaigns).outerjoin(operators)


def work_groups(tx: Transaction, scope: TakeScope) -> list[WorkGroup]:
    """Total the takes by campaign, operator and rig, counting the same takes as a campaign's status."""
    take = episodes.c
    statuses = (take.status == status for status in ("accepted", "rejected", "pending"))
    query = (
        sa.select(
            *_WHO,
            *(sa.func.count(sa.case((has_status, 1))) for has_status in statuses),
            sa.func.sum(take.work_s),
            sa.func.sum(sa.case((take.hourly_rate.is_(None), take.work_s), else_=0.0)),
            sa.func.sum(take.work_s * sa.func.coalesce(take.hourly_rate, 0.0)) / 3600,
        )
        .select_from(_TAKES)
        .where(*_conditions(scope))
        .group_by(*_WHO)
    )
    rows: Iterable[Sequence[Any]] = tx.execute(query)
    return [WorkGroup(*row) for row in rows]


def rejected_takes(tx: Transaction, scope: TakeScope) -> Iterator[RejectedTake]:
    """Yield each rejected take with its one cause, reading a batch of rows at a time."""
    is_decision = (reviews.c.action != ReviewAction.OPINION) & IN_FORCE
    standing = (
        sa.select(sa.case((~reviews.c.accepted, sa.func.coalesce(reviews.c.reason, "other"))))
        .where(reviews.c.episode_id == episodes.c.id, is_decision | (reviews.c.action == ReviewAction.RETURN))
        .order_by(reviews.c.id.desc())
    )
    gate = sa.case((episodes.c.gate1 == "reject", 1), else_=2)
    findings = (
        sa.select(verdicts.c.findings)
        .where(verdicts.c.episode_id == episodes.c.id, verdicts.c.gate == gate)
        .order_by(verdicts.c.id.desc())
    )
    query = (
        sa.select(*_WHO, *(each.limit(1).scalar_subquery() for each in (standing, findings)))
        .select_from(_TAKES)
        .where(*_conditions(scope), episodes.c.status == "rejected")
        .execution_options(yield_per=_ROWS_A_BATCH)
    )
    for campaign, operator, rig, reason, found in tx.execute(query):
        checks = (each["check"] for each in found or () if each["verdict"] == "reject")
        yield RejectedTake(campaign, operator, rig, reason is not None, reason or next(checks, "other"))


def _conditions(scope: TakeScope) -> Iterator[sa.ColumnElement[bool]]:
    yield episodes.c.kind.in_(TRAINING_KINDS)
    if scope.start is not None:
        yield episodes.c.started_at >= scope.start
    if scope.end is not None:
        yield episodes.c.started_at < scope.end
    if scope.campaign_id is not None:
        yield episodes.c.campaign_id == scope.campaign_id
