"""Records a campaign through all three gates at their defaults, with a simulated lead, and delivers it."""

from dataclasses import replace
from pathlib import Path

from benchmarks.policies.protocol import HEAD_CAMERA, SCENE_SETTER, smooth_failure
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.episodes import EpisodeRow, get_episode, list_episodes
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.demo.campaign import add_demo_people, operator_of_take
from goodtake.sim.ground_truth import TakeTruth
from testbed.simulated_lead import judge_and_reopen
from testbed.tracked_campaigns import TrackedRig, delivered_ids, log_of, record


def create_lab(root: Path) -> None:
    """Create a workspace with the demo's people, who set some scenes wrongly. All else is the default."""
    with Workspace.create(root) as workspace, workspace.writing() as tx:
        add_demo_people(tx)
    with (root / SETTINGS).open("a") as settings:
        settings.write("\n[simulated_scenes]\n")
        settings.writelines(f"{key} = {value}\n" for key, value in SCENE_SETTER.model_dump().items())


def record_gated(workspace: Workspace, name: str) -> tuple[list[EpisodeRow], list[str]]:
    """Record and review until every cell is accepted. Return all takes, and the ids of the reviewed ones."""
    with workspace.reading() as tx:
        campaign = get_campaign(tx, name)
    spec, recorded, reviewed = campaign.recordable(), 0, []

    def seen_by_the_lead(episode_id: str) -> TakeTruth:
        reviewed.append(episode_id)
        with workspace.reading() as tx:
            asked = spec.cell(get_episode(tx, episode_id).cell)
        log = log_of(workspace, episode_id)
        if log.scenes[-1] == asked:
            return log.truth
        return replace(log.truth, good=False, faults=(*log.truth.faults, "wrong_scene"))

    def rig() -> TrackedRig:
        return TrackedRig(spec.task.simulation, cameras=HEAD_CAMERA, failure_of=smooth_failure)

    while taken := record(workspace, name, operator_of_take, recorded, None, rig()):
        recorded += taken
        judge_and_reopen(workspace, name, seen_by_the_lead)
    with workspace.reading() as tx:
        return list_episodes(tx, campaign_id=campaign.id), reviewed


def deliver_to(workspace: Workspace, campaigns: tuple[str, ...], path: Path) -> list[str]:
    """Export the campaigns' accepted takes, and return their ids in the dataset's order."""
    return delivered_ids(deliver(workspace, DeliveryOrder(campaigns=campaigns), path).path)
