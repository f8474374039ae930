"""Recording simulated campaigns through the product, with a tracker on the objects, and reading them back."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from goodtake.catalog.workspace import Workspace
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.episode import ACTION, STATE
from goodtake.episodes.sealed import open_episode
from goodtake.rigs.cell import Cell
from goodtake.shifts.assignment import assign
from goodtake.shifts.shift import open_shift
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.ground_truth import TakeTruth
from goodtake.sim.operator_profile import SmoothFailure
from goodtake.sim.rig import SimRig
from goodtake.sim.table_rig import CameraSizes
from testbed.arm_policy import Demonstration

_TICKS_A_LOOK = 4
_TRACKER = "tracker"

type FailureDraw = Callable[[float, int], SmoothFailure | None]
"""From an operator's skill and a take's seed, the way in which the take fails smoothly, if it does."""


@dataclass(frozen=True)
class TakeLog:
    """What only the simulator knows of a take. It is for simulated reviewers and tables, never a gate."""

    truth: TakeTruth
    scenes: tuple[Cell, ...]
    """Each scene that was laid for the take. It was recorded in the last one."""
    seed: int


class TrackedRig(SimRig):
    """Logs the objects' poses beside the recording. They reach the policy's training, and never a gate."""

    def __init__(
        self, task: str = "l1", *, cameras: CameraSizes = False, failure_of: FailureDraw | None = None
    ) -> None:
        super().__init__(task, cameras=cameras)
        self._failure_of = failure_of
        self._looks: list[tuple[int, np.ndarray]] = []
        self._scenes: list[Cell] = []
        self._unlooked = self._seed = 0

    def step(self) -> None:
        super().step()
        self._unlooked += 1
        if self._unlooked >= _TICKS_A_LOOK and self.ready:
            self._looks.append((self.now_mono_ns(), self.object_poses()))
            self._unlooked = 0

    def set_scene(self, cell: Cell, seed: int, drawn: Mapping[str, Any] | None = None) -> None:
        self._scenes.append(cell)
        super().set_scene(cell, seed, drawn)

    def start_operator(self, skill: float, seed: int, failure: SmoothFailure | None = None) -> None:
        self._seed = seed
        super().start_operator(skill, seed, self._failure_of(skill, seed) if self._failure_of else failure)

    def save_logs(self, workspace: Workspace, take_folder: Path) -> None:
        """Store the poses and the TakeLog of the take that has just been sealed."""
        (folder := workspace.root / _TRACKER).mkdir(exist_ok=True)
        rows_mono_ns = open_episode(take_folder).capture.row_mono_ns
        looked_mono_ns, poses = map(np.array, zip(*self._looks, strict=True))
        nearest = np.searchsorted((looked_mono_ns[1:] + looked_mono_ns[:-1]) // 2, rows_mono_ns)
        np.save(folder / f"{take_folder.name}.npy", poses[nearest])
        log = TakeLog(self.truth(), tuple(self._scenes), self._seed)
        (folder / f"{take_folder.name}.json").write_text(json.dumps(asdict(log)))
        self._looks.clear()
        self._scenes.clear()


def record(
    workspace: Workspace,
    campaign: str,
    operator_of: Callable[[int], str],
    first: int,
    most: int | None,
    rig: TrackedRig | None = None,
) -> int:
    """Record until `most` takes are made or no cell is open, and return how many were.

    `operator_of` names the operator of each turn, and `first` is the first take's turn.
    """
    rig, taken = rig or TrackedRig(), 0
    with open_shift(workspace, assign(workspace, campaign, operator_of(first)), rig) as shift:
        for taken, outcome in enumerate(scripted_takes(shift, most), 1):
            rig.save_logs(workspace, workspace.episode_folder(outcome.take.id))
            shift.assignment = assign(workspace, campaign, operator_of(first + taken))
    return taken


def log_of(workspace: Workspace, episode_id: str) -> TakeLog:
    log = json.loads((workspace.root / _TRACKER / f"{episode_id}.json").read_text())
    scenes = tuple(
        Cell(each["values"], each["position_m"] and tuple(each["position_m"]), each["yaw_rad"])
        for each in log["scenes"]
    )
    return TakeLog(TakeTruth(**log["truth"]), scenes, log["seed"])


def truth_of(workspace: Workspace, episode_id: str) -> TakeTruth:
    return log_of(workspace, episode_id).truth


def demonstrations(
    workspace: Workspace, dataset_path: Path, episode_ids: Sequence[str]
) -> list[Demonstration]:
    """An exported dataset's joints and commands, each episode with its tracker's log."""
    dataset, found = open_dataset(dataset_path), []
    for index, episode_id in zip(dataset.indices, episode_ids, strict=True):
        columns, poses = (
            dataset.episode(index).columns,
            np.load(workspace.root / _TRACKER / f"{episode_id}.npy"),
        )
        if len(poses) != len(columns[STATE].values):
            raise ValueError(
                f"Episode {index} of {dataset_path} is not the take {episode_id}, or was trimmed."
            )
        found.append((columns[STATE].values, columns[ACTION].values, poses))
    return found


def delivered_ids(delivery: Path) -> list[str]:
    return [episode["id"] for episode in json.loads((delivery / "delivery.json").read_text())["episodes"]]
