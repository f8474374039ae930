"""The screens tell the live page's address, and give it their banner."""

import asyncio

from goodtake.evaluate.evaluations import plan_evaluation
from goodtake.evaluate.plan import TrialDesign
from goodtake.rigs import python_rigs
from goodtake.shifts.assignment import assign
from goodtake.tui.shift import preflight
from goodtake.tui.shift.session import record
from goodtake.tui.trials import session
from testbed.catalogue import add_campaign
from tests.support.live_page import Viewer, page_servers, set_live_page
from tests.support.shifts import bench, start_take, verdict
from tests.support.terminal import terminal
from tests.support.trials import hold_still, may_score, start_trial


async def on_page(viewer, word):
    return (await asyncio.to_thread(viewer.banner, word))["words"]


async def test_the_page_has_the_screens_banner_and_says_when_the_screen_stalls(workspace, monkeypatch):
    monkeypatch.setitem(python_rigs._added, "toy", bench)
    monkeypatch.setattr(preflight, "check_rig", lambda *_: [])
    set_live_page(workspace, "always_ask_key = true")
    assignment = assign(workspace, "cubes", "junior-1")
    async with terminal(lambda app: record(app, workspace, assignment, "toy")) as ui:
        await ui.banner("ALL SET")
        page = ui.app.live_page
        await ui.until(page.link)
        await ui.press("c")
        await ui.until(f"Live page {page.address}")
        assert page.link not in ui.words()
        await ui.press("?")
        await ui.until(page.link)
        await ui.press("?")
        with Viewer(page) as viewer:
            await asyncio.to_thread(viewer.get, page.link)
            await ui.banner("ARMS OFF")
            await ui.press("c")
            shown, words = await ui.banner("ENGAGE?"), await on_page(viewer, "ENGAGE?")
            assert words["banner"] == {key: getattr(shown, key) for key in words["banner"]}
            assert words["pedals"] == ["Hold and cancel", "Yes, engage", "Cancel"]
            await ui.press("b")
            await ui.banner("READY")
            await start_take(ui)
            await ui.press("c")
            judged = await verdict(ui)
            await ui.press("v")
            words = await on_page(viewer, "PLAYBACK")
            assert (words["banner"]["detail"], words["verdict"]["word"]) == (
                "The pictures here are live.",
                judged.word,
            )
            # Waiting here, and not on a thread, is what stalls the screen.
            assert "has stalled" in viewer.banner("WAIT")["words"]["banner"]["headline"]
    assert not page_servers()


async def test_a_blind_trial_stays_blind_and_the_next_policy_gets_its_scene_as_a_ghost(
    workspace, monkeypatch
):
    names, rig = ("policies:aardvark", "policies:zebra"), bench()
    monkeypatch.setitem(python_rigs._added, "toy", lambda: rig)
    monkeypatch.setattr(preflight, "check_rig", lambda *_: [])
    monkeypatch.setattr(session, "load_policies", lambda *_: dict.fromkeys(names, hold_still))
    set_live_page(workspace)
    add_campaign(workspace, "one", grid={"object": ["cube"]})
    plan_evaluation(workspace, "first", "one", names, "toy", TrialDesign(trials=2, per_object=0, warm_ups=0))
    async with terminal(lambda app: session.run_trials(app, workspace, "first", "lead-1")) as ui:
        await ui.banner("ALL SET")
        await ui.press("c")
        await ui.banner("ARMS OFF")
        with Viewer(ui.app.live_page) as viewer:
            first = await asyncio.to_thread(viewer.until, lambda update: update["overlay"])
            assert first["overlay"]["ghost"] is None
            await start_trial(ui)
            await on_page(viewer, "RUN")
            await ui.press("c")
            await may_score(ui)
            await on_page(viewer, "SCORE?")
            await ui.press("s")
            second = await asyncio.to_thread(
                viewer.until, lambda update: update["overlay"] and update["words"]["verdict"]
            )
            trials = ui.screen.cycle.state.evaluation_status.trials
            assert second["overlay"]["ghost"]["episode_id"] == trials[0].episode_id
            assert second["words"]["verdict"]["word"] == "SUCCESS"
            assert not any(name in "".join(viewer.headers_seen) for name in ("aardvark", "zebra"))
