"""Runs an evaluation's trials on a rig: a policy drives the arms, and a person supervises and scores it."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.registration import register
from goodtake.catalog.operators import get_operator
from goodtake.catalog.trials import Evaluation, Trial, list_trials, update_trial
from goodtake.catalog.workspace import Workspace
from goodtake.collect.observation import Observation, StaleObservationError
from goodtake.collect.status import PLANNED_HOLD, ArmState
from goodtake.episodes.episode import STATE, Ending, EpisodeKind
from goodtake.episodes.leader_names import POLICY
from goodtake.episodes.manifest import Provenance, read_manifest
from goodtake.evaluate.evaluations import (
    EvaluationStatus,
    evaluation_status,
    exclude_trial,
    require_live_cameras,
)
from goodtake.evaluate.failures import FAILURES, UNSAFE, failure_in_simulation
from goodtake.evaluate.policies import Policy
from goodtake.operators.tiers import require_active
from goodtake.rigs.interface import Rig
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.robots.kinematics import Floats
from goodtake.shifts.incident_log import enter_incidents
from goodtake.shifts.sealed_takes import TakeOutcome, enter_strays, enter_take
from goodtake.shifts.shift import SIM, assign, scripted_skill
from goodtake.shifts.take_cycle import STEP_S, CycleState, Phase, SceneSetup, TakeCycle
from goodtake.shifts.workspace_rigs import TWINS
from goodtake.sim.table_rig import TableRig

OBJECTS = "observation.environment_state"
"""The observation's key for each object's position and quaternion. Only the simulated rig gives it."""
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
_UNATTENDED = "A policy never drives a real rig unattended. Leave out --headless."


@dataclass(frozen=True)
class EarlyEnd:
    """Why a trial ended before its time, without a person stopping it."""

    reason: str
    """A sentence for the operator."""
    by_rig: bool = False
    """True if a motor, a bus, a camera or the recorder failed, and not the policy."""


@dataclass(frozen=True, kw_only=True)
class TrialState(CycleState):
    """A snapshot of a batch of trials. In the phase VERDICT, the trial waits for its score."""

    evaluation_status: EvaluationStatus
    trial: Trial | None = None
    """The trial that is set up, without the name of its policy. None at the end of a batch."""
    early_end: EarlyEnd | None = None
    suggested_failure: str | None = None
    """The kind of failure to offer as the score, or None to offer a success."""
    taken_over: bool = False
    correction: TakeOutcome | None = None

    @property
    def awaits_score(self) -> bool:
        """True from the end of a trial until it is scored or excluded."""
        return self.phase in (Phase.SAVING, Phase.HANDING_OVER, Phase.VERDICT)

    @property
    def suggests_exclusion(self) -> bool:
        """True if the rig's failure ended the trial, so that excluding it is offered before any score."""
        return self.early_end is not None and self.early_end.by_rig and not self.taken_over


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
        _require_fit_rig(self.evaluation, rig)
        self.task = self.campaign.recordable().task_in({})
        """The task, as it is worded for the trial that is set up."""
        self.longest_s = self.task.length_s[1] if self.task.length_s else _DEFAULT_LONGEST_S
        self._policies = policies
        self._trial: Trial | None = None
        self._batch: int | None = None
        self._last_cell_values: Mapping[str, str] = {}
        self._planned_rad = deque[Floats]()
        self._steps = 0

    @property
    def policy_period_s(self) -> float | None:
        """The time between the policy's steps while it drives, which is one frame."""
        return 1 / self.rig.info.fps if self.state.phase is Phase.RECORDING else None

    def advance(self, seconds: float = STEP_S) -> bool:
        """Take one step of the policy if it drives, or else let time pass. True when the take is over."""
        if (period_s := self.policy_period_s) is None:
            return super().advance(seconds)
        try:
            return self._step_policy(period_s)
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
        note = self.state.early_end.reason if self.state.early_end else ""
        self._store(success=failure is None, failure=failure, note=note)
        self._enter(Phase.PREPARING)

    def exclude(self, reason: str) -> None:
        """Leave the trial out of the results, with a reason that the report shows. It is planned again."""
        self._require(Phase.VERDICT)
        self._exclude(self._current, reason)
        self._enter(Phase.PREPARING)

    def unattended(self) -> Iterator[Trial]:
        """Run the batch on the simulated rig, score each trial by the physics, and yield it."""
        if self.simulator is None:
            raise RefusedError(_UNATTENDED)
        while self.next_scene():
            self.start()
            self.run_to_end()
            self.score(self.state.suggested_failure)
            yield replace(self._current, policy="")

    def _on_open(self, before_station_closes: ExitStack, after_station_closes: ExitStack) -> None:
        after_station_closes.callback(enter_strays, self.workspace)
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
        policy = self._policies[self._current.policy]
        # A first call can be slow, and a policy that does not fit fails before anything moves.
        self._predict(policy, self._wait_for_observation())
        with self._errors_without_policy_name():
            getattr(policy, "reset", lambda: None)()
        present_rad = self._wait_for_observation().latest_position_rad
        if self._is_move_cancelled:
            raise RefusedError("The trial was called off before it began.")
        self._planned_rad.clear()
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

    def _step_policy(self, period_s: float) -> bool:
        began_s = time.monotonic()
        try:
            # At every step, so that a camera that stalls also stops a chunk that is under way.
            seen = self.station.observe()
            if not self._planned_rad:
                self._planned_rad.extend(self._predict(self._policies[self._current.policy], seen))
        except StaleObservationError as error:
            arms = self.station.status().arms
            # Arms that have stopped by themselves know the cause better, such as which motor is silent.
            why = str(error) if arms.state is ArmState.FOLLOW else arms.reason
            self._end_early(
                StopCause.OBSERVATION_STALE, f"{why} That is not the policy's failure: exclude this trial."
            )
            return True
        except GoodtakeError as error:
            self._end_early(StopCause.POLICY_FAILED, str(error))
            return True
        status = self.station.status()
        if status.arms.state is not ArmState.FOLLOW or status.take is None or status.take.failure:
            failure, cause = status.take.failure if status.take else None, status.arms.cause
            by_rig = bool(failure or (cause and cause.is_the_rigs))
            self._update(early_end=EarlyEnd(failure or status.arms.reason, by_rig))
            return True
        self.station.steer(self._planned_rad.popleft(), period_s)
        self.station.advance(period_s if self.simulator else max(period_s - (time.monotonic() - began_s), 0))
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

    def _wait_for_observation(self) -> Observation:
        period_s = 1 / self.station.info.fps
        for _ in range(round(_FIRST_OBSERVATION_S / period_s)):
            with suppress(StaleObservationError):
                return self.station.observe()
            self.station.advance(period_s)
        return self.station.observe()

    def _end_early(self, cause: StopCause, reason: str) -> None:
        self._update(early_end=EarlyEnd(reason, cause.is_the_rigs))
        with suppress(GoodtakeError):  # The control process is gone, and the trial must still end.
            self.station.hold(StopReason(cause, reason))

    def _take_back_arms(self) -> None:
        with suppress(GoodtakeError):  # The control process is gone, and the recording must still be sealed.
            self.station.hold(PLANNED_HOLD)
            self.station.steer(None)

    @contextmanager
    def _errors_without_policy_name(self) -> Iterator[None]:
        """Turn whatever a policy raises into a GoodtakeError that keeps a blind trial blind."""
        try:
            yield
        except Exception as error:
            said = (
                str(error)
                if isinstance(error, GoodtakeError)
                else f"The policy raised {type(error).__name__}: {error}"
            )
            raise GoodtakeError(said.replace(self._current.policy, "(the policy)")) from error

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

    def _predict(self, policy: Policy, seen: Observation) -> Floats:
        """Give the policy an observation in LeRobot's units, and return its actions [n, joints] in
        radians.
        """
        embodiment = self.station.info.embodiment
        observation: dict[str, Any] = {
            STATE: embodiment.to_lerobot(seen.position_rad).astype(np.float32),
            **{f"observation.images.{name}": image.copy() for name, image in seen.images.items()},
            "task": self.task.instruction,
        }
        if self.simulator:
            observation[OBJECTS] = self.simulator.object_poses().astype(np.float32).ravel()
        with self._errors_without_policy_name():
            actions = np.atleast_2d(np.asarray(policy(observation), dtype=float))
        if actions.shape[1:] != (len(embodiment.joints),) or not len(actions):
            raise GoodtakeError(
                f"The policy gave actions of shape {actions.shape}, "
                f"and this rig has {len(embodiment.joints)} joints."
            )
        return embodiment.from_lerobot(actions)


