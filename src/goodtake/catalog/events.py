"""The append-only log of decisions that are not reviews: promotions, discards, reopened cells."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from goodtake.catalog.database import Transaction
from goodtake.catalog.tables import events


@dataclass(frozen=True)
class Event:
    logged_at: datetime
    actor: str | None
    action: str
    subject: str
    detail: dict[str, Any]


def log_event(tx: Transaction, actor: str | None, action: str, subject: str, **detail: Any) -> None:
    logging.getLogger(__name__).info("%s: %r by %r %r", action, subject, actor, detail)
    now = datetime.now(UTC)
    tx.execute(
        events.insert().values(logged_at=now, actor=actor, action=action, subject=subject, detail=detail)
    )


def list_events(tx: Transaction, *, subject: str | None = None, action: str | None = None) -> list[Event]:
    query = events.select().order_by(events.c.id)
    if subject is not None:
        query = query.where(events.c.subject == subject)
    if action is not None:
        query = query.where(events.c.action == action)
    return [Event(*row[1:]) for row in tx.execute(query)]
