import asyncio
import threading

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.campaigns.verdict_log import latest_results
from goodtake.collect.status import ArmState
from goodtake.episodes.sealed import open_episode
from goodtake.rigs.pedals import PedalsSection
from goodtake.shifts import sealed_takes
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.shift.sounds import SoundCue
from testbed.reviewing import judge
from testbed.toy_rig import START_RAD
from tests.support.pedals import EmulatedPedals
from tests.support.shifts import at_the_rig, bench, keep_recording, start_take, takes, verdict


@pytest.fixture
def passing(monkeypatch):
    """For tests of what follows a verdict. A toy's waving is no demonstration, so the gates are left out."""

    def judge_take(workspace, episode_id):
        judge(workspace, [episode_id])
        with workspace.reading() as tx:
            return latest_results(tx, [episode_id])[episode_id]

    monkeypatch.setattr(sealed_takes, "judge_take", judge_take)


async def test_the_whole_loop_runs_on_three_pedals(workspace, passing):
    async with at_the_rig(workspace, bench()) as ui:
        first = ui.screen.cycle.state.scene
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
            ("b", "DISCARDED", "discarded"),
            ("b", "FAILED", "failed"),
            ("b", "PASS", "complete"),
        ]:
            await ui.press(pedal)
            await ui.banner(word)
            assert takes(workspace)[0].ending == ending

        await ui.press("c")
        await ui.banner("READY")
        second = ui.screen.cycle.state.scene
        assert second.cell != first.cell
        await ui.until("1 of 24 takes")
        assert all(f"▶ {axis}" in ui.words() for axis in second.changed)
        await ui.press("b", "c")
        await ui.until(lambda: ui.screen.cycle.state.scene.number != second.number)
        await start_take(ui)
        await ui.press("a")
        await ui.banner("HOLD")
        await ui.press("b")
        await ui.banner("DISCARDED")
    assert [take.ending for take in takes(workspace)] == ["complete", "discarded"]


