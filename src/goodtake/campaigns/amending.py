"""Amends a campaign from an edited file, after working out what that does to its cells and takes."""

import hashlib
from dataclasses import asdict, dataclass

from goodtake.base.errors import RefusedError
from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.amendment_changes import CampaignChange, list_changes
from goodtake.campaigns.campaign import Campaign, campaign_text, get_campaign, require_positions_in_reach
from goodtake.campaigns.campaign_file import POSITION, CampaignFile
from goodtake.campaigns.replanning import PlannedCell, replan
from goodtake.catalog.campaign_totals import episodes_by_cell, has_deliveries
from goodtake.catalog.campaigns import CellRow, insert_cells, list_cells, update_campaign, update_cell
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.names import name_key
from goodtake.catalog.trials import list_evaluations, list_trials
from goodtake.catalog.workspace import Workspace
from goodtake.operators.tiers import get_lead
from goodtake.rigs.cell import cell_key


@dataclass(frozen=True)
class Amendment:
    """What an edited campaign file changes, and whether that has been done."""

    campaign: str
    changes: list[CampaignChange]
    applied: bool
    basis: str
    """A digest of both files and of the cells before and after. It ties an amendment to its preview."""

    def as_json(self) -> dict[str, object]:
        changes = [asdict(change) for change in self.changes]
        return {"campaign": self.campaign, "applied": self.applied, "changes": changes}


def amend_campaign(
    workspace: Workspace,
    name: str,
    text: str,
    lead_name: str,
    *,
    dry_run: bool = False,
    basis: str | None = None,
    origin: str = "The campaign file",
) -> Amendment:
    """Replace a campaign's file with the TOML `text` on a lead's word, and log both files.

    With the `basis` of a dry run, it is refused unless it would still do what that showed. `origin` names the
    text in error messages.
    """
    new = parse_toml(text, origin, CampaignFile)
    with workspace.reading() if dry_run else workspace.writing() as tx:
        campaign = get_campaign(tx, name)
        lead = get_lead(tx, lead_name, "amend a campaign")
        old, cells = campaign.recordable(), list_cells(tx, campaign.id)
        used = _used_cells(tx, campaign, cells)
        _require_possible(tx, campaign, new, [cell for cell in cells if cell.id in used])
        new = new.model_copy(update={"name": old.name})
        given_up = {event.subject for event in list_events(tx, EventKind.CELL_RETIRED)}
        retired = {cell.id for cell in cells if f"cell:{cell.id}" in given_up}
        planned = replan(old, new, cells, used=used, retired=retired)
        changes = list_changes(tx, campaign, new, cells, planned)
        before = [(cell.quota, cell.held_out) for cell in cells]
        digest = hashlib.sha256(repr((old, new, campaign.state, before, planned)).encode()).hexdigest()
        if basis not in (None, digest):
            raise RefusedError(
                f"'{campaign.name}' or the file has changed since the preview, so nothing was amended. "
                "Preview it again."
            )
        if applied := bool(changes) and not dry_run:
            files = {"old_file": campaign_text(tx, campaign), "new_file": text}
            _store(tx, campaign, new, text, cells, planned)
            detail = {**files, "changes": [change.message for change in changes]}
            log_event(tx, lead.name, EventKind.CAMPAIGN_AMENDED, f"campaign:{campaign.id}", **detail)
    return Amendment(campaign.name, changes, applied, digest)


def _used_cells(tx: Transaction, campaign: Campaign, cells: list[CellRow]) -> set[int]:
    """Return the ids of the cells that have takes, or in which trials are planned or done."""
    evaluations = (each for each in list_evaluations(tx) if each.campaign == campaign.name)
    tried = {cell_key(trial.cell) for each in evaluations for trial in list_trials(tx, each.id)}
    return {*episodes_by_cell(tx, campaign.id), *(c.id for c in cells if cell_key(c.values) in tried)}


def _require_possible(tx: Transaction, campaign: Campaign, new: CampaignFile, used: list[CellRow]) -> None:
    """Refuse the changes that would make the campaign's takes mean something else."""
    old, instead = campaign.recordable(), "Create another campaign for that; one delivery can hold both."
    if new.name and name_key(new.name) != name_key(campaign.name):
        raise RefusedError(
            f"The file names the campaign '{new.name}', and '{campaign.name}' cannot be renamed, since its "
            "sealed takes carry the name. Is it the right file?"
        )
    if axes := sorted(old.grid.keys() ^ new.grid.keys()):
        raise RefusedError(
            f"The axis '{axes[0]}' cannot be added or removed, since every cell has one value on each axis. "
            f"{instead}"
        )
    if new.plan.follows != old.plan.follows:
        raise RefusedError(
            "[plan] follows says which trials the campaign was planned from. Leave it as it is."
        )
    if used and old.task.simulation not in (None, new.task.simulation):
        raise RefusedError(f"The simulation cannot change, since the takes so far show this one. {instead}")
    if name_key(new.customer) != name_key(old.customer) and has_deliveries(tx, campaign.id):
        raise RefusedError(
            "The customer cannot change, since top-ups go by what the customer has had of this campaign. "
            "To deliver to another, use `goodtake export --customer`."
        )
    for axis, value in (item for cell in used for item in cell.values.items()):
        if value in old.grid[axis] and value not in new.grid[axis]:
            raise RefusedError(
                f"{axis} '{value}' has takes or trials, so it cannot be removed or respelt. To record no "
                f'more of it, keep it and add it to [plan] exclude, as in [{{ {axis} = "{value}" }}].'
            )
        was_cm = old.positions_cm.get(value.lower()) if axis == POSITION else None
        if was_cm and new.positions_cm.get(value.lower()) != was_cm:
            raise RefusedError(
                f"Position '{value}' has takes or trials at {list(was_cm)}, so it cannot be moved. "
                "Add a position with another name."
            )
    new.require_no_typo()
    require_positions_in_reach(new)


def _store(
    tx: Transaction,
    campaign: Campaign,
    new: CampaignFile,
    text: str,
    cells: list[CellRow],
    planned: list[PlannedCell],
) -> None:
    old = campaign.recordable()
    update_campaign(
        tx,
        campaign.id,
        spec=new.model_dump(mode="json"),
        file_text=text,
        length_revision=campaign.length_revision + (new.task.length_s != old.task.length_s),
        bounds_revision=campaign.bounds_revision + (new.task.bounds_cm != old.task.bounds_cm),
    )
    for cell, after in zip(cells, planned, strict=False):
        if (cell.quota, cell.held_out) != (after.quota, after.held_out):
            update_cell(tx, cell.id, quota=after.quota, held_out=after.held_out)
    insert_cells(tx, campaign.id, planned[len(cells) :], first_number=len(cells) + 1)
