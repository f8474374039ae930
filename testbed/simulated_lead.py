"""Does a QA lead's work on a simulated campaign between two rounds of recording."""

from collections.abc import Callable

from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.scheduling import is_stalled, reopen_cell
from goodtake.catalog.campaigns import list_cells
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import REVIEWER
from goodtake.demo.unattended import review_by_truth
from goodtake.review.qa_run import run_qa
from goodtake.sim.ground_truth import TakeTruth


def judge_and_reopen(workspace: Workspace, campaign: str, truth_of: Callable[[str], TakeTruth]) -> None:
    """Run the gates, review the queue by the simulator's ground truth, and reopen every stalled cell."""
    run_qa(workspace, campaign)
    review_by_truth(workspace, campaign, truth_of)
    with workspace.writing() as tx:
        for cell in filter(is_stalled, list_cells(tx, get_campaign(tx, campaign).id)):
            reopen_cell(tx, campaign, cell.number, get_operator(tx, REVIEWER), "bad luck")
