"""The part of reading a LeRobot dataset that v2 and v3 share. Where files and metadata disagree,
files win.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.image_sequence import ArrayImageSequence, is_picture, layout_of
from goodtake.datasets.formats.lerobot import rows
from goodtake.datasets.formats.lerobot.cameras import CameraFiles, note_unread_pictures, short_names
from goodtake.datasets.formats.lerobot.info import BOOKKEEPING, INFO, MODALITY, STATS, LeRobotInfo
from goodtake.datasets.formats.parquet import read_rows, read_schema, to_numpy
from goodtake.datasets.formats.reader import (
    DatasetReader,
    ReadOptions,
    assemble,
    measured_fps,
    spans_of_text,
    stored_subtasks,
)
from goodtake.datasets.formats.state_and_action import stand_ins, with_stand_ins
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import ACTION, CAMERA_PREFIX, STATE, Column, Episode
from goodtake.episodes.video import Video, VideoClip

_USUAL_FPS = 30


@dataclass
class EpisodeEntry:
    """What the metadata says of one episode, and where its rows were found."""

    listed: dict[str, Any] = field(default_factory=dict)
    span: rows.RowSpan | None = None
    damage: str = ""


class LeRobotReader(DatasetReader):
    """Turns parquet rows and video files into episodes. A subclass finds them in its version's layout."""

    def __init__(self, folder: DatasetFolder, info: LeRobotInfo, options: ReadOptions) -> None:
        super().__init__(folder.root, options)
        self.folder, self.info = folder, info
        self.splits = info.splits()
        if folder.file(MODALITY).is_file():
            self.conventions.modality = self._optional_json(MODALITY)
        self._tasks, self._subtask_texts = self._read_texts("task"), self._read_texts("subtask")
        self._entries = self._find_rows()
        self.indices = sorted(self._entries)
        if not self.indices:
            raise DamagedError(f"{self.path} has no episodes: none is listed, and it holds no parquet rows.")
        self._compare_totals()
        self._cameras: dict[str, CameraFiles] = {}
        self.fps = self.choose_fps(info.content.get("fps") or self._fps_of_rows(), _USUAL_FPS)
        self._cameras = self._find_cameras(self._video_keys())
        self._describe_first_episode()

    @abstractmethod
    def _read_texts(self, kind: str) -> dict[int, str]:
        """Read the texts of the tasks or the subtasks, by their index."""

    @abstractmethod
    def _find_rows(self) -> dict[int, EpisodeEntry]: ...
    @abstractmethod
    def _find_cameras(self, keys: list[str]) -> dict[str, CameraFiles]: ...
    @abstractmethod
    def _clip(self, key: str, index: int) -> VideoClip: ...

    @cached_property
    def declared_stats(self) -> Mapping[str, Mapping[str, Any]]:
        stats = self._optional_json(STATS) if self.folder.file(STATS).is_file() else {}
        return {key: entry for key, entry in stats.items() if isinstance(entry, dict)}

    def _keys_with_stats(self) -> set[str]:
        return set(self.declared_stats)

    def episode(self, index: int) -> Episode:
        span, table, picture_keys = self._table(index)
        listed = self._entries[index].listed
        arrays = {key: values for key in table.column_names if (values := to_numpy(table[key])) is not None}
        for key in (STATE, ACTION):
            if key in table.column_names and key not in arrays:
                raise DamagedError(f"{span.path} has rows of {key} that are empty or of unequal lengths.")
        order = _numbers(arrays, "frame_index")
        if (
            order is not None
            and not picture_keys
            and (np.diff(order) < 0).any()
            and len(set(order)) == len(order)
        ):
            arrays = {key: values[np.argsort(order)] for key, values in arrays.items()}
        stamps_s = _numbers(arrays, "timestamp")
        time_s = (
            np.arange(len(table)) / self.fps if stamps_s is None else stamps_s - np.nan_to_num(stamps_s[0])
        )

        tasks = self._row_tasks(arrays, listed, len(table))
        subtasks = rows.language_subtasks(table, time_s, self.fps) or stored_subtasks(
            listed.get("subtasks") or rows.groot_subtasks(listed), len(table)
        )
        if self._subtask_texts and (numbers := _numbers(arrays, "subtask_index")) is not None:
            subtasks = subtasks or spans_of_text(rows.as_text(numbers, self._subtask_texts))
            del arrays["subtask_index"]
        videos: dict[str, Video] = {
            key: _from_first_row(self._clip(key, index), stamps_s) for key in self._cameras
        }
        videos |= {key: self._embedded(span, key) for key in picture_keys}
        columns = {}
        for key, values in arrays.items():
            if self._is_camera_array(key, values):
                videos[key] = ArrayImageSequence(layout_of(values[0]), values)
            elif key not in (*BOOKKEEPING, ROW_TASK, "__index_level_0__"):
                columns[key] = self._column(key, values)
        if (tasks != tasks[0]).any():
            columns[ROW_TASK] = Column(tasks)
        names = short_names(videos)
        robot_type = self.info.content.get("robot_type")
        episode = assemble(
            span.path,
            index,
            str(tasks[0]),
            self.fps,
            with_stand_ins(columns),
            {names[key]: video for key, video in videos.items()},
            time_s=time_s,
            robot_type=str(robot_type) if robot_type else None,
            subtasks=subtasks,
            simulated=listed.get("simulated") is True,
            metadata=listed,
        )
        wordings = rows.stored_wordings(table, listed)
        return replace(episode, paraphrases=tuple(text for text in wordings if text != episode.task))

    def _table(self, index: int) -> tuple[rows.RowSpan, pa.Table, list[str]]:
        """Return where an episode's rows are, their columns without embedded images, and the keys
        of those.
        """
        entry = self._entries[index]
        if (span := entry.span) is None:
            raise DamagedError(entry.damage)
        if span.stop == span.start:
            raise DamagedError(f"{span.path} has no rows.")
        schema = read_schema(span.path)
        declared = [key for key, feature in self.info.features.items() if feature.dtype == "image"]
        pictures = [
            column.name
            for column in schema
            if rows.holds_pictures(column.type)
            or (column.name in declared and not pa.types.is_nested(column.type))
        ]
        videos = [key for key in self._cameras if self.info.features[key].dtype == "video"]
        others = [key for key in schema.names if key not in pictures and key not in videos]
        return span, read_rows(span.path, others, span.start, span.stop), pictures

    def _video_keys(self) -> list[str]:
        """Return the features that may have video files: those declared so, and cameras that no row holds."""
        features = self.info.features
        keys = [
            key
            for key, feature in features.items()
            if feature.dtype == "video" or feature.could_be_camera or key.startswith(CAMERA_PREFIX)
        ]
        if all(features[key].dtype == "video" for key in keys):
            return keys
        table, in_rows = self._first_table()
        for key in set(keys) & set(table.column_names):
            if (values := to_numpy(table[key])) is not None and values.ndim > 2:
                in_rows.append(key)
        return [key for key in keys if features[key].dtype == "video" or key not in in_rows]

    def _is_camera_array(self, key: str, values: NDArray[Any]) -> bool:
        feature = self.info.features.get(key)
        declared = feature is not None and feature.dtype == "image"
        return is_picture(key, values.shape[1:]) and (declared or values.dtype == np.uint8 or "depth" in key)

    def _embedded(self, span: rows.RowSpan, key: str) -> Video:
        layout = layout_of(next(rows.embedded_pictures(self.folder, span, key)))
        unit = self.info.features[key].video.get("depth_unit") if key in self.info.features else None
        if layout.is_depth and unit in ("m", "mm"):
            layout = replace(layout, scale=1000.0 if unit == "m" else 1.0)
        return rows.ParquetImageSequence(layout, self.folder, span, key)

    def _column(self, key: str, values: NDArray[Any]) -> Column:
        # GR00T's annotations are numbers in the table of tasks, which a writer numbers afresh.
        is_annotation = key.startswith("annotation.human.") or (
            key.startswith("annotation.") and self.conventions.modality
        )
        is_number = values.dtype.kind in "iu" and values.size == len(values)
        if is_annotation and is_number and set(np.unique(values).tolist()) <= self._tasks.keys():
            return Column(rows.as_text(values, self._tasks))
        names = self.info.features[key].names if key in self.info.features else None
        return Column(values, names if names and values.ndim <= 2 and len(names) == values[0].size else None)

    def _row_tasks(
        self, arrays: Mapping[str, NDArray[Any]], listed: Mapping[str, Any], count: int
    ) -> NDArray[np.str_]:
        if (numbers := _numbers(arrays, "task_index")) is not None:
            texts = rows.as_text(numbers, self._tasks)
            if (np.char.strip(texts) != "").all():
                return texts
        if ROW_TASK in arrays and arrays[ROW_TASK].dtype.kind == "U":
            return arrays[ROW_TASK].reshape(count, -1)[:, 0]
        own = listed.get("tasks") or listed.get("task")
        own = own[0] if isinstance(own, list) else own
        if not isinstance(own, str):
            own = next(iter(self._tasks.values())) if len(self._tasks) == 1 and numbers is None else ""
        return np.full(count, own if own.strip() else self.options.task or "")

    def _parquet_files_anywhere(self) -> list[Path]:
        """Return the parquet files outside `meta`, for a dataset that has none under `data`."""
        return [
            path for path in self.folder.find(".", (".parquet",)) if self.path / "meta" not in path.parents
        ]

    def _unlisted_episodes(self, found: Iterable[int], listed: Collection[int]) -> list[int]:
        """Return the episodes that have rows and are to be read, although the list of episodes lacks them.

        One that is in neither the list nor the total is a leftover, of a deleted episode for instance.
        """
        total = self.info.count("total_episodes") or 0
        return [i for i in found if i not in listed and (not listed or (i < total and len(listed) < total))]

    def _optional_json(self, name: str) -> dict[str, Any]:
        try:
            return self.folder.json_object(name)
        except DamagedError as error:
            self.note("metadata", str(error))
            return {}

    def _compare_totals(self) -> None:
        lengths, wrong = {}, []
        for index, entry in self._entries.items():
            stated = entry.listed.get("length")
            stated = stated if isinstance(stated, int) else None
            found = entry.span.stop - entry.span.start if entry.span else None
            where = f"Episode {index} of {self.path}"
            limits.require_at_most(limits.EPISODE_ROWS, max(stated or 0, found or 0), "rows", where)
            lengths[index] = (stated or 0) if found is None else found
            if stated not in (None, lengths[index]):
                wrong.append(f"episode {index} has {found} rows, not {stated}")
        if wrong:
            self.note("lengths", f"The list of episodes has wrong lengths: {some_of(wrong)}.")
        for key, total in (("total_episodes", len(lengths)), ("total_frames", sum(lengths.values()))):
            if self.info.count(key) != total:
                self.note(
                    "totals", f"{INFO} gives {key} as {self.info.content.get(key)}, but there are {total}."
                )

    def _first_table(self) -> tuple[pa.Table, list[str]]:
        for index in self.indices:
            try:
                return self._table(index)[1:]
            except DamagedError:
                continue
        return pa.table({}), []

    def _fps_of_rows(self) -> float | None:
        table = self._first_table()[0]
        stamps_s = to_numpy(table["timestamp"]) if "timestamp" in table.column_names else None
        if stamps_s is None or self.options.fps or not (fps := measured_fps(stamps_s.ravel())):
            return None
        self.note("assumed", f"{INFO} gives no rate, so it is taken from the timestamps: {fps:g} Hz.")
        return fps

    def _describe_first_episode(self) -> None:
        """Note how the first readable episode's columns differ from the metadata. The others are assumed
        alike.
        """
        table, picture_keys = self._first_table()
        features = self.info.features
        arrays = {key: to_numpy(table[key]) for key in table.column_names}
        columns = {key: Column(values) for key, values in arrays.items() if values is not None}
        camera_keys = [*self._cameras, *picture_keys]
        camera_keys += [key for key, column in columns.items() if self._is_camera_array(key, column.values)]
        note_unread_pictures(self, [*camera_keys, *(each.folder_name for each in self._cameras.values())])
        for key, name in short_names(camera_keys).items():
            if key in self._cameras and features[key].dtype != "video":
                self.misdeclared_cameras.add(name)
            if key.startswith("observation.") and not key.startswith(CAMERA_PREFIX) and "/" not in key:
                self.conventions.camera_keys[name] = key
            elif not key.startswith(CAMERA_PREFIX):
                self.note(
                    "assumed", f"Camera {key} is read as {CAMERA_PREFIX}{name}, where a policy looks for it."
                )
        with_stats = self._keys_with_stats()
        for key in filter(features.__contains__, camera_keys):
            if not features[key].names:
                self.note("camera_metadata", f"Camera {key} has no names for its axes, which training needs.")
            if key not in with_stats and not self.conventions.modality:
                self.note("camera_metadata", f"Camera {key} has no statistics, which training needs.")
        if not table.num_columns:
            return
        stored = [*arrays, *picture_keys]
        absent = [
            key
            for key, feature in features.items()
            if key not in stored and key not in self._cameras and feature.dtype != "video"
        ]
        if lacking := [key for key in BOOKKEEPING if key not in stored]:
            self.note("columns", f"The rows lack {some_of(lacking)}, which is rebuilt from their order.")
        if absent := [key for key in absent if key not in BOOKKEEPING]:
            self.note("columns", f"Declared but in no row, and so dropped: {some_of(absent)}.", damage=True)
        if undeclared := [key for key in stored if key not in features and key not in BOOKKEEPING]:
            self.note("columns", f"In the rows but not declared in {INFO}: {some_of(undeclared)}.")
        for key, column in columns.items():
            if (
                key in features
                and key not in camera_keys
                and column.values[0].size != np.prod(features[key].shape or 1)
            ):
                shape = list(column.values.shape[1:]) or [1]
                self.note(
                    "columns", f"{key} is declared as {list(features[key].shape)}, but its rows are {shape}."
                )
        for key, parts in stand_ins(columns).items():
            self.note("assumed", f"There is no column {key}, so it is made from {some_of(parts, 12)}.")
        if odd := [key for key in arrays if key not in columns and rows.says_more_than_labels(table, key)]:
            self.note("not_carried", f"Left out, as neither numbers nor text of one shape: {some_of(odd)}.")


def _from_first_row(clip: VideoClip, stamps_s: NDArray[np.float64] | None) -> VideoClip:
    """Start a clip at its episode's first timestamp, as lerobot does.

    People cut idle rows from the start of an episode and leave its video whole.
    """
    if stamps_s is not None and stamps_s[0] > 0.5 / clip.fps:
        with suppress(DamagedError):  # it is raised again when the clip is decoded
            frames_s = clip.frame_times_s()
            if len(frames_s) > len(stamps_s) and stamps_s[0] < frames_s[-1]:
                return replace(clip, start_s=clip.start_s + float(stamps_s[0]))
    return clip


def _numbers(arrays: Mapping[str, NDArray[Any]], key: str) -> NDArray[np.float64] | None:
    """Return a bookkeeping column as floats, or None unless it has one number in each row."""
    values = arrays.get(key)
    if values is None or values.dtype.kind not in "iuf" or values.size != len(values):
        return None
    return values.ravel().astype(np.float64)
