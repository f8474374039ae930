"""The result types of quality control: findings, verdicts, and one gate's (stage's) result for an episode."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

CRASHED = "it failed"
"""The reason under `not_run` for a check that crashed."""
SCORING_CHECK = "motion_quality"
"""The check that gives gate 2's score. If it is under `not_run`, gate 2 as a whole did not run."""
OUTCOME_CHECK, NEAR_DUPLICATE_CHECK, OUTLIER_CHECK = "task_outcome", "near_duplicate", "scene_outlier"
"""Gate 2's checks of the pictures of an episode's start and end."""


class Verdict(StrEnum):
    """A gate's decision: no fault found, a person should look, or certainly unusable."""

    PASS = "pass"
    FLAG = "flag"
    REJECT = "reject"


@dataclass(frozen=True)
class Finding:
    """One thing that a check saw: in which stream, when, how large, and against which limit."""

    check: str
    verdict: Verdict
    """PASS marks a remark that is no fault, such as a suggested trim."""
    message: str
    stream: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    value: float | None = None
    limit: float | None = None


@dataclass(frozen=True)
class GateResult:
    """One gate's verdict on one episode, with the findings behind it."""

    gate: int
    verdict: Verdict
    score: float | None = None
    """Gate 2's score from 0 to 1, where higher is better."""
    findings: tuple[Finding, ...] = ()
    not_run: Mapping[str, str] = field(default_factory=dict)
    """The checks that could not run, with the reason. They never count as passed."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """The versions of the checks, limits and model that gave this result."""

    @property
    def ran(self) -> bool:
        """False if gate 2 could not judge. Its verdict and score are then placeholders, never to be shown."""
        return SCORING_CHECK not in self.not_run

    @property
    def shown_verdict(self) -> str:
        """The verdict as a person is told it: "pass", "flag", "reject", or "did not run" and why."""
        return self.verdict.value if self.ran else f"did not run: {self.not_run[SCORING_CHECK]}"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the gravest of some verdicts, or PASS if there are none."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the rejects, then the flags, then the remarks, each in their given order."""
    return tuple(sorted(findings, key=lambda finding: -list(Verdict).index(finding.verdict)))


def crash_finding(check: str, error: str) -> Finding:
    """Return the flag that stands in for a crashed check, which has neither passed nor rejected anything."""
    return Finding(check, Verdict.FLAG, f"The check failed to run, so a person must look. Its error: {error}")
