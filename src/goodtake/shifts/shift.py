"""An operator's shift at a rig: choose the next scene, record an episode, save it, check it, and repeat."""

from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from math import radians

from goodtake.base.error_messages import describe_error
from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.campaigns.problem_reports import ProblemKind, enter_problems
from goodtake.campaigns.start_pose import start_pose_rad
from goodtake.catalog.episodes import EpisodeRow
from goodtake.catalog.workspace import Workspace
from goodtake.collect.control.clutch import widest_gap
from goodtake.collect.status import PLANNED_HOLD, ArmState
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.video import Image
from goodtake.rigs.cell import Cell
from goodtake.rigs.interface import Rig
from goodtake.rigs.leaders.jog.interface import JogStatus
from goodtake.robots.kinematics import Floats
from goodtake.shifts.assignment import Assignment, assign, scripted_skill
from goodtake.shifts.cell_leases import CellLeases, CellTakenError
from goodtake.shifts.clock import ShiftClock
from goodtake.shifts.confirmations import leaders_are_switching, leaders_need_power
from goodtake.shifts.countdown import Countdown
from goodtake.shifts.problem_reporter import ProblemReporter
from goodtake.shifts.rehearsal import Rehearsal
from goodtake.shifts.rig_choice import require_twin_to_rehearse
from goodtake.shifts.scene_check import SceneChecker, find_table_camera
from goodtake.shifts.sealed_takes import TakeOutcome, change_ending, enter_strays, enter_take
from goodtake.shifts.shift_state import ShiftState
from goodtake.shifts.summary import ShiftSummary, summarise
from goodtake.shifts.take_cycle import STEP_S, Phase, SceneSetup, TakeCycle, WrongPhaseError
from goodtake.sim.randomising import Drawn, changes_pictures, draw
from goodtake.sim.scripted_table import RehearsingTable
from goodtake.sim.wrong_scenes import SceneSetterSection
from goodtake.tabletop.start_scene import StartScene
from goodtake.tabletop.table_camera import TableCamera

_ENGAGE_TIMEOUT_S = 60
"""How long `engage` waits. Aligning real leaders is a person's work."""
_RETURN_TIMEOUT_S = 20
"""How long a scripted operator gets to lead the followers back to the start pose. It takes about 2 s."""
_AT_START_RAD = radians(10)
"""How near the start pose every arm joint must be for a take to be offered before a move to it."""


class SceneDoubtedError(WrongPhaseError):
    """The take did not begin, because the table does not look like its cell. The shift's state says why."""


