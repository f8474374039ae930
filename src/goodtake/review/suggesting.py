"""Suggests the episodes whose review would teach the outcome's estimate and gate 2 the most.

Nothing is queued or drawn here, so the random sample stays random.
"""

from dataclasses import dataclass

from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.judging import verdicts_for_campaign
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episode_search import awaiting_blind_review
from goodtake.catalog.lots import open_lot
from goodtake.catalog.reviews import standing_reviews
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import TaskOutcome
from goodtake.qa.classifier.gate import FLAG_BELOW
from goodtake.qa.outcome.estimate import OutcomeEstimate
from goodtake.qa.outcome.suggestions import most_instructive

_MOST_SCORE_DOUBT = 0.8
"""A score right at gate 2's limit is worth a little less than an unknown outcome, which is worth 1."""


@dataclass(frozen=True)
class Suggestion:
    """An episode that is worth a lead's time, and why."""

    id: str
    outcome: TaskOutcome
    """The estimate."""
    why: str


def suggest_episodes(
    workspace: Workspace, campaign_name: str, count: int, progress: Progress = no_progress
) -> list[Suggestion]:
    """Return up to `count` judged episodes that nobody has labelled or reviewed, the most instructive first.

    Those that wait for a blind review, or for their lot to be sampled, are left to the spot check.
    """
    verdicts = verdicts_for_campaign(workspace, campaign_name, progress)
    with workspace.reading() as tx:
        left_out = awaiting_blind_review(tx, list(verdicts.outcomes)) | set(
            open_lot(tx, verdicts.campaign_id)
        )
        left_out.update(
            review.episode_id for review in standing_reviews(tx, campaign_id=verdicts.campaign_id)
        )
        logged = latest_results(tx, verdicts.outcomes.keys() - left_out)
    outcomes = {
        key: each
        for key, each in verdicts.outcomes.items()
        if key in logged and each.known is TaskOutcome.UNKNOWN
    }
    doubts = [
        _doubt(each.estimate, logged[key][-1].score if logged[key][-1].ran else None)
        for key, each in outcomes.items()
    ]
    ids = list(outcomes)
    chosen = most_instructive(
        [each.scene for each in outcomes.values()], [worth for worth, _ in doubts], count
    )
    return [Suggestion(ids[at], outcomes[ids[at]].estimate.outcome, doubts[at][1]) for at in chosen]


def _doubt(estimate: OutcomeEstimate, score: float | None) -> tuple[float, str]:
    """Return from 0 to 1 how much a review would add, and the reason."""
    of_score = 0.0 if score is None else _MOST_SCORE_DOUBT * (1 - abs(score - FLAG_BELOW) / FLAG_BELOW)
    if of_score > estimate.doubt:
        return of_score, f"gate 2 scores it {score:.2f}, and flags under {FLAG_BELOW}"
    return estimate.doubt, estimate.reason
