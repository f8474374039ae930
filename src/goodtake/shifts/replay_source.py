"""Looks up an episode to replay: its content, its outcome, and the scene that it had on a simulated table."""

from dataclasses import dataclass

from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.known_outcomes import known_outcomes
from goodtake.catalog.episodes import get_episode
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.collect.replay.targets import ReplayTargets, replay_targets
from goodtake.episodes.episode import Ending, Episode, EpisodeKind, TaskOutcome, is_candidate
from goodtake.episodes.joint_corrections import JointCorrections
from goodtake.episodes.manifest import Provenance, read_manifest
from goodtake.episodes.sealed import open_episode
from goodtake.qa.findings import Verdict
from goodtake.qa.joint_settings import read_corrections
from goodtake.rigs.cell import Cell
from goodtake.robots.embodiment import Embodiment
from goodtake.sim.randomising import Drawn
from goodtake.sim.wrong_scenes import SceneSetterSection


@dataclass(frozen=True)
class ReplayScene:
    """The arguments of `set_scene` that lay out an episode's scene on a simulated table."""

    cell: Cell
    seed: int
    drawn: Drawn
    is_exact: bool
    """False if only the cell is known, so that the props lie about a centimetre from where they lay."""


@dataclass(frozen=True)
class ReplaySource:
    """An episode that is to be replayed, with what the catalogue knows of it."""

    id: str
    episode: Episode
    cell_values: dict[str, str]
    outcome: TaskOutcome
    """What a label, a review or the source says, or else what its ending and the gates suggest."""
    simulated_campaign: Campaign | None
    """Its campaign, if the simulator has that task."""
    scene: ReplayScene | None
    corrections: JointCorrections

    def targets_for(self, robot: Embodiment) -> ReplayTargets:
        """Return the actions as this robot's joint targets. Raises RefusedError unless they surely are."""
        return replay_targets(self.episode, robot, f"Episode {self.id[:8]}", self.corrections)


def find_replay_source(workspace: Workspace, id_or_prefix: str) -> ReplaySource:
    """Open a recorded or imported episode by its id, or by the start of it."""
    with workspace.reading() as tx:
        row = get_episode(tx, id_or_prefix)
        campaign, said = get_campaign(tx, row.campaign), known_outcomes(tx, [row.id]).get(row.id)
    folder = workspace.episode_folder(row.id)
    episode, provenance = open_episode(folder), read_manifest(folder).provenance
    outcome = episode.outcome
    has_passed = row.gate1 == row.gate2 == Verdict.PASS and is_candidate(row.kind, row.ending)
    if episode.capture is not None and has_passed:
        outcome = TaskOutcome.SUCCESS
    elif row.ending is Ending.FAILED:
        outcome = TaskOutcome.FAILURE
    is_simulated = bool(campaign.task and campaign.task.simulation)
    # A correction begins in the middle of a trial, and an import has no cell.
    has_scene = is_simulated and episode.capture is not None and row.kind is not EpisodeKind.CORRECTION
    return ReplaySource(
        row.id,
        episode,
        provenance.cell,
        said or outcome,
        campaign if is_simulated else None,
        _scene_of(workspace, campaign, provenance) if has_scene else None,
        read_corrections(workspace.root / SETTINGS, campaign.name),
    )


def _scene_of(workspace: Workspace, campaign: Campaign, provenance: Provenance) -> ReplayScene:
    spec, seed = campaign.recordable(), provenance.scene_seed
    cell = spec.cell(provenance.cell)
    if seed is None:
        return ReplayScene(cell, 0, provenance.randomised, is_exact=False)
    as_set = workspace.settings("simulated_scenes", SceneSetterSection).as_set(cell, spec.grid, seed)
    return ReplayScene(cell, seed, provenance.randomised, is_exact=as_set == cell)
