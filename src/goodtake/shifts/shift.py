"""An operator's shift at a rig: choose the next scene, record an episode, save it, check it, and repeat."""

import socket
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace

from goodtake.base.errors import GoodtakeError, RefusedError, UnreachableError
from goodtake.campaigns.campaign import Campaign, get_campaign
from goodtake.campaigns.forecast import Forecast, campaign_forecast
from goodtake.campaigns.scheduling import is_open, next_cell, next_held_out_cell, practice_cell
from goodtake.campaigns.states import require_may_record
from goodtake.catalog.campaigns import CellRow, list_cells
from goodtake.catalog.episodes import EpisodeRow, list_episodes
from goodtake.catalog.leases import drop_lease, take_lease
from goodtake.catalog.operators import Operator, Tier, get_operator
from goodtake.catalog.workspace import Workspace
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending, EpisodeKind
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.video import Image
from goodtake.qa.findings import describe_error
from goodtake.rigs.cell import Cell
from goodtake.rigs.interface import Rig
from goodtake.shifts.confirmations import leaders_are_switching, leaders_need_power
from goodtake.shifts.rehearsal import Rehearsal
from goodtake.shifts.scene_check import SceneChecker, find_table_camera
from goodtake.shifts.sealed_takes import TakeOutcome, catch_up, change_ending, enter_strays, enter_take
from goodtake.shifts.take_cycle import STEP_S, CycleState, Phase, SceneSetup, TakeCycle, WrongPhaseError
from goodtake.shifts.workspace_rigs import SIM as SIM
from goodtake.shifts.workspace_rigs import TWINS, check_rig, find_rig, find_twin
from goodtake.sim.randomising import Drawn, changes_pictures, draw
from goodtake.sim.scripted_table import RehearsingTable
from goodtake.sim.settings import SimSettings, SimulatorSection
from goodtake.sim.twin.rehearsals import RehearsedFault
from goodtake.sim.wrong_scenes import SceneSetterSection
from goodtake.tabletop.start_scene import StartScene
from goodtake.tabletop.table_camera import TableCamera

_SKILL = {Tier.JUNIOR: 0.55, Tier.SENIOR: 0.8, Tier.LEAD: 0.95}
"""The scripted operator's skill, from 0 to 1, by the tier of the person that it stands in for."""
_ENGAGE_TIMEOUT_S = 60
"""How long `engage` waits. Aligning real leaders is a person's work."""
_RETURN_TIMEOUT_S = 20
"""How long a scripted operator gets to lead the followers back to the start pose. It takes about 2 s."""


@dataclass(frozen=True)
class Assignment:
    """Which operator records which campaign, and what kind of take. Creating one checks that
    the campaign is open, and that the operator may record it.
    """

    campaign: Campaign
    operator: Operator
    kind: EpisodeKind = EpisodeKind.DEMONSTRATION
    held_out: bool = False
    """True to record the cells that are held out for evaluation, instead of those for training."""
    rehearsed: tuple[RehearsedFault, ...] = ()
    """The faults of which one is to happen in each take. That needs a twin, and practice takes."""

    def __post_init__(self) -> None:
        if self.rehearsed and (self.kind is not EpisodeKind.PRACTICE or self.held_out):
            raise RefusedError("A rehearsal's takes are practice, and cannot be held out or count.")
        require_may_record(self.campaign, self.operator, self.kind)


def assign(
    workspace: Workspace,
    campaign: str,
    operator: str,
    kind: EpisodeKind = EpisodeKind.DEMONSTRATION,
    held_out: bool = False,
) -> Assignment:
    """Look up a campaign and an operator by name, and return their assignment. Works offline too."""

    def look_up(workspace: Workspace) -> Assignment:
        try:
            with workspace.reading() as tx:
                return Assignment(get_campaign(tx, campaign), get_operator(tx, operator), kind, held_out)
        except RefusedError:
            catch_up(workspace)  # So that the standby refuses too, should the rig go offline now.
            raise

    return workspace.at_rig(look_up)


