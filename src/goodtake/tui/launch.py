"""The entry points of the terminal UI. Each runs the application with its own sequence of screens."""

import asyncio
from pathlib import Path

from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.first_steps import next_first_step
from goodtake.catalog.operators import Operator, get_operator
from goodtake.catalog.workspace import Workspace, is_workspace
from goodtake.review import reviewing
from goodtake.shifts.assignment import Assignment
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.tui.app import GoodtakeApp, ScreenFlow
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.screens import lead_dialogs
from goodtake.tui.screens.campaign import CampaignScreen
from goodtake.tui.screens.first_steps import FirstStepsScreen
from goodtake.tui.screens.home import HomeScreen
from goodtake.tui.screens.sign_in import SignInScreen
from goodtake.tui.shift.session import record


def open_station_ui(workspace_path: Path) -> None:
    """Run the whole UI on a folder: the first steps if it needs them, then sign-in and the campaigns."""
    _run(station_flow(workspace_path))


def open_recording(
    workspace: Workspace, assignment: Assignment, rig_name: str, leader: str | None = None
) -> None:
    """Run the preflight screen, and then the recording screen."""
    _run(lambda app: record(app, workspace, assignment, rig_name, leader))


def open_evaluation(workspace: Workspace, name: str, operator: str) -> None:
    """Run an evaluation's waiting trials, with a preflight before each batch."""
    from goodtake.tui.trials.session import run_trials

    _run(lambda app: run_trials(app, workspace, name, operator))


def open_teleoperation(workspace: Workspace, rig_name: str, leader: str | None = None) -> None:
    """Run the preflight screen, and then the screen that moves a rig without recording."""
    from goodtake.tui.rig_tools.teleop import teleoperate

    _run(lambda app: teleoperate(app, workspace, rig_name, leader))


def open_replay(replay: EpisodeReplay) -> None:
    """Run the preflight screen, and then the screen that replays an episode."""
    from goodtake.tui.rig_tools.replay import replay_attended

    _run(lambda app: replay_attended(app, replay))


def open_demo(workspace: Workspace, episodes: int) -> None:
    """Run the demo: takes that record themselves, then the review and the dashboard."""
    _run(demo_flow(workspace, episodes))


def open_review(workspace: Workspace, campaign: str | None, reviewer: str) -> None:
    """Run the review screen on one campaign's queue, or on all campaigns'."""
    reviewer = reviewing.require_reviewer(workspace, reviewer)
    if campaign is not None:
        with workspace.reading() as tx:
            campaign = get_campaign(tx, campaign).name
    _run(lambda app: app.push_screen_wait(ReviewScreen(workspace, campaign, reviewer)))


def station_flow(root: Path) -> ScreenFlow:
    """Return the screen flow of `goodtake` with no command."""

    async def flow(app: GoodtakeApp) -> None:
        workspace, operator = Workspace(root) if is_workspace(root) else None, None
        if next_first_step(workspace) is not None:
            await app.push_screen_wait(steps := FirstStepsScreen(root, workspace))
            workspace, operator = steps.workspace, steps.operator
        if workspace:
            with workspace:
                await _sign_in_loop(app, workspace, operator)

    return flow


def demo_flow(workspace: Workspace, episodes: int) -> ScreenFlow:
    """Return the screen flow of `goodtake demo`."""
    from goodtake.demo.campaign import REVIEWER, prepare_demo
    from goodtake.tui.shift.demo import watch_and_take_over

    async def flow(app: GoodtakeApp) -> None:
        name = await asyncio.to_thread(prepare_demo, workspace)
        app.exit_messages.append(f"The demo's takes are in {workspace.root}. Run `goodtake` there to go on.")
        with app.offering_live_page(workspace):
            await watch_and_take_over(app, workspace, name, episodes)
        await lead_dialogs.run_gates(app, workspace, name)
        await app.push_screen_wait(ReviewScreen(workspace, name, REVIEWER))
        with workspace.reading() as tx:
            lead = get_operator(tx, REVIEWER)
        await app.push_screen_wait(CampaignScreen(workspace, name, lead))
        await _sign_in_loop(app, workspace, lead)

    return flow


async def _sign_in_loop(app: GoodtakeApp, workspace: Workspace, operator: Operator | None) -> None:
    """Alternate between the campaigns screen and sign-in, until the application is quit."""
    while True:
        if operator:
            await app.push_screen_wait(HomeScreen(workspace, operator))
        await app.push_screen_wait(sign_in := SignInScreen(workspace))
        operator = sign_in.operator


def _run(flow: ScreenFlow) -> None:
    app = GoodtakeApp(flow)
    app.run()
    for line in app.exit_messages:
        print(line)
    if app.failure:
        raise app.failure
    if app.return_code:
        raise SystemExit(2)
