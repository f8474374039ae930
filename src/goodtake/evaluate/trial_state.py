"""The state of a batch of trials, as screens and unattended runs read it."""

from dataclasses import dataclass

from goodtake.catalog.trials import Trial
from goodtake.evaluate.evaluations import EvaluationStatus
from goodtake.shifts.sealed_takes import TakeOutcome
from goodtake.shifts.take_cycle import CycleState, Phase


@dataclass(frozen=True)
class EarlyEnd:
    """Why a trial ended before its time, without a person stopping it."""

    reason: str
    """A sentence for the operator."""
    exclusion: str | None = None
    """The reason for excluding the trial if the rig or a policy server failed, and not the policy."""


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
    server_wait_s: int = 0
    """For how long the trial's start has been waiting for a policy server."""

    @property
    def awaits_score(self) -> bool:
        """True from the end of a trial until it is scored or excluded."""
        return self.phase in (Phase.SAVING, Phase.HANDING_OVER, Phase.VERDICT)

    @property
    def suggested_exclusion(self) -> str | None:
        """The reason to offer for excluding the trial, before any score, if the equipment ended it."""
        return self.early_end.exclusion if self.early_end and not self.taken_over else None
