"""Runs gates 1 and 2 on any dataset, with no workspace, and gathers the report of `goodtake check`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from math import isfinite
from pathlib import Path

from goodtake.base.progress import Progress, no_progress
from goodtake.base.workers.pool import run_each
from goodtake.episodes.dataset import Dataset, episode_with_damage
from goodtake.episodes.episode import TaskOutcome
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.joint_summary import JointSummary
from goodtake.qa.checks.peers import FEWEST_PEERS, MeasuredEpisode
from goodtake.qa.checks.registry import all_checks
from goodtake.qa.checks.signals import TaskLimits
from goodtake.qa.checks.stored_measurements import as_json
from goodtake.qa.classifier.backbone_files import choose_backbone
from goodtake.qa.classifier.comparison import TakeFeatures
from goodtake.qa.dataset_checks import DatasetTotals, dataset_findings
from goodtake.qa.findings import OUTCOME_CHECK, Finding, GateResult, Verdict, gravest_first, worst
from goodtake.qa.heuristics import Checks
from goodtake.qa.measuring import (
    WORKER_CRASHED,
    Measurement,
    finish_measuring,
    measure_episode,
    measuring_cost_s,
    require_corrections_fit,
)
from goodtake.qa.outcome.estimate import OutcomeEstimate
from goodtake.qa.report.joint_reading import JointReading
from goodtake.qa.runner import GateInput, GateRunner
from goodtake.qa.variety import Variety, variety_of

_SCORE_WEIGHTS = {Verdict.PASS: 1.0, Verdict.FLAG: 0.5, Verdict.REJECT: 0.0}
"""What gate 1's verdict multiplies gate 2's score by, so that one number ranks the episodes."""
_REJECTED = OutcomeEstimate(TaskOutcome.UNKNOWN, "gate 1 rejects it")
_UNMEASURED = OutcomeEstimate(TaskOutcome.UNKNOWN, "it could not be measured")
_SWITCHED_OFF = OutcomeEstimate(TaskOutcome.UNKNOWN, "the estimate is switched off")


@dataclass(frozen=True)
class EpisodeReport:
    """Both gates' results for one episode of a dataset."""

    index: int
    gates: tuple[GateResult, ...]
    """Gate 1's result, and gate 2's unless gate 1 rejects the episode."""
    stored_outcome: TaskOutcome = TaskOutcome.UNKNOWN
    """Whether the task was done, as the dataset itself says."""
    estimate: OutcomeEstimate = _UNMEASURED

    @property
    def outcome(self) -> TaskOutcome:
        """The dataset's own outcome, or the estimate where it has none."""
        return self.estimate.outcome if self.stored_outcome is TaskOutcome.UNKNOWN else self.stored_outcome

    @property
    def outcome_source(self) -> str | None:
        """Who says so: "dataset" or "model". None if the outcome is unknown."""
        if self.stored_outcome is not TaskOutcome.UNKNOWN:
            return "dataset"
        return None if self.estimate.outcome is TaskOutcome.UNKNOWN else "model"

    @property
    def verdict(self) -> Verdict:
        """The graver of the gates' verdicts."""
        return worst(gate.verdict for gate in self.gates)

    @property
    def score(self) -> float:
        """Gate 2's score from 0 to 1: halved if gate 1 or the outcome flags it, and 0 if it is rejected."""
        of_outcome = (finding.verdict for finding in self.findings if finding.check == OUTCOME_CHECK)
        return _SCORE_WEIGHTS[worst([self.gates[0].verdict, *of_outcome])] * (self.gates[-1].score or 0.0)

    @property
    def shown_score(self) -> float | None:
        """The score, or None if gate 2 did not judge the episode."""
        return self.score if len(self.gates) > 1 and self.gates[-1].ran else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Gate 1's findings, then gate 2's."""
        return tuple(finding for gate in self.gates for finding in gate.findings)

    @property
    def not_run(self) -> dict[str, str]:
        """The checks of either gate that could not run, with the reason."""
        return {check: why for gate in self.gates for check, why in gate.not_run.items()}


@dataclass(frozen=True)
class CheckReport:
    """The results for every episode of a dataset, and the findings on the dataset as a whole."""

    episodes: tuple[EpisodeReport, ...]
    dataset_findings: tuple[Finding, ...]
    joints: JointReading | None = None
    """How the columns were read; None if no episode has state or actions."""
    corrections: JointCorrections = NO_CORRECTIONS
    variety: Variety | None = None
    peers: Sequence[MeasuredEpisode] = field(default=(), repr=False, compare=False)
    """Gate 1's measurements of the episodes that could be read, from which repairs are worked out."""
    checks: Checks = field(default=(), repr=False, compare=False)

    @property
    def has_rejects(self) -> bool:
        """True if any episode, or the dataset as a whole, is rejected."""
        verdicts = [each.verdict for each in self.episodes] + [each.verdict for each in self.dataset_findings]
        return Verdict.REJECT in verdicts

    def as_json(self) -> dict[str, object]:
        """Return what `goodtake check --json` prints."""
        episodes = [
            {
                "index": episode.index,
                "verdict": episode.verdict,
                "score": round(episode.score, 4),
                "outcome": episode.outcome,
                "outcome_source": episode.outcome_source,
                "outcome_estimate": episode.estimate.as_json(),
                "findings": [_finding_json(finding) for finding in episode.findings],
                "not_run": episode.not_run,
            }
            for episode in self.episodes
        ]
        return {
            "episodes": episodes,
            "dataset_findings": [_finding_json(each) for each in self.dataset_findings],
            "joints": self.joints.as_json() if self.joints else None,
            "variety": as_json(self.variety),
        }


