"""The trials screen, on which an operator starts the policy, stops it or takes over, and scores the trial."""

import time
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from goodtake.collect.status import StationStatus
from goodtake.episodes.episode import Ending
from goodtake.evaluate.trial_run import TrialRun
from goodtake.shifts.confirmations import Destination, Question
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.base_screen import background_action
from goodtake.tui.dialogs import FormDialog, FormField
from goodtake.tui.shift.attended import HOLD_KEY, LEAVE_KEY, LEFT_PEDAL_KEY, PARK_KEY, AttendedScreen
from goodtake.tui.shift.banner_content import BannerContent
from goodtake.tui.shift.live_source import BannerOf
from goodtake.tui.trials import state_labels
from goodtake.tui.trials.live_source import TrialLiveSource
from goodtake.tui.trials.scores import SCORES, ScoreList
from goodtake.tui.widgets.panel import TextPanel

_UNSCORABLE_S = 0.7
"""How long after a trial the pedal gives no score, since a foot may be on its way down to stop it."""


class TrialScreen(AttendedScreen):
    """The screen for one batch of trials. Its `confirmations.destination` says if the next was asked for."""

    BINDINGS: ClassVar[list[BindingType]] = [
        HOLD_KEY,
        LEFT_PEDAL_KEY,
        Binding("t", "take_over", "Take over", tooltip="Stop the policy, and finish with the leaders"),
        Binding("s", "score(None)", "Success", tooltip="Score a success. 1 to 9 score a failure"),
        *(Binding(score.key, score.action, show=False) for score in SCORES if score.key.isdigit()),
        Binding("x", "exclude", "Exclude", tooltip="Leave this trial out, with a reason. It is run again"),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        PARK_KEY,
        LEAVE_KEY,
    ]
    rig_thread: RigThread[TrialRun]
    cycle: TrialRun

    def __init__(self, rig_thread: RigThread[TrialRun]) -> None:
        run = rig_thread.cycle
        super().__init__(rig_thread, run.campaign.recordable(), run.evaluation.name)
        self._progress, self._latest = TextPanel("Trials"), TextPanel("Latest", id="takes")
        self._scores = ScoreList()
        self._scoring_since_mono_s: float | None = None

    def tiles(self) -> list[Widget]:
        return [self.cameras, self._progress, self._steps, self._map, self._latest, self._scores]

    def live_source(self, banner_of: BannerOf) -> TrialLiveSource:
        return TrialLiveSource(self.cycle, banner_of)

    def banner_content(self, status: StationStatus | None) -> BannerContent:
        state, now_s = self.cycle.state, time.monotonic()
        if state.phase is not Phase.VERDICT:
            self._scoring_since_mono_s = None
        elif self._scoring_since_mono_s is None:
            self._scoring_since_mono_s = now_s
            self._scores.suggest(state)
        since_s = self._scoring_since_mono_s
        self.set_class(since_s is not None, "-scoring")
        chosen = self._scores.chosen if since_s is not None and now_s - since_s > _UNSCORABLE_S else None
        return state_labels.trial_banner(self.cycle, state, status, chosen)

    def action_stop(self, ending: str = Ending.COMPLETE) -> None:
        self.rig_thread.stop_take(Ending(ending))

    def action_take_over(self) -> None:
        with self._showing_refusals():
            self.cycle.require_no_correction()
            if self.cycle.state.phase in (Phase.RECORDING, Phase.VERDICT):
                self.confirmations.ask(Question.TAKE_OVER)

    def action_move(self, rows: int) -> None:
        self._scores.move(rows)
        self.poll()

    def action_score(self, failure: str | None) -> None:
        if self._may_score():
            self.rig_thread.send(lambda run: run.score(failure))

    @background_action
    async def action_exclude(self, reason: str | None = None) -> None:
        if not self._may_score():
            return
        if reason is None:
            self.action_hold()  # No pedal or key reaches this screen under the form, so nothing moves.
            intro = "Only for what was not the policy's doing. The trial is run again."
            form = FormDialog("Exclude this trial", str, FormField("Why? The report shows it."), intro=intro)
            reason = await self.app.push_screen_wait(form)
        if reason is not None:
            self.rig_thread.send(lambda run: run.exclude(reason))

    def action_next_batch(self) -> None:
        self.confirmations.destination = Destination.NEXT_BATCH
        self.action_leave(by_pedal=True)

    def _may_score(self) -> bool:
        if self.cycle.state.phase is Phase.RECORDING:
            self.app.tell("Stop the trial first.", "warning")
        return self.cycle.state.phase is Phase.VERDICT and not self.confirmations.question

    def _show_work(self, step: int | None) -> None:
        state = self.cycle.state
        self.set_heading(
            *filter(None, [state.evaluation_status.evaluation.name, state_labels.trial_position(state)])
        )
        self._show_task_and_rig(
            None, "blind" * (len(state.evaluation_status.evaluation.policies) > 1), self.cycle.operator.name
        )
        self._progress.show(state_labels.progress_text(state, *self._progress.size))
        self._latest.show(state_labels.latest_text(state.evaluation_status.trials, *self._latest.size))
        self._map.show(state.scene, state.trial.condition if state.trial else "")
