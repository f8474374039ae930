"""A workspace in which an altered simulator stands in for a real rig."""

from dataclasses import replace

from goodtake.campaigns.campaign import create_campaign, get_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.operators import Tier
from goodtake.catalog.trials import Trial, insert_evaluation
from goodtake.catalog.workspace import Workspace
from goodtake.evaluate.running import run_unattended
from goodtake.operators.roster import add_operator
from goodtake.sim.rig import SimRig
from goodtake.sim.settings import SimSettings

POLICY = "benchmarks.gap.policy:Picker"
POSITIONS_CM = {"a": (27, 18), "b": (31, -19), "c": (32, 20), "d": (28, -17)}
CAMPAIGN = {
    "name": "bowl",
    "target": 8,
    "task": {"instruction": "Put both in the bowl", "simulation": "l1", "length_s": (1, 4.8)},
    "grid": {"object": ["red cube"], "position": list(POSITIONS_CM), "background": ["wood", "cloth", "mat"]},
    "positions_cm": POSITIONS_CM,
}


class Reality(SimRig):
    """Its objects land elsewhere round their marks than the twin's do, as when a person sets them."""

    def set_scene(self, cell, seed, drawn=None):
        super().set_scene(cell, seed + 500_000, drawn)


def open_lab(root):
    workspace = Workspace.create(root)
    with workspace.writing() as tx:
        add_operator(tx, "lead-1", Tier.LEAD)
        create_campaign(tx, CampaignFile.model_validate(CAMPAIGN))
    return workspace


def run_in_reality(workspace, name, plant, starts, scene=None, size=(128, 96)):
    """An evaluation on a rig whose settings differ by `plant`. `scene` overrides values of its cells."""
    grid = CAMPAIGN["grid"]
    cells = [
        {axis: values[start % len(values)] for axis, values in grid.items()} | (scene or {})
        for start in starts
    ]
    trials = [
        Trial(number, 1, start, POLICY, "trained", cell)
        for number, (start, cell) in enumerate(zip(starts, cells, strict=True), 1)
    ]
    with workspace.writing() as tx:
        columns = {"rig": "sim", "simulated": True, "policies": {POLICY: ""}}
        insert_evaluation(tx, name, trials, campaign_id=get_campaign(tx, "bowl").id, **columns)
    rig = Reality(cameras={"head": size}, settings=replace(SimSettings(), **plant))
    run_unattended(workspace, name, "lead-1", rig=rig)


def offsets(**by_joint):
    """offsets(j3=0.1) is an error of 0.1 rad in what joint 3 reports, counted from 0."""
    return {"joint_offset_rad": tuple(by_joint.get(f"j{joint}", 0.0) for joint in range(16))}