def rig_for(workspace: Workspace, name: str, campaign: Campaign | None, *, unattended: bool = False) -> Rig:
    """Return the workspace's rig of that name. A built-in one is set up for the campaign's task.

    Without a campaign it has the first simulated task. A twin runs in real time, unless it is `unattended`.
    """
    if name not in (SIM, *TWINS):
        return find_rig(workspace.root, name)
    if campaign is None:
        simulation = "l1"
    elif not (simulation := campaign.recordable().task.simulation or ""):
        raise GoodtakeError(
            f"The simulated rig cannot do the task of '{campaign.name}'. "
            "Record it on a real rig, or draft a campaign from the template sim-l1, sim-l2 or sim-l3."
        )
    if name in TWINS:
        return find_twin(workspace.root, name, simulation, stepped=unattended)
    from goodtake.sim.rig import SimRig

    return SimRig(simulation, settings=simulator_settings(workspace))


def require_twin_to_rehearse(assignment: Assignment, rig: Rig) -> None:
    """Refuse a rehearsal on any rig but a twin."""
    if assignment.rehearsed and not rig.info.is_twin:
        raise RefusedError(f"Faults are rehearsed only on a twin. Choose the rig {' or '.join(TWINS)}.")


def simulator_settings(workspace: Workspace) -> SimSettings:
    """Read the `[simulator]` table of the workspace's settings."""
    return workspace.settings("simulator", SimulatorSection).settings


def scripted_skill(operator: Operator) -> float:
    """Return the skill, from 0 to 1, of the script that stands in for this operator on the simulated rig."""
    return _SKILL[operator.tier] if operator.simulated_skill is None else operator.simulated_skill


def preflight(workspace: Workspace, rig: Rig) -> list[str]:
    """Check a real rig before a shift, and return its warnings. Raises RefusedError if it is not ready."""
    results = [] if rig.info.simulated else check_rig(rig, workspace.root)

    def messages(status: str) -> list[str]:
        return [
            f"{each.subject}: {each.message} {each.advice}".strip()
            for each in results
            if each.status == status
        ]

    if failures := messages("fail"):
        raise RefusedError("\n".join([f"The rig '{rig.info.name}' is not ready.", *failures]))
    return messages("warn")


class CellTakenError(RefusedError):
    """The scene that was set up is no longer wanted, and the shift is at its next one.

    Another rig has filled the cell since this rig's lease lapsed, or a lead has changed the campaign.
    """


class SceneDoubtedError(WrongPhaseError):
    """The take did not begin, because the table does not look like its cell. The shift's state says why."""


