"""Reads robomimic's HDF5 format, which Isaac Lab, LIBERO, MimicGen and RoboCasa use too, with all
episodes in one file.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.hdf5.files import (
    Hdf5Contents,
    arrays_in,
    member,
    open_hdf5,
    read_contents,
    success_marks,
    text_of,
)
from goodtake.datasets.formats.reader import DatasetReader, ReadOptions, assemble
from goodtake.datasets.formats.state_and_action import first_matches, joined
from goodtake.episodes.episode import ACTION, STATE, Column, Episode

_USUAL_FPS = 20
_KEYS = {"actions": ACTION, "rewards": "next.reward", "dones": "next.done"}
_ROBOSUITE = 1
# The first that matches gives the state: robomimic's usual inputs, LIBERO's, then whatever there is.
_STATE_PARTS = (
    r"obs/robot\d+_(eef_pos|eef_quat|gripper_qpos)",
    r"obs/(ee_states|gripper_states)",
    r"obs/.*(joint|qpos|eef|gripper).*",
    r"obs/.*",
    r"states",
)


def is_robomimic(path: Path) -> bool:
    """True if an HDF5 file has robomimic's `data/demo_N` groups."""
    try:
        with open_hdf5(path) as file:
            data = member(file, "data")
            return isinstance(data, h5py.Group) and any(name.startswith("demo_") for name in data)
    except DamagedError:
        return False


class RobomimicReader(DatasetReader):
    """Reads each `demo_N` group as an episode, joining the observations into one state."""

    format = "robomimic"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with open_hdf5(path) as file:
            data = member(file, "data")
            limits.require_at_most(limits.EPISODES, len(data), "episodes", path)
            self._demos = {int(name[5:]): name for name in data if re.fullmatch(r"demo_\d{1,9}", name)}
            environment = _json_attribute(data, "env_args")
            self._task = text_of(_json_attribute(data, "problem_info").get("language_instruction"))
            has_masks = "mask" in file
        self.indices = sorted(self._demos)
        settings = environment.get("env_kwargs")
        settings = settings if isinstance(settings, dict) else {}
        self._fps = self.choose_fps(settings.get("control_freq"), _USUAL_FPS)
        self._simulated = _ROBOSUITE in (environment.get("env_type"), environment.get("type"))
        robots = settings.get("robots")
        self._robot = "+".join(map(str, robots)) if isinstance(robots, list) else text_of(robots) or None
        self._environment = text_of(environment.get("env_name"))
        if has_masks:
            self.note("not_carried", "The lists under /mask are left out: every demonstration is read.")
        self._describe_first_episode()

    @property
    def default_task(self) -> str:
        return self.options.task or self._environment or super().default_task

    def episode(self, index: int) -> Episode:
        contents, task, marks = self._read(index)
        columns = {
            _KEYS.get(name, name.replace("/", ".")): column for name, column in contents.columns.items()
        }
        if parts := _state_parts(contents.columns):
            columns[STATE] = joined({name.removeprefix("obs/"): contents.columns[name] for name in parts})
        cameras = {
            name.removeprefix("obs/").replace("/", "_"): video for name, video in contents.cameras.items()
        }
        where = f"{self.path} ({self._demos[index]})"
        task = task or self.default_task
        return assemble(
            where,
            index,
            task,
            self._fps,
            columns,
            cameras,
            robot_type=self._robot,
            simulated=self._simulated,
            metadata=marks,
        )

    def _read(self, index: int) -> tuple[Hdf5Contents, str, dict[str, Any]]:
        """Return a demonstration's arrays, its task and its marks of success."""
        with open_hdf5(self.path) as file:
            demo = member(file["data"], self._demos[index])
            arrays = arrays_in(demo) if isinstance(demo, h5py.Group) else {}
            if "actions" not in arrays or not arrays["actions"].shape:
                raise DamagedError(f"{self.path} ({self._demos[index]}) has no actions.")
            wanted = {name: array for name, array in arrays.items() if not name.startswith("next_obs/")}
            contents = read_contents(self.path, wanted, len(arrays["actions"]), self.options.swap_red_blue)
            if short := [name for name in contents.others if name == "actions" or name.startswith("obs/")]:
                raise DamagedError(
                    f"{self.path} ({self._demos[index]}) does not have all its rows in {some_of(short)}."
                )
            contents.others.extend(["next_obs"] * (len(wanted) < len(arrays)))
            task = text_of(_json_attribute(demo, "ep_meta").get("lang")) or self._task
            return contents, task, success_marks(demo)

    def _describe_first_episode(self) -> None:
        for index in self.indices:
            try:
                contents, task, marks = self._read(index)
            except DamagedError:
                continue
            if not task:
                self.note_missing_task()
            if parts := _state_parts(contents.columns):
                self.note("assumed", f"{STATE} is made from {some_of(parts, 12)}.")
            if others := [name for name in contents.others if name not in marks]:
                self.note("not_carried", f"Left out: {some_of(others)}.")
            return


def _state_parts(columns: Mapping[str, Column]) -> list[str]:
    vectors = [
        name
        for name, column in columns.items()
        if column.values.ndim <= 2 and column.values.dtype.kind != "U"
    ]
    return first_matches(_STATE_PARTS, vectors)


def _json_attribute(group: h5py.Group, name: str) -> dict[str, Any]:
    try:
        content = json.loads(text_of(group.attrs.get(name)))
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}
