"""A hand-written policy for the L1 task that can be misled in each way: it finds the red cube in the head
camera's picture, checks there that it has lifted it, and corrects its arms by their readings."""

from math import radians, tan

import numpy as np

from goodtake.robots.inverse_kinematics import Pose
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.inverse_kinematics import pointing
from goodtake.sim.operator_hand import OperatorHand
from goodtake.sim.settings import FPS, TABLE_Z_M, SimSettings

_LAG_STEPS = 4
"""Policy steps from an action until the observed joint state shows it.

The arms take two steps to follow, and the state is two steps old because it is aligned to the picture.
"""
_GAIN = 0.1 * np.array([not joint.is_gripper for joint in OPENARM_V2.joints])
_CHECK_S = 2.7


def find_cube(picture):
    """Where the red pixels lie on the table, for a camera that is where it should be."""
    red, green, blue = picture.astype(float).transpose(2, 0, 1)
    rows, columns = np.nonzero((red > 130) & (red > 2.7 * green) & (red > 2.7 * blue))
    if len(rows) < 6:
        return None
    height, width = red.shape
    eye = np.array(SimSettings.head_position_m)
    forward = SimSettings.head_looks_at_m - eye
    forward /= np.linalg.norm(forward)
    right = np.array([0.0, -1.0, 0.0])
    ray = (
        forward * height / 2 / tan(radians(28))
        + right * (columns.mean() - (width - 1) / 2)
        + np.cross(forward, right) * (rows.mean() - (height - 1) / 2)
    )
    return (eye + ray * (TABLE_Z_M + 0.036 - eye[2]) / ray[2])[:2]


def _fetch(hand, spot, wait_s):
    """Plan all of one hand's strokes."""
    grasp = Pose(np.array([*spot, TABLE_Z_M + 0.027]), pointing(0.0))
    above = grasp.shifted((0, 0, 0.075))
    release = Pose(np.array([0.325, hand.side * 0.03, TABLE_Z_M + 0.075]), pointing(-hand.side * 0.75))
    hand.grip(0.5, 0.4)
    hand.move(above, 0.8)
    hand.move(grasp, 0.5, 0.75)
    hand.grip(0.0, 0.25, 1.35)
    hand.move(above, 0.45, 1.7)
    hand.move(release, 0.8, 2.0 + wait_s)
    hand.grip(0.42, 0.2, 2.85 + wait_s)
    hand.move(above.shifted((0, 0, 0.03)), 0.7, 3.1 + wait_s)


class Picker:
    def __init__(self):
        self.reset()

    def reset(self):
        self._hands, self._planned, self._correction, self._cube = (
            [OperatorHand(0), OperatorHand(1)],
            [],
            0.0,
            None,
        )
        self._given_up = False

    def __call__(self, observation):
        picture, now_s = observation["observation.images.head"], len(self._planned) / FPS
        if not self._planned:
            self._cube = find_cube(picture)
            if self._cube is not None:
                near, far = self._hands[:: 1 if self._cube[1] > 0 else -1]
                _fetch(near, self._cube, 0.0)
                _fetch(far, (0.28, far.side * 0.19), 0.9)
        elif len(self._planned) == round(_CHECK_S * FPS) and self._cube is not None:
            seen = find_cube(picture)
            self._given_up = seen is not None and np.linalg.norm(seen - self._cube) < 0.04
        if self._given_up:
            self._planned.append(self._planned[-1])
        else:
            self._planned.append(np.concatenate([hand.advance_to(now_s) for hand in self._hands]))
        due = self._planned[max(len(self._planned) - 1 - _LAG_STEPS, 0)]
        error = due - OPENARM_V2.from_lerobot(observation["observation.state"])
        self._correction = np.clip(self._correction + _GAIN * error, -0.3, 0.3)
        return OPENARM_V2.to_lerobot(self._planned[-1] + self._correction)
