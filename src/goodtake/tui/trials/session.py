"""The sequence of screens for an evaluation: preflight and then a batch of trials, for each batch."""

from goodtake.base.progress import Progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.operators import get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.evaluate.evaluations import readiness_warnings, unfinished_evaluation
from goodtake.evaluate.policies import Policy
from goodtake.evaluate.running import load_policies
from goodtake.evaluate.trial_rigs import require_attendable
from goodtake.evaluate.trial_run import TrialRun
from goodtake.rigs.setup.result import RigCheckResult
from goodtake.shifts.confirmations import Destination
from goodtake.shifts.rig_thread import RigThread
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.dialogs import ProgressDialog
from goodtake.tui.shift.preflight import PreflightScreen
from goodtake.tui.shift.session import run_shift
from goodtake.tui.trials.screen import TrialScreen


async def run_trials(app: GoodtakeApp, workspace: Workspace, name: str, operator: str) -> None:
    """Load an evaluation's policies, and run its batches until the operator leaves."""
    with workspace.reading() as tx:
        evaluation, operator = unfinished_evaluation(tx, name), get_operator(tx, operator).name
        require_attendable(evaluation)
        campaign = get_campaign(tx, evaluation.campaign)
        warnings = [
            RigCheckResult("policy", "warn", warning, "") for warning in readiness_warnings(tx, evaluation)
        ]

    def load(progress: Progress) -> dict[str, Policy]:
        progress("Loading the policy", 0, 0)
        return load_policies(workspace, name)

    policies = await app.push_screen_wait(ProgressDialog(evaluation.name, load))
    with app.offering_live_page(workspace):
        while policies:
            preflight = PreflightScreen(workspace, campaign, operator, evaluation.rig, warnings)
            await app.push_screen_wait(preflight)
            if preflight.rig is None:
                return
            run = TrialRun(workspace, name, operator, preflight.rig, policies)
            await run_shift(app, screen := TrialScreen(RigThread(run)))
            if screen.confirmations.destination is not Destination.NEXT_BATCH:
                return
