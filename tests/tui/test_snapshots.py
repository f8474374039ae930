"""Every screen as plain text, at two sizes. `pytest --snapshot-update` accepts a change."""

import re
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from itertools import count

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from goodtake.campaigns.forecast import campaign_forecast
from goodtake.sim.inverse_kinematics import START_RAD
from goodtake.tui.launch import station_flow
from goodtake.tui.review.screen import ReviewScreen
from goodtake.tui.widgets.cameras import CameraPicture
from testbed.contacts import torque_for_nm
from testbed.reviewing import close_lot, judged_takes, review_all
from tests.support.review_takes import filmed_take
from tests.support.shifts import at_the_rig, bench
from tests.support.terminal import LARGE, SMALL, showing, terminal
from tests.support.trials import at_trials, may_score, start_trial

both_sizes = pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "140x40"])


class Text(SingleFileSnapshotExtension):
    file_extension, _write_mode = "txt", WriteMode.TEXT


async def steady(ui):
    """Without what differs from run to run: pictures, dates, times and ids."""
    await ui.until("? Keys")
    await ui.settled()
    rows = [list(strip.text) for strip in ui.strips()]
    for region in (picture.content_region for picture in ui.screen.query(CameraPicture)):
        for y in region.line_range:
            rows[y][region.x : region.right] = " " * region.width
    text = "".join("".join(row).rstrip() + "\n" for row in rows)
    return re.sub(
        r"\d{4}-\d\d-\d\d|\d\d \w{3} \d\d:\d\d|\b[0-9a-f]{8}\b", lambda seen: "#" * len(seen[0]), text
    )


@both_sizes
async def test_recording(workspace, snapshot, size):
    async with at_the_rig(workspace, bench(), size=size) as ui:
        await ui.until(lambda: ui.screen.status().take is None and "following 200 Hz" in ui.words())
        await ui.until("cameras 30 fps")
        assert await steady(ui) == snapshot(extension_class=Text)


async def test_contact(workspace, snapshot):
    rig = bench(leaders=START_RAD)
    rig.toy.position_rad, free = START_RAD.copy(), rig.toy.read_followers
    torque_nm = torque_for_nm(rig.info.embodiment, START_RAD, [(0, 0, -10), (40, 0, 0)])
    rig.toy.read_followers = lambda: replace(free(), torque_nm=torque_nm)
    async with at_the_rig(workspace, rig) as ui:
        await ui.until(lambda: "contact:" in ui.words() and "following 200 Hz" in ui.words())
        assert await steady(ui) == snapshot(extension_class=Text)


@both_sizes
async def test_trials(workspace, snapshot, size):
    async with at_trials(workspace, bench(), size=size, warm_ups=2, batch=4) as ui:
        await ui.press("c", "b")
        await ui.until("following 200 Hz")
        await ui.until("cameras 30 fps")
        screens = [await steady(ui)]
        await start_trial(ui)
        await ui.press("c")
        await may_score(ui)
        await ui.until("holding 200 Hz")
        screens.append(await steady(ui))
    assert "\n".join(screens) == snapshot(extension_class=Text)


@both_sizes
async def test_review(workspace, snapshot, size):
    filmed_take(workspace, "flag")
    async with showing(ReviewScreen, workspace, "cubes", "lead-1", size=size) as ui:
        await ui.until(lambda: isinstance(ui.screen, ReviewScreen) and ui.screen.player.frames)
        await ui.press("home", "right", "right", "[", ".", ".", "]", ",")
        await ui.until("frame 33 of 90")
        assert await steady(ui) == snapshot(extension_class=Text)


@both_sizes
async def test_station(workspace, snapshot, size):
    cells = campaign_forecast(workspace, "cubes").cells
    # The pace counts UTC days, so the takes are put on the same day whatever the hour at which this runs.
    began = datetime.combine(datetime.now(UTC).date() - timedelta(days=1), time(12), UTC)
    starts = (began + timedelta(seconds=40 * number) for number in count())

    def record(cell, gate1="pass"):
        judged_takes(workspace, 1, gate1=gate1, cell=cell.values, started_at=next(starts))

    for cell in cells[:7] * 2:
        record(cell)
    close_lot(workspace)
    review_all(workspace)
    record(cells[7])
    record(cells[8], "reject")
    screens = []
    async with terminal(station_flow(workspace.root), size) as ui:
        for keys, words in [
            ([], "senior-1"),
            (["down", "enter"], "Finish"),
            (["d"], "Next:"),
            (["escape", "t"], "Promotion"),
            (["escape", "s"], "Promotion"),
        ]:
            await ui.press(*keys)
            await ui.until(words)
            await ui.until(lambda: len(ui.app.workers) == 1)
            screens.append(await steady(ui))
    assert "\n".join(screens) == snapshot(extension_class=Text)


async def test_without_colour_nothing_is_coloured_and_the_choice_still_shows(workspace, monkeypatch):
    def styles():
        return [(segment.text, segment.style) for strip in ui.strips() for segment in strip if segment.style]

    def coloured():
        return [
            text
            for text, style in styles()
            if any(c and not c.is_default for c in (style.color, style.bgcolor))
        ]

    monkeypatch.setenv("NO_COLOR", "1")
    async with at_the_rig(workspace, bench()) as ui:
        await ui.until(lambda: re.search("[⠁-⣿]", ui.text()))
        assert coloured() == []
    async with terminal(station_flow(workspace.root)) as ui:
        await ui.until("senior-1")
        await ui.press("down")
        assert coloured() == []
        chosen = "".join(text for text, style in styles() if style.reverse)
        assert "lead-1" in chosen
        assert "junior-1" not in chosen
