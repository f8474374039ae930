"""Runs an evaluation's trials on a rig: a policy drives the arms, and a person supervises and scores it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.registration import register
from goodtake.catalog.operators import get_operator
from goodtake.catalog.trials import Trial, list_trials, update_trial
from goodtake.catalog.workspace import Workspace
from goodtake.collect.observation import Observation, StaleObservationError
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import CAMERA_PREFIX, ENVIRONMENT, STATE, Ending, EpisodeKind
from goodtake.episodes.leader_names import POLICY
from goodtake.episodes.manifest import Provenance, read_manifest
from goodtake.evaluate.evaluations import (
    evaluation_status,
    exclude_trial,
)
from goodtake.evaluate.failures import (
    FAILURES,
    RIG_FAILED,
    SERVER_FAILED,
    UNSAFE,
    exclusion_for,
    failure_in_simulation,
)
from goodtake.evaluate.policies import Policy
from goodtake.evaluate.policy_drivers import LocalDriver, PolicyDriver
from goodtake.evaluate.policy_server.driver import WARM_UP_TIMEOUT_S, ServerDriver
from goodtake.evaluate.policy_server.errors import BadActionsError, PolicyServerError
from goodtake.evaluate.policy_server.identity import PolicyServer
from goodtake.evaluate.trial_rigs import NEVER_UNATTENDED, require_fit_rig
from goodtake.evaluate.trial_state import EarlyEnd, TrialState
from goodtake.operators.tiers import require_active
from goodtake.rigs.interface import Rig
from goodtake.rigs.stepped import SteppedRig
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.shifts.assignment import assign, scripted_skill
from goodtake.shifts.incident_log import enter_incidents
from goodtake.shifts.sealed_takes import enter_strays, enter_take
from goodtake.shifts.take_cycle import STEP_S, Phase, SceneSetup, TakeCycle

_DEFAULT_LONGEST_S = 60.0
"""The longest that a trial runs if its task states no length."""
_SUCCESS_CHECK_STEPS = 10
"""Every how many steps of the policy the simulator is asked whether the task is done."""
_ENGAGE_TIMEOUT_S = 10
"""How long the arms may take to follow a policy. They start at its first target, so only the ramp counts."""
_USUAL = "as usual"
"""The value shown for an axis that the last trial's novel condition set, and that this trial does not."""
_SCENE_SETTLING_S = 0.15
"""The least time that passes after a simulated scene is laid, before a policy sees it."""
_FIRST_OBSERVATION_S = 0.5
"""How long a trial's start waits for fresh joints and pictures. A station that has just opened has none."""
_CONFIRMATION_LASTS_S = 5.0
"""The longest wait for a server after which real arms still start. Later, nobody may expect them to move."""


