"""What gate 1's checks measure from: one episode's joints, videos and logs, each worked out once."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.episodes.action_pairing import ActionPairing
from goodtake.episodes.capture import Capture
from goodtake.episodes.episode import ACTION, STATE, Episode
from goodtake.episodes.joint_corrections import NO_CORRECTIONS, JointCorrections
from goodtake.episodes.joint_robot import RobotModel
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.joint_track import JointTrack
from goodtake.episodes.row_filters import Mask, rolling_max, run_around
from goodtake.episodes.sensor_rows import latest_samples
from goodtake.episodes.video import Image
from goodtake.episodes.video_summary import VideoSummary, decode_ends, summarise
from goodtake.qa.checks.effort_traces import EffortTrace, effort_traces
from goodtake.robots.embodiment import Embodiment
from goodtake.robots.kinematics import Box, Floats

LEADER = "leader"
"""The stream name of the leader's positions, which only goodtake's own recordings have."""
_FEWEST_ROWS = 8
"""The filters need this many rows to tell motion from noise."""
_START_S, _FEWEST_START_ROWS = 0.3, 5
"""An episode's start is measured over this time, so that a stale row or two do not decide it."""
_SLOW_FPS, _SLOW_COMMAND_ALLOWANCE = 20, 2
"""Under this frame rate a flick of the hand fits in one row, so a command may step this many times as far."""
_STILL_WINDOW_S = 1.0
"""A shorter stop is part of the motion."""
_STILL_TIMES_NOISE = 6
"""A joint at rest varies by up to this many times its sensor noise."""
_LEAST_STILL_SHARE, _MOST_STILL_SHARE = 0.025, 0.075
"""Bounds on that allowance, as shares of the typical range, for very quiet and very noisy sensors."""
_RESTING_TRAVEL_RAD = np.radians(0.3)
"""A joint that travels less than this in a whole episode has only flickered between its encoder's steps."""


class NotRunError(Exception):
    """Raised when a check lacks something that it needs. The message completes "not run: "."""


class Span(NamedTuple):
    """A stretch of an episode, in seconds from its start."""

    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class TaskLimits:
    """The range of lengths and the workspace bounds that an episode's task sets, if any."""

    length_s: tuple[float, float] | None = None
    bounds: Box | None = None


