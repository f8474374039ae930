"""Works out the repairs of a campaign's episodes from the verdicts and measurements in the catalogue."""

from collections.abc import Sequence

from goodtake.campaigns.campaign import Campaign
from goodtake.campaigns.campaign_checks import campaign_checks
from goodtake.campaigns.judging import measured_episode
from goodtake.campaigns.verdict_log import latest_results
from goodtake.catalog.database import Transaction
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.measurements import read_measurements
from goodtake.catalog.workspace import Workspace
from goodtake.datasets.reshaping.diagnosis import Gate1Evidence, diagnose
from goodtake.datasets.reshaping.repairs import Repairs


def campaign_repairs(
    workspace: Workspace,
    tx: Transaction,
    campaign: Campaign,
    candidates: Sequence[EpisodeRow],
    chosen: set[str],
) -> dict[str, Repairs]:
    """Return by id the repairs of the `chosen` episodes of a campaign, whose candidates are their peers."""
    rows = [row for row in candidates if row.campaign_id == campaign.id]
    stored = read_measurements(tx, 1, (row.id for row in rows))
    peers = [measured_episode(row, stored[row.id][1]) for row in rows if row.id in stored]
    results = latest_results(tx, [each.label for each in peers if each.label in chosen])
    judged = [Gate1Evidence(each, results[each.label][0]) for each in peers if results.get(each.label)]
    return diagnose(judged, peers, campaign_checks(workspace, campaign))
