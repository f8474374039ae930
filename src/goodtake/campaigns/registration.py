"""Adds a finished recording to the catalogue, under its campaign, cell (scene) and operator."""

from goodtake.catalog.campaigns import get_campaign_row, list_cells
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import (
    EpisodeRow,
    EpisodeStatus,
    episodes_by_id,
    get_episode,
    insert_episode,
    list_episodes,
)
from goodtake.catalog.events import EventKind, log_event
from goodtake.catalog.operators import get_operator
from goodtake.episodes.episode import is_candidate
from goodtake.episodes.manifest import EpisodeManifest
from goodtake.tabletop.start_scene import parse_start_scene

_LONGEST_RESET_S = 300.0
"""The longest gap between two takes that counts as work on the scene. A longer one is a break."""


def register(tx: Transaction, manifest: EpisodeManifest, *, offline: bool = False) -> EpisodeRow:
    """Add the episode that a manifest describes to the catalogue. Adding it twice changes nothing."""
    if known := episodes_by_id(tx, [manifest.id]):
        return known[manifest.id]
    origin = manifest.provenance
    campaign = get_campaign_row(tx, origin.campaign)
    operator_id = cell_id = hourly_rate = None
    duration_s, reset_s = manifest.rows / manifest.fps, 0.0
    if origin.operator is not None:
        operator = get_operator(tx, origin.operator)
        operator_id, hourly_rate = operator.id, operator.hourly_rate
        cell_id = next((cell.id for cell in list_cells(tx, campaign.id) if cell.values == origin.cell), None)
        reset_s = _reset_s(tx, manifest, operator_id)
    scene = parse_start_scene(origin.scene)
    start_x_cm, start_y_cm = (scene and scene.position_cm) or (None, None)
    insert_episode(
        tx,
        id=manifest.id,
        identity=manifest.id if origin.source is None else origin.identity,
        imported_held_out=origin.held_out,
        campaign_id=campaign.id,
        operator_id=operator_id,
        cell_id=cell_id,
        rig=manifest.rig,
        leader=origin.leader,
        kind=origin.kind,
        ending=manifest.ending,
        simulated=manifest.simulated,
        task=origin.task,
        started_at=manifest.started_at,
        duration_s=duration_s,
        work_s=0.0 if operator_id is None else duration_s + reset_s,
        hourly_rate=hourly_rate,
        source=origin.source,
        source_index=origin.source_index,
        offline=offline,
        status=EpisodeStatus.PENDING if is_candidate(origin.kind, manifest.ending) else None,
        start_x_cm=start_x_cm,
        start_y_cm=start_y_cm,
    )
    if scene and (doubts := [doubt.message for doubt in scene.overridden]):
        log_event(tx, origin.operator, EventKind.SCENE_OVERRIDDEN, f"episode:{manifest.id}", doubts=doubts)
    return get_episode(tx, manifest.id)


def _reset_s(tx: Transaction, manifest: EpisodeManifest, operator_id: int) -> float:
    """Return how long the operator spent setting the scene: the time since their last take, less breaks.

    If someone else has used the rig since, the time counts only from the end of that person's take.
    """

    def gaps_s(takes: list[EpisodeRow]) -> list[float]:
        return [(manifest.started_at - take.started_at).total_seconds() - take.duration_s for take in takes]

    own_s = sum(gaps_s(list_episodes(tx, operator_id=operator_id, last=1))) - manifest.provenance.break_s
    if not 0 < own_s <= _LONGEST_RESET_S:
        return 0.0
    on_rig = list_episodes(tx, rig=manifest.rig, last=1) if manifest.rig else []
    # A take that ended after this one began was entered out of order, or its rig only shares the name.
    return min([own_s, *(gap_s for gap_s in gaps_s(on_rig) if gap_s >= 0)])
