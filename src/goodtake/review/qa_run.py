"""Runs gates 1 and 2 on a whole campaign, draws its spot check, and counts the verdicts."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.shared_findings import log_shared_findings
from goodtake.catalog.episodes import EpisodeStatus, list_episodes
from goodtake.catalog.lots import list_lots
from goodtake.catalog.workspace import Workspace
from goodtake.episodes.episode import TaskOutcome
from goodtake.qa.findings import Finding, Verdict
from goodtake.review.episode_status import gates_verdict
from goodtake.review.lots import close_open_lot
from goodtake.review.reviewing import waiting_count
from goodtake.review.settings import review_settings

if TYPE_CHECKING:
    from goodtake.qa.outcome.estimate import OutcomeEstimate


@dataclass(frozen=True)
class QaTotals:
    """The counts that `goodtake qa run` reports: automatic verdicts, and reviews sampled and waiting."""

    passed: int
    flagged: int
    rejected: int
    sampled: int
    """The number of episodes in the first random samples of all the campaign's lots."""
    waiting: int
    findings: tuple[Finding, ...]
    """The faults that the campaign's episodes have in common."""
    no_longer_accepted: int
    """How many episodes were accepted before this run, and are now flagged or rejected."""
    unavailable: int
    """How many episodes could not be judged, because their files are not at hand."""
    outcomes: tuple["OutcomeEstimate", ...] = ()
    """The estimates of the episodes whose outcome no lead and no dataset gives."""

    def notices(self) -> list[str]:
        """Return a sentence for each shared fault, and on episodes that were reopened or left out."""
        sentences = list(dict.fromkeys(finding.message for finding in self.findings))
        if self.no_longer_accepted:
            sentences.append(
                "The checks, their limits or the model have changed, and now flag or reject "
                f"{self.no_longer_accepted} of the episodes that were accepted."
            )
        if self.unavailable:
            sentences.append(
                f"The files of {self.unavailable} of the episodes are missing, damaged or out of reach. They "
                "keep any verdicts that they had until the files are back. `goodtake doctor` says more."
            )
        return sentences


def run_qa(workspace: Workspace, campaign_name: str, progress: Progress = no_progress) -> QaTotals:
    """Run the automatic checks on a campaign, then draw the review sample of its unfinished lot (batch)."""
    from goodtake.review.intake import judge_campaign

    settings = review_settings(workspace)
    with workspace.reading() as tx:
        campaign_id = get_campaign(tx, campaign_name).id
        accepted = {
            row.id for row in list_episodes(tx, campaign_id=campaign_id, status=EpisodeStatus.ACCEPTED)
        }
    verdicts = judge_campaign(workspace, campaign_name, progress)
    with workspace.writing() as tx:
        # A fault has not gone just because the episodes that showed it are out of reach.
        if verdicts.shared_findings or not verdicts.unavailable:
            log_shared_findings(tx, campaign_id, verdicts.shared_findings)
        close_open_lot(tx, campaign_id, settings)
    with workspace.reading() as tx:
        rows = list_episodes(tx, campaign_id=campaign_id, candidates=True)
        sampled = sum(lot.drawn for lot in list_lots(tx, campaign_id))
    said = Counter(map(gates_verdict, rows))
    faulted = {
        row.id
        for row in rows
        if gates_verdict(row) is not Verdict.PASS and row.status is not EpisodeStatus.ACCEPTED
    }
    return QaTotals(
        passed=said[Verdict.PASS],
        flagged=said[Verdict.FLAG],
        rejected=said[Verdict.REJECT],
        sampled=sampled,
        waiting=waiting_count(workspace, campaign_name),
        findings=tuple(verdicts.shared_findings),
        no_longer_accepted=len(accepted & faulted),
        unavailable=verdicts.unavailable,
        outcomes=tuple(
            each.estimate for each in verdicts.outcomes.values() if each.known is TaskOutcome.UNKNOWN
        ),
    )
