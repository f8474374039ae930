"""`goodtake demo`: records, judges, reviews and delivers a small campaign on the simulated rig.

Scripted operators record the episodes. Unattended, a simulated reviewer spot-checks them too.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress, no_progress
from goodtake.base.toml_file import parse_toml
from goodtake.base.workers.errors import WorkerLostError
from goodtake.base.workers.local import LocalWorkers
from goodtake.campaigns.campaign import create_campaign
from goodtake.campaigns.campaign_file import CampaignFile
from goodtake.campaigns.drafting import template_text
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.catalog.campaigns import find_campaign_row
from goodtake.catalog.database import Transaction
from goodtake.catalog.operators import Tier, find_operator
from goodtake.catalog.rig_files import SIM
from goodtake.catalog.workspace import Workspace
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.leader_names import KEYBOARD
from goodtake.operators.roster import add_operator
from goodtake.review import reviewing
from goodtake.review.decisions import Decision
from goodtake.review.qa_run import run_qa
from goodtake.shifts.assignment import assign
from goodtake.shifts.rig_choice import rig_for
from goodtake.shifts.rig_thread import RigThread
from goodtake.shifts.shift import Shift
from goodtake.shifts.take_cycle import Phase, SceneSetup
from goodtake.shifts.unattended import require_not_interrupted, scripted_takes, start_scripted_take
from goodtake.sim.ground_truth import TakeTruth
from goodtake.sim.rig import SimRig

REVIEWER = "demo-lead"
_VISITOR = "you"
"""The operator under whose name a person who takes over in the demo records."""
_OPERATORS = {
    "sim-senior": (Tier.SENIOR, 0.9, 36.0),
    "sim-junior": (Tier.JUNIOR, 0.65, 28.0),
    "sim-novice": (Tier.JUNIOR, 0.3, 24.0),
}
"""The demo's operators, each with a tier, a skill from 0 to 1 and an hourly rate."""
_TAKES_A_TURN = 3
"""How many takes one operator records before the next takes the rig."""
_LEAST_TAKES_A_RIG = 8
"""Each simulated rig should get about this many takes, so that the checks have enough of them to compare."""
_READING_S = {Phase.SETTING: 1.0, Phase.VERDICT: 2.5}
"""How long the screen stays on a scene and on a verdict, at real-time speed."""
_FASTEST_READING = 4
"""The most by which a higher speed shortens those pauses, so that the banner can still be seen."""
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


def add_demo_people(tx: Transaction) -> None:
    """Add the demo's operators and its lead to the roster, unless they are there."""
    for operator, (tier, skill, rate) in _OPERATORS.items():
        if not find_operator(tx, operator):
            add_operator(tx, operator, tier, hourly_rate=rate, simulated_skill=skill)
    if not find_operator(tx, REVIEWER):
        add_operator(tx, REVIEWER, Tier.LEAD)


def prepare_demo(workspace: Workspace, seed: int = 0) -> str:
    """Add the demo's people and a fresh campaign, and return the campaign's name."""
    with workspace.writing() as tx:
        add_demo_people(tx)
        names = ("demo" if number == 1 else f"demo-{number}" for number in count(1))
        name = next(name for name in names if not find_campaign_row(tx, name))
        spec = parse_toml(template_text("sim-l1", name), "sim-l1", CampaignFile)
        # Short runs, so that even twenty takes show several backgrounds.
        plan = spec.plan.model_copy(update={"takes_between_slow_changes": _TAKES_A_TURN, "seed": seed})
        return create_campaign(tx, spec.model_copy(update={"plan": plan}))[0].name


def operator_of_take(number: int) -> str:
    """Return the name of the operator who records this take, counting takes from 0."""
    return list(_OPERATORS)[number // _TAKES_A_TURN % len(_OPERATORS)]


class DemoShift(Shift):
    """A shift on a simulated rig in which the demo's operators take turns."""

    def __init__(
        self, workspace: Workspace, campaign: str, *, with_forecast: bool = False, rig_name: str = SIM
    ) -> None:
        self.takes_on_other_rigs = 0
        """How many takes the demo's other rigs have begun. They count towards the operators' turns."""
        first = assign(workspace, campaign, operator_of_take(0))
        rig = cast(SimRig, rig_for(workspace, SIM, first.campaign))
        rig.info = replace(rig.info, name=rig_name)
        super().__init__(workspace, first, rig, with_forecast=with_forecast)

    def next_scene(self, *, skip: bool = False) -> SceneSetup | None:
        """Hand the rig to the operator whose turn it is, and choose the next scene."""
        operator = operator_of_take(self.takes_on_other_rigs + len(self.state.outcomes))
        self.assignment = assign(self.workspace, self.assignment.campaign.name, operator)
        return super().next_scene(skip=skip)


class DemoThread(RigThread[Shift]):
    """Runs the demo's shift by itself, and pauses on each scene and verdict so that a person can read it."""

    def __init__(self, workspace: Workspace, campaign: str, takes: int) -> None:
        super().__init__(DemoShift(workspace, campaign, with_forecast=True))
        self.takes = takes
        self.paused = False
        self._phase, self._since_mono_s = Phase.OPENING, 0.0

    def finish_early(self, at_least: int = 1) -> None:
        """Finish the take under way at full speed, and record no more once there are `at_least` takes."""
        state = self.cycle.state
        is_before_take = state.phase in (Phase.OPENING, Phase.PREPARING, Phase.SETTING)
        self.takes = max(state.take_number - is_before_take, at_least)
        self.speed, self.paused = math.inf, False

    def _needs_time(self) -> bool:
        return not self.paused and super()._needs_time()

    def _attempt_turn(self) -> None:
        self._turn()  # Nobody is there to mend a refusal, so one ends the demo.
        shift, state = self.cycle, self.cycle.state
        if state.phase is not self._phase:
            self._phase, self._since_mono_s = state.phase, time.monotonic()
        reading_s = _READING_S.get(state.phase, math.inf) / min(self.speed, _FASTEST_READING)
        if self.paused or time.monotonic() - self._since_mono_s < reading_s:
            return
        if state.outcomes:
            require_not_interrupted(shift)
        if len(state.outcomes) >= self.takes or state.scene is None:
            self.close()
        elif state.phase is Phase.VERDICT:
            shift.next_scene()
        else:
            start_scripted_take(shift)


def visitors_shift(workspace: Workspace, campaign: str) -> Shift:
    """Return a shift in which the person who watches the demo drives the simulated rig with the keyboard."""
    with workspace.writing() as tx:
        if not find_operator(tx, _VISITOR):
            add_operator(tx, _VISITOR, Tier.JUNIOR)
    assignment = assign(workspace, campaign, _VISITOR)
    rig = rig_for(workspace, SIM, assignment.campaign, leader=KEYBOARD)
    return Shift(workspace, assignment, rig, with_forecast=True)


def delivery_folder(workspace: Workspace, campaign: str) -> Path:
    """Return the folder to which the unattended demo delivers a campaign."""
    return workspace.root / "deliveries" / campaign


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
