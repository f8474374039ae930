"""Runs gates 1 and 2 on a campaign, and sums up the result with the advice that goes with it."""

from dataclasses import dataclass
from typing import Any

from goodtake.base.progress import Progress, no_progress
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import TaskOutcome
from goodtake.review.classifier_training import reject_notice, unscored_notices
from goodtake.review.overruled_checks import overruled_notice
from goodtake.review.qa_run import QaTotals, run_qa

_COUNTS = ("passed", "flagged", "rejected", "sampled", "waiting")


@dataclass(frozen=True)
class QaSummary:
    """What `goodtake qa run` reports."""

    totals: QaTotals
    notices: list[str]

    def as_json(self) -> dict[str, Any]:
        counts = {key: getattr(self.totals, key) for key in _COUNTS}
        outcomes = {kind: sum(each.outcome is kind for each in self.totals.outcomes) for kind in TaskOutcome}
        return {**counts, "notices": self.notices, "outcomes": outcomes}


def run_and_summarise(workspace: Workspace, campaign: str, progress: Progress = no_progress) -> QaSummary:
    totals = run_qa(workspace, campaign, progress)
    advice = filter(None, (reject_notice(workspace, campaign), overruled_notice(workspace, campaign)))
    return QaSummary(totals, [*totals.notices(), *unscored_notices(workspace, campaign), *advice])
