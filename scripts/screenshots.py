"""Draws the pictures of the terminal UI in docs/images by using it on the simulated rig, and those of pages.

It records about 50 takes, which needs about seven CPU-minutes: python -m scripts.screenshots
"""

import asyncio
import math
import os
import tempfile
from pathlib import Path

from goodtake.campaigns.campaign import get_campaign
from goodtake.catalog.operators import get_operator
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.workspace import Workspace
from goodtake.cli.console import progress_on_stderr
from goodtake.demo.campaign import REVIEWER
from goodtake.demo.unattended import run_demo
from goodtake.evaluate.evaluations import plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.evaluate.running import load_policies
from goodtake.evaluate.trial_run import TrialRun
from goodtake.review.qa_run import run_qa
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase
from goodtake.shifts.teleoperation import Teleoperation
from goodtake.tui.launch import station_flow
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.rig_tools.teleop import TeleopScreen
from goodtake.tui.screens.campaign import CampaignScreen
from goodtake.tui.screens.team import TeamScreen
from goodtake.tui.shift.recording import RecordingScreen
from goodtake.tui.trials.screen import TrialScreen
from scripts.page_screenshots import CAMPAIGN, IMAGES, draw_pages
from scripts.terminal_image import save_gif, save_png
from testbed.jogging import hints, tap_keys
from tests.support.shifts import verdict
from tests.support.terminal import SMALL, showing, terminal

EARLIER_TAKES, SHIFT_TAKES = 30, 7
FILM_FRAME_S = 0.16


def save(ui, name: str) -> None:
    save_png(ui.strips(), *ui.app.size, IMAGES / f"{name}.png")
    print(f"{name}.png", flush=True)


def shift(workspace: Workspace, size: tuple[int, int], leader: str | None = None):
    assignment = assign(workspace, CAMPAIGN, "sim-junior")
    rig_thread = RigThread(
        Shift(
            workspace,
            assignment,
            rig_for(workspace, SIM, assignment.campaign, leader=leader),
            with_forecast=True,
        )
    )
    rig_thread.speed = math.inf

    async def flow(app) -> None:
        with app.offering_live_page(workspace):
            await app.push_screen_wait(RecordingScreen(rig_thread))

    return terminal(flow, size)


async def press_for(ui, word: str) -> None:
    await ui.press("c")
    await ui.banner(word)


async def recording(workspace: Workspace) -> None:
    async with shift(workspace, (150, 46)) as ui:
        await ui.banner("ARMS OFF")
        for _ in range(SHIFT_TAKES):
            await press_for(ui, "READY")
            await ui.press("c")
            await verdict(ui)
        await press_for(ui, "READY")
        ui.screen.rig_thread.speed = 0.5
        await press_for(ui, "REC")
        await ui.until("Step 2 of")
        await asyncio.sleep(1)
        save(ui, "recording")


async def film(workspace: Workspace) -> None:
    """One take at its true speed, from the scene to the verdict.

    The simulator runs slowly and frames are taken by its clock, so a busy machine gives the same film.
    """
    async with shift(workspace, (120, 42)) as ui:
        await ui.banner("ARMS OFF")
        for _ in range(2):
            await press_for(ui, "READY")
            await ui.press("c")
            await verdict(ui)
        await press_for(ui, "READY")
        await asyncio.sleep(2)
        frames = [(ui.strips(), 1.7)]
        ui.screen.rig_thread.speed = 0.25
        await press_for(ui, "REC")
        while take := ui.screen.status().take:
            if take.elapsed_s >= len(frames) * FILM_FRAME_S:
                frames.append((ui.strips(), FILM_FRAME_S))
            await asyncio.sleep(0.03)
        await verdict(ui)
        await asyncio.sleep(2)
        save_gif([*frames, (ui.strips(), 1.8)], *ui.app.size, IMAGES / "station.gif")
        print("station.gif", flush=True)


