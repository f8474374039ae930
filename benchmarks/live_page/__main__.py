"""The live page in a real Chromium: its rate and delay as painted, and what viewers cost the recorder.

GOODTAKE_TEST_DATA=... python -m benchmarks.live_page [--quick]
"""

import socket
import sys
import tempfile
import time
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unittest.mock import Mock, patch
from urllib.parse import urlsplit

import numpy as np
import psutil

from benchmarks.live_page.stamps import BIT_PX, BITS, WATCH, StampedCamera
from benchmarks.recorder.rig import FootageRig, lost_frames
from goodtake.catalog.settings import SETTINGS
from goodtake.collect.control.channel import MessageChannel
from goodtake.episodes.manifest import read_manifest
from goodtake.rigs.setup.calibrating import calibrate
from goodtake.shifts.assignment import assign
from goodtake.shifts.live.page import LivePage
from goodtake.shifts.shift import open_shift
from goodtake.shifts.workspace_rigs import calibration_folder
from goodtake.sim.table_mat import picture_of_mat
from goodtake.tui.shift.live_source import headless_source
from testbed.browsers import chromium
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.ports import free_port
from testbed.start_pictures import MARKS_CM, USUAL, ShowingCamera, cell_of, start_picture
from testbed.toy_rig import LiveToyRig, ToyRig

MEASURED_S = 5 if "--quick" in sys.argv else 20
MONITOR, TABLET = {"width": 1920, "height": 1080}, {"width": 1024, "height": 768}
SLOW_MBIT_S = 2
CELL = {"object": "red cube", "position": "far-left", "orientation": "0"}


@contextmanager
def browser_at(page, link, viewport, mbit_s=None):
    """Open the link in a tab that is there already, since starting Chromium is no part of the product."""
    try:
        page.set_viewport_size(viewport)
        page.goto(link)
        page.wait_for_selector("canvas", state="visible", timeout=60_000)
        if mbit_s:
            rate = {"downloadThroughput": mbit_s * 125_000, "uploadThroughput": -1}
            page.context.new_cdp_session(page).send(
                "Network.emulateNetworkConditions", {"offline": False, "latency": 0, **rate}
            )
        yield page
    finally:
        page.goto("about:blank")


@contextmanager
def stuck_viewer(link):
    """Asks for a hundred updates at once, and reads none."""
    address = urlsplit(link)
    with socket.create_connection((address.hostname, address.port)) as viewer:
        viewer.sendall(f"GET /update HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode() * 100)
        time.sleep(3)
        yield None


def page_server():
    with suppress(StopIteration):
        return next(
            each for each in psutil.Process().children() if "goodtake.web.live.server" in each.cmdline()
        )
    return None


def cpu_s():
    """The CPU time so far of the station, of the page's server, and of all that is not this benchmark's."""
    own, server, machine = psutil.Process(), page_server(), psutil.cpu_times()
    ours = 0.0
    for process in [own, *own.children(recursive=True)]:
        with suppress(psutil.Error):
            ours += sum(process.cpu_times()[:4])
    others = machine.user + machine.nice + machine.system + machine.steal - ours
    return np.array([time.process_time(), sum(server.cpu_times()[:2]) if server else 0, others])


@contextmanager
def heartbeats():
    """Gives a function that returns the longest wait so far between two messages to the control process."""
    sent_s, send = [time.monotonic()], MessageChannel.send
    with patch.object(
        MessageChannel, "send", lambda *both: (sent_s.append(time.monotonic()), send(*both))[1]
    ):
        yield lambda: f"{1e3 * max(b - a for a, b in pairwise(sorted(sent_s))):.0f} ms"


def measure_take(shift, name, viewer):
    """Record one take, in the course of which the viewer comes and goes, and print its row."""
    shift.next_scene()
    shift.engage()
    shift.start()
    painted = "| |"
    with heartbeats() as longest_gap, viewer as page:
        if page:
            page.evaluate(WATCH, [BITS, BIT_PX])
        began_s, before_s = time.monotonic(), cpu_s()
        shift.advance(MEASURED_S)
        station, server, others = (cpu_s() - before_s) / MEASURED_S
        if page:
            delays_ms = page.evaluate("window.delaysMs")
            fps = min(map(len, delays_ms)) / (time.monotonic() - began_s)
            usual_ms, worst_ms = (
                np.percentile(np.concatenate(delays_ms), [50, 99]) if fps else (np.nan, np.nan)
            )
            painted = f"{fps:.1f} | {usual_ms:.0f}, {worst_ms:.0f} ms |"
        memory = f", {running.memory_info().rss / 1e6:.0f} MB" if (running := page_server()) else ""
        gap = longest_gap()
    folder = shift.workspace.local_folder(shift.stop().take.id)
    print(
        f"| {name} | {painted} {lost_frames(folder)} of {3 * read_manifest(folder).rows:,} | {gap} "
        f"| {station:.0%} | {server:.0%}{memory} | {max(others, 0):.0%} |",
        flush=True,
    )


@contextmanager
def shown_shift(workspace, rig):
    with (
        closing(LivePage(workspace)) as page,
        open_shift(workspace, assign(workspace, "cubes", "junior-1"), rig) as shift,
    ):
        page.show(headless_source(shift))
        try:
            yield shift, page.link
        finally:
            shift.station.release()


def while_recording(workspace, tab):
    rig = FootageRig(cameras=0)
    rig.cameras().extend(map(StampedCamera, range(3)))
    print("| Viewer | fps | Delay: median, p99 | Frames lost | Heartbeat | Station | Server | Other load |")
    print("|-|-|-|-|-|-|-|-|")
    with shown_shift(workspace, rig) as (shift, link):
        shift.advance(5)  # The worker that judges loads its libraries.
        measure_take(shift, "None yet", nullcontext())
        measure_take(shift, "1920x1080", browser_at(tab, link, MONITOR))
        measure_take(shift, "1024x768", browser_at(tab, link, TABLET))
        measure_take(shift, f"1024x768 at {SLOW_MBIT_S} Mbit/s", browser_at(tab, link, TABLET, SLOW_MBIT_S))
        measure_take(shift, "Asks, and never reads", stuck_viewer(link))
        measure_take(shift, "Closed", nullcontext())


def while_setting_a_scene(workspace, tab):
    camera = ShowingCamera(picture=picture_of_mat(USUAL, 640, 480))
    calibrate(ToyRig(replace(camera)), calibration_folder(workspace.root, "live-toy"), Mock(), ["table"])
    camera.picture = start_picture("l1", cell_of(CELL), 0)[0].repeat(2, axis=0).repeat(2, axis=1)
    with shown_shift(workspace, LiveToyRig(camera)) as (shift, link):
        shift.next_scene()
        shift.engage()
        with heartbeats() as longest_gap, browser_at(tab, link, TABLET) as page:
            before_s = cpu_s()
            shift.advance(MEASURED_S)
            station, _, others = (cpu_s() - before_s) / MEASURED_S
            print(
                f"\nSetting a scene, with the mark shown ({page.inner_text('.answer:visible')}): the longest "
                f"heartbeat gap is {longest_gap()}, station {station:.0%}, other load {others:.0%}."
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, staffed_workspace(Path(folder)) as workspace:
        (workspace.root / SETTINGS).write_text(f"[live_page]\nport = {free_port()}\n")
        grid = {axis: [value] for axis, value in CELL.items()}
        add_campaign(workspace, grid=grid, positions_cm={"far-left": MARKS_CM["far-left"]})
        with chromium() as browser:
            while_recording(workspace, browser.new_page())
            while_setting_a_scene(workspace, browser.new_page())


if __name__ == "__main__":
    main()