def _require_fit_rig(evaluation: Evaluation, rig: Rig) -> None:
    """Refuses a rig that a policy would drive blind, or whose trials the evaluation would mark wrongly."""
    require_live_cameras(rig.info)
    if not isinstance(rig, TableRig):
        require_attendable(evaluation)
    if rig.info.marks_takes_simulated != evaluation.simulated:
        planned, found = ("simulated", "real") if evaluation.simulated else ("real", "simulated")
        raise RefusedError(
            f"'{evaluation.name}' was planned as {planned}, and the rig '{rig.info.name}' is {found}, so its "
            "results would be marked wrongly. Plan a new evaluation on this rig."
        )


def require_attendable(evaluation: Evaluation) -> None:
    """Refuse to run trials on a twin with a person at it, since nobody could put its arms back."""
    if evaluation.rig in TWINS:
        raise RefusedError(
            f"Trials on {evaluation.rig} run only unattended, and are scored by the physics. "
            "Run `goodtake eval run` with --headless."
        )


def require_simulator(rig: Rig) -> TableRig:
    """Refuses any rig but `sim` or a stepped twin, whatever flag the rig or the evaluation carries."""
    if isinstance(rig, TableRig):
        return rig
    if rig.info.simulated:
        raise RefusedError(
            f"The rig '{rig.info.name}' cannot score its own trials, as '{SIM}' can. Leave out --headless."
        )
    raise RefusedError(_UNATTENDED)
