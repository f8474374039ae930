"""Measures the sim-to-real gap of a whole evaluation against its simulated twin, for `goodtake eval gap`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import DamagedError, GoodtakeError, RefusedError, UnreachableError
from goodtake.base.plurals import counted
from goodtake.base.progress import Progress, no_progress
from goodtake.campaigns.campaign import get_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events, log_event
from goodtake.catalog.trials import Evaluation, get_evaluation, list_evaluations, list_trials
from goodtake.catalog.workspace import Workspace
from goodtake.evaluate.gap.causes import Attribution, FailureCause, attribute, differences, with_sensors_of
from goodtake.evaluate.gap.features import BUILT_IN, ImageFeatureSet
from goodtake.evaluate.gap.fitting import fit_actuators
from goodtake.evaluate.gap.page import gap_page
from goodtake.evaluate.gap.pairs import TrialPair, compare_pair
from goodtake.evaluate.gap.summary import NOTICE_POINTS, GapMeasurement, GapSummary, points_between
from goodtake.evaluate.gap.twins import fails_in_simulation, latest_twin, recording_of, simulation_of
from goodtake.evaluate.policies import Policy
from goodtake.evaluate.running import load_policies
from goodtake.evaluate.statistics import SuccessRate
from goodtake.sim.settings import SimSettings


def measure_gap(
    workspace: Workspace, name: str, features: str = BUILT_IN, progress: Progress = no_progress
) -> GapSummary:
    """Compare each trial with the latest twin, attribute each failure, and log the result for the trend."""
    with workspace.reading() as tx:
        evaluation = get_evaluation(tx, name)
        spec = get_campaign(tx, evaluation.campaign).recordable()
        if (found := latest_twin(tx, evaluation)) is None:
            raise RefusedError(
                f"'{evaluation.name}' has no twin to compare with. Run `goodtake eval twin` first."
            )
        twin, settings = found
        twins = {(each.start, each.policy): each for each in list_trials(tx, twin.id) if each.counts}
        scored = [each for each in list_trials(tx, evaluation.id) if each.counts]
        earlier = _earlier(tx, twin, spec)
    matched = [
        (each, twins[each.start, each.policy]) for each in scored if (each.start, each.policy) in twins
    ]
    notes = []
    if left := len(scored) - len(matched):
        trials_left = counted(left, "trial has no twin yet, and is", "trials have no twin yet, and are")
        notes.append(f"{trials_left} left out. `goodtake eval twin` runs the rest.")

    image_features, pairs, attributions = ImageFeatureSet(features), [], {}
    for done, trials in enumerate(matched, 1):
        real = trials[0]
        try:
            episodes = recording_of(workspace, real), recording_of(workspace, trials[1])
            pairs.append(
                compare_pair(
                    trials, episodes, simulation_of(spec), spec.cell(real.cell), settings, image_features
                )
            )
        except (DamagedError, RefusedError, UnreachableError) as error:
            notes.append(f"Trial {real.number} could not be compared. {error}")
            if not real.success:
                attributions[real.number] = Attribution(FailureCause.UNDECIDED, str(error), {})
        progress("Comparing", done, len(matched))
    if not pairs:
        raise GoodtakeError(
            f"No trial of '{evaluation.name}' can be compared with a twin. {' '.join(notes[:1])}"
        )

    rates = SuccessRate.of(real for real, _ in matched), SuccessRate.of(other for _, other in matched)
    reruns = _Reruns(workspace, evaluation, spec, settings, pairs)
    failed, harder = (
        [pair for pair in pairs if not pair.real.success],
        points_between(*rates) < -NOTICE_POINTS,
    )
    for done, pair in enumerate(failed, 1):
        attributions[pair.real.number] = attribute(
            pair, partial(reruns.fails, pair), simulator_is_harder=harder
        )
        progress("Attributing", done, len(failed))
    notes += reruns.troubles
    gap = GapSummary(
        evaluation,
        twin,
        rates,
        pairs,
        dict(sorted(attributions.items())),
        image_features.gap(),
        notes,
        earlier,
    )
    with workspace.writing() as tx:
        log_event(tx, None, EventKind.GAP_MEASURED, f"evaluation:{twin.id}", **asdict(gap.iteration))
    return gap


def write_report(workspace: Workspace, gap: GapSummary, path: Path, progress: Progress = no_progress) -> None:
    """Write a measured gap as an HTML report."""
    write_atomically(path, gap_page(gap, partial(recording_of, workspace), progress))


def _earlier(tx: Transaction, twin: Evaluation, spec: CampaignFile) -> list[GapMeasurement]:
    """Return the last measurement of each earlier twin of this task, whichever campaign's grid it was on."""
    measured = {event.subject: event.detail for event in list_events(tx, EventKind.GAP_MEASURED)}
    return [
        GapMeasurement(**measured[f"evaluation:{other.id}"])
        for other in list_evaluations(tx)
        if other.id < twin.id
        and f"evaluation:{other.id}" in measured
        and get_campaign(tx, other.campaign).recordable().general_instruction == spec.general_instruction
    ]


class _Reruns:
    """Runs the policy in a simulator that has taken on one kind of the rig's differences."""

    def __init__(
        self,
        workspace: Workspace,
        evaluation: Evaluation,
        spec: CampaignFile,
        settings: SimSettings,
        pairs: Sequence[TrialPair],
    ) -> None:
        self._workspace, self._evaluation, self._spec = workspace, evaluation, spec
        self._settings, self._pairs = settings, pairs
        self.troubles: list[str] = []

    def fails(self, pair: TrialPair, cause: FailureCause) -> bool | None:
        try:
            settings = (
                self._fitted if cause is FailureCause.DYNAMICS else with_sensors_of(pair, self._settings)
            )
            policy = self._policies[pair.real.policy]
            return fails_in_simulation(self._workspace, self._spec, pair.real, policy, settings)
        except GoodtakeError as error:
            self.troubles = [f"The policy could not be run again to tell causes apart. {error}"]
            return None

    @cached_property
    def _policies(self) -> dict[str, Policy]:
        return load_policies(self._workspace, self._evaluation.name)

    @cached_property
    def _fitted(self) -> SimSettings:
        differing = [pair for pair in self._pairs if FailureCause.DYNAMICS in differences(pair)]
        differing.sort(key=lambda pair: not pair.real.success)
        fit = fit_actuators([pair.motions[0] for pair in differing], self._settings)
        return replace(self._settings, command_delay_s=fit.command_delay_s, damping_scale=fit.damping_scale)
