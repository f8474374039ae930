"""Replays an episode on a rig, under the same safety states and confirmations as a policy's trial."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import isfinite, radians

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.catalog.rig_files import TWINS
from goodtake.catalog.workspace import Workspace
from goodtake.collect.replay.comparison import JointComparison, compare_replay, rows_to_view
from goodtake.collect.replay.player import TargetPlayer
from goodtake.collect.replay.zero_verdicts import ZeroVerdict
from goodtake.collect.status import ArmState
from goodtake.episodes.episode import Ending, TaskOutcome
from goodtake.rigs.cell import Cell
from goodtake.rigs.interface import Rig
from goodtake.rigs.stepped import clock_of
from goodtake.shifts.incident_log import enter_incidents
from goodtake.shifts.replay_source import ReplaySource
from goodtake.shifts.take_cycle import STEP_S, CycleState, Phase, SceneSetup, TakeCycle

_ENGAGE_TIMEOUT_S = 10
"""How long the arms may take to follow. They stand at the first target by then."""


@dataclass(frozen=True)
class ReplayReport:
    """What a replay showed."""

    rows_played: int
    stopped_by: str | None
    """Why it ended before the episode did, if it did."""
    joints: list[JointComparison]
    outcome: TaskOutcome
    """Whether the task was done. It is known only on a simulated table that had the episode's scene."""
    episode_outcome: TaskOutcome

    @property
    def is_outcome_repeated(self) -> bool | None:
        """Whether the replay's outcome is the episode's, or None unless both are known."""
        outcomes = {self.outcome, self.episode_outcome}
        return None if TaskOutcome.UNKNOWN in outcomes else len(outcomes) == 1

    @property
    def doubted_joints(self) -> list[JointComparison]:
        """The joints whose zero has shifted, or is among those of which one has."""
        return [
            each for each in self.joints if each.zero.verdict in (ZeroVerdict.SHIFTED, ZeroVerdict.SUSPECT)
        ]


@dataclass(frozen=True, kw_only=True)
class ReplayState(CycleState):
    """A snapshot of a replay. It plays in the phase RECORDING, although nothing is kept."""

    played_s: float = 0.0


class EpisodeReplay(TakeCycle[ReplayState, None]):
    """A take cycle with one take, in which an episode's actions drive the arms.

    Call `next_scene`, `start` and `tick` until it has ended, and `report` once the rig is closed. Creating
    one raises RefusedError if the episode cannot be replayed on this rig.
    """

    def __init__(self, workspace: Workspace, source: ReplaySource, rig: Rig) -> None:
        super().__init__(workspace, rig, ReplayState())
        self.source, self.targets = source, source.targets_for(rig.info.embodiment)
        self.stopped_by: str | None = None
        self._player: TargetPlayer | None = None
        self._is_judged, self._outcome = False, TaskOutcome.UNKNOWN

    @property
    def policy_period_s(self) -> float | None:
        """The time between two rows while they are played."""
        return 1 / self.targets.rate_hz if self.state.phase is Phase.RECORDING else None

    def advance(self, seconds: float = STEP_S) -> bool:
        """Play one row if the replay is under way, or else let time pass. True when it is over."""
        if self.state.phase is not Phase.RECORDING or (player := self._player) is None:
            return super().advance(seconds)
        try:
            if (arms := self.station.status().arms).state is not ArmState.FOLLOW:
                raise GoodtakeError(arms.reason)
            player.step()
        except GoodtakeError as error:
            self.stopped_by = str(error)
            return True
        self._update(played_s=round(player.rows_played / self.targets.rate_hz, 1))
        return player.is_done

    def report(self) -> ReplayReport | None:
        """Compare what was played with the episode, or return None if nothing was.

        It takes some seconds of this process's time, which arms that are being watched cannot spare.
        """
        if (player := self._player) is None or (run := player.logged_run()) is None:
            return None
        joints = compare_replay(
            self.rig.info.embodiment, self.source.episode, self.targets, run, player.views
        )
        why = None if player.has_played_all else self.stopped_by or "The rig was closed."
        return ReplayReport(player.rows_played, why, joints, self._outcome, self.source.outcome)

    def _on_open(self, before_station_closes: ExitStack, after_station_closes: ExitStack) -> None:
        after_station_closes.callback(enter_incidents, self.workspace)

    def _with_next_scene(self, skip: bool) -> ReplayState:
        if self._player is not None:
            return replace(self.state, scene=None)
        if self.table and (scene := self.source.scene):
            self.table.set_scene(scene.cell, scene.seed, scene.drawn)
        return replace(self.state, scene=SceneSetup(1, Cell(self.source.cell_values), (), again=False))

    def _start_take(self, scene: SceneSetup) -> None:
        """Move slowly to the episode's first target, and follow the others, unless a hold comes first."""
        station, first_rad = self.station, self.targets.target_rad[0]
        if self.table and self.source.scene and self.table.ready and not self._is_judged:
            self.table.start_trial()
            self._is_judged = True
        station.go_to(first_rad)
        while station.status().arms.state is ArmState.APPROACH and not self._is_called_off:
            station.advance(STEP_S)
        try:
            if self._is_called_off or not station.status().arms.has_arrived:
                raise RefusedError("It was held." if self._is_called_off else station.status().arms.reason)
            station.steer(first_rad)
            station.engage()
            station.wait_for(ArmState.FOLLOW, timeout_s=_ENGAGE_TIMEOUT_S)
        except GoodtakeError as error:
            self._take_back_arms()
            raise RefusedError(f"The replay did not begin. {error}") from error
        self._player = TargetPlayer(station, self.targets, clock_of(self.rig), rows_to_view(self.targets))

    def _save_take(self, ending: Ending, recorded_in: Phase) -> None:
        self._take_back_arms()
        if self.table and self._is_judged and self._player and self._player.has_played_all:
            self._outcome = TaskOutcome.SUCCESS if self.table.succeeded else TaskOutcome.FAILURE


def slip_encoders(rig: Rig, by_deg: Mapping[str, float]) -> None:
    """Shift these joints' encoders on a stepped twin, to rehearse a wrong zero. Refuses any other rig."""
    from goodtake.sim.twin.operated import OperatedTwin

    for joint, shift_deg in by_deg.items():
        if not isinstance(rig, OperatedTwin) or not isfinite(shift_deg):
            raise RefusedError(
                f"An encoder can be slipped only on {' or '.join(TWINS)}, by a number of degrees."
            )
        rig.slip_encoder(joint.strip().lower(), radians(shift_deg))
