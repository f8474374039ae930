"""Retakes the manual's picture of the live page, in which the object stands beside its mark.

python -m scripts.live_page_screenshot
"""

import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from goodtake.catalog.settings import SETTINGS
from goodtake.catalog.workspace import Workspace
from goodtake.demo.campaign import DemoShift, prepare_demo
from goodtake.shifts.live.page import LivePage
from goodtake.shifts.unattended import scripted_takes
from goodtake.tui.shift.live_source import ShiftLiveSource
from goodtake.tui.shift.state_labels import shift_banner
from testbed.browsers import chromium
from testbed.ports import free_port

IMAGE = Path(__file__).parent.parent / "docs" / "images" / "live-page.jpg"


def main(workspace: Workspace) -> None:
    (workspace.root / SETTINGS).write_text(f"[live_page]\nport = {free_port()}\n")
    shift = DemoShift(workspace, prepare_demo(workspace))
    with closing(LivePage(workspace)) as offered, shift.open(), chromium() as browser:
        offered.show(ShiftLiveSource(shift, lambda status: shift_banner(shift, status)))
        list(scripted_takes(shift, 1))
        cell = shift.next_scene().cell
        shift.table.set_scene(replace(cell, position_m=(0.26, cell.position_m[1])), 0)
        shift.advance(3)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.add_init_script("document.hasFocus = () => false")  # As when the terminal has the keyboard.
        page.goto(offered.link)
        page.wait_for_selector(".answer:visible")
        page.get_by_text("s behind").first.wait_for(state="hidden")  # The first pictures come late.
        page.screenshot(path=IMAGE, quality=88)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Workspace.create(Path(folder)) as workspace:
        main(workspace)
