"""The small policy on the simulated tasks. It sees the joints and a tracker's object poses, no pictures.

One network drives both arms: the right arm sees the table in a mirror.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from goodtake.episodes.episode import ENVIRONMENT
from goodtake.robots.openarm import OPENARM_V2
from goodtake.sim.inverse_kinematics import MIRROR
from testbed.chunk_policy import Array, ChunkPolicy, chunked

WAYPOINTS = (3, 7, 12, 18, 25)
"""Rows ahead, at 30 a second."""
EXECUTED = 15
_NEAR_M = 0.03

type Demonstration = tuple[Array, Array, Array]
"""Joints and commands in LeRobot's units, and the objects' poses [rows, 3, 7]."""


def _own(joints_rad: Array, arm: int) -> Array:
    return joints_rad[..., 8:] * MIRROR if arm else joints_rad[..., :8]


def _features(joints_rad: Array, poses: Array, first_arm: int, arm: int, symmetry: int) -> Array:
    """`first_arm` is on the object's side. The other takes the block, if the task has one."""
    flip = np.array([1, -1 if arm else 1, 1])
    tools = OPENARM_V2.tools_m(joints_rad) * flip
    own_prop, other_prop = (0, 1) if arm == first_arm else (1, 0)
    tool, item, other, bowl = (
        tools[:, arm],
        *(poses[:, prop, :3] * flip for prop in (own_prop, other_prop, 2)),
    )
    w, x, y, z = poses[:, own_prop, 3:].T
    turn_rad = symmetry * flip[1] * np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    gaps = np.column_stack([item - tool, bowl - item, bowl - other])
    return np.column_stack(
        [
            *(_own(joints_rad, arm), tool, tools[:, 1 - arm], _own(joints_rad, 1 - arm)[:, 7], item),
            *(gaps, np.tanh(gaps / _NEAR_M), np.cos(turn_rad), np.sin(turn_rad)),
            np.full(len(tool), arm == first_arm),
        ]
    )


def _origin(joints_rad: Array) -> Array:
    """Arm joints are planned from where they are; the gripper from closed."""
    return joints_rad * np.array([1] * 7 + [0])


class ArmPolicy:
    def __init__(
        self,
        demonstrations: Sequence[Demonstration],
        *,
        steps: int,
        seed: int,
        symmetry: int = 4,
        weights: Sequence[Array] | None = None,
    ) -> None:
        """Train on the demonstrations. `weights` has one for each row of each of them.

        `symmetry` is how often in a full turn the object looks the same: 4 for a cube, and 2 for a baton.
        """
        self._symmetry = symmetry
        states, chunks = [], []
        for joints, commands, poses in demonstrations:
            joints_rad, commands_rad = OPENARM_V2.from_lerobot(joints), OPENARM_V2.from_lerobot(commands)
            for arm in (0, 1):
                states.append(_features(joints_rad, poses, int(poses[0, 0, 1] < 0), arm, symmetry))
                chunks.append(
                    chunked(_own(commands_rad, arm), WAYPOINTS) - _origin(_own(joints_rad, arm))[:, None]
                )
        both_arms = np.concatenate([np.tile(own, 2) for own in weights]) if weights else None
        self._policy = ChunkPolicy(
            np.concatenate(states), np.concatenate(chunks), steps=steps, seed=seed, weights=both_arms
        )
        self._rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        self._first_arm: int | None = None
        self._commanded_rad: Array | None = None

    def __call__(self, observation: Mapping[str, Any]) -> Array:
        joints_rad = OPENARM_V2.from_lerobot(observation["observation.state"])[None]
        poses = observation[ENVIRONMENT].reshape(1, 3, 7).astype(float)
        if self._first_arm is None:
            self._first_arm, self._commanded_rad = int(poses[0, 0, 1] < 0), joints_rad[0]
        states = np.concatenate(
            [_features(joints_rad, poses, self._first_arm, arm, self._symmetry) for arm in (0, 1)]
        )
        left, right = (
            chunk + _origin(_own(joints_rad, arm))
            for arm, chunk in enumerate(self._policy.chunks(states, self._rng))
        )
        waypoints = np.vstack([self._commanded_rad, np.hstack([left, right * MIRROR])])
        path = np.column_stack(
            [np.interp(np.arange(EXECUTED), (-1, *WAYPOINTS), joint) for joint in waypoints.T]
        )
        self._commanded_rad = path[-1]
        return OPENARM_V2.to_lerobot(path)
