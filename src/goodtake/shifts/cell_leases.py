"""Chooses the cells of a shift, and keeps the lease that stops other rigs from recording the same one."""

import socket
import zlib
from contextlib import suppress

from goodtake.base.errors import RefusedError, UnreachableError
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.scheduling import is_open, next_cell, next_held_out_cell, practice_cell
from goodtake.catalog.campaigns import CellRow, list_cells
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.leases import drop_lease, take_lease
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind
from goodtake.shifts.assignment import Assignment
from goodtake.shifts.sealed_takes import catch_up, enter_strays


class CellTakenError(RefusedError):
    """The scene that was set up is no longer wanted, and the shift is at its next one.

    Another rig has filled the cell since this rig's lease lapsed, or a lead has changed the campaign.
    """


class CellLeases:
    """One rig's hold on the cell that it is about to record. It has at most one lease at a time."""

    def __init__(self, workspace: Workspace, rig_name: str) -> None:
        self.holder = f"{socket.gethostname()}:{workspace.root}:{rig_name}"
        """The name under which the catalogue knows this rig's lease."""
        self.skipped: list[int] = []
        """The numbers of the cells that are not to be chosen again in this shift."""
        self.seed = 0
        """The seed of a simulated take in the cell that was chosen last."""
        self._workspace, self._rig_name = workspace, rig_name

    def choose(self, assignment: Assignment) -> CellRow | None:
        """Give back the present lease, and return the next cell, which is leased if its takes count."""
        return self._workspace.at_rig(lambda reached: self._choose(reached, assignment))

    def renew(self, campaign: Campaign, number: int) -> bool:
        """Renew the lease on a cell, which may have lapsed while the scene was being set.

        Returns False if the shared catalogue is out of reach, so that only the standby could give a lease.
        """
        return self._workspace.at_rig(lambda reached: self._renew(reached, campaign, number))

    def give_back(self) -> None:
        """Enter an interrupted take, and free its cell. Whatever cannot be done now, the next start does."""
        if self._workspace.offline:
            return
        with suppress(UnreachableError):
            enter_strays(self._workspace)
            with self._workspace.writing() as tx:
                drop_lease(tx, self.holder)

    def _choose(self, workspace: Workspace, assignment: Assignment) -> CellRow | None:
        campaign = assignment.campaign
        catch_up(workspace, campaign.id)
        with workspace.writing() as tx:
            drop_lease(tx, self.holder)
            # Each take of a campaign gets a seed of its own, and the same takes in the same order get the
            # same ones.
            latest = list_episodes(tx, campaign_id=campaign.id, last=1)
            seed_parts = [campaign.recordable().plan.seed, latest[0].number if latest else 0]
            self.seed = zlib.crc32(repr(seed_parts).encode())
            if assignment.held_out:
                return next_held_out_cell(tx, campaign, skip=self.skipped)
            if assignment.kind is EpisodeKind.PRACTICE:
                return practice_cell(tx, campaign, self.seed, skip=self.skipped)
            if cell := next_cell(tx, campaign, assignment.operator, self._rig_name, skip=self.skipped):
                take_lease(tx, self.holder, cell.id, workspace.catalog.lease_s)
                if workspace.catalog.url:  # Rigs that ask at the same moment must not make the same take.
                    self.seed = zlib.crc32(self.holder.encode(), self.seed)
            return cell

    def _renew(self, workspace: Workspace, campaign: Campaign, number: int) -> bool:
        _, longest_s = campaign.recordable().task.length_s or (0, 0)
        with workspace.writing() as tx:
            drop_lease(tx, self.holder)
            cell = list_cells(tx, campaign.id)[number - 1]
            if not is_open(cell):
                raise CellTakenError("Another rig has filled that cell meanwhile. Set up the next scene.")
            take_lease(tx, self.holder, cell.id, workspace.catalog.lease_s + longest_s)
        return workspace is self._workspace
