"""Runs gates 1 and 2 on a campaign's episodes, keeping their measurements in the catalogue.

Each episode is measured once, and judged again only for a reason.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from math import inf

from goodtake.base.errors import DamagedError, GoodtakeError, UnreachableError
from goodtake.base.progress import Progress, no_progress
from goodtake.base.workers.pool import run_each
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.campaign_checks import campaign_checks
from goodtake.campaigns.gate_labels import (
    ever_relabelled,
    labels_for_gates,
    labels_tag,
    still_valid,
    without_label_verdicts,
)
from goodtake.campaigns.known_outcomes import known_outcomes
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import EpisodeRow, get_episode, list_episodes
from goodtake.catalog.lots import list_lots, lot_order
from goodtake.catalog.measurements import OUTCOME_EVIDENCE, keep_measurements, read_measurements
from goodtake.catalog.reviews import standing_reviews
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import Episode, EpisodeKind, TaskOutcome
from goodtake.episodes.joint_corrections import JointCorrections
from goodtake.episodes.labels import EpisodeLabels, with_labels
from goodtake.episodes.leader_names import JOG_LEADERS, allowed_length_s
from goodtake.episodes.manifest import damaged_files
from goodtake.episodes.sealed import open_episode
from goodtake.episodes.store import EpisodeStore
from goodtake.qa.checks.peers import MeasuredEpisode
from goodtake.qa.checks.signals import TaskLimits
from goodtake.qa.classifier.backbone_files import Backbone
from goodtake.qa.classifier.comparison import TakeFeatures
from goodtake.qa.classifier.features import FEATURES_CACHE_VERSION
from goodtake.qa.classifier.store import ModelStore
from goodtake.qa.findings import Finding, GateResult, Verdict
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
from goodtake.qa.outcome.judging import JudgedOutcome
from goodtake.qa.outcome.settings import configured_backbone, read_outcome_settings
from goodtake.qa.runner import GateInput, GateRunner, current_versions
from goodtake.rigs.cell import cell_key

_PEERS_AT_THE_RIG = 100
"""A fresh take is compared with this many of the latest, so that its verdict is quick in any campaign."""
_EPISODES_A_TRANSACTION = 50
"""Measurements are stored in batches of this size, so that an interrupted run loses little."""
_NOTABLE_SCORE_CHANGE = 0.05
"""A gate 2 score that moves less than this with the peers is not logged again."""
_CORRECTED, _WITH_BACKBONE = "+corrected.", "+backbone."


@dataclass(frozen=True)
class NewVerdicts:
    """The results of gates 1 and 2 that are not yet in the catalogue."""

    campaign_id: int
    results: Mapping[str, list[GateResult]]
    """Each episode's new results, by its id."""
    shared_findings: Sequence[Finding] = ()
    """Faults that the campaign's episodes have in common, which reject none of them."""
    unavailable: int = 0
    """How many episodes were due and keep the verdicts that they had, because their files are not at hand."""
    outcomes: Mapping[str, JudgedOutcome] = field(default_factory=dict)
    """The estimated outcomes by episode id, also of episodes whose verdicts stand."""


def verdicts_for_take(workspace: Workspace, episode_id: str) -> NewVerdicts:
    """Judge a take that was just sealed, against the campaign's latest takes."""
    with workspace.reading() as tx:
        row = get_episode(tx, episode_id)
        campaign = get_campaign(tx, row.campaign)
        latest = list_episodes(tx, campaign_id=campaign.id, candidates=True, last=_PEERS_AT_THE_RIG)
    checks = campaign_checks(workspace, campaign)
    rows = [*(peer for peer in latest if peer.id != row.id), row]
    measured = _measure(workspace, campaign, rows, checks, no_progress, only=row.id)
    episodes = _gate_inputs(workspace, campaign, rows, measured, due={row.id: ()})
    runner = GateRunner(episodes, checks, ModelStore(workspace.models_folder).current())
    results = runner.run()
    return NewVerdicts(
        campaign.id, results, outcomes={key: each for key, each in runner.outcomes.items() if key == row.id}
    )


def verdicts_for_campaign(
    workspace: Workspace, campaign_name: str, progress: Progress = no_progress
) -> NewVerdicts:
    """Judge every candidate whose verdicts are missing or out of date.

    An episode in a closed lot, or that a lead has decided, is settled: it keeps its verdicts however its
    peers drift. Only a check whose code or limits changed, or another model, judges it again. So do the
    checks of the instruction and the outcome, if those have been corrected.
    """
    checks = campaign_checks(workspace, campaign_name)
    with workspace.reading() as tx:
        campaign = get_campaign(tx, campaign_name)
        rows = list_episodes(tx, campaign_id=campaign.id, candidates=True)
        logged = latest_results(tx, [row.id for row in rows])
        settled = {review.episode_id for review in standing_reviews(tx, campaign_id=campaign.id)}
        settled.update(key for lot in list_lots(tx, campaign.id) for key in lot_order(tx, lot.id))
        relabelled = ever_relabelled(tx, settled)
    measured = _measure(workspace, campaign, rows, checks, progress)
    model = ModelStore(workspace.models_folder).current()
    versions = current_versions(checks, model)
    standing = {
        row.id: without_label_verdicts(logged[row.id]) if row.id in relabelled else logged[row.id]
        for row in rows
    }
    due = {
        key: results if key in settled else ()
        for key, results in standing.items()
        if key not in settled or not results or any(old.versions != versions[old.gate] for old in results)
    }
    runner = GateRunner(_gate_inputs(workspace, campaign, rows, measured, due), checks, model)
    results = runner.run(progress)
    news = {key: [new for new in fresh if _is_news(new, logged[key])] for key, fresh in results.items()}
    return NewVerdicts(
        campaign.id,
        {key: fresh for key, fresh in news.items() if fresh},
        runner.shared_findings(),
        unavailable=len(due.keys() - measured.keys()),
        outcomes=runner.outcomes,
    )


