"""The catalogue's table of the keys with which leads sign in. It holds a key's hash, and never the key."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction
from goodtake.catalog.tables import credentials, operators

_ROWS = sa.select(credentials, operators.c.name).join_from(credentials, operators).order_by(credentials.c.id)


@dataclass(frozen=True)
class Credential:
    """The record of one key that was issued to a lead."""

    id: int
    lead: str
    note: str
    """What the key is for, such as a device."""
    created_at: datetime
    revoked_at: datetime | None


def insert_credential(tx: Transaction, operator_id: int, secret_sha256: str, note: str) -> Credential:
    values = {"operator_id": operator_id, "secret_sha256": secret_sha256, "note": note}
    tx.execute(credentials.insert().values(**values, created_at=datetime.now(UTC)))
    return _credential(tx.execute(_ROWS.where(credentials.c.secret_sha256 == secret_sha256)).one())


def find_credential(tx: Transaction, secret_sha256: str) -> Credential | None:
    row = tx.execute(_ROWS.where(credentials.c.secret_sha256 == secret_sha256)).first()
    return None if row is None else _credential(row)


def list_credentials(tx: Transaction, operator_id: int | None = None) -> list[Credential]:
    """Return the keys of one lead or of all, oldest first. Revoked keys are included."""
    query = _ROWS if operator_id is None else _ROWS.where(credentials.c.operator_id == operator_id)
    return [_credential(row) for row in tx.execute(query)]


def mark_revoked(tx: Transaction, credential_ids: list[int]) -> None:
    chosen = credentials.update().where(credentials.c.id.in_(credential_ids))
    tx.execute(chosen.values(revoked_at=datetime.now(UTC)))


def _credential(row: sa.Row[Any]) -> Credential:
    return Credential(row.id, row.name, row.note, row.created_at, row.revoked_at)
