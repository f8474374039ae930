"""Measures a campaign's episodes for gates 1 and 2, and caches the measurements in the catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from math import inf

from goodtake.base.errors import DamagedError, GoodtakeError, UnreachableError
from goodtake.base.progress import Progress
from goodtake.base.workers.pool import run_each
from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.campaign_checks import campaign_checks
from goodtake.campaigns.gate_labels import (
    labels_for_gates,
    labels_tag,
    still_valid,
)
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.measurements import OUTCOME_EVIDENCE, keep_measurements, read_measurements
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode, EpisodeKind
from goodtake.episodes.joint_corrections import JointCorrections
from goodtake.episodes.labels import EpisodeLabels, with_labels
from goodtake.episodes.leader_names import allowed_length_s
from goodtake.episodes.manifest import damaged_files
from goodtake.episodes.sealed import open_episode
from goodtake.episodes.store import EpisodeStore
from goodtake.qa.checks.signals import TaskLimits
from goodtake.qa.classifier.backbone_files import Backbone
from goodtake.qa.classifier.features import FEATURES_CACHE_VERSION
from goodtake.qa.heuristics import Checks, measuring_version
from goodtake.qa.joint_settings import read_corrections
from goodtake.qa.measuring import (
    WORKER_CRASHED,
    Measurement,
    finish_measuring,
    measure_episode,
    measuring_cost_s,
    require_corrections_fit,
    unreadable,
)
from goodtake.qa.outcome.evidence import EVIDENCE_VERSION
from goodtake.qa.outcome.settings import configured_backbone, read_outcome_settings

_EPISODES_A_TRANSACTION = 50
"""Measurements are stored in batches of this size, so that an interrupted run loses little."""
_CORRECTED, _WITH_BACKBONE = "+corrected.", "+backbone."


def measure_if_outdated(
    workspace: Workspace,
    campaign: Campaign,
    rows: Sequence[EpisodeRow],
    checks: Checks,
    progress: Progress,
    only: str | None = None,
) -> dict[str, Measurement]:
    """Return the episodes' measurements by id, after making and storing those that are missing or outdated.

    With `only`, no other episode is measured, so that a rig does not wait. The others are returned as they
    are, and serve as peers for each check whose measurement of them is still current.
    """
    ids, corrections = [row.id for row in rows], read_corrections(workspace.root / SETTINGS, campaign.name)
    version = _cached_as(measuring_version(checks), corrections)
    features_version = _cached_as(FEATURES_CACHE_VERSION, corrections)
    with workspace.reading() as tx:
        gate1, gate2, evidence = (read_measurements(tx, gate, ids) for gate in (1, 2, OUTCOME_EVIDENCE))
        labels = labels_for_gates(tx, ids)
    backbone = _backbone(workspace, is_at_the_rig=only is not None)
    scene_version = f"{EVIDENCE_VERSION}{_WITH_BACKBONE}{backbone.name}" if backbone else EVIDENCE_VERSION
    scenes = {
        key: content
        for key, (kept_as, content) in evidence.items()
        if kept_as.partition(_WITH_BACKBONE)[0] == EVIDENCE_VERSION
    }
    features = {key: content for key, (kept_as, content) in gate2.items() if kept_as == features_version}
    # Nothing that was measured under other corrections is of use, not even as a peer.
    measured = {
        key: Measurement(content, features.get(key), scene=scenes.get(key))
        for key, (kept_as, content) in gate1.items()
        if kept_as.partition(_CORRECTED)[2] == corrections.version
    }
    versions = {key: labels_tag(labels[key]) + version for key in ids}
    current = {key for key, (kept_as, _) in gate1.items() if kept_as == versions[key] and key in features}
    # One that lacks only its pictures' evidence goes on as it is, if its files are out of reach.
    usable = {key: measured[key] for key in current & measured.keys()}
    if read_outcome_settings(workspace.root / SETTINGS).enabled:
        current &= {key for key, (kept_as, _) in evidence.items() if kept_as == scene_version}
    jobs = [
        (
            row.id,
            _task_limits(campaign, row),
            still_valid(measured.pop(row.id).checks, gate1[row.id][0], labels[row.id])
            if row.id in measured
            else None,
            labels[row.id],
        )
        for row in rows
        if row.id not in current and only in (None, row.id)
    ]
    if only is None:
        require_corrections_fit(corrections, (partial(open_sealed, workspace, job[0]) for job in jobs))
    job_s = (
        measuring_cost_s(partial(open_episode, workspace.local_folder(jobs[0][0]))) if len(jobs) > 1 else 0
    )
    store = workspace.episode_store
    ray = None if only else workspace.ray_address  # A rig waits for no cluster.
    work = partial(_measure_sealed, store, bool(workspace.catalog.url), checks, corrections)

    def measure_each() -> Iterator[tuple[str, Measurement]]:
        crashed: Measurement | None = WORKER_CRASHED
        done = run_each(work, jobs, crashed, job_s, ray=ray, paths=[] if store.store else [store.path])
        for count, (job, measurement) in enumerate(done, 1):
            progress("Measuring", count, len(jobs))
            if measurement is None and (store.path / job[0]).exists():  # So far it is on this disk alone.
                measurement = work(job)
            if measurement is not None:
                yield job[0], finish_measuring(measurement, backbone)

    for batch in batched(measure_each(), _EPISODES_A_TRANSACTION):
        measured.update(batch)
        # An episode that could not be measured is tried again next time: its disk may be back.
        features = {key: measurement.features for key, measurement in batch if measurement.features}
        with workspace.writing() as tx:
            for kept_as in {versions[key] for key in features}:
                alike = {key: measured[key].checks for key in features if versions[key] == kept_as}
                keep_measurements(tx, 1, kept_as, alike)
            keep_measurements(tx, 2, features_version, features)
            keep_measurements(
                tx, OUTCOME_EVIDENCE, scene_version, {key: each.scene for key, each in batch if each.scene}
            )
    return usable | {
        key: each if each.scene else replace(each, scene=scenes.get(key)) for key, each in measured.items()
    }


def motion_features(
    workspace: Workspace, campaign: Campaign, rows: Sequence[EpisodeRow], progress: Progress
) -> dict[str, bytes]:
    """Return gate 2's packed features by episode id. Only episodes that lack them are measured."""
    with workspace.reading() as tx:
        kept = read_measurements(tx, 2, [row.id for row in rows])
    current = _cached_as(FEATURES_CACHE_VERSION, read_corrections(workspace.root / SETTINGS, campaign.name))
    features = {key: content for key, (version, content) in kept.items() if version == current}
    if missing := [row for row in rows if row.id not in features]:
        checks = campaign_checks(workspace, campaign)
        measured = measure_if_outdated(workspace, campaign, missing, checks, progress)
        features |= {key: each.features for key, each in measured.items() if each.features}
    return features