def motion_takes(
    workspace: Workspace, campaign_name: str, progress: Progress = no_progress
) -> list[TakeFeatures]:
    """Return the motion features of every readable candidate, for training gate 2."""
    with workspace.reading() as tx:
        campaign = get_campaign(tx, campaign_name)
        rows = list_episodes(tx, campaign_id=campaign.id, candidates=True)
        kept = read_measurements(tx, 2, [row.id for row in rows])
    current = _cached_as(FEATURES_CACHE_VERSION, read_corrections(workspace.root / SETTINGS, campaign_name))
    features = {key: content for key, (version, content) in kept.items() if version == current}
    if missing := [row for row in rows if row.id not in features]:
        checks = campaign_checks(workspace, campaign)
        measured = _measure(workspace, campaign, missing, checks, progress)
        features |= {key: each.features for key, each in measured.items() if each.features}
    return [_take(workspace, campaign, row, features[row.id]) for row in rows if row.id in features]


def measured_episode(row: EpisodeRow, measurements: bytes) -> MeasuredEpisode:
    """Return a catalogued episode's gate 1 measurements, with the keys that decide who its peers are."""
    # A campaign's own takes are of one task, however their cells word it. A correction changes nobody's
    # peers, or rewording a rejected import would leave it with none, and so pass it.
    task = row.campaign if row.source is None else row.task
    return MeasuredEpisode(row.id, measurements, task, cell_key(row.cell), _group_name(row.rig or "", row))


def _measure(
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
        require_corrections_fit(corrections, (partial(_open_sealed, workspace, job[0]) for job in jobs))
    job_s = (
        measuring_cost_s(partial(open_episode, workspace.local_folder(jobs[0][0]))) if len(jobs) > 1 else 0
    )
    store, ray = (
        workspace.episode_store,
        None if only else workspace.ray_address,
    )  # A rig waits for no cluster.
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


def _backbone(workspace: Workspace, is_at_the_rig: bool) -> Backbone | None:
    """Return the backbone that the settings ask for. A rig that lacks it goes on, and `qa run` catches up."""
    try:
        return configured_backbone(workspace.root / SETTINGS)
    except GoodtakeError:
        if is_at_the_rig:
            return None
        raise


def _cached_as(version: str, corrections: JointCorrections) -> str:
    """Return the version under which measurements are kept: that of their code, and of any corrections."""
    return f"{version}{_CORRECTED}{corrections.version}" if corrections.version else version


def _open_sealed(workspace: Workspace, episode_id: str) -> Episode:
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


def _group_name(group: str, row: EpisodeRow) -> str:
    """Return the name of an episode's peer group.

    Corrections are compared only with each other, and so are the takes of a keyboard, of a gamepad and of VR.
    """
    if row.leader in JOG_LEADERS:
        group = f"{group} ({row.leader})"
    return f"{group} (corrections)" if row.kind is EpisodeKind.CORRECTION else group


def _gate_inputs(
    workspace: Workspace,
    campaign: Campaign,
    rows: Sequence[EpisodeRow],
    measured: Mapping[str, Measurement],
    due: Mapping[str, Sequence[GateResult]],
) -> list[GateInput]:
    """Describe the measured episodes to the runner. `due` holds the settled results of each one to judge."""
    with workspace.reading() as tx:
        known = known_outcomes(tx, measured)
    episodes, estimates_outcomes = [], read_outcome_settings(workspace.root / SETTINGS).enabled
    for row in (row for row in rows if row.id in measured):
        checks, features = measured[row.id].checks, measured[row.id].features
        is_rejected_peer = row.id not in due and row.gate1 == Verdict.REJECT
        episodes.append(
            GateInput(
                measured_episode(row, checks),
                partial(_take, workspace, campaign, row, features)
                if features and not is_rejected_peer
                else None,
                is_due=row.id in due,
                is_peer=not measured[row.id].is_damaged,
                settled={result.gate: result for result in due.get(row.id, ())},
                scene=measured[row.id].scene if estimates_outcomes else None,
                known_outcome=known.get(row.id, TaskOutcome.UNKNOWN),
            )
        )
    return episodes


def _take(workspace: Workspace, campaign: Campaign, row: EpisodeRow, features: bytes) -> TakeFeatures:
    task = campaign.name if campaign.task else f"{campaign.name}: {row.task}"
    open_it = partial(_open_sealed, workspace, row.id)  # It fetches the episode, and most are never opened.
    wording = "" if campaign.task else row.task
    return TakeFeatures.unpacked(
        features, _group_name(task, row), cell_key(row.cell), row.id, open_it, wording
    )


def _is_news(new: GateResult, logged: Sequence[GateResult]) -> bool:
    """True if a result differs from the logged ones by more than a limit that moved a little with the
    peers."""

    def gist(result: GateResult) -> object:
        seen = [(finding.check, finding.verdict, finding.stream) for finding in result.findings]
        return result.gate, result.verdict, seen, dict(result.not_run), dict(result.versions)

    return not any(
        gist(old) == gist(new) and abs((old.score or 0) - (new.score or 0)) < _NOTABLE_SCORE_CHANGE
        for old in logged
    )
