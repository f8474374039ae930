"""Judges a campaign again before its episodes are relied on, if the checks have changed since they passed."""

from itertools import batched

from goodtake.base.progress import Progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.campaign_checks import campaign_checks
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.episodes import EpisodeStatus, episodes_by_id, list_episodes
from goodtake.catalog.workspace import Workspace
from goodtake.qa.classifier.store import ModelStore
from goodtake.qa.runner import current_versions
from goodtake.review.intake import judge_campaign

_READ_AT_ONCE = 500


def judge_again_if_outdated(workspace: Workspace, campaign_name: str, progress: Progress) -> int:
    """Run gates 1 and 2 again if an accepted episode passed under other limits, checks or another model.

    Returns the number of accepted episodes that are rejected now.
    """
    if not (accepted := accepted_if_outdated(workspace, campaign_name)):
        return 0
    judge_campaign(workspace, campaign_name, progress)
    with workspace.reading() as tx:
        return sum(row.status is EpisodeStatus.REJECTED for row in episodes_by_id(tx, accepted).values())


def accepted_if_outdated(workspace: Workspace, campaign_name: str) -> list[str]:
    """Return the ids of all accepted episodes if any of their verdicts is out of date, or else none."""
    versions = current_versions(
        campaign_checks(workspace, campaign_name),
        ModelStore(workspace.models_folder).current(),
    )
    with workspace.reading() as tx:
        campaign_id = get_campaign(tx, campaign_name).id
        accepted = [
            row.id for row in list_episodes(tx, campaign_id=campaign_id, status=EpisodeStatus.ACCEPTED)
        ]
        is_outdated = any(
            result.versions != versions[result.gate]
            for batch in batched(accepted, _READ_AT_ONCE)
            for results in latest_results(tx, batch).values()
            for result in results
        )
    return accepted if is_outdated else []
