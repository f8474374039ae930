"""Estimates the outcomes of episodes of any tasks, and adds what was found to gate 2's results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from math import ceil

from goodtake.base.error_messages import describe_error
from goodtake.episodes.episode import TaskOutcome
from goodtake.qa.classifier.comparison import ENDING_S, TakeFeatures, task_groups
from goodtake.qa.findings import (
    CRASHED,
    NEAR_DUPLICATE_CHECK,
    OUTCOME_CHECK,
    OUTLIER_CHECK,
    Finding,
    GateResult,
    Verdict,
    crash_finding,
    gravest_first,
    worst,
)
from goodtake.qa.outcome.estimate import OutcomeEstimate, OutcomeInput, estimate_outcomes
from goodtake.qa.outcome.evidence import SceneEvidence

_ENOUGH_OF_A_WORDING = 40
"""Episodes of a rarer wording are compared with those of like wordings too, since more peers tell better."""
_MOST_AT_ONCE, _LABELS_IN_EACH_BATCH = 4000, 100
"""A larger task is judged in batches, since an episode with three cameras takes 75 kB meanwhile."""


@dataclass(frozen=True)
class OutcomeSubject:
    """One episode whose outcome is to be estimated."""

    label: str
    take: TakeFeatures
    scene: bytes
    """Its packed `SceneEvidence`."""
    known: TaskOutcome = TaskOutcome.UNKNOWN
    """The outcome according to a lead, which outranks the one that the episode came with."""


@dataclass(frozen=True)
class JudgedOutcome:
    """One episode's estimate, and the findings that follow from it."""

    estimate: OutcomeEstimate
    scene: bytes
    """Its packed `SceneEvidence`."""
    known: TaskOutcome = TaskOutcome.UNKNOWN
    """What a lead or the episode's dataset says. It always outranks the estimate."""
    findings: tuple[Finding, ...] = ()
    has_crashed: bool = False

    @property
    def proposal(self) -> TaskOutcome:
        """The estimate, or `unknown` if it goes against what is known."""
        agrees = self.known in (TaskOutcome.UNKNOWN, self.estimate.outcome)
        return self.estimate.outcome if agrees else TaskOutcome.UNKNOWN

    def added_to(self, result: GateResult) -> GateResult:
        """Return gate 2's result with these findings. They can turn a pass into a flag, and no more."""
        if not self.findings:
            return result
        return replace(
            result,
            verdict=worst([result.verdict, *(finding.verdict for finding in self.findings)]),
            findings=gravest_first([*result.findings, *self.findings]),
            not_run={**result.not_run, OUTCOME_CHECK: CRASHED} if self.has_crashed else result.not_run,
        )


def judge_outcomes(subjects: Sequence[OutcomeSubject]) -> dict[str, JudgedOutcome]:
    """Return each episode's outcome by its label. If the code crashes, those concerned are flagged."""
    judged: dict[str, JudgedOutcome] = {}
    for task in task_groups([each.take for each in subjects], _ENOUGH_OF_A_WORDING):
        labelled = [at for at in task.members if subjects[at].known is not TaskOutcome.UNKNOWN]
        batch_count = ceil(len(task.members) / _MOST_AT_ONCE)
        for batch in batched(task.members, ceil(len(task.members) / batch_count)):
            found = _judge_task([subjects[at] for at in sorted({*batch, *labelled[-_LABELS_IN_EACH_BATCH:]})])
            judged |= {
                subjects[at].label: found[subjects[at].label] for at in task.judged.intersection(batch)
            }
    return judged


def _judge_task(subjects: Sequence[OutcomeSubject]) -> dict[str, JudgedOutcome]:
    judged: dict[str, JudgedOutcome] = {}
    by_robot: dict[object, dict[str, OutcomeInput]] = defaultdict(dict)
    for subject in subjects:
        scene, features = SceneEvidence.unpacked(subject.scene), subject.take.features
        known = scene.marked if subject.known is TaskOutcome.UNKNOWN else subject.known
        if scene.error:
            judged[subject.label] = _crashed(scene.error, subject.scene, known)
        else:
            robot = tuple(scene.cameras), features.get("joint_count")
            by_robot[robot][subject.label] = OutcomeInput(scene, features, known)
    packed = {subject.label: subject.scene for subject in subjects}
    for peers in by_robot.values():
        labels = list(peers)
        try:
            for (label, own), estimate in zip(
                peers.items(), estimate_outcomes([*peers.values()]), strict=True
            ):
                judged[label] = JudgedOutcome(
                    estimate, packed[label], own.known, tuple(_findings(estimate, own, labels))
                )
        except Exception as error:
            judged |= {
                label: _crashed(describe_error(error), packed[label], own.known)
                for label, own in peers.items()
            }
    return judged


def _crashed(error: str, scene: bytes, known: TaskOutcome) -> JudgedOutcome:
    estimate = OutcomeEstimate(TaskOutcome.UNKNOWN, "estimating it failed")
    return JudgedOutcome(estimate, scene, known, (crash_finding(OUTCOME_CHECK, error),), has_crashed=True)


def _findings(estimate: OutcomeEstimate, episode: OutcomeInput, labels: Sequence[str]) -> Iterator[Finding]:
    end_s = episode.motion.get("duration_s")
    evidence = None, end_s and max(0, end_s - ENDING_S), end_s, estimate.agreement, estimate.limit
    is_failure = estimate.outcome is TaskOutcome.FAILURE
    if episode.known is TaskOutcome.UNKNOWN and (is_failure or estimate.is_doubtful):
        message = f"The task {'looks' if is_failure else 'may be'} unfinished: {estimate.reason}."
        yield Finding(OUTCOME_CHECK, Verdict.FLAG, message, *evidence)
    elif episode.known is TaskOutcome.SUCCESS and is_failure:
        message = f"It counts as a success, since it is marked or accepted as one, but {estimate.reason}."
        yield Finding(OUTCOME_CHECK, Verdict.PASS, message, *evidence)
    if estimate.duplicate_of is not None:
        message = f"Its pictures and its path are nearly those of episode {labels[estimate.duplicate_of]}."
        yield Finding(NEAR_DUPLICATE_CHECK, Verdict.PASS, message)
    if estimate.is_outlier:
        yield Finding(OUTLIER_CHECK, Verdict.PASS, "Its start or its end looks like no other episode's.")
