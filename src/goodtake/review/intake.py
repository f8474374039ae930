"""Runs the heuristic checks and the classifier (gates 1 and 2), and hands the results to human review.

The verdicts, the statuses that follow from them, the review queue and any lot (batch to be spot-checked) that
they fill are written in one transaction, so that no reader sees one without the others.
"""

from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.judging import NewVerdicts, verdicts_for_campaign, verdicts_for_take
from goodtake.campaigns.verdict_log import log_results
from goodtake.catalog.episodes import list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.labels import EpisodeLabels
from goodtake.qa.findings import GateResult
from goodtake.qa.outcome.estimate import MODEL_NAME
from goodtake.review.episode_status import refresh_status
from goodtake.review.lots import close_full_lots
from goodtake.review.proposed_labels import propose_labels
from goodtake.review.proposing import propose_from_motion
from goodtake.review.settings import review_settings


def judge_take(workspace: Workspace, episode_id: str) -> list[GateResult]:
    """Judge a take that was just sealed, log its verdicts and return them."""
    verdicts = verdicts_for_take(workspace, episode_id)
    propose_from_motion(workspace, [episode_id])
    _log(workspace, verdicts)
    return verdicts.results.get(episode_id, [])


def judge_campaign(workspace: Workspace, campaign_name: str, progress: Progress = no_progress) -> NewVerdicts:
    """Bring a campaign's verdicts up to date, and return what was found."""
    verdicts = verdicts_for_campaign(workspace, campaign_name, progress)
    with workspace.reading() as tx:
        ids = [row.id for row in list_episodes(tx, campaign_id=verdicts.campaign_id, candidates=True)]
    propose_from_motion(workspace, ids)
    _log(workspace, verdicts)
    return verdicts


def _log(workspace: Workspace, verdicts: NewVerdicts) -> None:
    settings = review_settings(workspace)
    with workspace.writing() as tx:
        log_results(tx, verdicts.results)
        outcomes = {key: EpisodeLabels(outcome=each.proposal) for key, each in verdicts.outcomes.items()}
        propose_labels(tx, outcomes, MODEL_NAME)
        refresh_status(tx, verdicts.results)
        close_full_lots(tx, verdicts.campaign_id, settings)
