"""Synthetic episodes of one arm that picks something up and puts it down, with mistakes at known times."""

import numpy as np

from goodtake.episodes.episode import ACTION, STATE, Column, Episode

FPS = 30.0
NAMES = ("shoulder.pos", "elbow.pos", "wrist.pos", "gripper.pos")
_OPEN, _SHUT, _OBJECT = 1.0, 0.0, 0.45
_HOME, _ABOVE, _AT, _MIDWAY, _GOAL = (
    (0, 0, 0),
    (0.5, 0.4, 0.2),
    (0.55, 0.6, 0.3),
    (0, 0.3, 0.5),
    (-0.5, 0.6, 0.6),
)
_REACH = [(1.5, _ABOVE, _OPEN, 0), (0.5, _AT, _OPEN, 0)]
_GRASP = [(0.3, _AT, _SHUT, _OBJECT), (0.2, _AT, _SHUT, _OBJECT), (0.5, _ABOVE, _SHUT, _OBJECT)]
_CARRY = [(1.5, _MIDWAY, _SHUT, _OBJECT), (1.5, _GOAL, _SHUT, _OBJECT), (0.2, _GOAL, _SHUT, _OBJECT)]
_LEAVE = [(0.3, _GOAL, _OPEN, 0), (0.3, _GOAL, _OPEN, 0), (2.4, _HOME, _OPEN, 0)]
_MISS = [(0.3, _AT, _SHUT, 0), (0.7, _ABOVE, _SHUT, 0), (0.3, _ABOVE, _OPEN, 0), (0.7, _AT, _OPEN, 0)]
_SLIP = [(0.1, _ABOVE, _SHUT, 0), (1.1, _MIDWAY, _SHUT, 0), (0.3, _MIDWAY, _OPEN, 0), (1.5, _AT, _OPEN, 0)]
_MOVES = {
    None: _REACH + _GRASP + _CARRY + _LEAVE,  # It closes at 2.0 s, and opens at 6.2 s.
    "missed grasp": _REACH + _MISS + _GRASP + _CARRY + _LEAVE,  # From 2.0 to 3.0 s.
    "drop": _REACH + _GRASP + _SLIP + _GRASP + _CARRY + _LEAVE,  # At 3.0 s.
    "long pause": [*_REACH, *_GRASP, (4.0, _ABOVE, _SHUT, _OBJECT), *_CARRY, *_LEAVE],  # From 3.0 to 7.0 s.
}
"""Each move is its seconds, the arm's goal, the gripper's, and the width of what is between the fingers."""


def pick_and_place(index=0, mistake=None, task="Put the cube in the bowl."):
    seconds, arm, gripper, width = zip((0, _HOME, _OPEN, 0), *_MOVES[mistake], strict=True)
    ends_s, chance = np.cumsum(seconds), np.random.default_rng(index)
    time_s = np.arange(round(ends_s[-1] * FPS)) / FPS
    move = np.interp(time_s, ends_s, np.arange(len(ends_s)))
    eased = np.floor(move) + (1 - np.cos(np.pi * (move % 1))) / 2
    goals = np.column_stack([np.array(arm) * chance.uniform(0.9, 1.1, 3), gripper])
    action = np.column_stack([np.interp(eased, np.arange(len(goals)), each) for each in goals.T])
    state = np.vstack([action[:2], action[:-2]])
    state[:, -1] = np.maximum(state[:, -1], np.array(width)[np.ceil(move).astype(int)])
    columns = {
        key: Column((values + chance.normal(0, 3e-4, values.shape)).astype(np.float32), NAMES)
        for key, values in ((STATE, state), (ACTION, action))
    }
    return Episode(index, task, FPS, time_s, columns)