def check_dataset(
    dataset: Dataset,
    config: Path | None = None,
    progress: Progress = no_progress,
    ray: str | None = None,
    vision: bool | str = False,
) -> CheckReport:
    """Judge every episode. `config` is a TOML settings file, and `ray` a cluster's address.

    `vision` adds a pretrained backbone to the outcome: the default one, or that of this name or folder.
    """
    checks, corrections = all_checks(), NO_CORRECTIONS
    backbone, estimates_outcomes = choose_backbone(vision), True
    if config is not None:
        from goodtake.qa.checks.settings import read_checks
        from goodtake.qa.joint_settings import read_corrections
        from goodtake.qa.outcome.settings import configured_backbone, read_outcome_settings

        checks = read_checks(Path(config), table_required=True)
        corrections = read_corrections(Path(config))
        estimates_outcomes = bool(vision) or read_outcome_settings(Path(config)).enabled
        backbone = backbone or configured_backbone(Path(config))
        require_corrections_fit(corrections, (partial(dataset.episode, index) for index in dataset.indices))
    indices, totals = list(dataset.indices), DatasetTotals()
    measured: list[GateInput] = []
    readings, outcomes = Counter[JointSummary](), dict[int, TaskOutcome]()
    job_s = measuring_cost_s(partial(dataset.episode, indices[0])) if indices else 0
    progress("Measuring", 0, len(indices))
    work = partial(_measure, dataset, checks, corrections, len(indices))
    for index, each in run_each(work, indices, WORKER_CRASHED, job_s, ray=ray, paths=[dataset.path]):
        totals.add(each.totals)
        readings.update([each.joints] if each.joints else [])
        outcomes[index] = each.outcome
        take = (
            partial(TakeFeatures.unpacked, each.features, each.task, wording=each.task)
            if each.features
            else None
        )
        scene = finish_measuring(each, backbone).scene if estimates_outcomes else None
        measured.append(
            GateInput(
                MeasuredEpisode(str(index), each.checks, each.task),
                take,
                is_peer=not each.is_damaged,
                scene=scene,
            )
        )
        progress("Measuring", len(measured), len(indices))

    runner = GateRunner(measured, checks)
    results = runner.run(progress)

    def estimate_of(label: str) -> OutcomeEstimate:
        if label in runner.outcomes:
            return runner.outcomes[label].estimate
        if results[label][0].verdict is Verdict.REJECT:
            return _REJECTED
        return _UNMEASURED if estimates_outcomes else _SWITCHED_OFF

    episodes = tuple(
        EpisodeReport(index, tuple(results[str(index)]), outcomes[index], estimate_of(str(index)))
        for index in indices
    )
    summary = _summary_findings(episodes, len({each.measured.task for each in measured}))
    # The dataset's damage is among the shared findings too, which is how a workspace reports it.
    findings = dict.fromkeys([*dataset_findings(dataset, totals), *runner.shared_findings(), *summary])
    variety = variety_of([each.measured.measurements for each in measured if each.is_peer])
    joints, peers = JointReading.of(readings), [each.measured for each in measured if each.is_peer]
    return CheckReport(episodes, gravest_first(findings), joints, corrections, variety, peers, checks)


def _measure(
    dataset: Dataset, checks: Checks, corrections: JointCorrections, dataset_size: int, index: int
) -> Measurement:
    open_it = partial(episode_with_damage, dataset, index)
    return measure_episode(open_it, checks, TaskLimits(), dataset_size=dataset_size, corrections=corrections)


def _summary_findings(episodes: Sequence[EpisodeReport], task_count: int) -> Iterator[Finding]:
    """Say if peers were lacking, and how many episodes are duplicates or have no task text."""
    count = len(episodes)
    if 0 < count < FEWEST_PEERS:
        message = f"There are too few episodes to compare ({count}), so each is judged by fixed limits alone."
        yield Finding("too_few_episodes", Verdict.PASS, message)
    elif task_count * FEWEST_PEERS > count > 0:
        message = "Most tasks have too few episodes to compare, so all tasks are compared, with wider limits."
        yield Finding("too_few_episodes", Verdict.PASS, message)
    found = Counter(check for episode in episodes for check in {each.check for each in episode.findings})
    for check, what in {"duplicate": "are duplicates of others", "empty_task": "have no task text"}.items():
        if found[check]:
            yield Finding(check, Verdict.FLAG, f"{found[check]} of the {count} episodes {what}.")


def _finding_json(finding: Finding) -> dict[str, object]:
    fields = asdict(finding).items()
    return {key: None if isinstance(value, float) and not isfinite(value) else value for key, value in fields}
