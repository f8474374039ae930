"""The recorder: passes a rig's control ticks, frames and sensor samples to the recording in progress."""

import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

import numpy as np

from goodtake.base.errors import GoodtakeError, RefusedError
from goodtake.collect.incidents import IncidentWriter
from goodtake.collect.recorder.camera_feed import CameraFeed, TimedFrame
from goodtake.collect.recorder.frame_grid import FrameGrid
from goodtake.collect.recorder.sealing import OPEN, OpenFolder
from goodtake.collect.recorder.sensor_feed import SensorFeed
from goodtake.collect.recorder.take import OpenTake
from goodtake.collect.status import ArmsStatus, StopEvent
from goodtake.episodes import disk_space
from goodtake.episodes.manifest import EpisodeManifest, Provenance
from goodtake.episodes.sensor_rows import max_offset_ns
from goodtake.episodes.take_files import CameraLayout, Records, TakeLayout, tick_record, video_streams_of
from goodtake.rigs.cameras.interface import setup_of
from goodtake.rigs.interface import Rig, sensors_of
from goodtake.rigs.stepped import clock_of
from goodtake.robots.description import describe

_BATCHES_KEPT = 50
"""How many batches of recent ticks are kept, which is about a second."""
_TICKS_BEFORE_START = 2
"""How many ticks from before a take its first row may need."""
_SAMPLES_KEPT_S = 2.0
"""How much of each sensor's past is kept for a take's first rows. Making its files takes far less."""


