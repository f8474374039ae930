"""The screen of `rig teleop`, on which the followers follow their leaders and nothing is recorded."""

from goodtake.catalog.workspace import Workspace
from goodtake.collect.status import ArmState, StationStatus
from goodtake.shifts.confirmations import leaders_need_power
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.teleoperation import Teleoperation
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.palette import ACCENT, MUTED, WARN
from goodtake.tui.rig_tools.screen import RigToolScreen
from goodtake.tui.shift import state_labels
from goodtake.tui.shift.arm_labels import arms_banner, first_warning, tripped_banner, with_hold_shown
from goodtake.tui.shift.banner_content import (
    ENGAGE,
    HOLD,
    LEAVE,
    PARK,
    RELEASE,
    BannerContent,
    PedalAction,
    with_more,
)
from goodtake.tui.shift.preflight import PreflightScreen, leaders_from
from goodtake.tui.shift.session import run_shift
from goodtake.tui.shift.sounds import SoundCue

_NEW_SCENE = PedalAction("New scene", "new_scene")


async def teleoperate(
    app: GoodtakeApp, workspace: Workspace, rig_name: str, leader: str | None = None
) -> None:
    """Check a rig, and then let a person move it until they leave."""
    with app.offering_live_page(workspace):
        preflight = PreflightScreen(workspace, None, "", rig_name, leaders=leaders_from(leader))
        await app.push_screen_wait(preflight)
        if preflight.rig:
            await run_shift(app, TeleopScreen(RigThread(Teleoperation(workspace, preflight.rig))))


class TeleopScreen(RigToolScreen):
    """Shows arms that can be engaged, held and parked. No key starts a take."""

    cycle: Teleoperation

    def __init__(self, rig_thread: RigThread[Teleoperation]) -> None:
        super().__init__(rig_thread, "Teleoperation")

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        if status is None or self.cycle.state.phase in state_labels.WAITS:
            return state_labels.waiting_banner(self.cycle.state.phase)
        arms, warning = status.arms, first_warning(status)
        if content := arms_banner(arms) or tripped_banner(arms):
            return content
        if arms.state is ArmState.FOLLOW:
            pedals = (HOLD, _NEW_SCENE if self.cycle.table else None, PARK)
            return BannerContent("LIVE", ACCENT, arms.reason, warning or "Nothing is recorded.", pedals)
        advice = warning or "Engage the arms to move them. Nothing is recorded."
        engage = ENGAGE._replace(label="Power leaders…") if leaders_need_power(arms) else ENGAGE
        if arms.state is ArmState.OFF:
            return BannerContent("ARMS OFF", MUTED, arms.reason, advice, (HOLD, LEAVE, engage))
        content = BannerContent("HOLD", WARN, arms.reason, advice, (HOLD, None, engage), cue=SoundCue.DISCARD)
        content = with_more(content, "Park, leave…", PARK, LEAVE, RELEASE)
        return with_hold_shown(content, arms)

    def action_new_scene(self) -> None:
        self.rig_thread.send(Teleoperation.next_scene)
        if self.cycle.is_scripted or not self.cycle.simulator:
            self.app.tell("The props are put back once the arms are at the start pose.")
