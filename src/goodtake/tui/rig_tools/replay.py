"""The screen of `rig replay`, on which a person starts an episode's replay and can hold it at any time."""

from goodtake.collect.status import ArmState, StationStatus
from goodtake.shifts.confirmations import Question
from goodtake.shifts.replaying import EpisodeReplay
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.app import GoodtakeApp
from goodtake.tui.palette import ACCENT, GOOD, VIOLET, WARN
from goodtake.tui.rig_tools.screen import RigToolScreen
from goodtake.tui.shift import state_labels
from goodtake.tui.shift.arm_labels import arms_banner, tripped_banner, with_hold_shown
from goodtake.tui.shift.banner_content import (
    ENGAGE,
    HOLD,
    LEAVE,
    PARK,
    RELEASE,
    BannerContent,
    asking,
    with_more,
)
from goodtake.tui.shift.preflight import PreflightScreen
from goodtake.tui.shift.session import run_shift
from goodtake.tui.shift.sounds import SoundCue

_ANY_PEDAL_HOLDS = "Any pedal holds the arms."


async def replay_attended(app: GoodtakeApp, replay: EpisodeReplay) -> None:
    """Check the rig, and then let a person replay the episode on it and leave."""
    campaign, rig_name = replay.source.simulated_campaign, replay.rig.info.name
    with app.offering_live_page(replay.workspace):
        await app.push_screen_wait(preflight := PreflightScreen(replay.workspace, campaign, "", rig_name))
        if preflight.rig:
            await run_shift(app, ReplayScreen(RigThread(replay)))


class ReplayScreen(RigToolScreen):
    """Shows one replay. Afterwards the leaders can take the arms, to lead them clear before parking."""

    cycle: EpisodeReplay

    def __init__(self, rig_thread: RigThread[EpisodeReplay]) -> None:
        super().__init__(rig_thread, f"Replay of {rig_thread.cycle.source.id[:8]}")

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        replay, phase = self.cycle, self.cycle.state.phase
        if status is None or phase in state_labels.WAITS:
            return state_labels.waiting_banner(phase)
        arms = status.arms
        if content := arms_banner(arms) or tripped_banner(arms):
            return content
        if phase in (Phase.STARTING, Phase.RECORDING, Phase.SAVING):
            played = f"{replay.state.played_s:.0f} of {replay.targets.duration_s:.0f} s."
            return BannerContent("REPLAY", VIOLET, played, _ANY_PEDAL_HOLDS, (HOLD,) * 3, cue=SoundCue.START)
        if arms.state is ArmState.FOLLOW:
            return BannerContent("LIVE", ACCENT, arms.reason, "Lead them near rest.", (HOLD, None, PARK))
        content = self._before() if phase is Phase.SETTING and replay.state.scene else self._after()
        if arms.state is ArmState.HOLD:
            content = with_more(content, "Park, lead, leave…", PARK, ENGAGE, LEAVE, RELEASE)
        return with_hold_shown(content, arms)

    def action_leave(self, by_pedal: bool = False) -> None:
        """Hold a replay that is under way. Only a second press then leaves."""
        if self.cycle.state.mid_take:
            self.action_hold()
        else:
            super().action_leave(by_pedal)

    def _before(self) -> BannerContent:
        source, seconds = self.cycle.source, self.cycle.targets.duration_s
        scene = f"Set up: {', '.join(source.cell_values.values())}." if source.cell_values else ""
        pedals = (HOLD, LEAVE, asking("Replay…", Question.REPLAY))
        headline = f"{seconds:.0f} s of: {source.episode.task}"
        return BannerContent("READY", ACCENT, headline, "" if self.cycle.table else scene, pedals)

    def _after(self) -> BannerContent:
        advice, pedals = "Leave, to read how far the arms strayed.", (HOLD, None, LEAVE)
        if why := self.cycle.stopped_by:
            return BannerContent("STOPPED", WARN, why, advice, pedals, cue=SoundCue.DISCARD)
        return BannerContent(
            "DONE", GOOD, "The episode has been replayed.", advice, pedals, cue=SoundCue.STOP
        )
