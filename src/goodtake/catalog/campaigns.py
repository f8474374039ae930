"""Catalogue queries for campaigns and the cells of their scene grids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from goodtake.catalog.database import Transaction
from goodtake.catalog.leases import live_leases
from goodtake.catalog.names import name_key, unknown_name
from goodtake.catalog.tables import campaigns, cells


class CampaignState(StrEnum):
    """Whether a campaign takes new episodes, which only an open one does. The values are stored."""

    OPEN = "open"
    PAUSED = "paused"
    CLOSED = "closed"
    ARCHIVED = "archived"


@dataclass(frozen=True)
class CampaignRow:
    """A campaign as the catalogue stores it. `spec` is its campaign file, as JSON."""

    id: int
    name: str
    spec: dict[str, Any]
    created_at: datetime
    state: CampaignState
    file_text: str | None
    """The file as its lead wrote it. None if the campaign was made without one, or before files were kept."""
    length_revision: int
    bounds_revision: int


@dataclass(frozen=True)
class CellRow:
    """One cell of a campaign's grid, with its quota and the counts of its takes."""

    id: int
    number: int
    values: dict[str, str]
    quota: int
    held_out: bool
    forgiven: int
    """How many of the failures a lead had already seen when last reopening the cell."""
    accepted: int
    pending: int
    failures: int
    """The number of takes that were rejected or marked as failed."""
    leased: int
    """The number of takes that rigs have reserved and are about to record."""


def insert_campaign(tx: Transaction, name: str, spec: Mapping[str, Any]) -> CampaignRow:
    now = datetime.now(UTC)
    tx.execute(campaigns.insert().values(name=name, name_key=name_key(name), spec=spec, created_at=now))
    return get_campaign_row(tx, name)


def update_campaign(tx: Transaction, campaign_id: int, **columns: Any) -> None:
    tx.execute(campaigns.update().where(campaigns.c.id == campaign_id).values(**columns))


def list_campaign_rows(tx: Transaction) -> list[CampaignRow]:
    return [_campaign(row) for row in tx.execute(campaigns.select().order_by(campaigns.c.id))]


def find_campaign_row(tx: Transaction, name: str) -> CampaignRow | None:
    row = tx.execute(campaigns.select().where(campaigns.c.name_key == name_key(name))).first()
    return None if row is None else _campaign(row)


def get_campaign_row(tx: Transaction, name: str) -> CampaignRow:
    """Return the campaign of that name, or raise an error that suggests the closest name."""
    if campaign := find_campaign_row(tx, name):
        return campaign
    known = [campaign.name for campaign in list_campaign_rows(tx)]
    raise unknown_name(name, "campaign", known, "goodtake campaign create FILE")


def insert_cells(
    tx: Transaction,
    campaign_id: int,
    planned: Sequence[tuple[Mapping[str, str], int, bool]],
    first_number: int = 1,
) -> None:
    """Add a campaign's cells, each given as its axis values, its quota and whether it is held out."""
    rows = [
        {"number": number, "axis_values": dict(values), "quota": quota, "held_out": held_out}
        for number, (values, quota, held_out) in enumerate(planned, first_number)
    ]
    if rows:
        tx.execute(
            cells.insert().values(campaign_id=campaign_id, forgiven=0, accepted=0, pending=0, failures=0),
            rows,
        )


def update_cell(tx: Transaction, cell_id: int, **columns: int) -> None:
    tx.execute(cells.update().where(cells.c.id == cell_id).values(**columns))


def list_cells(tx: Transaction, campaign_id: int) -> list[CellRow]:
    query = cells.select().where(cells.c.campaign_id == campaign_id).order_by(cells.c.number)
    leased = live_leases(tx)
    return [
        CellRow(
            row.id,
            row.number,
            row.axis_values,
            row.quota,
            row.held_out,
            row.forgiven,
            row.accepted,
            row.pending,
            row.failures,
            leased[row.id],
        )
        for row in tx.execute(query)
    ]


def _campaign(row: sa.Row[Any]) -> CampaignRow:
    return CampaignRow(
        row.id,
        row.name,
        row.spec,
        row.created_at,
        CampaignState(row.state),
        row.file_text,
        row.length_revision,
        row.bounds_revision,
    )
