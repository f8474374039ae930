"""Copies catalogues between SQLite and PostgreSQL, for backups, moves and a rig's local offline copy."""

import sqlalchemy as sa

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress
from goodtake.catalog.database import Transaction
from goodtake.catalog.tables import campaigns, cells, episodes, leases, operators

_ROWS_A_BATCH = 500


def copy_catalogue(source: Transaction, target: Transaction, progress: Progress) -> int:
    """Copy every row of every table into an empty catalogue, and return the number of episodes."""
    tables, source_tables = _tables(target), {table.name: table for table in _tables(source)}
    if any(_count(target, table) for table in tables):
        raise GoodtakeError("The database to copy into already holds a catalogue. Name an empty one.")
    for done, table in enumerate(tables, 1):
        theirs = source_tables[table.name]
        query = theirs.select().order_by(*theirs.primary_key).execution_options(yield_per=_ROWS_A_BATCH)
        for rows in source.execute(query).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
        if _count(target, table) != _count(source, theirs):
            raise GoodtakeError(
                f"The table {table.name} did not arrive whole, so nothing was copied. Try again."
            )
        if target.dialect.name == "postgresql" and (counter := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, counter.name)
            target.execute(sa.select(sa.func.setval(sequence, sa.func.max(counter))).select_from(table))
        progress("Copying the catalogue", done, len(tables))
    return _count(target, episodes)


def mirror_plans(source: Transaction, standby: Transaction, campaign_id: int | None = None) -> None:
    """Refresh a rig's standby catalogue with what it needs to record offline: operators, campaigns and cells.

    With `campaign_id`, a standby that holds no takes has only the operators and that campaign's cells
    renewed, unless a campaign has been created, amended or paused since.
    """
    if campaign_id is not None and not _count(standby, episodes) and _plans(source) == _plans(standby):
        for table in (leases, operators):
            standby.execute(table.delete())
        _copy_rows(source, standby, operators, sa.true())
        known = standby.execute(cells.delete().where(cells.c.campaign_id == campaign_id)).rowcount
        if known:
            return _copy_rows(source, standby, cells, cells.c.campaign_id == campaign_id)
    for table in reversed(_tables(standby)):
        standby.execute(table.delete())
    for table in (operators, campaigns, cells):
        _copy_rows(source, standby, table, sa.true())
    return None


def refuse_writes(tx: Transaction, why: str) -> None:
    """Make a SQLite catalogue read-only for good, even to connections that are already open."""
    for table in _tables(tx):
        for action in ("INSERT", "UPDATE", "DELETE"):
            tx.exec_driver_sql(
                f"CREATE TRIGGER moved_{table.name}_{action} BEFORE {action} ON {table.name} "
                f"BEGIN SELECT RAISE(ABORT, '{why}'); END"
            )


def structural_damage(tx: Transaction) -> list[str]:
    """Return what SQLite's integrity check finds wrong. A PostgreSQL server looks after its own files."""
    if tx.dialect.name != "sqlite":
        return []
    return [found for found in tx.exec_driver_sql("PRAGMA integrity_check(5)").scalars() if found != "ok"]


def _plans(tx: Transaction) -> list[tuple[object, ...]]:
    query = sa.select(campaigns.c.id, campaigns.c.state, campaigns.c.spec).order_by(campaigns.c.id)
    return [tuple(row) for row in tx.execute(query)]


def _copy_rows(
    source: Transaction, target: Transaction, table: sa.Table, which: sa.ColumnElement[bool]
) -> None:
    if rows := [dict(row) for row in source.execute(table.select().where(which)).mappings()]:
        target.execute(table.insert(), rows)


def _tables(tx: Transaction) -> list[sa.Table]:
    """Return the tables as the migrations made them, each after those that it refers to."""
    found = sa.MetaData()
    found.reflect(tx)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def _count(tx: Transaction, table: sa.Table) -> int:
    return tx.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
