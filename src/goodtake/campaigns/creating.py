"""Creates a campaign from its file, and sums up its plan."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goodtake.base.text_file import read_text
from goodtake.campaigns.campaign import advice, create_campaign, read_campaign_file
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.grid import GridPlan
from goodtake.campaigns.next_step import NextStep, next_step
from goodtake.catalog.workspace import Workspace


@dataclass(frozen=True)
class CreatedCampaign:
    """What `goodtake campaign create` reports."""

    name: str
    spec: CampaignFile
    plan: GridPlan
    advice: list[str]
    step: NextStep | None

    def as_json(self) -> dict[str, Any]:
        return {
            "campaign": self.name,
            "target": self.spec.target,
            "cells": len(self.plan.quotas),
            "held_out": len(self.plan.held_out),
            "advice": self.advice,
            "next": self.step and self.step.command,
        }


def create_from_file(workspace: Workspace, file: Path) -> CreatedCampaign:
    """Plan the grid of a campaign file, and open the campaign for recording."""
    spec = read_campaign_file(file)
    with workspace.writing() as tx:
        campaign, plan = create_campaign(tx, spec, read_text(file))
    return CreatedCampaign(campaign.name, spec, plan, advice(spec, plan), next_step(workspace, campaign.name))
