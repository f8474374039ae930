"""The recording screen on a toy rig that counts as a real one, so that it asks before the arms move."""

from contextlib import asynccontextmanager
from math import degrees

from goodtake.catalog.episodes import list_episodes
from goodtake.robots.openarm import OPENARM_V2
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.tui.shift.recording import RecordingScreen
from testbed.toy_rig import NumberedCamera, ToyRig
from tests.support.terminal import SMALL, showing


def takes(workspace):
    with workspace.reading() as tx:
        return list_episodes(tx)


def bench(**particulars):
    return ToyRig(NumberedCamera(), simulated=False, **particulars)


@asynccontextmanager
async def at_the_rig(workspace, rig, campaign="cubes", size=SMALL, engaged=True):
    rig_thread = RigThread(Shift(workspace, assign(workspace, campaign, "junior-1"), rig, with_forecast=True))
    rig_thread.speed = 4
    async with showing(RecordingScreen, rig_thread, size=size) as ui:
        await ui.banner("ARMS OFF")
        if engaged:
            await ui.press("c", "b")
            await ui.banner("READY")
        yield ui


async def start_take(ui):
    await ui.press("c")
    await ui.banner("REC")
    await keep_recording(ui)


async def keep_recording(ui, seconds=0.5):
    until_s = ui.screen.status().take.elapsed_s + seconds
    await ui.until(lambda: ui.screen.status().take.elapsed_s > until_s)


async def verdict(ui):
    await ui.until(lambda: ui.screen.banner.content.word in ("PASS", "FLAG", "REJECT"))
    return ui.screen.banner.content


def start_pose_deg(pose_rad):
    """A pose of the toy rig, as a campaign's file gives it."""
    return {joint.name: degrees(angle) for joint, angle in zip(OPENARM_V2.joints, pose_rad, strict=True)}


async def choose(ui, label):
    """Step through the banner's menu with the middle pedal, and take this choice with the right one."""
    for _ in range(len(ui.screen.banner.content.more) + 1):
        if ui.screen.banner.content.pedals[2].label == label:
            await ui.press("c")
            return
        await ui.press("b")
    raise AssertionError(f"The menu has no {label!r}:\n{ui.text()}")