@dataclass(frozen=True, kw_only=True)
class ShiftState(CycleState):
    """A snapshot of a shift: its phase, its scene and its takes so far."""

    outcomes: tuple[TakeOutcome, ...] = ()
    """The outcomes of this shift's takes, in order. Take 1 is the first."""
    may_recall: bool = False
    """True if the last take's verdict can be shown again: no cell has been skipped since."""
    halted: str | None = None
    """Why no take may begin, such as that the campaign was paused. There is no scene then."""
    forecast: Forecast | None = None
    """The campaign's progress, if the shift was asked to keep it up to date."""
    scene_doubts: tuple[str, ...] = ()
    """What the scene check asks the operator to mend, if it has kept the take from starting."""
    rehearsal_advice: str = ""
    """What to do about the rehearsed fault, from when it happens until the next take starts."""

    @property
    def take_number(self) -> int:
        """The number of the take whose verdict is shown, or else of the one that is under way or next."""
        return len(self.outcomes) + (self.phase is not Phase.VERDICT)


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
        self._skipped: list[int] = []
        self._seed = 0
        self._randomised: Drawn = {}
        self._holder = f"{socket.gethostname()}:{workspace.root}:{rig.info.name}"
        self._offline = False
        self._checker = SceneChecker(workspace, rig.info.name)
        self._table_camera: TableCamera | None = None
        self._overrides_doubts = False
        self._scene_setter = workspace.settings("simulated_scenes", SceneSetterSection)

    @property
    def scene(self) -> SceneSetup | None:
        """The scene that is being set up or recorded, or None if no cell is open."""
        return self.state.scene

    @property
    def needs_time(self) -> bool:
        """Also True while the simulator's arms are on their way back to the start pose."""
        return self.simulator is None or super().needs_time or (bool(self.scene) and self._is_returning)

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
        if take and self.table and self.table.operator_step > take.step:
            self.station.mark_step()
        if (
            take
            and self._rehearsal
            and isinstance(self.table, RehearsingTable)
            and (advice := self._rehearsal.strike_if_due(self.table, take.elapsed_s))
        ):
            self._update(rehearsal_advice=advice)
        return is_over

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

    def start_scripted_take(self) -> None:
        """Engage the simulated arms and start. If another rig has filled the cell, only the scene changes."""
        self.engage()
        with suppress(CellTakenError):
            with suppress(SceneDoubtedError):
                self.start()
                return
            mends = self._scene_setter.mends(self._seed)
            then = "sets the scene again" if mends else "starts anyway"
            self.notify(f"{' '.join(self.state.scene_doubts)} The scripted operator {then}.")
            if mends:
                with suppress(SceneDoubtedError):
                    self.start()
                    return
            self.start_anyway()

    def require_not_interrupted(self) -> TakeOutcome:
        """Return the last take's outcome. Raises if it was interrupted, which unattended work cannot mend."""
        if (outcome := self.state.outcomes[-1]).take.ending is Ending.INTERRUPTED:
            raise GoodtakeError(f"Recording stopped: {outcome.problem} The takes so far are kept.")
        return outcome

    def scripted_takes(self, most: int | None) -> Iterator[TakeOutcome]:
        """Record takes on the simulated rig and yield each outcome, until `most` or until no cell is open."""
        taken = 0
        while taken != most and self.next_scene():
            self.start_scripted_take()
            if self.state.mid_take:
                self.run_to_end()
                yield self.require_not_interrupted()
                taken += 1

    @property
    def _is_returning(self) -> bool:
        follows = self.station.status().arms.state is ArmState.FOLLOW
        return follows and self.table is not None and not self.table.ready

    def _await_start_pose(self) -> None:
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
        after_station_closes.callback(self._give_lease_back)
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
                self.table.set_scene(cell, self._seed, self._randomised)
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
            self._skipped.append(self.scene.number)
        scene, halted = None, self._renew_assignment()
        if halted:
            self.notify(halted)
            self._give_lease_back()
        elif row := self.workspace.at_rig(self._choose_cell):
            cell = self.assignment.campaign.recordable().cell(row.values)
            before = self._last_cell.values if self._last_cell else {}
            changed = tuple(axis for axis, value in cell.values.items() if before.get(axis) != value)
            if self.table:
                spec = self.assignment.campaign.recordable()
                self._randomised = draw(spec.randomise, self._seed)
                as_set = self._scene_setter.as_set(cell, spec.grid, self._seed)
                self.table.set_scene(as_set, self._seed, self._randomised)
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
        )

    def _start_take(self, scene: SceneSetup) -> None:
        campaign, operator = self.assignment.campaign, self.assignment.operator
        if self._renew_assignment() or self.assignment.campaign != campaign:
            self.next_scene()
            raise CellTakenError("The take did not begin, because a lead has just changed the plan.")
        task = campaign.recordable().task_in(scene.cell.values)
        if self.assignment.kind is not EpisodeKind.PRACTICE and not self.assignment.held_out:
            try:
                self._offline = not self.workspace.at_rig(lambda at: self._renew_lease(at, scene.number))
            except CellTakenError:
                self._update(may_recall=False)
                self.next_scene()
                raise
        self._await_start_pose()
        seen = self._check_scene(scene.cell)
        provenance = Provenance(
            campaign=campaign.name,
            task=task.instruction,
            steps=task.steps,
            kind=self.assignment.kind,
            operator=operator.name,
            cell=dict(scene.cell.values),
            randomised=self._randomised,
            scene_seed=self._seed if self.table else None,
            scene=seen.as_json() if seen else None,
        )
        self.station.start_take(provenance, task.bounds)
        self._last_cell = scene.cell
        if self._rehearsal:
            self._rehearsal.begin_take(self._seed)
            self._update(rehearsal_advice="")
        if self.table:
            self.table.start_operator(scripted_skill(operator), self._seed)

    def _save_take(self, ending: Ending, recorded_in: Phase) -> TakeOutcome:
        take = self.station.status().take
        folder, problem = self.station.stop_take(ending), (take.failure or take.rig_trouble) if take else None
        if self._rehearsal and isinstance(self.table, RehearsingTable):
            with suppress(GoodtakeError):  # The plant has stopped, and the take must still be entered.
                self.table.mend()
        outcome = enter_take(
            self.workspace, folder, self._judge, self._holder, offline=self._offline, problem=problem
        )
        self._update(outcomes=(*self.state.outcomes, outcome))
        return outcome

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

    def _choose_cell(self, workspace: Workspace) -> CellRow | None:
        campaign, operator = self.assignment.campaign, self.assignment.operator
        catch_up(workspace, campaign.id)
        with workspace.writing() as tx:
            drop_lease(tx, self._holder)
            # Each take of a campaign gets a seed of its own, and the same takes in the same order get the
            # same ones.
            latest = list_episodes(tx, campaign_id=campaign.id, last=1)
            seed_parts = [campaign.recordable().plan.seed, latest[0].number if latest else 0]
            self._seed = zlib.crc32(repr(seed_parts).encode())
            if self.assignment.held_out:
                return next_held_out_cell(tx, campaign, skip=self._skipped)
            if self.assignment.kind is EpisodeKind.PRACTICE:
                return practice_cell(tx, campaign, self._seed, skip=self._skipped)
            if cell := next_cell(tx, campaign, operator, self.station.info.name, skip=self._skipped):
                take_lease(tx, self._holder, cell.id, workspace.catalog.lease_s)
                if workspace.catalog.url:  # Rigs that ask at the same moment must not make the same take.
                    self._seed = zlib.crc32(self._holder.encode(), self._seed)
            return cell

    def _renew_lease(self, workspace: Workspace, number: int) -> bool:
        """Renew the lease on a cell, which may have lapsed while the scene was being set.

        Returns False if the shared catalogue is out of reach, so that only the standby could give a lease.
        """
        campaign = self.assignment.campaign
        _, longest_s = campaign.recordable().task.length_s or (0, 0)
        with workspace.writing() as tx:
            drop_lease(tx, self._holder)
            cell = list_cells(tx, campaign.id)[number - 1]
            if not is_open(cell):
                raise CellTakenError("Another rig has filled that cell meanwhile. Set up the next scene.")
            take_lease(tx, self._holder, cell.id, workspace.catalog.lease_s + longest_s)
        return workspace is self.workspace

    def _give_lease_back(self) -> None:
        """Enter an interrupted take, and free its cell. Whatever cannot be done now, the next start does."""
        if self.workspace.offline:
            return
        with suppress(UnreachableError):
            enter_strays(self.workspace)
            with self.workspace.writing() as tx:
                drop_lease(tx, self._holder)


def open_shift(workspace: Workspace, assignment: Assignment, rig: Rig) -> AbstractContextManager[Shift]:
    """Open a shift on a rig. Leaving seals an open take as interrupted, and leaves engaged arms holding."""
    return Shift(workspace, assignment, rig).open()
