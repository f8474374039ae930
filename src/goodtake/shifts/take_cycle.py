"""The state machine of a take (one recorded attempt at the task): its phases and their transitions.

    PREPARING -> SETTING -> STARTING -> RECORDING -> SAVING -> VERDICT -> SETTING ...
    After a trial:  VERDICT -> HANDING_OVER -> CORRECTING -> SAVING -> VERDICT

An operator's shift, the demo and a batch of trials all run this cycle. They differ only in how they choose a
scene, who drives the arms, and what becomes of the saved take. Screens, prompts and unattended loops send
commands to it and read its `state`.
"""

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from importlib import import_module
from typing import Any, Self

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.workspace import Workspace
from goodtake.collect.station import Station, open_station
from goodtake.collect.status import PLANNED_HOLD, ArmState
from goodtake.episodes.episode import Ending
from goodtake.episodes.leader_names import KEYBOARD, LEADER_ARMS, SCRIPT
from goodtake.rigs.cell import Cell
from goodtake.rigs.interface import Rig
from goodtake.rigs.stepped import SteppedRig
from goodtake.robots.kinematics import Floats
from goodtake.shifts.incident_log import enter_incidents
from goodtake.shifts.judging_worker import JudgingWorker
from goodtake.shifts.sealed_takes import Judge, judge_in_this_process
from goodtake.sim.scripted_table import ScriptedTable
from goodtake.sim.table_sketch import TableSketch
from goodtake.sim.twin.live import LiveTwin

STEP_S = 0.1
"""How much time `advance` lets pass by default. A scripted take ends within this of its operator's finish."""
MOVING = (ArmState.ALIGN, ArmState.RAMP, ArmState.PARK, ArmState.APPROACH)
"""The states in which the arms are on their way to another state."""


class Phase(Enum):
    """Where a take is in its life cycle."""

    OPENING = auto()
    """The station is connecting to the rig."""
    PREPARING = auto()
    """No scene is chosen yet. `next_scene` comes next."""
    SETTING = auto()
    """The scene is being set up, or none is left to record."""
    STARTING = auto()
    RECORDING = auto()
    HANDING_OVER = auto()
    """After a trial, the followers are aligning with the leaders for a correction."""
    CORRECTING = auto()
    """The operator's correction of a trial is being recorded."""
    SAVING = auto()
    """The take is being sealed, entered in the catalogue and judged."""
    VERDICT = auto()
    """The take's verdict is shown, or the trial waits for its score."""
    CLOSED = auto()


class WrongPhaseError(RefusedError):
    """A command came in a phase in which it means nothing, such as a stop after the take has ended."""


@dataclass(frozen=True)
class SceneSetup:
    """What to set up on the table for the next take."""

    number: int
    """The cell's number in its campaign, or the trial's in its evaluation."""
    cell: Cell
    changed: tuple[str, ...]
    """The axes that differ from the last take's. All of them, for a shift's first take."""
    again: bool
    """True if the scene is the same as the last take's."""


@dataclass(frozen=True, kw_only=True)
class CycleState:
    """An immutable snapshot of a take cycle, which any thread may read."""

    phase: Phase = Phase.OPENING
    scene: SceneSetup | None = None

    @property
    def mid_take(self) -> bool:
        """True while a take, a trial or a correction is being recorded."""
        return self.phase in (Phase.RECORDING, Phase.CORRECTING)

    @property
    def awaits_score(self) -> bool:
        """True if a person must score what was just recorded before leaving. Only a trial needs that."""
        return False


