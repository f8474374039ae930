"""Runs gates 1 and 2 on a campaign's episodes, and decides which of them are due a new verdict.

Each episode is measured once, and judged again only for a reason.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.campaign_checks import campaign_checks
from goodtake.campaigns.gate_labels import (
    ever_relabelled,
    without_label_verdicts,
)
from goodtake.campaigns.known_outcomes import known_outcomes
from goodtake.campaigns.measuring import measure_if_outdated, motion_features, open_sealed
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import EpisodeRow, get_episode, list_episodes
from goodtake.catalog.lots import list_lots, lot_order
from goodtake.catalog.reviews import standing_reviews
from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import EpisodeKind, TaskOutcome
from goodtake.episodes.leader_names import JOG_LEADERS
from goodtake.qa.checks.peers import MeasuredEpisode
from goodtake.qa.classifier.comparison import TakeFeatures
from goodtake.qa.classifier.store import ModelStore
from goodtake.qa.findings import Finding, GateResult, Verdict
from goodtake.qa.measuring import (
    Measurement,
)
from goodtake.qa.outcome.judging import JudgedOutcome
from goodtake.qa.outcome.settings import read_outcome_settings
from goodtake.qa.runner import GateInput, GateRunner, current_versions
from goodtake.rigs.cell import cell_key

_PEERS_AT_THE_RIG = 100
"""A fresh take is compared with this many of the latest, so that its verdict is quick in any campaign."""
_NOTABLE_SCORE_CHANGE = 0.05
"""A gate 2 score that moves less than this with the peers is not logged again."""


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
    measured = measure_if_outdated(workspace, campaign, rows, checks, no_progress, only=row.id)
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
    measured = measure_if_outdated(workspace, campaign, rows, checks, progress)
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
    features = motion_features(workspace, campaign, rows, progress)
    return [_take(workspace, campaign, row, features[row.id]) for row in rows if row.id in features]


def measured_episode(row: EpisodeRow, measurements: bytes) -> MeasuredEpisode:
    """Return a catalogued episode's gate 1 measurements, with the keys that decide who its peers are."""
    # A campaign's own takes are of one task, however their cells word it. A correction changes nobody's
    # peers, or rewording a rejected import would leave it with none, and so pass it.
    task = row.campaign if row.source is None else row.task
    return MeasuredEpisode(row.id, measurements, task, cell_key(row.cell), _group_name(row.rig or "", row))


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
    open_it = partial(open_sealed, workspace, row.id)  # It fetches the episode, and most are never opened.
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
