"""Records takes as a lab without gates would: no scene check, no verdict, and no take made again."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.policies.protocol import SCENE_SETTER, smooth_failure
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.datasets.formats.registry import create_writer
from goodtake.demo.campaign import operator_of_take
from goodtake.episodes.sealed import open_episode
from goodtake.evaluate.plan import Values
from goodtake.shifts.assignment import scripted_skill
from goodtake.sim.table_rig import CameraSizes
from testbed.sim_takes import record_take
from testbed.tracked_campaigns import TrackedRig


@dataclass(frozen=True)
class PlannedTake:
    """Who is asked to record which cell. The seed decides how the scene is laid, and every mistake."""

    cell: Values
    operator: str
    seed: int


def in_turns(cells: Iterable[Values], seed: int) -> list[PlannedTake]:
    """Plan a take in each cell, with the operators taking their usual turns."""
    return [
        PlannedTake(cell, operator_of_take(at), zlib.crc32(f"ungated {seed} {at}".encode()))
        for at, cell in enumerate(cells)
    ]


def record_ungated(
    workspace: Workspace, spec: CampaignFile, plans: Sequence[PlannedTake], cameras: CameraSizes = False
) -> list[Path]:
    """Record through the product's station, outside the catalogue, and return the takes' folders."""
    with workspace.reading() as tx:
        skills = {plan.operator: scripted_skill(get_operator(tx, plan.operator)) for plan in plans}
    rig, folders = TrackedRig(spec.task.simulation, cameras=cameras, failure_of=smooth_failure), []
    with open_station(rig, workspace.root / "ungated") as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        for plan in plans:
            worded = spec.model_copy(update={"task": spec.task_in(plan.cell)})
            scene = SCENE_SETTER.as_set(spec.cell(plan.cell), spec.grid, plan.seed)
            origin = {"operator": plan.operator, "cell": plan.cell}
            take = record_take(station, rig, worded, scene, skills[plan.operator], plan.seed, origin=origin)
            rig.save_logs(workspace, take.folder)
            folders.append(take.folder)
    return folders


def write_dataset(folders: Sequence[Path], path: Path) -> None:
    """Give takes straight to a delivery's writer, since a delivery refuses what the gates have not passed."""
    path.mkdir()
    with create_writer("lerobot-v3", path) as writer:
        for folder in folders:
            writer.add(open_episode(folder))
        writer.finish()
