"""Records the experiment's campaign on the rig `sim`, and takes it through the three gates."""

import json
from dataclasses import asdict
from pathlib import Path

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.progress import Progress
from goodtake.base.toml_file import parse_toml
from goodtake.campaigns.campaign import create_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import template_text
from goodtake.catalog.campaigns import find_campaign_row
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import DemoShift, add_demo_people
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.ground_truth import TakeTruth
from testbed.simulated_lead import judge_and_reopen

CAMPAIGN = "pixels"


def campaign_of(demonstrations: int) -> CampaignFile:
    """Return the template's task with 3 objects, 12 positions and 2 orientations, a fifth held out."""
    spec = parse_toml(template_text("sim-l1", CAMPAIGN), "sim-l1", CampaignFile)
    places = {f"x{x} y{y}": (x, y) for x in (25, 30, 35) for y in (-22, -15, 15, 22)}
    grid = {"object": spec.grid["object"], "position": tuple(places), "orientation": ("0", "45")}
    plan = spec.plan.model_copy(update={"slow": (), "hold_out": 0.2, "seed": 0})
    return spec.model_copy(
        update={"grid": grid, "positions_cm": places, "plan": plan, "target": demonstrations}
    )


def record_campaign(workspace: Workspace, demonstrations: int, progress: Progress) -> None:
    """Record, judge and review until the campaign has its accepted takes, from wherever it was left."""
    with workspace.writing() as tx:
        add_demo_people(tx)
        campaign = find_campaign_row(tx, CAMPAIGN) or create_campaign(tx, campaign_of(demonstrations))[0]
    while True:
        judge_and_reopen(workspace, CAMPAIGN, lambda episode_id: _stored_truth(workspace, episode_id))
        with workspace.reading() as tx:
            before = taken = len(list_episodes(tx, campaign_id=campaign.id))
        with DemoShift(workspace, CAMPAIGN).open() as shift:
            for outcome in scripted_takes(shift, None):
                truth = json.dumps(asdict(shift.simulator.truth()))
                write_atomically(_truth_path(workspace, outcome.take.id), truth)
                taken += 1
                progress("Recording", taken, max(taken, demonstrations))
        if taken == before:
            return


def _truth_path(workspace: Workspace, episode_id: str) -> Path:
    (folder := workspace.root / "truths").mkdir(exist_ok=True)
    return folder / f"{episode_id}.json"


def _stored_truth(workspace: Workspace, episode_id: str) -> TakeTruth:
    if not (path := _truth_path(workspace, episode_id)).exists():  # The command was stopped during this take.
        return TakeTruth(good=False, succeeded=False, faults=("unfinished",))
    return TakeTruth(**json.loads(path.read_text()))