async def small(workspace: Workspace) -> None:
    async with shift(workspace, SMALL) as ui:
        await ui.banner("ARMS OFF")
        await press_for(ui, "READY")
        await ui.press("c")
        await verdict(ui)
        await asyncio.sleep(1.5)
        save(ui, "verdict-80x24")
        await ui.press("v")
        await ui.until(lambda: ui.screen.player and ui.screen.player.row > 90)
        save(ui, "playback-80x24")
        await ui.press("c")
        await press_for(ui, "READY")
        await ui.press("b", "b")
        await asyncio.sleep(1.5)
        save(ui, "menu-80x24")
    os.environ["NO_COLOR"] = "1"
    async with shift(workspace, SMALL) as ui:
        await ui.banner("ARMS OFF")
        await press_for(ui, "READY")
        await asyncio.sleep(2)
        save(ui, "no-colour-80x24")
    del os.environ["NO_COLOR"]


async def teleoperation(workspace: Workspace) -> None:
    rig_thread = RigThread(Teleoperation(workspace, rig_for(workspace, SIM, None)))
    async with showing(TeleopScreen, rig_thread, size=(100, 30)) as ui:
        await ui.banner("ARMS OFF")
        await press_for(ui, "LIVE")
        await asyncio.sleep(2)
        save(ui, "teleop")


async def driving(workspace: Workspace) -> None:
    async with shift(workspace, (100, 30), "keyboard") as ui:
        rig_thread = ui.screen.rig_thread
        await ui.banner("READY")
        rig_thread.speed = 1
        await press_for(ui, "REC")

        def carry(shift: Shift) -> None:
            for action, amount in hints(shift.simulator, shift.station):
                if any(hand.holds and hand.position_m[2] > -0.36 for hand in shift.sketch.hands):
                    break
                tap_keys(shift.station, action, round(amount / 5) if "turn" in action else amount, shift.tick)

        rig_thread.send(carry)
        await ui.until("to the bowl")
        await asyncio.sleep(1.5)
        save(ui, "driving")


async def leading(workspace: Workspace) -> None:
    with workspace.reading() as tx:
        lead = get_operator(tx, REVIEWER)
    async with showing(CampaignScreen, workspace, CAMPAIGN, lead, size=(120, 30)) as ui:
        await ui.until("Next:")
        await ui.until("Export")
        save(ui, "campaign")
    async with showing(TeamScreen, workspace, lead, size=(100, 22)) as ui:
        await ui.until("Promotion")
        await ui.press("down", "down")
        save(ui, "team")
    run_qa(workspace, CAMPAIGN)
    async with showing(ReviewScreen, workspace, CAMPAIGN, lead.name, size=(140, 40)) as ui:
        await ui.until(lambda: isinstance(ui.screen, ReviewScreen) and ui.screen.player.frames)
        await ui.press("home", *["right"] * 8, "[", "end", ",", "]", ",", ",", ",")
        await ui.until(lambda: ui.screen.player.frames.row == ui.screen.player.row)
        save(ui, "review")


async def trials(workspace: Workspace) -> None:
    policy = "benchmarks.gap.policy:Picker"
    plan_evaluation(workspace, name := "first", CAMPAIGN, [policy], SIM, TrialDesign(warm_ups=2))
    with workspace.reading() as tx:
        campaign = get_campaign(tx, CAMPAIGN)
    rig = rig_for(workspace, SIM, campaign)
    rig_thread = RigThread(TrialRun(workspace, name, REVIEWER, rig, load_policies(workspace, name)))
    rig_thread.speed = math.inf
    async with showing(TrialScreen, rig_thread, size=(130, 40)) as ui:
        for number in range(6):
            await ui.until(lambda: rig_thread.cycle.state.phase is Phase.SETTING)
            await ui.banner("READY" if number > 1 else "WARM UP")
            await press_for(ui, "SCORE?")
            await ui.until("Score: ")
            save(ui, "trials")
            await ui.press("b")


async def first_steps() -> None:
    async with terminal(station_flow(Path("/data/lab"))) as ui:
        await ui.until("press enter")
        save(ui, "first-steps")


async def main(root: Path) -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["SSH_CONNECTION"] = "so that no player sounds"
    with Workspace.create(root) as workspace, progress_on_stderr() as progress:
        run_demo(workspace, EARLIER_TAKES, progress)
    await asyncio.to_thread(draw_pages, root)
    with Workspace(root) as workspace:
        await first_steps()
        await recording(workspace)
        await film(workspace)
        await small(workspace)
        await teleoperation(workspace)
        await leading(workspace)
        await trials(workspace)
        await driving(workspace)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
