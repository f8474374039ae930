"""Works out which episodes must stay out of a customer's training set, and which campaign says so."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from goodtake.campaigns.campaign import Campaign, list_campaigns
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.grid import Pattern, fits_any
from goodtake.campaigns.history import all_files
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow, copies_by_identity
from goodtake.catalog.names import name_key
from goodtake.rigs.cell import cell_key


def held_out_by(
    tx: Transaction, rows: Sequence[EpisodeRow], customer: str, ordered: Sequence[Campaign]
) -> dict[str, str]:
    """Map the identity of each held-out episode among `rows` to the name of a campaign that holds it out.

    A customer's campaigns with one instruction feed one policy, so a cell that any of them holds out is held
    out of all. They are the campaigns that are `ordered`, that name the customer, or that `rows` are from.
    An episode has a campaign's instruction if that is its own, as recorded or as corrected, or its template.
    """
    in_use = {campaign.id for campaign in ordered} | {row.campaign_id for row in rows}
    campaigns = {campaign.id: campaign for campaign in list_campaigns(tx)}
    files = {key: all_files(tx, campaign) for key, campaign in campaigns.items()}
    hold_outs = _hold_outs(
        tx,
        [
            campaign
            for campaign in campaigns.values()
            if campaign.id in in_use or name_key(campaign.customer) == name_key(customer)
        ],
    )
    holders: dict[tuple[object, ...], str | None] = {}
    held = {}
    for identity, copies in copies_by_identity(tx, (row.identity for row in rows)).items():
        for copy in copies:
            recorded_for = copy.campaign_id if copy.source is None else None
            if (scene := (recorded_for, copy.task, copy.instruction, cell_key(copy.cell))) not in holders:
                own = {_instruction_key(copy.task), _instruction_key(copy.instruction)}
                for spec in files[recorded_for] if recorded_for is not None else ():
                    own |= _wordings(spec, copy.cell)
                holders[scene] = _holder(hold_outs, own, copy.cell)
            if holder := copy.campaign if copy.held_out else holders[scene]:
                held[identity] = holder
    return held


def _hold_outs(tx: Transaction, campaigns: Sequence[Campaign]) -> list[tuple[Campaign, list[Pattern]]]:
    """Return each campaign with its held-out cells. A follow-up's replace its predecessor's."""
    found: list[tuple[Campaign, list[Pattern]]] = []
    followed = {campaign.spec.plan.follows for campaign in campaigns if campaign.spec}
    for campaign in campaigns:
        if (spec := campaign.spec) and campaign.name not in followed:
            cells = [cell.values for cell in list_cells(tx, campaign.id) if cell.held_out]
            exact = [{axis: [value] for axis, value in cell.items()} for cell in cells]
            for file in all_files(tx, campaign):  # Rewording a task must not release its held-out cells.
                found.append((replace(campaign, spec=file), [*exact, *spec.plan.hold_out_cells]))
    return found


def _holder(
    hold_outs: Sequence[tuple[Campaign, list[Pattern]]], wordings: set[str], cell: Mapping[str, str]
) -> str | None:
    """Name the first campaign that words its task in one of these ways, and holds the cell out."""
    for campaign, patterns in hold_outs:
        if wordings & _wordings(campaign.recordable(), cell) and fits_any(cell, patterns):
            return campaign.name
    return None


def _wordings(spec: CampaignFile, cell: Mapping[str, str]) -> set[str]:
    """Return a campaign's instruction in this cell and in general, in the form in which they are compared."""
    return {_instruction_key(spec.task_in(cell).instruction), _instruction_key(spec.general_instruction)}


def _instruction_key(instruction: str) -> str:
    """Return the form in which instructions are compared, without case, spacing or a final full stop."""
    return name_key(instruction).rstrip(".")
