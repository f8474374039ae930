"""The sequence of screens for recording: preflight, the recording screen, and the shift's summary."""

from goodtake.catalog.workspace import Workspace
from goodtake.shifts.assignment import Assignment
from goodtake.shifts.confirmations import Destination
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.shift.preflight import PreflightScreen, leaders_from
from goodtake.tui.shift.recording import RecordingScreen
from goodtake.tui.shift.screen import RigScreen
from goodtake.tui.shift.summary import SummaryScreen


async def record(
    app: GoodtakeApp,
    workspace: Workspace,
    assignment: Assignment,
    rig_name: str | None = None,
    leader: str | None = None,
) -> None:
    """Let the operator choose and check a rig, and then record on it until they leave."""
    leaders = [None] if assignment.rehearsed else leaders_from(leader)
    preflight = PreflightScreen(
        workspace, assignment.campaign, assignment.operator.name, rig_name, leaders=leaders
    )
    with app.offering_live_page(workspace):
        await app.push_screen_wait(preflight)
        if preflight.rig:
            shift = Shift(workspace, assignment, preflight.rig, with_forecast=True)
            await run_shift(app, screen := RecordingScreen(RigThread(shift)))
            if shift.state.outcomes and screen.confirmations.destination is not Destination.QUIT:
                await app.push_screen_wait(SummaryScreen(shift))


async def run_shift(app: GoodtakeApp, screen: RigScreen) -> None:
    """Show a rig's screen until it is left, close the rig, and raise the error that ended it, if any."""
    try:
        await app.push_screen_wait(screen)
    finally:
        screen.rig_thread.close()  # However the application ends, the arms must not go on following.
    if screen.rig_thread.failure:
        raise screen.rig_thread.failure
