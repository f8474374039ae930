"""Turns the idle time that the heuristic checks found at an episode's ends into a suggested trim."""

from collections.abc import Iterable

from goodtake.episodes.trim import Trim
from goodtake.qa.findings import GateResult

_IDLE_ENDS = "idle_ends"


def suggested_trim(gates: Iterable[GateResult], duration_s: float) -> Trim | None:
    """Return the part of an episode to keep, or None if gate 1 found no idle start or end."""
    start_s, end_s = 0.0, duration_s
    for finding in (finding for gate in gates for finding in gate.findings if finding.check == _IDLE_ENDS):
        if finding.start_s is None or finding.end_s is None:
            continue
        if finding.start_s <= duration_s - finding.end_s:
            start_s = finding.end_s
        else:
            end_s = finding.start_s
    return Trim(start_s, end_s) if 0 < end_s - start_s < duration_s else None