class Recorder:
    """Holds a rig's camera and sensor feeds, starts takes, and logs incidents.

    `live` says that time passes by itself, so that writing is left to threads.
    """

    def __init__(self, rig: Rig, root: Path, *, live: bool) -> None:
        self.feeds = [CameraFeed(camera) for camera in rig.cameras()]
        self.sensor_feeds = [SensorFeed(sensor, clock_of(rig)) for sensor in sensors_of(rig)]
        self._cameras = tuple(
            CameraLayout.model_validate(feed.info, from_attributes=True) for feed in self.feeds
        )
        names = [stream.name for stream in video_streams_of(self._cameras, root)]
        names += [feed.info.name for feed in self.sensor_feeds]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise GoodtakeError(
                f"Two streams of the rig {rig.info.name} are called {twice}. Rename a camera or a sensor."
            )
        self.take: OpenTake | None = None
        self.incidents = IncidentWriter(rig.info, root, threaded=live)
        self._info, self._root, self._live = rig.info, root, live
        self._record = tick_record(len(rig.info.embodiment.joints), rig.info.leaders_have_torque)
        self._recent_batches: deque[tuple[bytes, int]] = deque(maxlen=_BATCHES_KEPT)
        self._frames_while_starting: list[tuple[str, TimedFrame]] | None = None
        self._recent_samples = {
            feed.info.name: deque[Records](maxlen=1 + round(_SAMPLES_KEPT_S * feed.info.rate_hz))
            for feed in self.sensor_feeds
        }
        self._lock = Lock()

    @property
    def all_feeds(self) -> list[CameraFeed | SensorFeed]:
        """The feeds of the cameras and of the sensors, which are opened, polled and closed alike."""
        return [*self.feeds, *self.sensor_feeds]

    def add_ticks(self, records: bytes) -> None:
        """Keep a batch of tick records, and pass it to the open take."""
        batch = records, int(np.frombuffer(records, self._record)["tick_mono_ns"][-1])
        with self._lock:
            self._recent_batches.append(batch)
            if (take := self.take) is not None:
                take.add_ticks(*batch)

    def poll(self, feed: CameraFeed | SensorFeed, timeout_s: float) -> bool:
        """Read one frame or sample, and pass it to the open take. Return whether one came."""
        if isinstance(feed, SensorFeed):
            return self._poll_sensor(feed, timeout_s)
        if (timed_frame := feed.poll(timeout_s)) is not None:
            with self._lock:
                if (take := self.take) is not None:
                    take.add_frame(feed.info.name, timed_frame)
                elif (frames := self._frames_while_starting) is not None:
                    frames.append((feed.info.name, timed_frame))
        return timed_frame is not None

    def _poll_sensor(self, feed: SensorFeed, timeout_s: float) -> bool:
        if (record := feed.poll(timeout_s)) is not None:
            with self._lock:
                self._recent_samples[feed.info.name].append(record)
                if (take := self.take) is not None:
                    take.add_sample(feed.info.name, record)
        return record is not None

    def note_arms(self, arms: ArmsStatus) -> None:
        """Tell the open take the arms' state, so that it can mark holds and faults."""
        if (take := self.take) is not None:
            take.note_arms(arms)

    def note_stop(self, stop: StopEvent, records: bytes | None, now_mono_ns: int) -> None:
        """Log a hold or fault as an incident. Without `records` of its own, it gets the recent ticks."""
        take = self.take.status(stop.mono_ns) if self.take else None
        episode_id = take.id if take and take.elapsed_s else None
        self.incidents.add(stop, records or self.recent_ticks().tobytes(), episode_id, now_mono_ns)

    def keep_up(self, now_mono_ns: int) -> None:
        """Let the open take do its periodic work. Call it many times a second."""
        if (take := self.take) is not None:
            take.keep_up(now_mono_ns)

    def fail(self, reason: str, now_mono_ns: int) -> None:
        """End the open take's recording for this reason."""
        if (take := self.take) is not None:
            take.fail(reason, now_mono_ns)

    def start(self, provenance: Provenance, clock: Callable[[], int]) -> str:
        """Open a take, and return its id. Raises RefusedError if a device is silent or the disk is
        too full.
        """
        if problems := [problem for feed in self.all_feeds if (problem := feed.status(clock()).problem)]:
            raise RefusedError(" ".join(problems))
        # Making a take's files can outlast several frames, and the first rows want them.
        self._frames_while_starting = []
        try:
            return self._start(provenance, clock, self._frames_while_starting)
        finally:
            self._frames_while_starting = None

    def _start(
        self, provenance: Provenance, clock: Callable[[], int], frames_meanwhile: list[tuple[str, TimedFrame]]
    ) -> str:
        try:
            disk_space.require_room(self._root / OPEN)
            folder = OpenFolder.create(self._root)
            try:
                disk_space.make_reserve(folder.path)
                before, now = self.latest_frames(), clock()
                grid = FrameGrid.fitted(
                    now, self._info.fps, [timed_frame.captured_mono_ns for timed_frame in before.values()]
                )
                draft = self._draft(folder.path.name, provenance, grid, time.time_ns() - now)
                take = OpenTake(folder, draft, before, live=self._live)
            except BaseException:
                folder.discard()
                raise
        except OSError as error:
            raise GoodtakeError(
                f"A take cannot be started in {self._root / OPEN}: {error.strerror or error}. "
                "Check the folder, its free space and its permissions."
            ) from error
        with self._lock:
            # The first row needs the tick before it, and perhaps a frame that has just gone by.
            for records, last_mono_ns in self._recent_batches:
                if last_mono_ns >= now - _TICKS_BEFORE_START * 1e9 / self._info.control_rate_hz:
                    take.add_ticks(records, last_mono_ns)
            for name, timed_frame in (*before.items(), *frames_meanwhile):
                take.add_frame(name, timed_frame)
            for feed in self.sensor_feeds:
                for record in self._recent_samples[feed.info.name]:
                    if record["captured_mono_ns"] >= now - max_offset_ns(feed.info.rate_hz):
                        take.add_sample(feed.info.name, record)
            self.take = take
        return draft.id

    def recent_ticks(self) -> Records:
        """Return the latest tick records, oldest first: about a second of them, and none before the first
        tick.
        """
        with self._lock:
            return np.frombuffer(b"".join(records for records, _ in self._recent_batches), self._record)

    def latest_frames(self) -> dict[str, TimedFrame]:
        return {
            feed.info.name: timed_frame for feed in self.feeds if (timed_frame := feed.latest) is not None
        }

    def _draft(
        self, take_id: str, provenance: Provenance, grid: FrameGrid, unix_minus_mono_ns: int
    ) -> EpisodeManifest:
        info = self._info
        layout = TakeLayout(
            embodiment=describe(info.embodiment),
            control_rate_hz=info.control_rate_hz,
            start_mono_ns=grid.start_mono_ns,
            unix_minus_mono_ns=unix_minus_mono_ns,
            cameras=tuple(
                camera.model_copy(update={"setup": setup_of(feed.device)})
                for camera, feed in zip(self._cameras, self.feeds, strict=True)
            ),
            sensors=tuple(feed.layout for feed in self.sensor_feeds),
            leader_torque=info.leaders_have_torque,
        )
        return EpisodeManifest(
            format_version=layout.format_version,
            id=take_id,
            provenance=provenance,
            started_at=datetime.fromtimestamp((grid.start_mono_ns + unix_minus_mono_ns) / 1e9, UTC),
            rig=info.name,
            simulated=info.marks_takes_simulated,
            robot_type=info.embodiment.lerobot_type,
            embodiment=info.embodiment.name,
            fps=info.fps,
            rows=0,
            calibration=None if info.calibration is None else dict(info.calibration),
            layout=layout.as_stored(),
        )
