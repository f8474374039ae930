"""Moves a workspace's catalogue from SQLite to PostgreSQL."""

from contextlib import closing

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress, no_progress
from goodtake.catalog.copying import copy_catalogue, refuse_writes
from goodtake.catalog.database import Database
from goodtake.catalog.settings_edits import update_settings
from goodtake.catalog.workspace import Workspace


def move_catalogue(workspace: Workspace, url: str, progress: Progress = no_progress) -> int:
    """Copy a SQLite catalogue to PostgreSQL and point the settings there. Returns the number of episodes.

    The SQLite file stays, sealed against writes, so that a program that still has it open fails loudly.
    """
    if workspace.catalog.url:
        raise GoodtakeError(f"The catalogue of {workspace.root} is already on PostgreSQL.")
    with closing(Database(url)) as server, workspace.writing() as tx:
        with server.transaction(write=True) as into:
            episodes = copy_catalogue(tx, into, progress)
        update_settings(workspace.root, "catalog", {"url": url})
        refuse_writes(tx, "it has moved to PostgreSQL, so start goodtake again")
    return episodes
