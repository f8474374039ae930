"""The demo with nobody watching: it records on every core, and a simulated lead reviews."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress, no_progress
from goodtake.base.workers.errors import WorkerLostError
from goodtake.base.workers.local import LocalWorkers
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.demo.campaign import REVIEWER, DemoShift, delivery_folder, prepare_demo
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.qa_run import run_qa
from goodtake.shifts.unattended import scripted_takes
from goodtake.sim.ground_truth import TakeTruth

_LEAST_TAKES_A_RIG = 8
"""The demo's takes for each simulated rig that it starts, so that the checks have enough to compare."""
_REASONS = {
    "unfinished": "task_failed",
    **dict.fromkeys(("dropped", "missed_grasp"), "dropped"),
    **dict.fromkeys(("too_fast", "out_of_bounds"), "collision"),
    **dict.fromkeys(("long_pause", "hesitation"), "hesitant"),
}
"""The reason for which the simulated lead rejects a take, by the fault that the simulator saw."""

type _Truths = dict[str, TakeTruth]


@dataclass(frozen=True)
class DemoResult:
    """What an unattended demo recorded, reviewed and delivered."""

    forecast: Forecast
    reviewed: int
    delivery: Path | None
    """The delivery's folder, or None if no take was accepted."""
    truths: Mapping[str, TakeTruth]
    """What really happened in each take according to the simulator, by episode id."""


def run_demo(workspace: Workspace, takes: int, progress: Progress = no_progress, seed: int = 0) -> DemoResult:
    """Record this many takes, run the gates, review and deliver, all unattended."""
    name = prepare_demo(workspace, seed)
    truths = _record(workspace, name, takes, progress)
    run_qa(workspace, name, progress)
    reviewed = review_by_truth(workspace, name, truths.__getitem__)
    forecast, delivery = campaign_forecast(workspace, name), None
    if forecast.accepted:
        delivery = deliver(
            workspace, DeliveryOrder(campaigns=(name,)), delivery_folder(workspace, name), progress
        ).path
    return DemoResult(forecast, reviewed, delivery, truths)


def review_by_truth(workspace: Workspace, campaign: str, truth_of: Callable[[str], TakeTruth]) -> int:
    """Review the whole queue as a lead who never errs would, and return the number of reviews."""
    reviewed = 0
    while waiting := reviewing.queue(workspace, campaign):
        for episode in waiting:
            reviewing.submit(workspace, episode.id, REVIEWER, _decide(truth_of(episode.id)), simulated=True)
            reviewed += 1
    return reviewed


def _record(workspace: Workspace, campaign: str, takes: int, progress: Progress) -> _Truths:
    """Record the takes, and return what really happened in each. Only the simulated lead may see that.

    If there are enough takes, each further core gets a simulated rig of its own.
    """

    def show_progress() -> None:
        progress("Recording", campaign_forecast(workspace, campaign).recorded, takes)

    show_progress()
    with TemporaryDirectory() as folder:
        claims = _TakeClaims(Path(folder), takes)
        record_in_worker = partial(_record_in_worker, workspace.root, campaign, claims)
        with closing(LocalWorkers(record_in_worker, max(1, takes // _LEAST_TAKES_A_RIG))) as workers:
            others = [workers.submit(f"{SIM}-{rig}") for rig in range(2, workers.count + 1)]
            truths = _record_on_rig(workspace, campaign, claims, SIM, show_progress)
            try:
                for wait_for_truths in others:
                    truths |= wait_for_truths()
            except WorkerLostError as error:
                raise GoodtakeError(
                    "The process of a simulated rig crashed or was killed. Run the demo again."
                ) from error
    show_progress()
    return truths


@dataclass(frozen=True)
class _TakeClaims:
    """Deals the numbers of the demo's takes to rigs in several processes, each number to one rig."""

    folder: Path
    takes: int

    def __iter__(self) -> Iterator[int]:
        for number in range(self.takes):
            try:
                (self.folder / str(number)).mkdir()
            except FileExistsError:
                continue
            yield number


def _record_in_worker(root: Path, campaign: str, claims: _TakeClaims, rig_name: str) -> _Truths:
    with Workspace(root) as workspace:
        return _record_on_rig(workspace, campaign, claims, rig_name, after_take=lambda: None)


def _record_on_rig(
    workspace: Workspace, campaign: str, claims: _TakeClaims, rig_name: str, after_take: Callable[[], None]
) -> _Truths:
    truths: _Truths = {}
    with DemoShift(workspace, campaign, rig_name=rig_name).open() as shift:
        for number in claims:
            shift.takes_on_other_rigs = number - len(shift.state.outcomes)
            if (outcome := next(scripted_takes(shift, 1), None)) is None:
                break
            if shift.simulator:
                truths[outcome.take.id] = shift.simulator.truth()
            after_take()
    return truths


def _decide(truth: TakeTruth) -> Decision:
    if truth.good:
        return Decision(accepted=True)
    reason = next((_REASONS[fault] for fault in truth.faults if fault in _REASONS), "other")
    return Decision(accepted=False, reason=reason, note=", ".join(truth.faults))
