"""What an operator can do between takes: rest, watch the last take, report a problem, and count down."""

from dataclasses import replace
from functools import partial
from typing import Any

from textual.binding import Binding

from goodtake.campaigns.problem_reports import PROBLEM_WORDS, ProblemKind
from goodtake.collect.status import PLANNED_HOLD, StationStatus
from goodtake.episodes.sealed import open_episode
from goodtake.shifts.confirmations import Question
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.base_screen import background_action
from goodtake.tui.dialogs import FormDialog, FormField
from goodtake.tui.review.player import EpisodePlayer
from goodtake.tui.review.traces import campaign_lanes
from goodtake.tui.shift import panels
from goodtake.tui.shift.arm_labels import arms_banner
from goodtake.tui.shift.attended import AttendedScreen
from goodtake.tui.shift.banner_content import BannerContent
from goodtake.tui.shift.between_labels import PROBLEM_CHOICES, watching_banner
from goodtake.tui.shift.screen import ShiftScreen
from goodtake.tui.shift.sounds import SoundCue
from goodtake.tui.widgets.panel import TextPanel

BETWEEN_TAKES_KEYS = (
    Binding("o", f"ask('{Question.GO_TO_START}')", "Go to the start pose. It asks first", show=False),
    Binding("y", f"ask('{Question.RELEASE_CLUTCH}')", "Clutch: move the leaders alone", show=False),
    Binding("v", "watch", "Watch the last take again", show=False),
    Binding("n", "break", "Take a break, or resume", show=False),
    Binding("r", "write_report", "Report a problem to a lead", show=False),
    Binding("3", "countdown", "Countdown before each take, on or off", show=False),
)


class BetweenTakesScreen(AttendedScreen, ShiftScreen):
    """A shift's screen with the actions of its menu. None of them hides the banner or takes a hold key."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.player: EpisodePlayer | None = None
        """The last take, while it is being watched in place of the live pictures."""
        self._word_before_watching = ""
        """The banner's word when watching began. Any other is news, which ends the watching."""
        self._lists_problems = False
        self._counted_s: int | None = None

    def on_unmount(self) -> None:
        if (summary := self.cycle.summary()).takes:
            self.app.exit_messages += [f"This shift: {summary.tally}.", *summary.lines()]

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        content, state = super().banner_content(status), self.cycle.state
        if (left_s := self.cycle.countdown.left_s) not in (None, self._counted_s):
            self._sound(SoundCue.STEP)
        self._counted_s = left_s
        if content.word != self._word_before_watching or self.confirmations.question:
            self._stop_watching()
        if self.player:  # It keeps the cue, so that the verdict does not sound again afterwards.
            watching = watching_banner(len(state.outcomes))
            return replace(watching, cue=content.cue, take_number=content.take_number)
        self._lists_problems &= self._choice in PROBLEM_CHOICES and bool(content.more)
        return replace(content, more=PROBLEM_CHOICES) if self._lists_problems else content

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave the leader arms' clutch out of the list of keys where there are no leader arms."""
        return not (self.cycle.rig.info.jog_leader and parameters == (Question.RELEASE_CLUTCH,))

    def action_cancel(self) -> None:
        self._stop_watching()
        super().action_cancel()

    def action_leave(self, by_pedal: bool = False) -> None:
        if self.player:
            self.action_hold()
        else:
            super().action_leave(by_pedal)

    def action_ask(self, question: str) -> None:
        is_work = question in (Question.GO_TO_START, Question.RELEASE_CLUTCH)
        if is_work and self.cycle.clock.present_break_s is not None:
            self.app.tell("The shift is on a break. Resume it first.", "warning")
        else:
            super().action_ask(question)

    def action_countdown(self) -> None:
        (countdown := self.cycle.countdown).toggle()
        starts = f"after a countdown of {countdown.length_s} s" if countdown.length_s else "at once"
        self.app.tell(f"Takes now start {starts}.")

    def action_cancel_countdown(self) -> None:
        self.rig_thread.send(lambda shift: shift.countdown.cancel())

    def action_break(self) -> None:
        if self.cycle.clock.present_break_s is not None:
            self.action_resume()
        elif self._may_begin():
            self.rig_thread.hold(PLANNED_HOLD)
            self.rig_thread.send(Shift.begin_break)

    def action_resume(self) -> None:
        self.rig_thread.send(Shift.end_break)

    @background_action
    async def action_watch(self) -> None:
        if self.player:
            self.action_cancel()
        elif not (outcomes := self.cycle.state.outcomes):
            self.app.tell("This shift has no take to watch yet.", "warning")
        elif self._may_begin():
            outcome = outcomes[-1]
            episode = open_episode(self.workspace.local_folder(outcome.take.id))
            findings = tuple(finding for result in outcome.results for finding in result.findings)
            warn = partial(self.app.tell, severity="warning")
            lanes = campaign_lanes(episode, self.workspace, self.cycle.assignment.campaign.name, warn)
            self._word_before_watching = self.banner.content.word
            self.player = player = EpisodePlayer()
            found = TextPanel().add_class("findings")
            width, height = self.size
            found.show(panels.findings_text(outcome, self.app.console, width - 2, height // 4))
            self.add_class("-watching")
            await self.mount(player, found, after=self.banner)
            if self.player is player:
                player.load(episode, lanes, findings)

    def action_play(self) -> None:
        if self.player:
            self.player.toggle()

    def action_list_problems(self) -> None:
        self._lists_problems = True
        self.open_menu_at(PROBLEM_CHOICES[0])

    def action_report(self, about: str) -> None:
        self.rig_thread.send(lambda shift: shift.notify(shift.report_problem(ProblemKind(about))))

    @background_action
    async def action_write_report(self) -> None:
        """Ask what the problem is, with a note. The arms hold first, since the hands leave the leaders."""
        if self.cycle.state.phase not in (Phase.SETTING, Phase.VERDICT):
            self.app.tell("Stop the take first.", "warning")
            return
        self.rig_thread.hold(PLANNED_HOLD)
        self.action_cancel()
        fields = (
            FormField(
                "What is it with?", choices={kind.value: words for kind, words in PROBLEM_WORDS.items()}
            ),
            FormField("What should the lead know?", hint="optional"),
        )
        dialog = FormDialog(
            "Report a problem",
            lambda about, note: self.cycle.report_problem(ProblemKind(about), note),
            *fields,
        )
        if news := await self.app.push_screen_wait(dialog):
            self.app.tell(news)

    def _banner_for_live_page(self, status: StationStatus | None) -> BannerContent:
        content = super()._banner_for_live_page(status)
        if content.word != watching_banner(0).word:
            return content
        return replace(
            content, headline="The last take plays in the terminal.", detail="The pictures here are live."
        )

    def _is_view_covered(self) -> bool:
        return self.player is not None or super()._is_view_covered()

    def _may_begin(self) -> bool:
        """Close whatever is open and return True between takes. At any other time, say why not."""
        state, status = self.cycle.state, self.status()
        is_idle = state.phase in (Phase.SETTING, Phase.VERDICT) and not self.cycle.countdown.left_s
        if is_between := is_idle and status is not None and not arms_banner(status.arms):
            self.action_cancel()
        else:
            self.app.tell(
                "That is for between takes, while the arms are neither moving nor in a fault.", "warning"
            )
        return is_between

    def _stop_watching(self) -> None:
        if self.player:
            self.player.remove()
            self.query(".findings").remove()
            self.player = None
            self.remove_class("-watching")