class Shift(TakeCycle[ShiftState, TakeOutcome]):
    """The take cycle of an operator who records a campaign's cells. Each take is judged when it stops."""

    def __init__(
        self, workspace: Workspace, assignment: Assignment, rig: Rig, *, with_forecast: bool = False
    ) -> None:
        super().__init__(workspace, rig, ShiftState())
        require_twin_to_rehearse(assignment, rig)
        self._rehearsal = Rehearsal(assignment.rehearsed) if assignment.rehearsed else None
        self.assignment = assignment
        """Who records what. Replace it between takes, within the same campaign, to hand the rig over."""
        self.recovered: list[EpisodeRow] = []
        """The takes that a crash had left out of the catalogue, and that opening the shift entered."""
        self._with_forecast = with_forecast
        self._last_cell: Cell | None = None
        self._randomised: Drawn = {}
        self._leases = CellLeases(workspace, rig.info.name)
        self._offline = False
        self._jog_at_start: JogStatus | None = None
        self._checker = SceneChecker(workspace, rig.info.name)
        self._table_camera: TableCamera | None = None
        self._overrides_doubts = False
        self.scene_setter = workspace.settings("simulated_scenes", SceneSetterSection)
        """How often the scripted operator sets a scene wrongly, and how often it then mends it."""
        self.clock = ShiftClock()
        self.countdown = Countdown(self)
        self._reporter = ProblemReporter(workspace, rig.info.name)

    @property
    def scene(self) -> SceneSetup | None:
        """The scene that is being set up or recorded, or None if no cell is open."""
        return self.state.scene

    @property
    def scene_seed(self) -> int:
        """The seed from which a simulated table lays out the present scene."""
        return self._leases.seed

    @property
    def needs_time(self) -> bool:
        """Also True in a countdown, and while the simulator's arms are on their way to the start pose."""
        is_returning = bool(self.scene) and self._is_returning
        return self.simulator is None or super().needs_time or is_returning or bool(self.countdown.left_s)

    def engage(self) -> None:
        """Make the followers follow, and wait until they do. Only simulated leaders are powered unasked."""
        if self.rig.info.simulated and leaders_need_power(self.station.status().arms):
            self.station.power_leaders()
            while leaders_are_switching(self.station.status().arms):
                self.station.advance(STEP_S)
        self.station.engage()
        self.station.wait_for(ArmState.FOLLOW, timeout_s=_ENGAGE_TIMEOUT_S)

    def advance(self, seconds: float = STEP_S) -> bool:
        """Let time pass, and mark each step that the scripted operator finishes."""
        is_over, take = super().advance(seconds), self.station.status().take
        if take and self.table and self.is_scripted and self.table.operator_step > take.step:
            self.station.mark_step()
        if (
            take
            and self._rehearsal
            and isinstance(self.table, RehearsingTable)
            and (advice := self._rehearsal.strike_if_due(self.table, take.elapsed_s))
        ):
            self._update(rehearsal_advice=advice)
        return is_over

    def tick(self, seconds: float = STEP_S) -> None:
        """Let time pass. Stop a take that is over, and start one whose countdown is."""
        super().tick(seconds)
        if self.state.needs_start_pose and not self._is_away_from_start():
            self._update(needs_start_pose=False)
        self.countdown.tick()

    def start_after_countdown(self, *, anyway: bool = False) -> None:
        """Start the take once the countdown has ended, unless the arms are held before then."""
        self.countdown.begin(self.start_anyway if anyway else self.start)

    def begin_break(self) -> None:
        """Hold the arms, and free the cell for other rigs. The rig stays open, and needs no new preflight."""
        self._require(Phase.SETTING, Phase.VERDICT)
        self.station.hold(PLANNED_HOLD)
        self.clock.begin_break()
        self._leases.give_back()

    def end_break(self) -> None:
        """Go back to work, which moves nothing. The scene stays, unless it is no longer wanted."""
        self.clock.end_break()
        if self.state.phase is not Phase.SETTING:
            return
        if (scene := self.scene) is None:
            self.next_scene()
            return
        try:
            self._claim(scene)
        except CellTakenError:
            self.notify("The plan has changed during the break. Read the scene again.")

    def report_problem(self, about: ProblemKind, note: str = "") -> str:
        """Tell the leads of a problem with the rig or the scene, and return what to tell the operator."""
        return self._reporter.report(self.assignment, self.state, about, note)

    def summary(self) -> ShiftSummary:
        """Sum up the shift so far."""
        return summarise(self.state.outcomes, self.clock, self._reporter.reported)

    def stop(self, ending: Ending = Ending.COMPLETE) -> TakeOutcome:
        """Seal and judge the take. The forecast follows the verdict, so that the verdict does not wait."""
        outcome = super().stop(ending)
        self._update(forecast=self._forecast())
        return outcome

    def start_anyway(self) -> None:
        """Start although the check doubts the scene. Its doubts are sealed with the take, and logged."""
        self._overrides_doubts = bool(self.state.scene_doubts)
        try:
            self.start()
        finally:
            self._overrides_doubts = False

    def mark_step(self) -> None:
        """Mark that the task's current step is done, and that the next begins."""
        self._require(Phase.RECORDING)
        self.station.mark_step()

    def set_ending(self, take_number: int, ending: Ending) -> None:
        """Discard a take or mark it failed, or undo either with COMPLETE.

        Only the take that is being recorded, which this stops, or whose verdict is shown can be changed.
        """
        state = self.state
        if take_number != state.take_number or state.phase not in (Phase.RECORDING, Phase.VERDICT):
            raise RefusedError(f"Take {take_number} is no longer on the screen, so it was not changed.")
        if state.phase is Phase.RECORDING:
            if ending is not Ending.COMPLETE:
                self.stop(ending)
        elif ending is not (take := state.outcomes[-1].take).ending:
            changed = change_ending(self.workspace, take.id, ending, self._judge)
            self._update(outcomes=(*state.outcomes[:-1], changed))
            self._update(forecast=self._forecast())

    def recall_verdict(self) -> None:
        """Go back from the next scene to the last take's verdict, so that the take can be changed."""
        self._require(Phase.SETTING)
        if self.state.may_recall:
            self._enter(Phase.VERDICT)

    @property
    def _is_returning(self) -> bool:
        return self._arms_follow and self.is_scripted and self.table is not None and not self.table.ready

    @property
    def _arms_follow(self) -> bool:
        return self.station.status().arms.state is ArmState.FOLLOW

    def _is_away_from_start(self) -> bool:
        """True if the operator should move the arms to the start pose, and no simulator does it for them."""
        if self.table:
            return not (self.is_scripted or self.simulator or self.table.ready)
        with suppress(RefusedError):
            position_rad = self.station.status().arms.position_rad
            _, gap_rad = widest_gap(self.rig.info.embodiment, position_rad, self._task_start_rad())
            return gap_rad > _AT_START_RAD
        return False

    def _await_start_pose(self) -> None:
        if self.table and not self.is_scripted and not self.table.ready:
            raise RefusedError(
                "Go to the start pose first. The simulated scene is laid out once the arms are there."
            )
        for _ in range(round(_RETURN_TIMEOUT_S / STEP_S)):
            if not self._is_returning:
                return
            self.station.advance(STEP_S)
        raise GoodtakeError(
            "The scripted operator cannot bring the followers to the start pose, so no scene can be set. "
            f"If rigs/{self.rig.info.name}.toml narrows any limits, or lets the arms sag, ease that."
        )

    def _on_open(self, before_station_closes: ExitStack, after_station_closes: ExitStack) -> None:
        workspace = self.workspace
        self.recovered = workspace.at_rig(
            lambda reached: enter_strays(reached) if reached is workspace else []
        )
        for take in self.recovered:
            self.notify(f"Recovered take {take.id[:8]} ({take.ending}, {take.duration_s:.1f} s).")
        if reminder := self._reporter.reminder():
            self.notify(reminder)
        after_station_closes.callback(self._leases.give_back)
        if self._checker.is_enabled and self.table:
            self._table_camera = self.table.table_camera()
        elif self._checker.is_enabled:
            self._table_camera = find_table_camera(
                self.workspace, self.rig, self.assignment.campaign, self.notify
            )

    def _check_scene(self, cell: Cell) -> StartScene | None:
        """Measure the table, if a camera can. Raises SceneDoubtedError unless doubts are being overridden."""
        if (camera := self._table_camera) is None or changes_pictures(self._randomised):
            return None
        if (status := self.station.status()).arms.state is not ArmState.FOLLOW:  # The station will refuse.
            return None
        if self.table:
            # Checking again, and not overriding, means that the scripted operator has mended the scene.
            if self.state.scene_doubts and not self._overrides_doubts:
                self.table.set_scene(cell, self.scene_seed, self._randomised)
                self._reset_jogged_simulator()
            rgb: Image | None = self.table.head_picture(camera.plane.width, camera.plane.height)
        else:
            silent = {each.name for each in status.cameras if each.problem}
            rgb = None if camera.plane.camera in silent else self.station.previews().get(camera.plane.camera)
        if rgb is None:  # The recorder will refuse to start, and say why.
            return None
        try:
            seen = self._checker.look(camera, rgb, self.assignment.campaign, cell.values)
        except Exception as error:  # A fault of the check must not keep an operator from recording.
            self.notify(f"The scene was not checked, because the check failed: {describe_error(error)}")
            return None
        doubts = () if self._overrides_doubts else tuple(doubt.message for doubt in seen.overridden)
        self._update(scene_doubts=doubts)
        if doubts:
            raise SceneDoubtedError(" ".join(doubts))
        return seen

    def _with_next_scene(self, skip: bool) -> ShiftState:
        if skip and self.scene:
            self._leases.skipped.append(self.scene.number)
        self.countdown.cancel()
        enter_problems(self.workspace)
        scene, halted = None, self._renew_assignment()
        if halted:
            self.notify(halted)
            self._leases.give_back()
        elif row := self._leases.choose(self.assignment):
            cell = self.assignment.campaign.recordable().cell(row.values)
            before = self._last_cell.values if self._last_cell else {}
            changed = tuple(axis for axis, value in cell.values.items() if before.get(axis) != value)
            if self.table:
                spec = self.assignment.campaign.recordable()
                self._randomised = draw(spec.randomise, self.scene_seed)
                as_set = self.scene_setter.as_set(cell, spec.grid, self.scene_seed)
                self.table.set_scene(as_set, self.scene_seed, self._randomised)
            if self._table_camera:
                self._checker.read_peers(self.assignment.campaign)
            scene = SceneSetup(row.number, cell, changed, again=cell == self._last_cell)
        may_recall = self.state.phase is Phase.VERDICT or (self.state.may_recall and not skip)
        return replace(
            self.state,
            scene=scene,
            may_recall=may_recall,
            halted=halted,
            forecast=self._forecast(),
            scene_doubts=(),
            needs_start_pose=self._is_away_from_start(),
        )

    def _claim(self, scene: SceneSetup) -> None:
        """Renew the scene's lease. If it is no longer wanted, choose the next, and raise CellTakenError."""
        campaign = self.assignment.campaign
        if self._renew_assignment() or self.assignment.campaign != campaign:
            self.next_scene()
            raise CellTakenError("The take did not begin, because a lead has just changed the plan.")
        if self.assignment.fills_quotas:
            try:
                self._offline = not self._leases.renew(campaign, scene.number)
            except CellTakenError:
                self._update(may_recall=False)
                self.next_scene()
                raise

    def _start_take(self, scene: SceneSetup) -> None:
        if self.clock.present_break_s is not None:
            raise RefusedError("The shift is on a break. Resume it first.")
        self._claim(scene)
        campaign, operator = self.assignment.campaign, self.assignment.operator
        task = campaign.recordable().task_in(scene.cell.values)
        self._await_start_pose()
        seen = self._check_scene(scene.cell)
        provenance = Provenance(
            campaign=campaign.name,
            task=task.instruction,
            steps=task.steps,
            kind=self.assignment.kind,
            operator=operator.name,
            leader=self.leader_name,
            cell=dict(scene.cell.values),
            randomised=self._randomised,
            scene_seed=self.scene_seed if self.table else None,
            scene=seen.as_json() if seen else None,
            break_s=round(self.clock.break_since_last_take_s, 1),
            leader_offset_rad=self.station.status().arms.leader_offset_rad,
        )
        self.station.start_take(provenance, task.bounds)
        self._jog_at_start = self.station.status().arms.jog
        self._last_cell = scene.cell
        self.clock.note_take()
        if self._rehearsal:
            self._rehearsal.begin_take(self.scene_seed)
            self._update(rehearsal_advice="")
        if self.table and self.is_scripted:
            self.table.start_operator(scripted_skill(operator), self.scene_seed)

    def _save_take(self, ending: Ending, recorded_in: Phase) -> TakeOutcome:
        take, jog = (status := self.station.status()).take, status.arms.jog
        has_not_moved = jog and self._jog_at_start and jog.travel_rad == self._jog_at_start.travel_rad
        if has_not_moved and ending is Ending.COMPLETE:
            ending = Ending.DISCARDED
            self.notify("No arm was moved, so the take is discarded.")
        folder, problem = self.station.stop_take(ending), (take.failure or take.rig_trouble) if take else None
        if self._rehearsal and isinstance(self.table, RehearsingTable):
            with suppress(GoodtakeError):  # The plant has stopped, and the take must still be entered.
                self.table.mend()
        outcome = enter_take(
            self.workspace, folder, self._judge, self._leases.holder, offline=self._offline, problem=problem
        )
        self._update(outcomes=(*self.state.outcomes, outcome))
        return outcome

    def _task_start_rad(self) -> Floats:
        return start_pose_rad(self.assignment.campaign, self.rig.info.embodiment)

    def _after_failed_save(self, recorded_in: Phase) -> None:
        self._update(phase=Phase.SETTING, may_recall=False)
        self.next_scene()

    def _renew_assignment(self) -> str | None:
        """Read the campaign and the operator again, and return the reason if no take may begin now."""
        old = self.assignment
        try:
            new = assign(self.workspace, old.campaign.name, old.operator.name, old.kind, old.held_out)
        except RefusedError as error:
            return str(error)
        if new.campaign.spec != old.campaign.spec:
            self.notify(f"'{new.campaign.name}' has been amended. Read the task and the scene again.")
        self.assignment = replace(new, rehearsed=old.rehearsed)
        return None

    def _forecast(self) -> Forecast | None:
        name = self.assignment.campaign.name
        return self.workspace.at_rig(lambda at: campaign_forecast(at, name)) if self._with_forecast else None


def open_shift(workspace: Workspace, assignment: Assignment, rig: Rig) -> AbstractContextManager[Shift]:
    """Open a shift on a rig. Leaving seals an open take as interrupted, and leaves engaged arms holding."""
    return Shift(workspace, assignment, rig).open()
