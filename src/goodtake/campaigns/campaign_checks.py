"""Gives gate 1's checks as they apply to one campaign, so that amended limits judge its takes again."""

from dataclasses import replace

from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.qa.checks.duration import EPISODE_LENGTH
from goodtake.qa.checks.position_limits import WORKSPACE_BOUNDS
from goodtake.qa.checks.settings import read_checks
from goodtake.qa.heuristics import Checks


def campaign_checks(workspace: Workspace, campaign: Campaign | str) -> Checks:
    """Return the workspace's checks, with a new version of each one whose task limits have been amended.

    Measurements and verdicts record their check's version, so those from before an amendment are out of date.
    Whoever has read the campaign's limits already must pass that campaign, and not its name.
    """
    if isinstance(campaign, str):
        with workspace.reading() as tx:
            campaign = get_campaign(tx, campaign)
    revisions = {
        EPISODE_LENGTH.name: campaign.length_revision,
        WORKSPACE_BOUNDS.name: campaign.bounds_revision,
    }
    return [
        replace(check, version=f"{check.version}-amended.{revision}")
        if (revision := revisions.get(check.name))
        else check
        for check in read_checks(workspace.root / SETTINGS, campaign=campaign.name)
    ]