async def test_a_reject_is_coached_and_offers_the_same_cell(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        rings = []
        ui.app.bell = lambda: rings.append(1)
        cell = ui.screen.cycle.state.scene.cell
        await start_take(ui)
        rig.cameras()[0].lose(3600)
        await ui.until(lambda: "head" in ui.screen.banner.content.detail)
        await keep_recording(ui, 2)
        await ui.press("space")
        content = await verdict(ui)
        assert (content.word, takes(workspace)[0].status) == ("REJECT", "rejected")
        assert content.headline == ui.screen.cycle.state.outcomes[0].coaching != ""
        await ui.until(lambda: len(rings) >= 4)
        await ui.press("c")
        await ui.until("The same scene again.")
        assert ui.screen.cycle.state.scene.cell == cell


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
    monkeypatch.setattr(sealed_takes, "judge_take", lambda *_: may_judge.wait(120) and [])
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
        content = await ui.banner("FAULT")
        assert "left_joint_3" in content.headline
        assert "its coil is too hot" in content.headline
        await ui.press("c")
        assert "switch on again" in (await ui.banner("CLEAR?")).headline
        await ui.press("h", "b", "a")
        await asyncio.sleep(0.3)
        assert rig.toy.faults
        await ui.press("c", "b")
        await ui.banner("HOLD")

        rig.toy.faults[2] = "its coil is too hot"
        await ui.banner("FAULT")
        await ui.press("b", "b", "c")
        assert "FALL" in (await ui.banner("RELEASE?")).headline
        await ui.press("a")
        await ui.banner("FAULT")
        assert rig.toy.enabled
        await ui.press("b", "b", "c", "b")
        await ui.banner("TRIPPED")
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
    assert any("left holding" in line for line in ui.app.exit_messages) is is_on


async def test_quitting_in_mid_take_keeps_it(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await start_take(ui)
        await ui.press("ctrl+c")
        await ui.ended()
    [take] = takes(workspace)
    assert (take.ending, rig.toy.enabled) == ("interrupted", True)
    assert take.duration_s >= 0.5


@pytest.mark.parametrize(
    "keys", [["H"], ["A"], ["shift+h"], ["?", "escape"], ["?", "A"], [*"aaaaaa"]], ids=" ".join
)
async def test_a_hold_key_in_either_case_holds_a_take_and_does_nothing_else(workspace, keys):
    async with at_the_rig(workspace, bench()) as ui:
        await start_take(ui)
        await ui.press(*keys)
        await ui.until(lambda: ui.screen.status().arms.state is ArmState.HOLD, timeout_s=10)
        assert ui.screen.status().take is not None
        await ui.press("D")
        await ui.banner("DISCARDED")


async def test_the_left_pedal_holds_however_soon_it_is_repeated(workspace):
    async with at_the_rig(workspace, bench()) as ui:
        ui.screen.repeats = RepeatFilter(lambda: 0.0)
        ui.screen.repeats.counts(0)
        await ui.press("a", held=True)
        await ui.until(lambda: ui.screen.status().arms.state is ArmState.HOLD, timeout_s=10)


async def test_parking_skipping_and_leaving_are_done_by_foot(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        first = ui.screen.cycle.state.scene.number
        await ui.press("a")
        await ui.banner("HOLD")
        await ui.press("b", "b", "c")
        await ui.until(lambda: ui.screen.cycle.state.scene.number != first)
        await ui.press("b", "b", "b", "c")
        await ui.banner("PARK?")
        await ui.press("c", "c")
        await ui.banner("HOLD")
        await ui.press("b", "c", "b")
        await ui.banner("ARMS OFF")
        assert not rig.toy.enabled


@pytest.mark.parametrize(("ending", "key"), [("d", "u"), ("d", "f"), ("c", "d")])
async def test_after_a_skip_no_key_changes_the_earlier_take(workspace, passing, ending, key):
    async with at_the_rig(workspace, bench()) as ui:
        await start_take(ui)
        await ui.press(ending)
        await ui.banner("PASS" if ending == "c" else "DISCARDED")
        before = takes(workspace)[0].ending
        await ui.press("c")
        await ui.banner("READY")
        scene = ui.screen.cycle.state.scene
        await ui.press("b", "c")
        await ui.until(lambda: ui.screen.cycle.state.scene != scene)
        await ui.press(key, key)
        await ui.until("No take is on the screen", timeout_s=10)
    assert takes(workspace)[0].ending == before


async def test_a_take_that_has_left_the_screen_is_shown_again_before_it_is_changed(workspace, passing):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await start_take(ui)
        await ui.press("c")
        await verdict(ui)
        await ui.press("c")
        await ui.banner("READY")
        await ui.press("d")
        await ui.until("Discard take 1", timeout_s=10)
        assert takes(workspace)[0].ending == "complete"
        await ui.press("d")
        assert (await ui.banner("DISCARDED")).headline == "Take 1 does not count."
        rig.toy.faults[2] = "it is overloaded"
        await ui.banner("FAULT")
        await ui.press("u")
        await ui.until("No take is on the screen")
    assert takes(workspace)[0].ending == "discarded"


async def test_a_motor_that_trips_while_the_arms_are_off_can_be_cleared(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig, engaged=False) as ui:
        rig.toy.faults[2] = "it is overloaded"
        await ui.until("Clear fault", timeout_s=10)
        assert "left_joint_3" in ui.screen.banner.content.headline
        await ui.press("c")
        await ui.until("The arms stay switched off.")
        await ui.press("b")
        await ui.banner("ARMS OFF")
        assert (rig.toy.faults, rig.toy.enabled) == ({}, False)


async def test_a_take_that_the_rig_spoilt_offers_only_stop_and_blames_nobody(workspace):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await start_take(ui)
        rig.toy.faults[2] = "it is overloaded"
        content = await ui.banner("FAULT")
        assert [control and control.label for control in content.pedals] == ["Hold arms", None, "Stop"]
        assert "not count against you" in content.detail
        await ui.press("c")
        await ui.until("Clear fault")
        await ui.press("c", "b")
        assert "overloaded" in (await ui.banner("STOPPED")).detail
    assert takes(workspace)[0].ending == "interrupted"


async def test_a_hold_that_nobody_asked_for_is_an_alarm_between_takes_and_ends_a_question(workspace, passing):
    rig = bench()
    async with at_the_rig(workspace, rig) as ui:
        await start_take(ui)
        await ui.press("c")
        await verdict(ui)
        await ui.press("p")
        await ui.banner("PARK?")
        rig.toy.leaders_silent = True
        await ui.until("The leaders do not answer", timeout_s=10)
        assert ui.screen.banner.content.cue is SoundCue.ALARM
        await ui.press("c")
        await ui.until("Engage arms")
        assert (ui.screen.banner.content.filled, ui.screen.banner.content.cue) == (True, SoundCue.ALARM)


async def test_leaving_while_the_arms_are_being_switched_on_still_offers_to_park(workspace):
    rig, is_enabling, may_finish = bench(), threading.Event(), threading.Event()
    async with at_the_rig(workspace, rig, engaged=False) as ui:
        # The control process of a real rig goes on reporting "off" meanwhile, as this does.
        engage = ui.screen.cycle.station.engage
        ui.screen.cycle.station.engage = lambda: (is_enabling.set(), may_finish.wait(60), engage())
        await ui.press("c", "b")
        await ui.until(is_enabling.is_set)
        await ui.press("q")
        await asyncio.sleep(0.3)
        may_finish.set()
        await ui.until("Park and leave", timeout_s=10)


async def test_a_failed_switch_off_can_only_be_released_again_and_is_named_on_leaving(workspace):
    def stay_on():
        raise GoodtakeError("left_joint_2 did not confirm that it is off.")

    rig = bench()
    rig.toy.disable = stay_on
    async with at_the_rig(workspace, rig) as ui:
        await ui.press("escape")
        await ui.banner("PARK?")
        await ui.press("b")
        assert (await ui.banner("FAULT")).pedals[2].label == "Release again…"
        await ui.press("escape", "b")
        await ui.ended()
    assert "left_joint_2" in ui.app.exit_messages[0] and "holding" not in ui.app.exit_messages[0]


async def test_pedals_with_a_device_of_their_own(workspace, tmp_path):
    pedals = EmulatedPedals(tmp_path)
    async with at_the_rig(workspace, bench(pedals=PedalsSection(device=str(pedals.path)))) as ui:
        pedals.press("right")
        await ui.banner("REC")
        pedals.event("left", 1)
        await ui.banner("HOLD")
        pedals.event("left", 0)
        pedals.press("middle")
        await ui.banner("DISCARDED")
        for pedal, word in (("right", "HOLD"), ("right", "ENGAGE?"), ("middle", "READY")):
            pedals.press(pedal)
            await ui.banner(word)
        pedals.press("middle", long=True)
        await ui.until(lambda: ui.screen.status().arms.state is ArmState.HOLD)
        pedals.unplug()
        await ui.until("unplugged")
    assert [take.ending for take in takes(workspace)] == ["discarded"]
