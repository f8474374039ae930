"""The takes that the estimate is measured on."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.checks.sets import folder_named
from goodtake.base.errors import DamagedError
from goodtake.datasets.formats.registry import open_dataset
from goodtake.episodes.joint_signals import JointSignals
from goodtake.qa.classifier.motion import read_motion
from goodtake.sim.operator_profile import SmoothFailure
from testbed.outcomes import Stills, photographed_takes, with_rows

_TAKES, _FAIL_EVERY = 100, 5
_OTHER_SCENES = {"background": ["marble", "steel", "cork"], "lighting": ["normal", "dim", "cool"]}
_OTHER_OBJECTS = {
    "l1": ["pink brick", "teal can", "purple cube"],
    "l2": ["teal baton", "purple baton", "white baton"],
    "l3": ["teal peg", "pink peg", "black peg"],
}
_BEFORE_GRASP_S, _WITHOUT_GRASP_SHARE = 0.5, 0.25
"""A real episode is cut this long before its grasp, or after this share of its path if no gripper moves."""
_INSIDE_ROWS, _BACK_AT_S = 2, 0.4
"""An episode that turns back ends with the picture of this time, so that its two pictures are not one."""


@dataclass(frozen=True)
class SimulatedSet:
    task: str
    seed: int
    is_held_out: bool


@dataclass(frozen=True)
class RealSet:
    folder: str
    indices: slice
    is_held_out: bool


SIMULATED = {
    **{f"sim-{task}": SimulatedSet(task, 1, False) for task in _OTHER_OBJECTS},
    **{f"sim-{task}-other": SimulatedSet(task, 23, True) for task in _OTHER_OBJECTS},
}
REAL = {
    "g1": RealSet("g1-100", slice(0, 50), False),
    "cr5": RealSet("cr5-81", slice(0, 40), False),
    "g1-later": RealSet("g1-100", slice(50, 100), True),
    "cr5-later": RealSet("cr5-81", slice(40, 81), True),
    "open50": RealSet("open50", slice(0, 50), True),
    "cloth": RealSet("cloth", slice(1, 25), True),
}


@lru_cache(maxsize=1)
def load(name):
    """A simulated set as (episode, succeeded, way of failing), or a real one as {variant: episode}."""
    return _simulated(SIMULATED[name]) if name in SIMULATED else _real(REAL[name])


def _simulated(source):
    """One take in five fails smoothly. The others have skills from 0.5 to 1, so a few fail by themselves."""
    chance, ways = np.random.default_rng([source.seed, int(source.task[1])]), list(SmoothFailure)
    plans = [
        (chance.uniform(0.5, 1), None if at % _FAIL_EVERY else ways[at // _FAIL_EVERY % len(ways)])
        for at in range(_TAKES)
    ]
    grid = {"object": _OTHER_OBJECTS[source.task], "distractors": ["none", "few"], **_OTHER_SCENES}
    with tempfile.TemporaryDirectory() as root:
        takes = photographed_takes(
            Path(root),
            source.task,
            plans,
            seed=10 * source.seed + int(source.task[1]),
            grid=grid if source.is_held_out else None,
        )
        return [
            (episode, truth.succeeded, str(failure or "clumsy"))
            for (episode, truth), (_, failure) in zip(takes, plans, strict=True)
        ]


def _real(source):
    if (folder := folder_named(source.folder)) is None:
        return []
    dataset, takes = open_dataset(folder), []
    for index in list(dataset.indices)[source.indices]:
        with suppress(DamagedError, StopIteration):
            takes.append(_variants(dataset.episode(index)))
    return takes


def _variants(episode):
    """An untouched episode, and the failures that a script makes of it."""
    cut, back = _row_before_grasp(episode), round(_BACK_AT_S * episode.fps)
    last = episode.rows - 1 - _INSIDE_ROWS
    pictures = {
        name: {row: _picture(video, row) for row in (_INSIDE_ROWS, back, cut, last)}
        for name, video in episode.cameras.items()
    }

    def made(rows, shown):
        videos = {name: Stills(own[_INSIDE_ROWS], own[shown], len(rows)) for name, own in pictures.items()}
        return with_rows(episode, rows, videos)

    whole = np.arange(episode.rows)
    return {
        "untouched": made(whole, last),
        "cut": made(whole[: cut + 1], cut),
        "turned back": made(np.concatenate([whole[:cut], whole[cut : back - 1 : -1]]), back),
        "pictures cut": made(whole, cut),
    }


def _picture(video, row):
    picture = next(video.images(row, row + 1))
    return cv2.resize(
        picture, None, fx=(scale := min(1, 320 / video.width)), fy=scale, interpolation=cv2.INTER_AREA
    )


def _row_before_grasp(episode):
    """The grasp is the first time, once the arm is on its way, that a gripper makes half of its stroke."""
    motion = read_motion(JointSignals(episode), episode.fps)
    arm = np.delete(motion.path, motion.gripper_joints, axis=1)
    way = np.cumsum(np.linalg.norm(np.diff(arm, axis=0), axis=1))
    begun, sample = np.searchsorted(way, np.array([0.1, _WITHOUT_GRASP_SHARE]) * way[-1])
    if motion.gripper_joints:
        fingers = motion.position[begun:, motion.gripper_joints]
        moved = np.linalg.norm(fingers - fingers[0], axis=1)
        if moved.max() > 0:
            sample = begun + np.argmax(moved > moved.max() / 2) - _BEFORE_GRASP_S * motion.rate_hz
    return int(np.clip(sample / motion.rate_hz * episode.fps, episode.fps, episode.rows - 1))
