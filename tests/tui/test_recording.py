import asyncio
import threading

import numpy as np
import pytest

from goodtake.collect.pedals import PedalsSection
from goodtake.collect.status import ArmState
from goodtake.episodes.store import open_episode
from goodtake.qa.verdict_log import latest_results
from goodtake.workflows import takes as takes_workflow
from tests.support.pedals import EmulatedPedals
from tests.support.reviewing import judge
from tests.support.shifts import at_the_rig, bench, keep_recording, start_take, takes, verdict
from tests.support.toy_rig import START_RAD


@pytest.fixture
def passing(monkeypatch):
    """For tests of what follows a verdict. A toy's waving is no demonstration, so the gates are left out."""

    def judge_take(workspace, episode_id):
        judge(workspace, [episode_id])
        with workspace.reading() as tx:
            return latest_results(tx, [episode_id])[episode_id]

    monkeypatch.setattr(takes_workflow, "judge_take", judge_take)


async def test_the_whole_loop_runs_on_three_pedals(workspace, passing):
    async with at_the_rig(workspace, bench()) as ui:
        first = ui.screen.driver.state.scene
        await start_take(ui)
        await ui.press("b")
        await ui.until("Step 2 of 3")
        await keep_recording(ui)
        await ui.press("b")
        await ui.until("Step 3 of 3")
        await keep_recording(ui)
        await ui.press("c")
        assert (await verdict(ui)).word == "PASS"
        [take] = takes(workspace)
        assert (take.operator, take.cell, take.status) == ("junior-1", first.cell.values, "pending")
        steps = open_episode(workspace.episode_folder(take.id)).subtasks
        assert [step.text for step in steps] == ["Reach it", "Lift it", "Put it down"]

        for pedal, word, ending in [
            ("a", "DISCARDED", "discarded"),
            ("a", "PASS", "complete"),
            ("b", "FAILED", "failed"),
            ("b", "PASS", "complete"),
        ]:
            await ui.press(pedal)
            await ui.banner(word)
            assert takes(workspace)[0].ending == ending

        await ui.press("c")
        await ui.banner("READY")
        second = ui.screen.driver.state.scene
        assert second.cell != first.cell
        await ui.until("1 of 24 takes")
        assert all(f"▶ {axis}" in ui.words() for axis in second.changed)
        await ui.press("b")
        await ui.until(lambda: ui.screen.driver.state.scene.number != second.number)
        await start_take(ui)
        await ui.press("a")
        await ui.banner("DISCARDED")
    assert [take.ending for take in takes(workspace)] == ["complete", "discarded"]


async def test_a_reject_is_coached_and_offers_the_same_cell(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        rings = []
        ui.app.bell = lambda: rings.append(1)
        cell = ui.screen.driver.state.scene.cell
        await start_take(ui)
        rig.cameras()[0].lose(3600)
        await ui.until(lambda: "head" in ui.screen.banner.face.detail)
        await keep_recording(ui, 2)
        await ui.press("space")
        face = await verdict(ui)
        assert (face.word, takes(workspace)[0].status) == ("REJECT", "rejected")
        assert face.headline == ui.screen.driver.state.outcomes[0].coaching != ""
        await ui.until(lambda: len(rings) >= 4)
        await ui.press("c")
        await ui.until("The same scene again.")
        assert ui.screen.driver.state.scene.cell == cell


async def test_one_pedal_alone_never_moves_the_arms(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig, engaged=False) as ui:
        await ui.press("c")
        await ui.banner("ENGAGE?")
        await ui.press(*"ccccc", "enter", "space")
        await asyncio.sleep(0.3)
        assert not rig.toy.enabled
        assert rig.toy.commands == []


async def test_the_hold_key_works_under_the_list_of_keys_and_in_mid_take(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await start_take(ui)
        await ui.press("?")
        await ui.until("Hold the arms where they are")
        await ui.press("h")
        await ui.banner("HOLD")
        held = len(rig.toy.commands)
        await ui.until(lambda: len(rig.toy.commands) > held + 100)
        assert np.ptp(rig.toy.commands[held + 20 :], axis=0).max() == 0
        await ui.press("c")
        assert (await verdict(ui)).word != "PASS"
        assert ui.screen.status().arms.state is ArmState.HOLD


async def test_holding_does_not_wait_for_the_gates(workspace, monkeypatch):
    may_judge = threading.Event()
    monkeypatch.setattr(takes_workflow, "judge_take", lambda *_: may_judge.wait(120) and [])
    async with at_the_rig(workspace, bench()) as ui:
        await start_take(ui)
        await ui.press("c")
        await ui.banner("SAVING")
        await ui.press("h")
        try:
            await ui.until(lambda: ui.screen.status().arms.state is ArmState.HOLD, timeout_s=30)
        finally:
            may_judge.set()
        await ui.banner("SAVED")


async def test_a_fault_says_why_and_release_asks_first(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        rig.toy.faults[2] = "its coil is too hot"
        face = await ui.banner("FAULT")
        assert "left_joint_3" in face.headline
        assert "its coil is too hot" in face.headline
        await ui.press("c")
        await ui.banner("HOLD")

        rig.toy.faults[2] = "its coil is too hot"
        await ui.banner("FAULT")
        await ui.press("a")
        assert "FALL" in (await ui.banner("RELEASE?")).headline
        await ui.press("a")
        await ui.banner("FAULT")
        assert rig.toy.enabled
        await ui.press("a", "b")
        await ui.banner("ARMS OFF")
        assert not rig.toy.enabled


async def test_aligning_names_the_joint_and_any_pedal_holds(workspace):
    apart = START_RAD + np.eye(16)[3]
    async with at_the_rig(workspace, bench(leaders=apart), engaged=False) as ui:
        await ui.press("c", "b")
        await ui.until("left_joint_4")
        await ui.press("c")
        await ui.banner("HOLD")


@pytest.mark.parametrize(("answer", "is_on"), [("b", False), ("c", True)])
async def test_leaving_asks_whether_to_park(workspace, answer, is_on):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await ui.press("ctrl+c")
        await ui.banner("PARK?")
        await ui.until(lambda: ui.screen.status().arms.state is ArmState.HOLD)
        await ui.press(answer)
        await ui.ended()
    assert rig.toy.enabled is is_on
    assert any("left holding" in line for line in ui.app.farewell) is is_on


async def test_quitting_in_mid_take_keeps_it(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await start_take(ui)
        await ui.press("ctrl+c")
        await ui.ended()
    [take] = takes(workspace)
    assert (take.ending, rig.toy.enabled) == ("interrupted", True)
    assert take.duration_s >= 0.5


async def test_pedals_with_a_device_of_their_own(workspace, tmp_path):
    pedals = EmulatedPedals(tmp_path)
    async with at_the_rig(workspace, bench(pedals=PedalsSection(device=str(pedals.path)))) as ui:
        pedals.press("right")
        await ui.banner("REC")
        pedals.press("left")
        await ui.banner("DISCARDED")
        pedals.press("middle", long=True)
        await ui.until(lambda: ui.screen.status().arms.state is ArmState.HOLD)
        pedals.unplug()
        await ui.until("unplugged")
    assert [take.ending for take in takes(workspace)] == ["discarded"]
