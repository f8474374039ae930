"""Judges from the physics what happened in a simulated episode: success, drops, pauses and other faults.

It stands in for a reviewer and scores trials. No quality gate may look at it.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from goodtake.robots.kinematics import Floats
from goodtake.sim.settings import TASK_BOUNDS
from goodtake.sim.tasks import SimTask
from goodtake.sim.world import PhysicsWorld

LOOK_EVERY_S = 0.05

_MINOR_FAULTS = ("missed_grasp", "hesitation")
"""The faults of which a lead lets one pass, but not two. Any other fault spoils the take."""
_FALL_M = 0.025
_STILL_M = 0.01
_HESITATION_S, _LONG_PAUSE_S = 1.5, 3.2
_SHUT_RAD, _REOPENED_RAD = 0.06, 0.2
"""A gripper counts as shut below the first opening, and as open again only above the second."""
_EXTRA_FALL_INTO_GOAL_M = 0.015
"""An object that lands in its goal may fall this much further before it counts as dropped."""
_BOUNDS_TOLERANCE_M = 0.005
_FINGER_RADIUS_M = 0.1
"""Turns a gripper's angle into the travel of its fingertips."""


@dataclass(frozen=True)
class TakeTruth:
    """Whether a simulated take really succeeded, and which faults it really had."""

    good: bool
    """Whether a fair lead would accept it."""
    succeeded: bool
    faults: tuple[str, ...]
    """Any of unfinished, dropped, too_fast, out_of_bounds, long_pause, missed_grasp and hesitation."""


class GroundTruthObserver:
    """Watches the simulated world during a take, and counts its faults."""

    def __init__(
        self, task: SimTask, world: PhysicsWorld, trial: "GroundTruthObserver | None" = None
    ) -> None:
        """Start watching. After a take-over, what the `trial` achieved counts, and its faults do not."""
        self._task, self._world = task, world
        self._motion_rad: list[Floats] = []
        self._events: Counter[str] = Counter()
        self._last_held_z_m: dict[str, float] = {}
        self._handled_by: dict[str, set[int]] = {item: set() for item in task.items}
        self._handled_by.update(trial._handled_by if trial else {})
        self._shut = [True, True]

    def look(self, motion_rad: Floats) -> None:
        """Take one observation. Call it every LOOK_EVERY_S with the leaders' angles, or in a trial the
        followers'.
        """
        self._motion_rad.append(motion_rad)
        for arm, opening_rad in enumerate(self._world.robot.openings_rad(self._world.position_rad)):
            # Fingers can only meet when nothing is between them.
            if opening_rad < _SHUT_RAD and not self._shut[arm]:
                self._events["missed_grasp"] += 1
            self._shut[arm] = opening_rad < (_REOPENED_RAD if self._shut[arm] else _SHUT_RAD)
        for item in self._task.items:
            z_m = self._world.pose(item).position_m[2]
            if holders := self._world.holders(item):
                self._last_held_z_m[item] = z_m
                self._handled_by[item] |= holders
                continue
            allowed_m = _FALL_M + _EXTRA_FALL_INTO_GOAL_M * self._task.is_placed(self._world, item)
            if self._last_held_z_m.get(item, z_m) - z_m > allowed_m:
                self._events["dropped"] += 1
                del self._last_held_z_m[item]

    @property
    def succeeded(self) -> bool:
        return all(self._is_done(item) for item in self._task.items)

    def truth(self) -> TakeTruth:
        succeeded = self.succeeded
        counts = Counter({"unfinished": int(not succeeded)}) + self._events + self._faults_of_motion()
        slips = sum(counts[slip] for slip in _MINOR_FAULTS)
        return TakeTruth(slips <= 1 and counts.total() == slips, succeeded, tuple(counts))

    def _is_done(self, item: str) -> bool:
        hands_enough = len(self._handled_by[item]) == 2 or not self._task.needs_both_hands
        return hands_enough and self._task.is_placed(self._world, item) and not self._world.holders(item)

    def _faults_of_motion(self) -> Counter[str]:
        faults: Counter[str] = Counter()
        if len(self._motion_rad) < 2:
            return faults
        motion, robot = np.array(self._motion_rad), self._world.robot
        tools = robot.embodiment.tools_m(motion) + robot.origin_m
        speeds = np.abs(np.diff(motion, axis=0)) / LOOK_EVERY_S
        faults["too_fast"] = int((speeds > robot.embodiment.max_speed_rad_s).any())
        faults["out_of_bounds"] = int(TASK_BOUNDS.outside_m(tools).max() > _BOUNDS_TOLERANCE_M)
        # A hand is still while its fingertips stay put, and its gripper too, counted at their radius.
        hands = np.concatenate(
            [tools.reshape(len(tools), -1), _FINGER_RADIUS_M * robot.openings_rad(motion)], axis=1
        )
        since = 0
        for look in range(1, len(hands) + 1):
            if look == len(hands) or np.abs(hands[look] - hands[since]).max() > _STILL_M:
                still_s, since = (look - since) * LOOK_EVERY_S - self._task.lining_up_s, look
                if still_s >= _HESITATION_S:
                    faults["long_pause" if still_s >= _LONG_PAUSE_S else "hesitation"] += 1
        return faults
