"""A newcomer takes over in the demo, and drives with keys that never act as a pedal."""

from textual import events
from textual.screen import Screen

from goodtake.catalog.workspace import Workspace
from goodtake.collect.status import ArmState
from goodtake.tui.launch import demo_flow
from goodtake.tui.shift.demo import DemoScreen
from goodtake.tui.shift.jog_controls import DRIVING_KEYS
from goodtake.tui.shift.recording import RecordingScreen
from tests.support.shifts import start_take, takes, verdict
from tests.support.terminal import terminal


def test_no_driving_key_has_another_meaning_on_the_recording_screen():
    own = [each for each in RecordingScreen.__mro__ if issubclass(each, Screen) and each is not Screen]
    bound = {
        key for each in own for binding in vars(each).get("BINDINGS", ()) for key in binding.key.split(",")
    }
    assert bound >= {"a", "b", "c", "h", "space", "escape"} and not bound & DRIVING_KEYS.keys()


async def test_one_key_takes_over_in_the_demo_and_the_take_gets_a_verdict(tmp_path):
    with Workspace.create(tmp_path) as workspace:
        async with terminal(demo_flow(workspace, 20)) as ui:
            await ui.until(DemoScreen)
            await ui.press("t")
            await ui.until(RecordingScreen)
            await ui.banner("READY")
            await start_take(ui)
            shift, driven = ui.screen.cycle, ui.screen.status().arms.jog.driving
            await ui.press("tab")
            await ui.until(lambda: ui.screen.status().arms.jog.driving != driven)
            height_m = shift.sketch.hands[1].position_m[2]
            await ui.press("W", "pageup", "w", "pageup")
            await ui.until(lambda: shift.sketch.hands[1].position_m[2] > height_m + 0.008)

            await ui.press(
                "left_square_bracket", "D", "left_square_bracket", "C"
            )  # Arrow keys that came apart.
            ui.app.post_message(events.AppBlur())
            await ui.until("the terminal lost the focus")
            assert shift.state.mid_take and ui.screen.status().arms.state is ArmState.HOLD
            ui.app.post_message(events.AppFocus())
            await ui.press("c")
            await verdict(ui)

            await ui.press("c")
            await ui.banner("READY")
            shift, reached = ui.screen.cycle, ui.screen.status().arms.jog.travel_rad
            await ui.press("b", "down", "down", "up", "s")
            await ui.until(lambda: ui.screen.banner.content.pedals[2].label.startswith("Start pose"))
            await ui.press("a", "c")
            await ui.banner("READY")
            await ui.press("question_mark", "s", "v")
            await ui.banner("PLAYBACK")
            await ui.press("s", "left")
            await ui.until(lambda: ui.screen.player.row > 5)
            assert ui.screen.status().arms.jog.travel_rad == reached
            await ui.press("c", "escape")
            await ui.until(DemoScreen)
        [mine] = [take for take in takes(workspace) if take.operator == "you"]
    assert (mine.leader, mine.simulated, mine.ending) == ("keyboard", True, "complete")
