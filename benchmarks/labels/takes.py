"""Simulated takes with the time of each true mistake, which the simulator itself only counts."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from goodtake.episodes.sealed import open_episode
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim import ground_truth
from goodtake.sim.ground_truth import LOOK_EVERY_S, GroundTruthObserver
from testbed.sim_takes import sim_takes

SKILLS = (1.0, 0.8, 0.6, 0.4, 0.2)


@dataclass(frozen=True)
class TimedTake:
    folder: str
    skill: float
    succeeded: bool
    events: list
    """Each true mistake as [kind, start_s, end_s]."""

    @property
    def episode(self):
        return replace(open_episode(Path(self.folder)), capture=None)


def timed_takes(cache, task, seed, count, skills=SKILLS):
    """Record takes of these skills in turn, or return those that the cache holds."""
    folder = cache / f"{task}-{seed}-{count}"
    if not (listing := folder / "takes.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        observers = []

        class TimingObserver(GroundTruthObserver):
            def __init__(self, *arguments):
                super().__init__(*arguments)
                self.events = []
                observers.append(self)

            def look(self, motion_rad):
                before, now_s = self._events.copy(), len(self._motion_rad) * LOOK_EVERY_S
                super().look(motion_rad)
                self.events += [[kind, now_s, now_s] for kind in self._events - before]

        with patch("goodtake.sim.table_rig.GroundTruthObserver", TimingObserver):
            takes = sim_takes(folder, np.resize(skills, count).tolist(), task=task, seed=seed)
        rows = [
            [str(take.folder), take.skill, take.truth.succeeded, [*seen.events, *_pauses(seen)]]
            for take, seen in zip(takes, observers, strict=True)
        ]
        listing.write_text(json.dumps(rows))
    return [TimedTake(*row) for row in json.loads(listing.read_text())]


def _pauses(observer):
    """Yield the spans that `GroundTruthObserver` counts as hesitations and long pauses."""
    motion = np.array(observer._motion_rad)
    fingers = ground_truth._FINGER_RADIUS_M * observer._world.robot.openings_rad(motion)
    hands, since = np.hstack([OPENARM_V2.tools_m(motion).reshape(len(motion), -1), fingers]), 0
    for look in range(1, len(hands) + 1):
        if look == len(hands) or np.abs(hands[look] - hands[since]).max() > ground_truth._STILL_M:
            still_s = (look - since) * LOOK_EVERY_S - observer._task.lining_up_s
            if still_s >= ground_truth._HESITATION_S:
                kind = "long_pause" if still_s >= ground_truth._LONG_PAUSE_S else "hesitation"
                yield [kind, since * LOOK_EVERY_S, look * LOOK_EVERY_S]
            since = look