def _backbone(workspace: Workspace, is_at_the_rig: bool) -> Backbone | None:
    """Return the backbone that the settings ask for. A rig that lacks it goes on, and `qa run` catches up."""
    try:
        return configured_backbone(workspace.root / SETTINGS)
    except GoodtakeError:
        if is_at_the_rig:
            return None
        raise


def _cached_as(version: str, corrections: JointCorrections) -> str:
    """Return the cache key of measurements: their code's version, plus that of any `[joints]` settings."""
    return f"{version}{_CORRECTED}{corrections.version}" if corrections.version else version


def open_sealed(workspace: Workspace, episode_id: str) -> Episode:
    """Open an episode as it was sealed, after downloading it if only the shared store has it."""
    return open_episode(workspace.episode_folder(episode_id))


def _task_limits(campaign: Campaign, row: EpisodeRow) -> TaskLimits:
    limits = TaskLimits(campaign.task.length_s, campaign.task.bounds) if campaign.task else TaskLimits()
    if length_s := limits.length_s:
        limits = replace(limits, length_s=allowed_length_s(length_s, row.leader))
    if row.kind is EpisodeKind.CORRECTION:  # It starts in mid-task, so it may be as short as it likes.
        return replace(limits, length_s=(0.0, limits.length_s[1] if limits.length_s else inf))
    return limits


def _measure_sealed(
    store: EpisodeStore,
    several_rigs: bool,
    checks: Checks,
    corrections: JointCorrections,
    job: tuple[str, TaskLimits, bytes | None, EpisodeLabels],
) -> Measurement | None:
    """Measure one sealed episode, or return None if it has to wait for its files.

    It waits while it is still on its rig. So does one that was measured before and has lost a file since:
    a new check would see a video without frames, and that result would outlast the file's restoring.
    """
    episode_id, task, earlier, labels = job
    try:
        with store.borrowed(episode_id) as folder:
            if several_rigs and not folder.exists():
                return None
            measurement = measure_episode(
                lambda: with_labels(open_episode(folder), labels),
                checks,
                task,
                earlier,
                corrections=corrections,
            )
            if earlier and (measurement.is_damaged or measurement.lacks_pictures) and damaged_files(folder):
                return None if measurement.is_damaged else replace(measurement, scene=None)
            return measurement
    except UnreachableError:
        return None
    except DamagedError as error:
        return None if earlier else unreadable(str(error))
