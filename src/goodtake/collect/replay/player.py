"""Plays joint targets on a station row by row, as a policy would send them, and logs what the rig did."""

from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from goodtake.collect.observation import Observation, StaleObservationError
from goodtake.collect.replay.targets import ReplayTargets
from goodtake.collect.station import Station
from goodtake.episodes.capture import JointLog, Nanoseconds
from goodtake.episodes.joint_names import is_camera_on_arm
from goodtake.episodes.take_files import JOINT_SIGNALS, Records

_SETTLING_S = 0.5
"""How long the last target is kept, so that its ticks arrive and whatever was let go has landed."""
_PICTURE_DELAY_S = 0.07
"""About how long after a row its picture has arrived."""


@dataclass(frozen=True)
class LoggedRun:
    """A take or a replay: its joint log, and when each of the episode's rows was commanded."""

    joints: JointLog
    row_mono_ns: Nanoseconds


class TargetPlayer:
    """Sends one row for each call of `step`. No row is skipped, so a busy computer only slows a replay."""

    def __init__(
        self, station: Station, targets: ReplayTargets, clock: Callable[[], int], view_rows: Set[int]
    ) -> None:
        self.views: dict[int, Observation] = {}
        """What the wrist cameras saw at each of the `view_rows` that has been played."""
        self._station, self._targets, self._clock, self._view_rows = station, targets, clock, view_rows
        self._period_ns = round(1e9 / targets.rate_hz)
        self._row_mono_ns: list[int] = []
        self._batches: list[Records] = []
        self._steps = self._logged_mono_ns = 0
        self._due_mono_ns = clock()

    @property
    def rows_played(self) -> int:
        return len(self._row_mono_ns)

    @property
    def has_played_all(self) -> bool:
        return self.rows_played == len(self._targets.target_rad)

    @property
    def is_done(self) -> bool:
        """True once the last row has been kept for a moment."""
        return self._steps / self._targets.rate_hz >= self._targets.duration_s + _SETTLING_S

    def step(self) -> None:
        """Send the next row, or the last one again, and let its period pass."""
        now_mono_ns, row = self._clock(), min(self._steps, len(self._targets.target_rad) - 1)
        self._station.steer(self._targets.target_rad[row], self._period_ns / 1e9)
        if not self.has_played_all:
            self._row_mono_ns.append(now_mono_ns + self._period_ns)
        self._steps += 1
        self._keep_ticks()
        self._keep_view(self._steps - 2 - round(_PICTURE_DELAY_S * self._targets.rate_hz))
        # A little lateness is made up, so that it does not add up. More would make the arms hurry.
        self._due_mono_ns = max(self._due_mono_ns, now_mono_ns - self._period_ns // 4) + self._period_ns
        self._station.advance(max(self._due_mono_ns - self._clock(), 0) / 1e9)

    def logged_run(self) -> LoggedRun | None:
        """Return the control ticks and the times of the rows that they cover, or None if they cover none."""
        row_mono_ns = np.array(self._row_mono_ns, dtype=np.int64)
        if not len(row_mono_ns := row_mono_ns[row_mono_ns <= self._logged_mono_ns]):
            return None
        ticks = np.concatenate(self._batches)
        signals = {name: ticks[name] for name in ("tick_mono_ns", "measured_mono_ns", *JOINT_SIGNALS)}
        return LoggedRun(JointLog(**signals), row_mono_ns)

    def _keep_ticks(self) -> None:
        ticks = self._station.recent_ticks()
        if len(ticks := ticks[ticks["tick_mono_ns"] > self._logged_mono_ns]):
            self._batches.append(ticks)
            self._logged_mono_ns = int(ticks["tick_mono_ns"][-1])

    def _keep_view(self, row: int) -> None:
        if row in self._view_rows:
            with suppress(StaleObservationError):  # A replay needs no camera.
                seen = self._station.observe()
                images = {name: rgb for name, rgb in seen.images.items() if is_camera_on_arm(name)}
                self.views[row] = replace(seen, images=images)
