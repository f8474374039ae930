"""Lists what leads have done to a campaign: its creation, amendments, pauses, and decisions on cells."""

from dataclasses import dataclass
from datetime import datetime

from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.campaigns import CampaignState, get_campaign_row, list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events


@dataclass(frozen=True)
class CampaignHistoryEntry:
    """One thing that was done to a campaign."""

    at: datetime
    by: str | None
    what: str
    details: tuple[str, ...] = ()
    """The reason that was given, or an amendment's changes."""
    old_file: str | None = None
    new_file: str | None = None


def campaign_history(tx: Transaction, name: str) -> list[CampaignHistoryEntry]:
    """Return a campaign's history, oldest first."""
    row = get_campaign_row(tx, name)
    entries, subject = [CampaignHistoryEntry(row.created_at, None, "Created")], f"campaign:{row.id}"
    for event in list_events(tx, EventKind.CAMPAIGN_AMENDED, subject=subject):
        changes, files = tuple(event.detail["changes"]), (event.detail["old_file"], event.detail["new_file"])
        entries.append(CampaignHistoryEntry(event.logged_at, event.actor, "Amended", changes, *files))
    decisions = [
        (event, "Resumed" if (state := event.detail["state"]) == CampaignState.OPEN else state.capitalize())
        for event in list_events(tx, EventKind.CAMPAIGN_STATE_CHANGED, subject=subject)
    ]
    numbers = {f"cell:{cell.id}": cell.number for cell in list_cells(tx, row.id)}
    for kind, verb in ((EventKind.CELL_REOPENED, "Reopened"), (EventKind.CELL_RETIRED, "Retired")):
        events = (event for event in list_events(tx, kind) if event.subject in numbers)
        decisions += ((event, f"{verb} cell {numbers[event.subject]}") for event in events)
    for event, what in decisions:
        reason = event.detail["reason"]
        entries.append(CampaignHistoryEntry(event.logged_at, event.actor, what, (reason,) if reason else ()))
    return sorted(entries, key=lambda entry: entry.at)


def all_files(tx: Transaction, campaign: Campaign) -> list[CampaignFile]:
    """Return every file that a campaign has had, ending with its present one. Imports have none."""
    amendments = list_events(tx, EventKind.CAMPAIGN_AMENDED, subject=f"campaign:{campaign.id}")
    earlier = [parse_toml(each.detail["old_file"], campaign.name, CampaignFile) for each in amendments]
    return [*earlier, campaign.spec] if campaign.spec else []
