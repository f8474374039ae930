"""Sums a shift up for its operator.

It goes only by what the operator was told at the rig. A lead's reviews play no part, so the summary cannot
give away which takes were sampled, or what became of them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from goodtake.episodes.episode import Ending
from goodtake.qa.findings import Verdict
from goodtake.shifts.clock import ShiftClock
from goodtake.shifts.sealed_takes import TakeOutcome

_LEAST_RATED_S = 300
"""A shorter time at work gives no rate, which would say little."""


@dataclass(frozen=True)
class ShiftSummary:
    """The figures of one shift."""

    results: dict[str, int]
    """The number of takes with each verdict, or ending if they have none, commonest first."""
    recorded_s: float
    """The length of the takes that passed or were flagged."""
    worked_s: float
    """The length of the shift without its breaks."""
    breaks_s: tuple[float, ...]
    commonest_fault: str | None
    """The check that decided most flags and rejects."""
    commonest_fault_takes: int
    coaching: str
    """The advice for that fault."""
    problems_reported: int

    @property
    def takes(self) -> int:
        return sum(self.results.values())

    @property
    def usable(self) -> int:
        """The takes that passed or were flagged. A lead may still reject them."""
        return self.results.get(Verdict.PASS, 0) + self.results.get(Verdict.FLAG, 0)

    @property
    def tally(self) -> str:
        """The results in words, such as `7 pass, 1 reject`."""
        return ", ".join(f"{count} {result}" for result, count in self.results.items())

    def facts(self) -> list[tuple[str, str]]:
        """Return the figures that follow the tally, each as a label and its words."""
        usable = f"{self.usable}, with {_duration(self.recorded_s)} of motion"
        if self.worked_s >= _LEAST_RATED_S:
            usable += f", {self.usable / self.worked_s * 3600:.0f} an hour"
        breaks = f"{len(self.breaks_s)}, {_duration(sum(self.breaks_s))} in all" if self.breaks_s else "none"
        rows = [("Past the gates", usable), ("At work", _duration(self.worked_s)), ("Breaks", breaks)]
        if self.commonest_fault:
            fault = (
                f"{self.commonest_fault.replace('_', ' ')}, in {self.commonest_fault_takes} of {self.takes}"
            )
            rows.append(("Commonest fault", f"{fault}. {self.coaching}"))
        if self.problems_reported:
            rows.append(("Problems reported", str(self.problems_reported)))
        return rows

    def lines(self) -> list[str]:
        """Return `facts` as lines of text."""
        return [f"{label}: {words}" for label, words in self.facts()]

    def as_json(self) -> dict[str, object]:
        return asdict(self)


def summarise(outcomes: Sequence[TakeOutcome], clock: ShiftClock, problems_reported: int) -> ShiftSummary:
    """Sum up a shift's takes and times so far. A break that has not ended counts as one."""
    present_s = clock.present_break_s
    breaks_s = clock.breaks_s if present_s is None else (*clock.breaks_s, present_s)
    coaching = {each.fault.check: each.coaching for each in outcomes if each.fault}
    faults = Counter(each.fault.check for each in outcomes if each.fault).most_common(1)
    fault, fault_takes = faults[0] if faults else (None, 0)
    return ShiftSummary(
        results=dict(Counter(map(_result, outcomes)).most_common()),
        recorded_s=sum(
            each.take.duration_s for each in outcomes if each.verdict in (Verdict.PASS, Verdict.FLAG)
        ),
        worked_s=max(clock.elapsed_s - sum(breaks_s), 0),
        breaks_s=breaks_s,
        commonest_fault=fault,
        commonest_fault_takes=fault_takes,
        coaching=coaching[fault] if fault else "",
        problems_reported=problems_reported,
    )


def _result(outcome: TakeOutcome) -> str:
    ending = outcome.take.ending
    return str(outcome.verdict or ("unchecked" if ending is Ending.COMPLETE else ending))


def _duration(seconds: float) -> str:
    if round(seconds) < 120:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
