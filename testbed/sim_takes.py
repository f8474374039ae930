"""Simulated takes of known quality, recorded through the real station."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import template_text
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.sealed import open_episode
from goodtake.rigs.cell import Cell
from goodtake.sim.ground_truth import TakeTruth
from goodtake.sim.rig import SimRig


@dataclass(frozen=True)
class SimTake:
    folder: Path
    truth: TakeTruth
    skill: float
    cell: Cell

    @property
    def episode(self):
        return open_episode(self.folder)


def sim_campaign(task="l1"):
    return CampaignFile.model_validate(tomllib.loads(template_text(f"sim-{task}", f"sim-{task}")))


def random_cell(campaign, seed):
    chance = np.random.default_rng([seed, 2])
    return campaign.cell({axis: str(chance.choice(values)) for axis, values in campaign.grid.items()})


def wait_until(station, condition, timeout_s=120.0):
    for _ in range(round(timeout_s / 0.05)):
        if condition():
            return
        station.advance(0.05)
    raise AssertionError(f"Still waiting after {timeout_s} simulated seconds: {station.status().arms.reason}")


def record_take(station, rig, campaign, cell, skill, seed, failure=None, origin=None):
    """One whole take on a station whose arms are following. `origin` has other fields of its provenance."""
    rig.set_scene(cell, seed)
    wait_until(station, lambda: rig.ready)
    task = campaign.task
    fields = {"cell": dict(cell.values), **(origin or {})}
    provenance = Provenance(campaign=campaign.name, task=task.instruction, steps=task.steps, **fields)
    station.start_take(provenance, task.bounds)
    rig.start_operator(skill, seed, failure)
    for step in range(1, len(task.steps)):
        wait_until(station, lambda step=step: rig.operator_step >= step or rig.operator_done)
        if rig.operator_step >= step:
            station.mark_step()
    wait_until(station, lambda: rig.operator_done)
    return SimTake(station.stop_take(Ending.COMPLETE), rig.truth(), skill, cell)


def sim_takes(root, skills, *, task="l1", seed=0, cameras=False, **rig_options):
    """A sealed take under `root` for each skill, in random cells of the task's template."""
    campaign, rig = sim_campaign(task), SimRig(task, cameras=cameras, **rig_options)
    with open_station(rig, root) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        return [
            record_take(station, rig, campaign, random_cell(campaign, take_seed), skill, take_seed)
            for take_seed, skill in enumerate(skills, start=seed * 100_000)
        ]
