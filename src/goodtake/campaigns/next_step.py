"""Finds a lab's next step on the way from an empty workspace to a delivery, and the command for it."""

import re
import shlex
from dataclasses import dataclass
from enum import StrEnum

from goodtake.base.plurals import counted
from goodtake.campaigns.campaign import list_campaigns
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.catalog.campaign_totals import campaign_funnel
from goodtake.catalog.campaigns import CampaignState
from goodtake.catalog.database import Transaction
from goodtake.catalog.operators import Operator, Tier, list_operators
from goodtake.catalog.review_queue import QueueFilter, count_queue
from goodtake.catalog.rig_files import BUILT_IN_RIGS, SIM, rig_files
from goodtake.catalog.workspace import Workspace
from goodtake.operators.solo import allows_own_takes
from goodtake.operators.tiers import why_ineligible


class StepKind(StrEnum):
    """What a next step does."""

    ADD_LEAD = "add_lead"
    CREATE_CAMPAIGN = "create_campaign"
    SET_UP_RIG = "set_up_rig"
    RECORD = "record"
    RUN_GATES = "run_gates"
    REVIEW = "review"
    EXPORT = "export"
    MEND_CELLS = "mend_cells"
    CHANGE_STATE = "change_state"


@dataclass(frozen=True)
class NextStep:
    """One thing to do next, in words and as a command. A word in capitals is for the reader to fill in."""

    kind: StepKind
    words: str
    command: str

    def __str__(self) -> str:
        return f"Next: {self.words}\n  {self.command}"


def setup_step(workspace: Workspace) -> NextStep | None:
    """Return what a workspace lacks before anything can be recorded: its first person, or a campaign."""
    with workspace.reading() as tx:
        if not list_operators(tx):
            words = "Add a lead. If you work alone, run `goodtake init --solo NAME` instead."
            return _step(StepKind.ADD_LEAD, words, "operator", "add", "NAME", "--tier", "lead")
        if all(campaign.state is CampaignState.ARCHIVED for campaign in list_campaigns(tx)):
            words = "Draft a campaign. This template runs on the simulated rig; --help lists the others."
            arguments = ("campaign", "new", "bowl.toml", "--template", "sim-l1")
            return _step(StepKind.CREATE_CAMPAIGN, words, *arguments)
    return None


def next_step(workspace: Workspace, campaign: str) -> NextStep | None:
    """Return what brings a campaign nearer to a delivery, or None if nothing is left to do."""
    forecast, may_review_own = campaign_forecast(workspace, campaign), allows_own_takes(workspace)
    name, state = forecast.campaign.name, forecast.campaign.state
    with workspace.reading() as tx:
        team = [operator for operator in list_operators(tx) if operator.active]
        leads = [operator for operator in team if operator.tier is Tier.LEAD]
        review = _review_step(tx, forecast, leads, may_review_own)
        funnel = campaign_funnel(tx, forecast.campaign.id)
    by = ("--by", _only(leads, "LEAD"))
    if state is CampaignState.ARCHIVED:
        return None
    if review:
        return review
    may_record = state is CampaignState.OPEN and forecast.to_record > 0
    or_record = ", or record more first" if may_record else ""
    if forecast.pending:
        words = f"Run the gates and draw the spot check of the {forecast.pending:,} pending{or_record}."
        return _step(StepKind.RUN_GATES, words, "qa", "run", name)
    if waiting := funnel.accepted - funnel.delivered:
        words = f"Deliver the {waiting:,} accepted{or_record}."
        top_up = ["--top-up"] if funnel.delivered else []
        return _step(StepKind.EXPORT, words, "export", name, _vacant_folder(workspace, name), *top_up)
    if may_record:
        return _recording_step(workspace, forecast, team)
    if state is CampaignState.CLOSED:
        return _step(
            StepKind.CHANGE_STATE, "Nothing is left to do. Archive it.", "campaign", "archive", name, *by
        )
    if state is CampaignState.PAUSED:
        return _step(
            StepKind.CHANGE_STATE, "Resume it when recording can go on.", "campaign", "resume", name, *by
        )
    return _step(
        StepKind.CHANGE_STATE,
        "Nothing is left to record or deliver. Close it.",
        "campaign",
        "close",
        name,
        *by,
    )


def _review_step(
    tx: Transaction, forecast: Forecast, leads: list[Operator], may_review_own: bool
) -> NextStep | None:
    campaign = forecast.campaign
    if not (waiting := count_queue(tx, QueueFilter(campaign.id))):
        return None
    able = [lead for lead in leads if may_review_own or count_queue(tx, QueueFilter(campaign.id, lead.id))]
    if able:
        words, reviewer = f"Review the {waiting:,} waiting.", _only(able, "LEAD")
        return _step(StepKind.REVIEW, words, "review", campaign.name, "--reviewer", reviewer, "--web")
    words = f"Add a lead to review the {waiting:,} waiting."
    if leads:
        alone = shlex.join(["goodtake", "init", "--solo", leads[0].name])
        words += f" If you work alone, `{alone}` lets you review your own takes."
    return _step(StepKind.ADD_LEAD, words, "operator", "add", "NAME", "--tier", "lead")


def _recording_step(workspace: Workspace, forecast: Forecast, team: list[Operator]) -> NextStep:
    name, task = forecast.campaign.name, forecast.campaign.recordable().task
    if forecast.to_record == sum(cell.quota - cell.accepted - cell.pending for cell in forecast.stalled):
        words = "Only stalled cells are left. Reopen or retire them."
        return _step(StepKind.MEND_CELLS, words, "campaign", "cells", name)
    if not (able := [operator for operator in team if not why_ineligible(operator, task.level)]):
        words = f"Add someone who may record {task.level} tasks."
        return _step(StepKind.ADD_LEAD, words, "operator", "add", "NAME", "--tier", "lead")
    real = [rig for rig in rig_files(workspace.root) if rig not in BUILT_IN_RIGS]
    rigs = [SIM] if task.simulation else real
    if not rigs:
        return _step(StepKind.SET_UP_RIG, "Set up a rig to record on.", "rig", "discover", "NAME")
    who = ("--operator", _only(able, "NAME"), "--rig", rigs[0] if len(rigs) == 1 else "RIG")
    left = counted(forecast.to_record, "take that is left", "takes that are left, or some of them")
    words = f"Record the {left}."
    return _step(StepKind.RECORD, words, "record", "--campaign", name, *who)


def _vacant_folder(workspace: Workspace, campaign: str) -> str:
    stem, version = "-".join(re.findall(r"\w+", campaign)) or "delivery", 1
    while (workspace.root / f"{stem}-v{version}").exists():
        version += 1
    return f"{stem}-v{version}"


def _only(people: list[Operator], placeholder: str) -> str:
    return people[0].name if len(people) == 1 else placeholder


def _step(kind: StepKind, words: str, *arguments: str) -> NextStep:
    return NextStep(kind, words, shlex.join(["goodtake", *arguments]))
