"""What the gates say about an episode."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    FLAG = "flag"
    REJECT = "reject"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    """PASS for a remark that is no fault, such as a suggested trim."""
    message: str
    stream: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    value: float | None = None
    limit: float | None = None


@dataclass(frozen=True)
class GateResult:
    gate: int
    verdict: Verdict
    score: float | None = None
    """From 0 to 1, higher is better."""
    findings: tuple[Finding, ...] = ()
    not_run: Mapping[str, str] = field(default_factory=dict)
    """Checks that could not run, with the reason. They never count as passed."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of the checks, limits and model behind it."""