class TakeCycle[State: CycleState, Result](ABC):
    """Runs one take after another on a rig. `Result` is what stopping a take returns.

    Send commands from one thread, inside `with cycle.open()`. Any thread may read `state`, call
    `cancel_moves` and use the station's `status`, `previews` and `hold`.
    """

    station: Station
    """The open rig. The attribute exists once the phase is past OPENING."""

    def __init__(self, workspace: Workspace, rig: Rig, state: State) -> None:
        from goodtake.sim.table_rig import TableRig

        self.workspace, self.rig, self.state = workspace, rig, state
        self.simulator = rig if isinstance(rig, TableRig) else None
        """The rig, if it is a simulated table on a stepped clock, which can run unattended."""
        self.table: ScriptedTable | None = self.simulator
        """Who sets the scenes and moves the leaders, unless a person does. A live twin has one once open."""
        self.sketch: TableSketch | None = None
        """Where the hands and objects are, while a person drives at a simulated table."""
        self.notify: Callable[[str], None] = lambda message: None
        """Called with news for the operator that is not part of the state."""
        self.hold_count = 0
        """How often a hold has been asked for. A move that was confirmed at a lower count is cancelled."""
        self.is_stop_requested = False
        """True once a person has asked to stop this take, even if the command has not run yet."""
        self.is_closing = False
        """True once the cycle is about to close. A take that ends after that is sealed as interrupted."""
        self._judge: Judge = judge_in_this_process
        self._hold_count_at_move = self._incidents_entered = 0

    @contextmanager
    def open(self) -> Iterator[Self]:
        """Connect to the rig, which moves nothing.

        Leaving seals an open take as interrupted, and leaves engaged arms holding.
        """
        with ExitStack() as stack:
            stack.callback(self._enter, Phase.CLOSED)
            if not isinstance(self.rig, SteppedRig):  # A stepped rig has no heartbeat: its clock waits.
                self._judge = stack.enter_context(closing(JudgingWorker(self.workspace))).judge
                # Two things still stop every thread of this process for about as long as the arms wait for
                # a heartbeat: loading SciPy, which success rates need, and a garbage collection that has to
                # visit all that the libraries and a policy have loaded.
                import_module("scipy.stats")
                gc.freeze()
                stack.callback(gc.unfreeze)
            if isinstance(self.rig, LiveTwin):
                self.table = stack.enter_context(self.rig.plugged_in())
            after_the_station = stack.enter_context(ExitStack())
            self.station = stack.enter_context(open_station(self.rig, self.workspace.root))
            self._on_open(stack, after_the_station)
            self._enter(Phase.PREPARING)
            yield self

    @property
    def policy_period_s(self) -> float | None:
        """The time between a policy's steps while one drives the arms, and None at any other time."""
        return None

    @property
    def has_clutch(self) -> bool:
        """True if a person moves leader arms. A scripted operator cannot allow for an offset."""
        return self.table is None and not self.rig.info.jog_leader

    @property
    def is_scripted(self) -> bool:
        """True if a scripted operator moves the leaders, and not a person."""
        return self.table is not None and not self.rig.info.jog_leader

    @property
    def leader_name(self) -> str:
        """What drives the arms unless a policy does, as an episode records it."""
        return self.rig.info.jog_leader or (SCRIPT if self.is_scripted else LEADER_ARMS)

    @property
    def needs_time(self) -> bool:
        """False while nothing happens on a simulated rig, whose clock may then stand still."""
        status = self.station.status()
        leader = self.rig.info.jog_leader  # A gamepad or a headset must be read even while the arms hold.
        is_jogged = status.arms.state is ArmState.FOLLOW if leader == KEYBOARD else bool(leader)
        is_live = is_jogged or not self.rig.info.simulated
        return bool(status.take) or status.arms.state in MOVING or is_live

    def next_scene(self, *, skip: bool = False) -> SceneSetup | None:
        """Choose the next scene, or return None if none is left.

        `skip` passes over the present scene for the rest of the shift.
        """
        if self.station.status().take:
            raise WrongPhaseError("A take is being recorded. Stop it first.")
        self.state = replace(self._with_next_scene(skip), phase=Phase.SETTING)
        self._reset_jogged_simulator()
        return self.state.scene

    def start(self) -> None:
        """Start recording the scene that is set up."""
        self._require(Phase.SETTING)
        if self.state.scene is None:
            raise RefusedError("No scene is left, so there is nothing to record.")
        self.is_stop_requested = False
        self._enter(Phase.STARTING)
        try:
            self._start_take(self.state.scene)
        except (GoodtakeError, OSError):
            self._enter(Phase.SETTING)
            raise
        self._enter(Phase.RECORDING)

    def advance(self, seconds: float = STEP_S) -> bool:
        """Let time pass, and return True if the take is over and should be stopped.

        A take is over when its recording has failed, or when the simulator's scripted operator has finished.
        """
        self.station.advance(seconds)
        status = self.station.status()
        if self.table and not self.is_scripted:
            self.sketch = self.table.sketch()
        if status.take:
            # On a twin in real time, as on a real rig, the person stops a take in which the arms stopped.
            may_end = self.is_scripted and (self.simulator or status.arms.state is ArmState.FOLLOW)
            return bool(status.take.failure or (may_end and self.table and self.table.operator_done))
        if self.state.phase is Phase.HANDING_OVER and status.arms.state not in MOVING:
            self._finish_hand_over(status.arms.state)
        elif (written := self.station.incidents_written) != self._incidents_entered:
            self._incidents_entered = written
            enter_incidents(self.workspace)
        return False

    def tick(self, seconds: float = STEP_S) -> None:
        """Let time pass, and stop the take if it is over."""
        if self.advance(seconds) and not self.is_closing:
            self.stop()

    def stop(self, ending: Ending = Ending.COMPLETE) -> Result:
        """Seal the take, enter it in the catalogue and, unless it is a policy's, judge it."""
        recorded_in = self._require(Phase.RECORDING, Phase.CORRECTING)
        self._enter(Phase.SAVING)
        try:
            result = self._save_take(ending, recorded_in)
        except (GoodtakeError, OSError):
            self._after_failed_save(recorded_in)
            raise
        self._enter(Phase.VERDICT)
        return result

    def run_to_end(self) -> None:
        """Let time pass until the take has ended by itself and is saved. Only for the simulated rig."""
        while self.state.mid_take:
            self.tick()

    def take_over(self) -> None:
        """Offer the arms to the leaders after a trial. Once they follow, `advance` starts the correction."""
        self._require(Phase.VERDICT)
        self.station.engage()
        self._enter(Phase.HANDING_OVER)

    def start_pose_rad(self) -> Floats:
        """Return the pose in which takes begin. Raises RefusedError if the task has none for this rig.

        A simulated table has its own, at which its scenes are laid out.
        """
        if self.simulator:
            return self.simulator.start_rad
        if isinstance(self.rig, LiveTwin):
            return np.array(self.rig.stands_rad)
        return self._task_start_rad()

    def go_to_start(self) -> None:
        """Start moving slowly to the start pose, where the arms then hold. `Station.go_to` has the rules."""
        self.station.go_to(self.start_pose_rad())

    def cancel_moves(self) -> None:
        """Cancel every move that has been confirmed so far. Call it before each hold, from any thread."""
        self.hold_count += 1

    def move(self, command: Callable[[Self], object], hold_count: int) -> None:
        """Run a command that moves the arms, unless a hold was asked for since `hold_count` was read.

        A hold that comes while the command runs is repeated after it, so that the hold has the last word.
        """
        self._hold_count_at_move = hold_count
        if not self._is_move_cancelled:
            command(self)
            if self._is_move_cancelled:
                self.station.hold()

    @abstractmethod
    def _on_open(self, before_station_closes: ExitStack, after_station_closes: ExitStack) -> None:
        """Do what must follow the opening of the station, and register what must be done on leaving."""

    @abstractmethod
    def _with_next_scene(self, skip: bool) -> State:
        """Choose the next scene, lay it out if the rig is simulated, and return the state that shows it."""

    @abstractmethod
    def _start_take(self, scene: SceneSetup) -> None:
        """Open the take on the station, and set going whoever drives the arms."""

    @abstractmethod
    def _save_take(self, ending: Ending, recorded_in: Phase) -> Result:
        """Seal the open take, enter it in the catalogue, and put what became of it in the state."""

    def _reset_jogged_simulator(self) -> None:
        """If a person drives the rig `sim`, put its arms back at the start pose and engage them."""
        if self.simulator and not self.is_scripted and self.state.scene:
            self.station.release()
            self.simulator.reset_arms()
            self.station.advance(STEP_S)
            with suppress(RefusedError):  # The arms stay off, and their status says what the leader lacks.
                self.station.engage()
                self.station.advance(STEP_S)

    def _task_start_rad(self) -> Floats:
        raise RefusedError("This task has no start pose.")

    def _after_failed_save(self, recorded_in: Phase) -> None:
        self._enter(Phase.VERDICT if recorded_in is Phase.CORRECTING else Phase.PREPARING)

    def _start_correction(self) -> None:
        raise RefusedError("Only a trial can have a correction.")

    def _finish_hand_over(self, arms: ArmState) -> None:
        self._enter(Phase.VERDICT)
        if arms is ArmState.FOLLOW:
            try:
                self._start_correction()
            except (GoodtakeError, OSError):
                self.station.hold()
                raise
            self._enter(Phase.CORRECTING)

    @property
    def _is_move_cancelled(self) -> bool:
        return self.hold_count != self._hold_count_at_move

    @property
    def _is_called_off(self) -> bool:
        return self._is_move_cancelled or self.is_closing

    def _take_back_arms(self) -> None:
        """Hold arms that a policy or a replay has driven, and end its steering."""
        with suppress(GoodtakeError):  # The control process is gone, and any recording must still be sealed.
            self.station.hold(PLANNED_HOLD)
            self.station.steer(None)

    def _require(self, *phases: Phase) -> Phase:
        if (phase := self.state.phase) not in phases:
            raise WrongPhaseError(f"That cannot be done in the phase '{phase.name.lower()}'.")
        return phase

    def _enter(self, phase: Phase) -> None:
        self._update(phase=phase)

    def _update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)


type AnyCycle = TakeCycle[Any, Any]
