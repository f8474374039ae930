"""Describes a batch of trials for the live page. Nothing here may tell which policy is running."""

from goodtake.campaigns.campaign import Campaign
from goodtake.evaluate.failures import FAILURES
from goodtake.evaluate.trial_run import TrialRun
from goodtake.shifts.live.source import WantedScene
from goodtake.shifts.live.view import LiveBanner
from goodtake.shifts.take_cycle import Phase
from goodtake.tui.palette import BAD, GOOD, WARN
from goodtake.tui.shift.live_source import RigLiveSource


class TrialLiveSource(RigLiveSource[TrialRun]):
    """The `LiveSource` of trials. Every policy gets the same mark and the same ghost in a cell."""

    def wanted_scene(self) -> WantedScene | None:
        state, campaign = self.cycle.state, self._campaign()
        if state.phase is not Phase.SETTING or (trial := state.trial) is None:
            return None
        run = [each for each in state.evaluation_status.trials if not each.waiting]
        # An excluded trial may have been one whose scene was set wrongly.
        earlier = (each.episode_id for each in run if each.cell == trial.cell and not each.excluded)
        cell = campaign.recordable().cell(trial.cell)
        return WantedScene(campaign, cell, len(run), earlier_trial_id=next(filter(None, earlier), None))

    def _campaign(self) -> Campaign:
        return self.cycle.campaign

    def _last_verdict(self) -> tuple[str, LiveBanner] | None:
        trials = reversed(self.cycle.state.evaluation_status.trials)
        if (last := next((each for each in trials if not each.waiting), None)) is None:
            return None
        if last.excluded:
            return "Last trial", LiveBanner("EXCLUDED", WARN, "")
        if last.success:
            return "Last trial", LiveBanner("SUCCESS", GOOD, "")
        return "Last trial", LiveBanner("FAILED", BAD, FAILURES.get(last.failure or "", ""))
