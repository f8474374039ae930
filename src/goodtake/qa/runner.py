"""The one gate runner: judges measured episodes with gate 1, and those that it does not reject with gate 2.

`goodtake check`, `goodtake qa run` and the verdict at the rig all call it. It knows no catalogue or format.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from goodtake.base.error_messages import describe_error
from goodtake.base.progress import Progress, no_progress
from goodtake.episodes.episode import TaskOutcome
from goodtake.qa import heuristics
from goodtake.qa.checks.peers import MeasuredEpisode, Population
from goodtake.qa.classifier import gate as gate2
from goodtake.qa.classifier.comparison import TakeFeatures
from goodtake.qa.findings import Finding, GateResult, Verdict
from goodtake.qa.outcome.judging import JudgedOutcome, OutcomeSubject, judge_outcomes

if TYPE_CHECKING:
    from goodtake.qa.classifier.store import StoredModel


@dataclass(frozen=True)
class GateInput:
    """One measured episode, which is either judged or only serves as a peer of those that are."""

    measured: MeasuredEpisode
    take: Callable[[], TakeFeatures] | None
    """Unpacks the episode's motion features. None keeps it out of gate 2, even as a peer."""
    is_due: bool = True
    """False for an episode that is only a peer."""
    settled: Mapping[int, GateResult] = field(default_factory=dict)
    """By gate, earlier results that have been acted on. Only a changed check, limit or model alters them."""
    is_peer: bool = True
    """False for an episode that cannot be read, with which no other is compared."""
    scene: bytes | None = None
    """Its packed `SceneEvidence`. None leaves its outcome unestimated."""
    known_outcome: TaskOutcome = TaskOutcome.UNKNOWN
    """The outcome according to a lead."""


class GateRunner:
    """Judges a set of episodes, each against the others."""

    def __init__(
        self, episodes: Sequence[GateInput], checks: heuristics.Checks, model: "StoredModel | None" = None
    ) -> None:
        self._episodes, self._checks, self._model = episodes, checks, model
        self._population = Population([episode.measured for episode in episodes if episode.is_peer])
        self.outcomes: dict[str, JudgedOutcome] = {}
        """After `run`, the outcome of each episode that gate 1 lets through, due or not, by its label."""

    def run(self, progress: Progress = no_progress) -> dict[str, list[GateResult]]:
        """Return each due episode's results by its label: gate 1's and, unless that rejects, gate 2's."""
        due = [episode for episode in self._episodes if episode.is_due]
        results: dict[str, list[GateResult]] = {}
        # In this order each peer group's statistics are worked out once.
        for episode in sorted(
            due, key=lambda each: (each.measured.rig, each.measured.task, each.measured.cell)
        ):
            results[episode.measured.label] = [self._gate1(episode)]
            progress("Judging", len(results), len(due))

        usable = [each for each in due if results[each.measured.label][0].verdict is not Verdict.REJECT]
        peers = [each for each in self._episodes if each.take and not each.is_due]
        takes = {each.measured.label: _take_of(each) for each in (*usable, *peers)}
        self.outcomes = judge_outcomes(
            [
                OutcomeSubject(label, takes[label], each.scene, each.known_outcome)
                for each in self._episodes
                if (label := each.measured.label) in takes and each.scene
            ]
        )
        if usable:
            ordered = list(takes.values())
            fresh = gate2.judge(ordered[: len(usable)], self._model, ordered[len(usable) :])
            for episode, result in zip(usable, fresh, strict=True):
                if (old := episode.settled.get(2)) and old.versions == result.versions:
                    result = old
                elif outcome := self.outcomes.get(episode.measured.label):
                    result = outcome.added_to(result)
                results[episode.measured.label].append(result)
        return results

    def shared_findings(self) -> list[Finding]:
        """Return the faults that the episodes have in common, which reject none of them."""
        return heuristics.shared_findings(self._population, self._checks)

    def _gate1(self, episode: GateInput) -> GateResult:
        try:
            return heuristics.judge(episode.measured, self._population, self._checks, episode.settled.get(1))
        except Exception as error:
            return heuristics.crashed(describe_error(error), self._checks)


def _take_of(episode: GateInput) -> TakeFeatures:
    """Return an episode's features, or else the error that makes gate 2 flag it.

    Without a verdict from gate 2, the episode would wait for ever instead of going to a lead.
    """
    try:
        return episode.take() if episode.take else TakeFeatures({}, "", error="it could not be measured.")
    except Exception as error:
        return TakeFeatures({}, "", error=describe_error(error))


def current_versions(checks: heuristics.Checks, model: "StoredModel | None") -> dict[int, dict[str, str]]:
    """Return by gate the versions that a result would record now. A result with others is out of date."""
    return {1: heuristics.judging_versions(checks), 2: gate2.judging_versions(model)}
