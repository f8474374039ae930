"""Pauses, resumes, closes and archives campaigns, and says whether a take may begin in one."""

import shlex
from dataclasses import replace

from goodtake.base.errors import RefusedError
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.catalog.campaigns import CampaignState, find_campaign_row, update_campaign
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.operators import Operator
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind
from goodtake.operators.tiers import get_lead, why_ineligible

VERBS = {
    CampaignState.OPEN: "resume",
    CampaignState.PAUSED: "pause",
    CampaignState.CLOSED: "close",
    CampaignState.ARCHIVED: "archive",
}
"""The command that puts a campaign in each state."""
MEANINGS = {
    CampaignState.OPEN: "It can be recorded.",
    CampaignState.PAUSED: "No take begins until it is resumed. A take under way is kept.",
    CampaignState.CLOSED: "Recording is over. Its takes can still be reviewed and delivered.",
    CampaignState.ARCHIVED: "It is left out of the lists of campaigns. Nothing is deleted.",
}


def set_campaign_state(
    workspace: Workspace, name: str, state: CampaignState, lead_name: str, reason: str = ""
) -> Campaign:
    """Pause, resume, close or archive a campaign on a lead's word, and log it. Any state may follow any."""
    with workspace.writing() as tx:
        campaign = get_campaign(tx, name)
        lead = get_lead(tx, lead_name, f"{VERBS[state]} a campaign")
        if campaign.state is state:
            raise RefusedError(f"'{campaign.name}' is already {state}.")
        update_campaign(tx, campaign.id, state=state)
        detail = {"was": campaign.state, "state": state, "reason": reason.strip()}
        log_event(tx, lead.name, EventKind.CAMPAIGN_STATE_CHANGED, f"campaign:{campaign.id}", **detail)
    return replace(campaign, state=state)


def why_not_open(name: str, state: CampaignState) -> str | None:
    """Say why a campaign in this state takes no new episodes, or return None if it does."""
    if state is CampaignState.OPEN:
        return None
    return (
        f"'{name}' is {state}, so it takes no new episodes. "
        f"A lead can open it again: goodtake campaign resume {shlex.quote(name)} --by LEAD"
    )


def why_cannot_record(campaign: Campaign, operator: Operator, kind: EpisodeKind) -> str | None:
    """Say why this operator may not begin such a take in this campaign now, or return None."""
    level = campaign.recordable().task.level
    return why_not_open(campaign.name, campaign.state) or why_ineligible(operator, level, kind)


def require_may_record(campaign: Campaign, operator: Operator, kind: EpisodeKind) -> None:
    """Raise RefusedError unless the campaign is open, and the operator active and of a high enough tier."""
    if reason := why_cannot_record(campaign, operator, kind):
        raise RefusedError(reason)


def require_open(workspace: Workspace, name: str) -> None:
    """Raise RefusedError if there is a campaign of this name, and it is paused, closed or archived."""
    with workspace.reading() as tx:
        row = find_campaign_row(tx, name)
    if row and (reason := why_not_open(row.name, row.state)):
        raise RefusedError(reason)
