"""The station: a connected rig, through which screens and scripts move the arms and record episodes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import RLock

import cv2
import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.contact import contacts_in
from goodtake.collect.control.loop import ArmRequest
from goodtake.collect.control.policy_targets import PolicyTarget
from goodtake.collect.loop_runner import LoopRunner, SteppedRunner
from goodtake.collect.observation import Observation, observe
from goodtake.collect.path_planning import plan_path
from goodtake.collect.realtime_runner import RealTimeRunner, exit_cleanly_on_sigterm
from goodtake.collect.recorder.camera_feed import TimedFrame
from goodtake.collect.recorder.recorder import Recorder
from goodtake.collect.recorder.sealing import recover
from goodtake.collect.recorder.take import OpenTake
from goodtake.collect.status import OPERATORS_HOLD, PLANNED_HOLD, ArmContact, ArmState, StationStatus
from goodtake.episodes.episode import Ending
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.take_files import Records
from goodtake.episodes.video import Image
from goodtake.rigs.interface import Rig, RigInfo
from goodtake.rigs.leaders.jog.interface import KeyAction, KeyCommand
from goodtake.rigs.stepped import SteppedRig
from goodtake.rigs.stop_reasons import StopCause, StopReason
from goodtake.robots.contact_force import ContactForceModel
from goodtake.robots.kinematics import Box, Floats

_STATE_POLL_S = 0.02
_MIN_ROW_POLL_HZ = 200
"""How often a stopped take is asked whether its last rows have come, even with a slow control loop."""
_STOPPED_STATES = (ArmState.OFF, ArmState.HOLD, ArmState.FAULT)
_LATE_TWIN = "On a twin, a busy computer can silence a motor too. Close other programs."


class Station:
    """A connected rig: its arms under the safety rules, its cameras and sensors, and the open take.

    Every method may be called from any thread. What cannot be done raises GoodtakeError.
    """

    def __init__(
        self, info: RigInfo, runner: LoopRunner, recorder: Recorder, recovered: list[Path], notices: list[str]
    ) -> None:
        self.info = info
        self.recovered = recovered
        """Takes that a dead process had left open, now sealed."""
        self._runner, self._recorder, self._notices = runner, recorder, tuple(notices)
        self._between_takes = RLock()
        self._contact_model = ContactForceModel(info.embodiment)

    def status(self) -> StationStatus:
        """Return the present state of the arms, the cameras, the sensors and the open take."""
        arms, now, take = self._runner.arms(), self._runner.now_mono_ns(), self._recorder.take
        cameras = tuple(feed.status(now) for feed in self._recorder.feeds)
        sensors = tuple(feed.status(now) for feed in self._recorder.sensor_feeds)
        if problems := [sensor.problem for sensor in sensors if sensor.problem]:
            arms = replace(arms, warnings=(*arms.warnings, *problems))
        if self.info.is_twin and not self.info.simulated and arms.cause is StopCause.MOTOR_SILENT:
            arms = replace(arms, warnings=(*arms.warnings, _LATE_TWIN))
        return StationStatus(arms, cameras, take.status(now) if take else None, self._notices, sensors)

    def contacts(self) -> tuple[ArmContact, ...]:
        """Return how hard each follower touches something. Empty unless they follow.

        An arm whose masses are unknown is left out. The work is done on the caller's thread.
        """
        arms = self._runner.arms()
        if arms.state is not ArmState.FOLLOW:
            return ()
        ticks = self._recorder.recent_ticks()
        return contacts_in(ticks[ticks["tick_mono_ns"] >= arms.since_mono_ns], self._contact_model)

    def recent_ticks(self) -> Records:
        """Return the control loop's records of about the last second, oldest first."""
        return self._recorder.recent_ticks()

    def previews(self) -> dict[str, Image]:
        """Return each camera's latest picture. It may be waiting to be encoded, so draw only on a copy."""
        return {name: timed_frame.frame.rgb for name, timed_frame in self._recorder.latest_frames().items()}

    def latest_frames(self) -> dict[str, TimedFrame]:
        """Return each camera's latest frame with its capture time. It never waits, and copies nothing."""
        return self._recorder.latest_frames()

    @property
    def incidents_written(self) -> int:
        """How many holds and faults this station has written to the workspace's `incidents/` folder."""
        return self._recorder.incidents.written

    def observe(self) -> Observation:
        """Return the pictures and the joint state for a policy. Raises GoodtakeError if either is stale."""
        return observe(self._recorder, self._runner.now_mono_ns())

    def now_mono_ns(self) -> int:
        """Return the time on the rig's clock."""
        return self._runner.now_mono_ns()

    def advance(self, seconds: float) -> None:
        """Let time pass: step a simulated rig, or wait on a real one."""
        self._runner.advance(seconds)

    def power_leaders(self) -> None:
        """Switch the leaders' motors on, if the rig file powers them. They then slowly take their weight."""
        self._runner.request(ArmRequest.POWER_LEADERS)

    def engage(self) -> None:
        """Switch the followers on if need be; they then align, ramp and follow."""
        self._runner.request(ArmRequest.ENGAGE)

    def release_clutch(self) -> None:
        """Have holding followers follow the leaders' motion from where both now stand. Nothing moves by it.

        The offset between them lasts until the next `engage`. Raises RefusedError if it would be too large.
        """
        self._runner.request(ArmRequest.RELEASE_CLUTCH)

    def hold(self, why: StopReason = OPERATORS_HOLD) -> None:
        """Stop the followers where they are. `why` goes to the screen and to the incident log."""
        self._runner.request(ArmRequest.HOLD, why)

    def park(self) -> None:
        """Move slowly to the rest pose, then switch off."""
        self._runner.request(ArmRequest.PARK)

    def go_to(self, pose_rad: Floats) -> None:
        """Start moving slowly to a pose [joints], clear of the table. `wait_for(ArmState.HOLD)` awaits it.

        Followers that are off are switched on, and the leaders play no part. Raises RefusedError in mid-take,
        or if no safe path is known. Arms that were following then hold.
        """
        with self._between_takes:
            if self._recorder.take is not None:
                raise RefusedError("A take is being recorded. Stop it first.")
            self.hold(PLANNED_HOLD)
            self.advance(_STATE_POLL_S)  # The command of a follower that lagged goes back to the held pose.
            path = plan_path(self.info, np.array(self._runner.arms().held_rad), np.asarray(pose_rad, float))
            self._runner.request(ArmRequest.GO_TO, path)

    def release(self) -> None:
        """Switch the followers off where they stand. Raised arms fall."""
        self._runner.request(ArmRequest.RELEASE)

    def clear_fault(self) -> None:
        """Clear a latched fault. Arms that were on then hold each joint where it now lies."""
        self._runner.request(ArmRequest.CLEAR_FAULT)

    def press_key(self, action: KeyAction) -> None:
        """Pass a key press on to the keyboard leader. It moves nothing unless the arms follow."""
        self._runner.request(ArmRequest.PRESS_KEY, KeyCommand(action))

    def steer(self, target_rad: Floats | None, over_s: float = 1 / 30) -> None:
        """Follow a policy's target, reached in `over_s`, in place of the leaders. None gives the arms back.

        Either change of source holds engaged arms, so that `engage` aligns and ramps again. So does a policy
        that falls silent, after which the leaders are the source.
        """
        if target_rad is None:
            self._runner.request(ArmRequest.STEER, None)
            return
        joints = len(self.info.embodiment.joints)
        if np.shape(target_rad) != (joints,) or not 0 <= over_s < np.inf:
            raise RefusedError(
                f"A target is {joints} joint positions and a time to reach them, "
                f"not the shape {np.shape(target_rad)} over {over_s} s."
            )
        self._runner.request(ArmRequest.STEER, PolicyTarget(tuple(map(float, target_rad)), float(over_s)))

    def wait_for(self, state: ArmState, timeout_s: float = 30.0) -> None:
        """Advance until the arms are in a state. Raises on a timeout, or as soon as they stop in another.

        It also raises if a move to a pose is under way, and is held before it arrives.
        """
        was_approaching = self._runner.arms().state is ArmState.APPROACH
        deadline_mono_ns = self._runner.now_mono_ns() + timeout_s * 1e9
        while (arms := self._runner.arms()).state is not state:
            if arms.state in _STOPPED_STATES or self._runner.now_mono_ns() > deadline_mono_ns:
                raise GoodtakeError(f"The arms are in the state {arms.state}, not {state}. {arms.reason}")
            self._runner.advance(_STATE_POLL_S)
        if was_approaching and state is ArmState.HOLD and not arms.has_arrived:
            raise GoodtakeError(f"The arms did not reach the pose. {arms.reason}")

    def start_take(self, provenance: Provenance, bounds: Box | None = None) -> str:
        """Start recording, and return the episode's id. `bounds` narrow the workspace until the
        take stops.
        """
        with self._between_takes:
            if self._recorder.take is not None:
                raise RefusedError("A take is being recorded already. Stop it first.")
            if (arms := self._runner.arms()).state is not ArmState.FOLLOW:
                raise RefusedError(f"A take can start only once the arms follow. {arms.reason}")
            self._runner.request(ArmRequest.BOUND, bounds)
            try:
                with self._runner.starting_take():
                    take_id = self._recorder.start(provenance, self._runner.now_mono_ns)
            except GoodtakeError:
                self._lift_bounds()
                raise
            self._recorder.note_arms(self._runner.arms())
            return take_id

    def mark_step(self) -> None:
        """Mark that the task's current step is done and its next begins."""
        self._open_take().mark_step(self._runner.now_mono_ns())

    def stop_take(self, ending: Ending) -> Path:
        """Stop recording, seal the take, and return its folder.

        Whatever `ending` is, a take is sealed as interrupted if its recording failed or a fault of the rig
        spoilt it.
        """
        with self._between_takes:
            take = self._open_take()
            take.stop(self._runner.now_mono_ns())
            while not take.has_all_rows(self._runner.now_mono_ns()):
                self._runner.advance(1 / max(self.info.control_rate_hz, _MIN_ROW_POLL_HZ))
            self._recorder.take = None
            self._lift_bounds()
            return take.seal(ending)

    def close(self) -> None:
        """Disconnect without moving anything. Arms that are on keep holding; an open take is sealed as
        interrupted.
        """
        with self._between_takes:
            try:
                if (take := self._recorder.take) is not None:
                    take.stop(self._runner.now_mono_ns())
                with suppress(GoodtakeError):
                    self.hold(PLANNED_HOLD)
                if take is not None:
                    self.stop_take(Ending.INTERRUPTED)
            finally:
                self._runner.close()

    def _open_take(self) -> OpenTake:
        if (take := self._recorder.take) is None:
            raise RefusedError("No take is being recorded.")
        return take

    def _lift_bounds(self) -> None:
        with suppress(GoodtakeError):  # The control process is gone, and its bounds with it.
            self._runner.request(ArmRequest.BOUND, None)


@contextmanager
def open_station(rig: Rig, workspace_root: Path) -> Iterator[Station]:
    """Connect to a rig, which moves nothing, and seal whatever takes a dead process left open."""
    with ExitStack() as stack:
        # OpenCV's own threads would only spin, as every camera has its thread already.
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(0)
        recorder = Recorder(rig, workspace_root, live=not isinstance(rig, SteppedRig))
        stack.callback(recorder.incidents.close)
        recovered, notices = recover(workspace_root)
        runner: LoopRunner
        if isinstance(rig, SteppedRig):
            runner = SteppedRunner(rig, recorder)
        else:
            stack.enter_context(exit_cleanly_on_sigterm())
            runner = RealTimeRunner(rig, recorder)
        station = Station(rig.info, runner, recorder, recovered, notices)
        stack.callback(station.close)
        yield station
