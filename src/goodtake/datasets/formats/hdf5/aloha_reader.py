"""Reads ALOHA's HDF5 format, as ACT and its many forks write it, with one file for each episode."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.description import ATTRIBUTE, DatasetDescription, read_description
from goodtake.datasets.formats.hdf5.files import (
    Hdf5Contents,
    arrays_in,
    open_hdf5,
    read_contents,
    success_marks,
    text_of,
)
from goodtake.datasets.formats.reader import DatasetReader, ReadOptions, assemble
from goodtake.datasets.formats.state_and_action import stand_ins, with_stand_ins
from goodtake.episodes.episode import ACTION, STATE, Column, Episode

KEYS = {
    "action": ACTION,
    "observations/qpos": STATE,
    "observations/qvel": "observation.velocity",
    "observations/effort": "observation.effort",
}
ACT_FPS = 50
"""The frame rate that ACT's training code assumes, since ALOHA's HDF5 files store none."""
_TASK_NAMES = ("task", "language_instruction", "instruction", "language_raw", "prompt", "task_description")
_RATE_NAMES = ("fps", "frame_rate", "frequency")
_MAX_TASK_BYTES = 2**20
"""A larger array under one of these names is no task text, and is not read."""


@dataclass(frozen=True)
class _EpisodeFile:
    contents: Hdf5Contents
    description: DatasetDescription | None
    task: str
    fps: Any
    simulated: bool
    success_marks: dict[str, Any]


class AlohaReader(DatasetReader):
    """Reads a folder of `episode_N.hdf5` files, or a single one."""

    format = "aloha-hdf5"

    def __init__(self, path: Path, files: Sequence[Path], options: ReadOptions) -> None:
        super().__init__(path, options)
        self._files = self._numbered(files)
        self.indices = sorted(self._files)
        first = self._first_readable()
        self._fps = self.choose_fps(first.description.fps if first.description else first.fps, ACT_FPS)
        if first.description:
            return
        if not first.contents.cameras:
            self.note_unread_videos()
        if not first.task:
            self.note_missing_task()
        understood = ("compress_len", *_TASK_NAMES, *first.success_marks)
        if others := [name for name in first.contents.others if name not in understood]:
            self.note("not_carried", f"Left out, having no value for each row: {some_of(others)}.")
        for key, parts in stand_ins(_keyed(first.contents.columns)).items():
            self.note(
                "assumed", f"There is no usual array for {key}, so it is made from {some_of(parts, 12)}."
            )

    def episode(self, index: int) -> Episode:
        path = self._files[index]
        file = self._read(path)
        columns, cameras, own = file.contents.columns, file.contents.cameras, file.description
        names = own.cameras if own else _camera_names(cameras)
        episode = assemble(
            path,
            index,
            file.task or self.default_task,
            own.fps if own else self._fps,
            own.columns_from(columns) if own else with_stand_ins(_keyed(columns)),
            {name: cameras[stored] for stored, name in names.items() if stored in cameras},
            robot_type=own.robot_type if own else None,
            simulated=file.simulated,
            metadata=file.success_marks,
        )
        return own.episodes[0].applied_to(episode) if own and own.episodes else episode

    def _numbered(self, files: Sequence[Path]) -> dict[int, Path]:
        """Index the files by the number in each name or, if the names do not number them, by their order."""
        numbers = {path: re.fullmatch(r"episode_?(\d{1,9})", path.stem, re.IGNORECASE) for path in files}
        named = {path: int(number[1]) for path, number in numbers.items() if number}
        if named:
            self.note_strays(path for path in files if path not in named)
        if named and len(set(named.values())) == len(named):
            return {number: path for path, number in named.items()}
        ordered = sorted(
            named or files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
        )
        if len(ordered) > 1:
            self.note(
                "assumed", "The files' names do not number the episodes, so they are numbered in order."
            )
        return dict(enumerate(ordered))

    def _first_readable(self) -> _EpisodeFile:
        errors = []
        for index in self.indices:
            try:
                return self._read(self._files[index])
            except DamagedError as error:
                errors.append(error)
        raise errors[0]

    def _read(self, path: Path) -> _EpisodeFile:
        with open_hdf5(path) as file:
            arrays = arrays_in(file)
            timed = [
                array for name, array in arrays.items() if array.shape and re.search("action|qpos", name)
            ]
            if not timed:
                raise DamagedError(
                    f"{path} has neither /action nor /observations/qpos, so it is no ALOHA episode."
                )
            rows = len(arrays["action"] if "action" in arrays and arrays["action"].shape else timed[0])
            contents = read_contents(
                path,
                {k: a for k, a in arrays.items() if k != "compress_len"},
                rows,
                self.options.swap_red_blue,
            )
            for name in ("action", "observations/qpos"):
                if name in contents.others:
                    raise DamagedError(
                        f"{path} was not written whole: /{name} does not have its {rows} rows."
                    )
            small = {
                name: array[()]
                for name, array in arrays.items()
                if name in _TASK_NAMES and array.nbytes < _MAX_TASK_BYTES
            }
            tasks = (text_of(file.attrs.get(name, small.get(name))) for name in _TASK_NAMES)
            description = read_description(file.attrs.get(ATTRIBUTE), path)
            if description and description.episodes and (own := description.episodes[0].unpadded_rows):
                contents = contents.cut_to(own)
            return _EpisodeFile(
                contents,
                description,
                next(filter(None, tasks), ""),
                next((file.attrs[name] for name in _RATE_NAMES if name in file.attrs), None),
                str(file.attrs.get("sim")) in ("True", "1"),
                success_marks(file),
            )


def _keyed(columns: Mapping[str, Column]) -> dict[str, Column]:
    keys = {
        name: KEYS.get(name) or re.sub("^observations?/", "observation.", name).replace("/", ".")
        for name in columns
    }
    return {keys[name]: column for name, column in columns.items() if name not in _TASK_NAMES}


def _camera_names(cameras: Mapping[str, Any]) -> dict[str, str]:
    names = {}
    for stored, video in cameras.items():
        name = (
            "_".join(p for p in stored.split("/") if not re.fullmatch(r"observations?|images?(_depth)?", p))
            or "image"
        )
        names[stored] = f"{name}_depth" if video.is_depth and "depth" not in name else name
    return (
        names
        if len(set(names.values())) == len(names)
        else {stored: stored.replace("/", "_") for stored in cameras}
    )
