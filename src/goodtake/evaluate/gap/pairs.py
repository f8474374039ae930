"""Sets up a real trial's simulated twin, and compares the two by their joints, commands and images alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from goodtake.catalog.trials import Trial
from goodtake.episodes.episode import Episode
from goodtake.evaluate.gap import joints
from goodtake.evaluate.gap.features import ImageFeatureSet
from goodtake.evaluate.gap.pictures import ViewChange, sample_video, view_change
from goodtake.evaluate.gap.replay import RecordedMotion, motion_of, replay
from goodtake.rigs.cell import Cell
from goodtake.robots.kinematics import Floats
from goodtake.sim.cameras import NAMES
from goodtake.sim.rig import SimRig
from goodtake.sim.scene import lay_out
from goodtake.sim.settings import SimSettings
from goodtake.sim.tasks import TASKS


def simulated_cameras(episode: Episode) -> dict[str, tuple[int, int]]:
    """Return the sizes of those of an episode's cameras that the simulator has too."""
    return {name: (video.width, video.height) for name in NAMES if (video := episode.cameras.get(name))}


class MatchedSimRig(SimRig):
    """A simulated rig that has a real rig's cameras, and starts each trial with the arms where the real ones
    were.
    """

    def __init__(
        self, task: str, like: Episode, poses_rad: Mapping[int, Floats], settings: SimSettings
    ) -> None:
        super().__init__(task, cameras=simulated_cameras(like), settings=settings)
        self._poses_rad, self._start = poses_rad, 0

    def set_scene(self, cell: Cell, seed: int, drawn: Mapping[str, Any] | None = None) -> None:
        self._start = seed
        super().set_scene(cell, seed, drawn)

    def reset_arms(self, position_rad: Floats | None = None) -> None:
        super().reset_arms(self._poses_rad.get(self._start, position_rad))


@dataclass(frozen=True)
class TrialPair:
    """A real trial, its simulated twin, and every measured difference between them."""

    real: Trial
    twin: Trial
    motions: tuple[RecordedMotion, RecordedMotion]
    divergence: joints.Divergence
    response: joints.SensorResponse
    replay_succeeded: bool
    slip_s: float | None
    views: dict[str, ViewChange]
    picture_lag_s: float | None
    """How much later the rig's images are than the twin's. None unless both can be timed."""

    @property
    def slipped(self) -> bool:
        """True if an object was lost from a grip that was well aimed. A badly aimed one slips in simulation
        too.
        """
        parted_s = self.divergence.commands_diverge_s
        return self.slip_s is not None and (
            self.replay_succeeded or parted_s is None or parted_s > self.slip_s
        )


def compare_pair(
    trials: tuple[Trial, Trial],
    episodes: tuple[Episode, Episode],
    task: str,
    cell: Cell,
    settings: SimSettings,
    image_features: ImageFeatureSet,
) -> TrialPair:
    """Measure the differences between a real trial and its twin, given in that order.

    `settings` are the twin's. The images of both are added to `image_features`.
    """
    real, twin = (motion_of(episode, "Its recording") for episode in episodes)
    replayed = replay(real, settings, lay_out(TASKS[task].layout, cell, trials[1].start), TASKS[task])
    views, lags_s = {}, []
    for camera in (name for name in simulated_cameras(episodes[0]) if name in episodes[1].cameras):
        seen, drawn = (sample_video(episode, camera) for episode in episodes)
        image_features.add(camera, seen.samples, simulated=False)
        image_features.add(camera, drawn.samples, simulated=True)
        views[camera] = view_change(seen.samples[0], drawn.samples[0])
        # A wrist camera sees one arm move and misses the other, so only a fixed one can be timed.
        if camera == "head":
            lags_s = [
                joints.picture_lag_s(motion, video.frame_change, episode.fps)
                for motion, video, episode in zip((real, twin), (seen, drawn), episodes, strict=True)
            ]
    timed = [lag_s for lag_s in lags_s if lag_s is not None]
    return TrialPair(
        *trials,
        (real, twin),
        joints.divergence(real, twin),
        joints.response(real, replayed.position_rad),
        replayed.succeeded,
        joints.slip_s(real, replayed.position_rad),
        views,
        float(-np.diff(timed)[0]) if len(timed) == 2 else None,
    )