class TrialRun(TakeCycle[TrialState, None]):
    """The take cycle of one batch of trials: a policy drives the arms, and a person scores each trial.

    For each trial call `next_scene`, `start`, `tick` until it ends or `stop`, perhaps `take_over`, and then
    `score` or `exclude`. A batch ends so that the cameras are checked again before the next.
    """

    def __init__(
        self, workspace: Workspace, name: str, operator: str, rig: Rig, policies: Mapping[str, Policy]
    ) -> None:
        super().__init__(workspace, rig, TrialState(evaluation_status=evaluation_status(workspace, name)))
        self.evaluation = self.state.evaluation_status.evaluation
        with workspace.reading() as tx:
            self.campaign = get_campaign(tx, self.evaluation.campaign)
            self.operator = get_operator(tx, operator)
        require_active(self.operator)
        require_fit_rig(self.evaluation, rig)
        self.task = self.campaign.recordable().task_in({})
        """The task, as it is worded for the trial that is set up."""
        self.longest_s = self.task.length_s[1] if self.task.length_s else _DEFAULT_LONGEST_S
        self._policies = policies
        self._trial: Trial | None = None
        self._batch: int | None = None
        self._last_cell_values: Mapping[str, str] = {}
        self.progress: Progress = no_progress
        """Called while a policy server warms up."""
        self._driver: PolicyDriver | None = None
        self._steps = 0

    @property
    def policy_period_s(self) -> float | None:
        """The time between the policy's steps while it drives, which is one frame."""
        return 1 / self.rig.info.fps if self.state.phase is Phase.RECORDING else None

    def advance(self, seconds: float = STEP_S) -> bool:
        """Take one step of the policy if it drives, or else let time pass. True when the take is over."""
        if (period_s := self.policy_period_s) is None or self._driver is None:
            return super().advance(seconds)
        try:
            return self._step_policy(self._driver, period_s)
        except GoodtakeError as error:
            self._update(early_end=EarlyEnd(str(error)))
            return True

    def require_no_correction(self) -> None:
        """Refuse a second take-over: a trial has at most one correction."""
        if self.state.correction:
            raise RefusedError("This trial has its correction already.")

    def take_over(self) -> None:
        """Offer the arms to the leaders after the trial, which can then no longer be scored a success."""
        self.require_no_correction()
        super().take_over()
        self._update(taken_over=True, suggested_failure=self.state.suggested_failure or UNSAFE)

    def score(self, failure: str | None) -> None:
        """Score the trial as a success if `failure` is None, and otherwise as that one of FAILURES."""
        self._require(Phase.VERDICT)
        if failure is None and self.state.taken_over:
            raise RefusedError(
                "A person finished this trial, so the policy has not succeeded. Say how it failed."
            )
        if failure is not None and failure not in FAILURES:
            raise RefusedError(f"'{failure}' is not a kind of failure. Choose from: {', '.join(FAILURES)}.")
        self._store(success=failure is None, failure=failure, note=self._note)
        self._enter(Phase.PREPARING)

    def exclude(self, reason: str) -> None:
        """Leave the trial out of the results, with a reason that the report shows. It is planned again."""
        self._require(Phase.VERDICT)
        self._exclude(self._current, reason)
        self._store(excluded=reason.strip(), note=self._note)
        self._enter(Phase.PREPARING)

    def unattended(self) -> Iterator[Trial]:
        """Run the batch on the simulated rig, score each trial by the physics, and yield it.

        A trial that a policy server's failure ends is excluded instead, and so is planned again.
        """
        if self.simulator is None:
            raise RefusedError(NEVER_UNATTENDED)
        while self.next_scene():
            self.start()
            self.run_to_end()
            if self.state.suggested_exclusion == SERVER_FAILED:
                self.exclude(SERVER_FAILED)
            else:
                self.score(self.state.suggested_failure)
            yield replace(self._current, policy="")

    def _on_open(self, before_station_closes: ExitStack, after_station_closes: ExitStack) -> None:
        after_station_closes.callback(enter_strays, self.workspace)
        before_station_closes.callback(self._close_driver)
        before_station_closes.callback(self._keep_interrupted_trial)

    def _keep_interrupted_trial(self) -> None:
        """Put a trial that is cut short on record, or leaving would be a way to run a bad one again."""
        if self._trial and self._trial.episode_id is None and self.station.status().take:
            self._save_take(Ending.INTERRUPTED, Phase.RECORDING)

    def _with_next_scene(self, skip: bool) -> TrialState:
        with self.workspace.reading() as tx:
            trial = next((trial for trial in list_trials(tx, self.evaluation.id) if trial.waiting), None)
        if trial and trial.episode_id:  # Running it again in silence would let bad trials vanish.
            self._exclude(trial, "never scored")
            return self._with_next_scene(skip)
        if trial and self._batch is None and trial.batch:
            self._batch = trial.batch
        self._trial = trial if trial and self._batch in (None, trial.batch) else None
        status = evaluation_status(self.workspace, self.evaluation.name)
        if self._trial is None:
            return TrialState(evaluation_status=status)
        scene = self._set_scene(self._trial)
        return TrialState(evaluation_status=status, trial=replace(self._trial, policy=""), scene=scene)

    def _set_scene(self, trial: Trial) -> SceneSetup:
        spec = self.campaign.recordable()
        cell, self.task = spec.cell(trial.cell), spec.task_in(trial.cell)
        if self.simulator:
            self.station.release()
            self.simulator.set_scene(cell, trial.start)
            self.simulator.reset_arms()
            # Until the pictures, and so the joints that are aligned to them, are those of the new scene.
            cameras = [camera.info for camera in self.simulator.cameras()]
            lags_s = [camera.latency_ns / 1e9 + 2 / camera.fps for camera in cameras]
            self.station.advance(max([_SCENE_SETTLING_S, *lags_s]))
        # What the last trial's novel condition added has to be undone, so that is a change too.
        before, self._last_cell_values = self._last_cell_values, trial.cell
        values = {**cell.values, **{axis: _USUAL for axis in before if axis not in trial.cell}}
        changed = tuple(axis for axis, value in values.items() if before.get(axis) != value)
        return SceneSetup(trial.number, replace(cell, values=values), changed, bool(before) and not changed)

    def _start_take(self, scene: SceneSetup) -> None:
        """Switch the arms on where they stand and give them to the policy, unless a hold comes first."""
        try:
            self._prepare_driver()
            present_rad = self._wait_for_observation().latest_position_rad
            if self._is_move_cancelled:
                raise RefusedError("The trial was called off before it began.")
        except GoodtakeError:
            self._close_driver()
            raise
        self._steps = 0
        self.station.steer(present_rad)
        try:
            self.station.engage()
            self.station.wait_for(ArmState.FOLLOW, timeout_s=_ENGAGE_TIMEOUT_S)
            self.station.start_take(self._provenance(EpisodeKind.TRIAL), self.task.bounds)
        except GoodtakeError:
            self._take_back_arms()
            raise
        if self.simulator:
            self.simulator.start_trial()

    def _prepare_driver(self) -> None:
        """Try the policy before anything moves: a first call can be slow, and a policy may not fit.

        Every server of the evaluation is tried, so that neither a wait nor an error tells whose turn it is.
        """
        self._close_driver()
        self._update(server_wait_s=0)
        began_s = time.monotonic()
        for name, server in sorted(self._policies.items()):
            if isinstance(server, PolicyServer):
                with ExitStack() as stack:
                    driver = ServerDriver(
                        server, self.rig, self.station.now_mono_ns, self._policy_inputs, self._keep_waiting
                    )
                    stack.enter_context(closing(driver)).prepare(self._wait_for_observation())
                    if name == self._current.policy:
                        self._driver = driver
                        stack.pop_all()
        if time.monotonic() - began_s > _CONFIRMATION_LASTS_S and not self.rig.info.simulated:
            raise RefusedError(
                "The policy server is ready now, and nothing has moved. Start the trial again."
            )
        if not isinstance(policy := self._policies[self._current.policy], PolicyServer):
            self._driver = LocalDriver(self._current.policy, policy, self.station.info, self._policy_inputs)
            self._driver.prepare(self._wait_for_observation())

    def _keep_waiting(self, waited_s: float) -> bool:
        """Show how long a start has waited for a policy server. False once a person has called it off."""
        if self.state.phase is Phase.STARTING and int(waited_s) != self.state.server_wait_s:
            self._update(server_wait_s=int(waited_s))
            self.progress("Seconds waited for the policy server to warm up", int(waited_s), WARM_UP_TIMEOUT_S)
        return not self._is_called_off

    def _step_policy(self, driver: PolicyDriver, period_s: float) -> bool:
        began_s = time.monotonic()
        try:
            # At every step, so that a camera that stalls also stops a chunk that is under way.
            target_rad, over_s = driver.next_target(self.station.observe())
        except StaleObservationError as error:
            arms = self.station.status().arms
            # Arms that have stopped by themselves know the cause better, such as which motor is silent.
            why = str(error) if arms.state is ArmState.FOLLOW else arms.reason
            self._end_early(
                StopCause.OBSERVATION_STALE, f"{why} That is not the policy's failure: exclude this trial."
            )
            return True
        except PolicyServerError as error:
            is_policys = isinstance(error, BadActionsError)
            self._end_early(
                StopCause.POLICY_FAILED if is_policys else StopCause.POLICY_SERVER_FAILED,
                error.summary if len(self.evaluation.policies) > 1 else str(error),
            )
            return True
        except GoodtakeError as error:
            self._end_early(StopCause.POLICY_FAILED, str(error))
            return True
        status = self.station.status()
        if status.arms.state is not ArmState.FOLLOW or status.take is None or status.take.failure:
            failure, cause = status.take.failure if status.take else None, status.arms.cause
            exclusion = RIG_FAILED if failure else exclusion_for(cause)
            self._update(early_end=EarlyEnd(failure or status.arms.reason, exclusion))
            return True
        self.station.steer(target_rad, over_s)
        # A stepped rig's clock stood still while the policy worked.
        spent_s = 0 if isinstance(self.rig, SteppedRig) else time.monotonic() - began_s
        self.station.advance(max(period_s - spent_s, 0))
        self._steps += 1
        if self.simulator and self._steps % _SUCCESS_CHECK_STEPS == 0 and self.simulator.succeeded:
            return True
        return status.take.elapsed_s >= self.longest_s

    def _start_correction(self) -> None:
        assign(self.workspace, self.campaign.name, self.operator.name, EpisodeKind.CORRECTION)  # Or refuse.
        self.station.start_take(self._provenance(EpisodeKind.CORRECTION), self.task.bounds)
        if self.simulator:
            self.simulator.start_operator(scripted_skill(self.operator), self._current.start)

    def _save_take(self, ending: Ending, recorded_in: Phase) -> None:
        if recorded_in is Phase.CORRECTING:  # It joins the campaign, and takes the three gates.
            outcome = enter_take(self.workspace, self.station.stop_take(ending), self._judge)
            self._store(correction_id=outcome.take.id)
            self._update(correction=outcome)
            return
        if self.is_stop_requested and self.station.status().arms.state is ArmState.HOLD:
            self._update(early_end=None)  # The hold that the policy met was the person's stop.
        self._update(suggested_failure=self._suggest_failure())
        self._take_back_arms()
        manifest = read_manifest(self.station.stop_take(ending))
        with self.workspace.writing() as tx:
            register(tx, manifest)
        self._store(episode_id=manifest.id, operator=self.operator.name)
        enter_incidents(self.workspace)

    def _suggest_failure(self) -> str | None:
        """Return the failure that the physics saw, or on a real rig UNSAFE for a trial that ended early."""
        truth = self.simulator.truth() if self.simulator else None
        if truth and truth.succeeded:
            return None
        if self.state.early_end:
            return UNSAFE
        return failure_in_simulation(truth.faults) if truth else None

    def _exclude(self, trial: Trial, reason: str) -> None:
        exclude_trial(self.workspace, self.evaluation.name, trial.number, reason, self.operator.name)

    @property
    def _current(self) -> Trial:
        if self._trial is None:
            raise RefusedError("No trial is set up.")
        return self._trial

    @property
    def _note(self) -> str:
        return self.state.early_end.reason if self.state.early_end else ""

    def _wait_for_observation(self) -> Observation:
        period_s = 1 / self.station.info.fps
        for _ in range(round(_FIRST_OBSERVATION_S / period_s)):
            with suppress(StaleObservationError):
                return self.station.observe()
            self.station.advance(period_s)
        return self.station.observe()

    def _end_early(self, cause: StopCause, reason: str) -> None:
        self._update(early_end=EarlyEnd(reason, exclusion_for(cause)))
        with suppress(GoodtakeError):  # The control process is gone, and the trial must still end.
            self.station.hold(StopReason(cause, reason))

    def _take_back_arms(self) -> None:
        super()._take_back_arms()
        self._close_driver()

    def _close_driver(self) -> None:
        if self._driver:
            self._driver.close()
        self._driver = None

    def _store(self, **columns: Any) -> None:
        with self.workspace.writing() as tx:
            update_trial(tx, self.evaluation.id, self._current.number, columns)
        self._trial = replace(self._current, **columns)

    def _provenance(self, kind: EpisodeKind) -> Provenance:
        return Provenance(
            campaign=self.campaign.name,
            task=self.task.instruction,
            kind=kind,
            operator=self.operator.name,
            leader=POLICY if kind is EpisodeKind.TRIAL else self.leader_name,
            cell=self._current.cell,
            scene_seed=self._current.start if self.simulator and kind is EpisodeKind.TRIAL else None,
        )

    def _policy_inputs(self, seen: Observation) -> dict[str, Any]:
        """Return an observation with LeRobot's keys and units."""
        embodiment = self.station.info.embodiment
        observation: dict[str, Any] = {
            STATE: embodiment.to_lerobot(seen.position_rad).astype(np.float32),
            **{CAMERA_PREFIX + name: image.copy() for name, image in seen.images.items()},
            "task": self.task.instruction,
        }
        if self.simulator:  # It also gives each object's position and quaternion.
            observation[ENVIRONMENT] = self.simulator.object_poses().astype(np.float32).ravel()
        return observation