class Signals:
    """One episode as the checks see it. Asking for something that it lacks raises NotRunError."""

    def __init__(
        self, episode: Episode, task: TaskLimits, corrections: JointCorrections = NO_CORRECTIONS
    ) -> None:
        self.episode, self.task, self.fps = episode, task, episode.fps
        self.joints = JointSignals(episode, corrections)

    def rows(self, seconds: float, fewest: int = 1) -> int:
        """Return the number of rows in a duration, and at least `fewest`."""
        return max(fewest, round(seconds * self.fps))

    def span_s(self, start_row: int, stop_row: int) -> Span:
        """Return the times of a range of rows."""
        return Span(round(int(start_row) / self.fps, 3), round(int(stop_row) / self.fps, 3))

    def span_of_peak_s(self, values: Floats, share_of_peak: float) -> Span:
        """Return the time around a signal's maximum during which it stays above a share of that maximum."""
        return self.span_s(*run_around(values > share_of_peak * values.max(), int(values.argmax())))

    @property
    def whole_span_s(self) -> Span:
        """The span from the episode's start to its end."""
        return self.span_s(0, self.episode.rows)

    @property
    def tracks(self) -> dict[str, JointTrack]:
        """The state and the actions by stream name, or whichever of them the episode has."""
        if self.episode.rows < _FEWEST_ROWS:
            raise NotRunError("the episode has too few rows")
        if not self.joints.tracks:
            raise NotRunError("the episode has neither state nor actions")
        return self.joints.tracks

    @cached_property
    def nothing_moves(self) -> bool:
        """True if neither the state nor the actions show anything but sensor noise."""
        return not any(self._shows_motion(track) for track in self.tracks.values())

    def _shows_motion(self, track: JointTrack) -> bool:
        robot = self.episode.embodiment
        if track.is_moving and robot is not None and track.width == len(robot.joints):
            # An encoder that mostly repeats itself has no noise to compare its travel with.
            return bool(abs(robot.from_lerobot(track.travel)).max() >= _RESTING_TRAVEL_RAD)
        return track.is_moving

    @property
    def tracks_in_motion(self) -> dict[str, JointTrack]:
        """The state and action tracks, for a check that needs motion. Raises NotRunError if nothing moves."""
        if self.nothing_moves:
            raise NotRunError("nothing moves")
        return self.tracks

    @property
    def motion_stream(self) -> str:
        """The name of the stream that best shows how the robot moved: the state, or else the actions."""
        return next(iter(self.tracks))

    @property
    def motion(self) -> JointTrack:
        """The track of `motion_stream`."""
        return self.tracks[self.motion_stream]

    @property
    def pairing(self) -> ActionPairing:
        """How the actions relate to the state."""
        if len(self.tracks) < 2 or self.joints.pairing is None:
            raise NotRunError("it needs both state and actions")
        return self.joints.pairing

    def holds_positions(self, stream: str) -> bool:
        """True for the state, and for actions that are targets. Changes and velocities are free to jump."""
        return stream == STATE or self.joints.actions_are_targets

    @property
    def start_rows(self) -> int:
        """How many rows count as the episode's start."""
        return self.rows(_START_S, _FEWEST_START_ROWS)

    def start_ranges_per_s(self, track: JointTrack) -> Floats:
        """Return each dimension's velocity at the episode's start, in typical ranges a second."""
        return np.asarray(np.median(track.steps[: self.start_rows], axis=0) / track.typical_range * self.fps)

    @property
    def has_slow_rate(self) -> bool:
        """True if rows are so far apart that a quick but deliberate move can fall between two."""
        return self.fps < _SLOW_FPS

    def step_allowance(self, stream: str) -> int:
        """Return the factor by which limits on one row's step are widened: more than 1 for slow commands."""
        return _SLOW_COMMAND_ALLOWANCE if stream == ACTION and self.has_slow_rate else 1

    @cached_property
    def is_still(self) -> Mask:
        """True for the rows within a second or more during which nothing moves beyond sensor noise."""
        motion, rows = self.motion, self.rows(_STILL_WINDOW_S, 3) | 1
        travel = rolling_max(motion.despiked, rows) + rolling_max(-motion.despiked, rows)
        least, most = _LEAST_STILL_SHARE * motion.typical_range, _MOST_STILL_SHARE * motion.typical_range
        allowed = np.clip(_STILL_TIMES_NOISE * motion.noise, least, most)
        return rolling_max(np.all(travel <= allowed, axis=1).astype(float), rows) > 0

    @cached_property
    def videos(self) -> dict[str, VideoSummary]:
        """The summary of each colour camera's video, including those that do not decode."""
        cameras = {name: video for name, video in self.episode.cameras.items() if not video.is_depth}
        if not cameras:
            raise NotRunError("the episode has no colour camera")
        return {name: summarise(video) for name, video in cameras.items()}

    @property
    def has_summarised_videos(self) -> bool:
        """True if some check has asked for `videos`, so that asking again costs nothing."""
        return "videos" in vars(self)

    @property
    def readable_videos(self) -> dict[str, VideoSummary]:
        """The summaries of the colour cameras that have at least two frames."""
        if readable := {name: video for name, video in self.videos.items() if video.frames > 1}:
            return readable
        raise NotRunError("no video could be decoded")

    @cached_property
    def end_pictures(self) -> dict[str, tuple[Image, Image]]:
        """Each colour camera's pictures of the start and the end. They are then in `videos` too."""
        for name, video in self.readable_videos.items():
            if video.ends is None and not video.damage:
                with suppress(DamagedError):
                    self.videos[name] = replace(
                        video, ends=decode_ends(self.episode.cameras[name], video.frames)
                    )
        if pictures := {name: video.ends for name, video in self.videos.items() if video.ends}:
            return pictures
        raise NotRunError("no video could be decoded")

    @property
    def capture(self) -> Capture:
        """The recorder's log of capture times and rig events."""
        if self.episode.capture is None:
            raise NotRunError("only goodtake's own recordings keep capture times")
        return self.episode.capture

    @cached_property
    def efforts(self) -> dict[str, EffortTrace]:
        """Each record of how hard the robot pushed, by stream."""
        if self.episode.rows < _FEWEST_ROWS:
            raise NotRunError("the episode has too few rows")
        if traces := effort_traces(self.episode, self.joints):
            return traces
        raise NotRunError("it needs the arms' torques, efforts or a force sensor, and the episode has none")

    @property
    def _model(self) -> RobotModel:
        if (robot := self.joints.robot) is None:
            raise NotRunError("it needs the robot's model, and this robot is unknown")
        if robot.model is None:
            raise NotRunError(f"the robot was recognised as {robot.name}, but {robot.no_model_because}")
        return robot.model

    @property
    def embodiment(self) -> Embodiment:
        """The model of the episode's robot, whose joints may be in another order than the state's."""
        return self._model.embodiment

    @cached_property
    def positions_rad(self) -> dict[str, Floats]:
        """The positions of `embodiment`'s joints by stream, with the leader's if they were recorded.

        A rig caps its commands, so only the leader shows an operator who asks for too much. The state and
        the actions have 0 for the grippers, and the actions are left out unless they are all joints' targets.
        """
        model, capture = self._model, self.episode.capture
        joints = [self.motion.kept.index(at) for at in model.dimensions]
        dimensions = {self.motion_stream: joints}
        if self.joints.actions_are_targets:
            commands = dict(zip(self.pairing.state, self.pairing.action, strict=True))
            if all(joint in commands for joint in joints):
                dimensions[ACTION] = [commands[joint] for joint in joints]
        is_arm = [not joint.is_gripper for joint in model.embodiment.joints]
        positions: dict[str, Floats] = {}
        for stream, chosen in dimensions.items():
            positions[stream] = np.zeros((self.episode.rows, len(is_arm)))
            positions[stream][:, is_arm] = self.tracks[stream].values[:, chosen] / model.per_rad
        if capture is not None and len(capture.joints.tick_mono_ns):
            ticks = latest_samples(capture.joints.tick_mono_ns, capture.row_mono_ns)
            positions[LEADER] = np.nan_to_num(capture.joints.leader_rad[ticks].astype(float))
        return positions
