"""Flags a take whose table, as a calibrated camera measured it at the start, does not look like its cell."""

import json
from dataclasses import dataclass

from goodtake.qa.checks.check import Check, CheckContext, Findings
from goodtake.qa.checks.peers import MeasuredEpisode
from goodtake.qa.checks.signals import NotRunError, Signals, Span
from goodtake.tabletop.comparison import TURNED_DEG, compare
from goodtake.tabletop.peer_scenes import OFF_MARK_CM, PeerScene, PeerScenes, SceneGrid
from goodtake.tabletop.reading import TableReading
from goodtake.tabletop.start_scene import parse_start_scene


@dataclass(frozen=True)
class MeasuredTable:
    """What a camera measured on the table before a take. It names no cell, so it holds after a move too."""

    reading: TableReading
    grid: SceneGrid
    span_s: Span


def _measure(signals: Signals) -> dict[str, MeasuredTable]:
    capture = signals.episode.capture
    if (scene := parse_start_scene(capture.start_scene) if capture else None) is None:
        raise NotRunError("no camera that is calibrated to the table measured its start")
    return {scene.camera: MeasuredTable(scene.reading, scene.grid, signals.span_s(0, signals.start_rows))}


def _peer_scenes(peers: list[tuple[MeasuredEpisode, MeasuredTable]]) -> PeerScenes:
    return PeerScenes(
        PeerScene(peer.label, json.loads(peer.cell), table.reading, table.grid)
        for peer, table in peers
        if peer.cell
    )


def _judge(context: CheckContext[MeasuredTable]) -> Findings:
    if not context.cell:
        raise NotRunError("the episode has no cell")
    table, limits = context.measured, context.limits
    take = PeerScene(context.label, json.loads(context.cell), table.reading, table.grid)
    peers = context.peer_groups[-1].summary_of_members(context.check, context.stream, _peer_scenes)
    for doubt in compare(take, peers, limits["off_mark_cm"], limits["turned_deg"]).doubts:
        advice = f" If so, move the episode to {doubt.axis}={doubt.seems}." if doubt.seems else ""
        yield context.flag(doubt.message + advice, doubt.value, doubt.limit, table.span_s)


SCENE_MISMATCH = Check(
    "scene_mismatch",
    "The table did not look like its cell: check the scene before you start.",
    MeasuredTable,
    _measure,
    _judge,
    {"off_mark_cm": OFF_MARK_CM, "turned_deg": TURNED_DEG},
)
