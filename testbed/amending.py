"""Amends a campaign as a lead would: gets its file out, edits it, and hands it back."""

import tomlkit

from goodtake.campaigns.amending import amend_campaign
from goodtake.campaigns.campaign import campaign_text, get_campaign


def edited(workspace, campaign="cubes", **changes):
    """A table among the changes is merged into the file's."""
    with workspace.reading() as tx:
        content = tomlkit.parse(campaign_text(tx, get_campaign(tx, campaign))).unwrap()
    for key, value in changes.items():
        content[key] = content.get(key, {}) | value if isinstance(value, dict) else value
    return tomlkit.dumps(content)


def amend(workspace, campaign="cubes", by="lead-1", **changes):
    return amend_campaign(workspace, campaign, edited(workspace, campaign, **changes), by)
