"""The append-only log of decisions that are not reviews, such as promotions, discards and reopened cells."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from goodtake.catalog.database import Transaction
from goodtake.catalog.tables import events


class EventKind(StrEnum):
    """What an event records. The values are stored in the catalogue, so they never change."""

    OPERATOR_JOINED = "operator_joined"
    TIER_CHANGED = "tier_changed"
    OPERATOR_DEACTIVATED = "operator_deactivated"
    OPERATOR_REACTIVATED = "operator_reactivated"
    CAMPAIGN_AMENDED = "campaign_amended"
    CAMPAIGN_STATE_CHANGED = "campaign_state_changed"
    CELL_REOPENED = "cell_reopened"
    CELL_RETIRED = "cell_retired"
    ENDING_CHANGED = "ending_changed"
    SHARED_FINDINGS = "shared_findings"
    SAMPLE_EXTENDED = "sample_extended"
    TRIAL_EXCLUDED = "trial_excluded"
    FOLLOW_UP_PLANNED = "follow_up_planned"
    TWIN_PLANNED = "twin_planned"
    GAP_MEASURED = "gap_measured"
    SIMULATOR_FITTED = "simulator_fitted"
    DELIVERY_CHOICES = "delivery_choices"
    WITHDRAWALS_TOLD = "withdrawals_told"
    CREDENTIAL_ISSUED = "credential_issued"
    CREDENTIAL_REVOKED = "credential_revoked"
    SEEN_UNBLINDED = "seen_unblinded"
    SCENE_OVERRIDDEN = "scene_overridden"
    EPISODE_MOVED = "episode_moved"
    DELIVERY_VOIDED = "delivery_voided"
    EPISODES_RETURNED = "episodes_returned"
    PROBLEM_REPORTED = "problem_reported"
    PROBLEM_CLOSED = "problem_closed"


_LEGACY_KEYS = {
    "joined": EventKind.OPERATOR_JOINED,
    "tier changed": EventKind.TIER_CHANGED,
    "cell reopened": EventKind.CELL_REOPENED,
    "cell retired": EventKind.CELL_RETIRED,
    "ending changed": EventKind.ENDING_CHANGED,
    "shared findings": EventKind.SHARED_FINDINGS,
    "sample lengthened": EventKind.SAMPLE_EXTENDED,
    "trial excluded": EventKind.TRIAL_EXCLUDED,
    "planned from trials": EventKind.FOLLOW_UP_PLANNED,
    "twin planned": EventKind.TWIN_PLANNED,
    "gap measured": EventKind.GAP_MEASURED,
    "simulator fitted": EventKind.SIMULATOR_FITTED,
}
"""The phrases under which formats 1 and 2 stored events. A log is never rewritten, so both are read."""


@dataclass(frozen=True)
class Event:
    """One entry of the event log: who did what to which operator, cell, episode, campaign or evaluation."""

    logged_at: datetime
    actor: str | None
    """The name of the person who did it; None if goodtake did."""
    kind: EventKind
    subject: str
    """What it concerns, such as `cell:12`."""
    detail: dict[str, Any]


def log_event(tx: Transaction, actor: str | None, kind: EventKind, subject: str, **detail: Any) -> None:
    """Append an event to the catalogue, and write it to the workspace's log file too."""
    logging.getLogger(__name__).info("%s: %r by %r %r", kind, subject, actor, detail)
    now = datetime.now(UTC)
    tx.execute(
        events.insert().values(logged_at=now, actor=actor, action=kind, subject=subject, detail=detail)
    )


def list_events(tx: Transaction, kind: EventKind, *, subject: str | None = None) -> list[Event]:
    """Return the events of one kind, oldest first."""
    keys = [kind.value, *(key for key, meant in _LEGACY_KEYS.items() if meant is kind)]
    query = events.select().where(events.c.action.in_(keys)).order_by(events.c.id)
    if subject is not None:
        query = query.where(events.c.subject == subject)
    return [Event(row.logged_at, row.actor, kind, row.subject, row.detail) for row in tx.execute(query)]
