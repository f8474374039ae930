"""Reads a zarr replay buffer, in which each array holds all episodes and `episode_ends` separates them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.description import ATTRIBUTE, read_description
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.image_sequence import PictureLayout, is_picture, layout_of
from goodtake.datasets.formats.outcomes import SUCCESS_KEYS
from goodtake.datasets.formats.reader import DatasetReader, ReadOptions, assemble, measured_fps
from goodtake.datasets.formats.replay_buffer.store import ENDS, ZarrImageSequence, ZarrStore
from goodtake.datasets.formats.signatures import RECORDERS_BUFFER, VIDEO_SUFFIXES
from goodtake.datasets.formats.state_and_action import first_matches, joined
from goodtake.episodes.episode import ACTION, CAPTURE_TIME, STATE, Column, Episode
from goodtake.episodes.video import PickedFrames, Video, VideoClip, open_video
from goodtake.episodes.video_files import nearest_frames

_USUAL_FPS, _UMI_FPS = 10, 59.94
_MOST_PADDED_ROWS = 10
"""How many rows may lie past a video's end. Diffusion Policy's own loader repeats the last frame so often."""
_UMI_PARTS = ("eef_pos", "eef_rot_axis_angle", "gripper_width")
_WHOLE_STATE = ("state", "(obs/)?(state|agent_pos|qpos)", "obs")
# A real rig's actions are tool poses, so those come before its joints.
_STATE_PARTS = (
    r"(obs/)?(robot\d*_?)?(eef|ee|tcp)_?(pose?|quat|rot\w*)",
    r"(obs/)?(robot\d*_?)?joints?_?(pos\w*|angles?)?",
)
_GRIPPER = r"(obs/)?(robot\d*_?)?(grasp|gripper(_?(width|pos\w*|qpos|state))?)"
_LATEST_TIMESTAMP_S = 9e9
"""A larger value is not in seconds, and would overflow 64 bits as nanoseconds."""


def open_replay_buffer(path: Path, options: ReadOptions) -> DatasetReader:
    """Open a replay buffer, with the videos beside it if a real-robot recorder left any."""
    if path.absolute().name == RECORDERS_BUFFER and (path.absolute().parent / "videos").is_dir():
        path = path.absolute().parent
    folder = DatasetFolder(path)
    if not (path / RECORDERS_BUFFER).is_dir():
        return ZarrReader(path, ZarrStore(path, folder), None, folder, options)
    return ZarrReader(
        path, ZarrStore(folder.file(RECORDERS_BUFFER), folder), folder.file("videos"), folder, options
    )


class ZarrReader(DatasetReader):
    """Reads episodes from a replay buffer, joining tool poses or joints into one state where needed."""

    format = "zarr"

    def __init__(
        self, path: Path, store: ZarrStore, videos: Path | None, folder: DatasetFolder, options: ReadOptions
    ) -> None:
        super().__init__(path, options)
        self._store = store
        self._description = read_description(store.attribute(ATTRIBUTE), store.path)
        self._starts = self._read_starts()
        self.indices = range(len(self._starts) - 1)
        self._columns: list[str] = []
        self._pictures: dict[str, PictureLayout] = {}
        self._success_marks = self._read_success_marks()
        self._classify_arrays()
        is_umi = "robot0_eef_rot_axis_angle" in self._columns
        self._state_parts = _umi_parts(self._columns) if is_umi else _state_parts(self._columns)
        self._fps = self.choose_fps(
            self._description.fps if self._description else self._fps_of_rows(),
            _UMI_FPS if is_umi else _USUAL_FPS,
        )
        self._videos = self._find_videos(folder, videos) if videos else {}
        if not self._videos and not self._pictures:
            self.note_unread_videos()
        self._state_is_action = is_umi and "action" not in self._columns
        if not self._description:
            self.note_missing_task()
            if self._state_parts not in ([], ["state"]):
                also = f" and {ACTION}, as in UMI's own loader," if self._state_is_action else ""
                self.note("assumed", f"{STATE}{also} is made from {some_of(self._state_parts, 12)}.")

    def episode(self, index: int) -> Episode:
        rows = range(self._starts[index], self._starts[index + 1])
        where = f"{self._store.path} (episode {index})"
        if not rows:
            raise DamagedError(f"{where} has no rows.")
        stored = {name: Column(self._values(name, rows)) for name in self._columns}
        own = self._description
        columns, time_s = (own.columns_from(stored), None) if own else self._keyed(stored)
        cameras: dict[str, Video] = {
            name: ZarrImageSequence(layout, self._store, f"data/{name}", rows)
            for name, layout in self._pictures.items()
        }
        for name, (like, files) in self._videos.items():
            clip = replace(
                like, path=files.get(index) or like.path.parent.with_name(str(index)) / like.path.name
            )
            cameras[name] = (
                clip
                if own
                else self._matched(clip, np.arange(len(rows)) / self._fps if time_s is None else time_s)
            )
        if own:
            cameras = {
                name: cameras[stored_as] for stored_as, name in own.cameras.items() if stored_as in cameras
            }
        else:
            cameras = {name.replace("/", "_"): video for name, video in cameras.items()}
        robot_type = own.robot_type if own else None
        episode = assemble(
            where,
            index,
            self.default_task,
            self._fps,
            columns,
            cameras,
            time_s=time_s,
            robot_type=robot_type,
            metadata={key: marks[index] for key, marks in self._success_marks.items()},
        )
        return own.episodes[index].applied_to(episode) if own and index < len(own.episodes) else episode

    def _read_starts(self) -> list[int]:
        where = f"{self._store.path} ({ENDS})"
        if ENDS not in self._store.arrays:
            raise DamagedError(f"{self._store.path} has no {ENDS}, so it is no replay buffer.")
        with self._store.array(ENDS) as array:
            limits.require_at_most(limits.EPISODES, array.size, "episodes", where)
            if not array.size or self._store.lacks_chunks(ENDS, array, 0, array.shape[0]):
                raise DamagedError(f"{where} is empty, so the dataset has no episodes.")
            starts = np.concatenate([[0], array[:].ravel().astype(np.int64)])
        if (np.diff(starts) < 0).any():
            raise DamagedError(f"{where} does not rise, so it does not say where episodes end. Correct it.")
        limits.require_at_most(limits.EPISODE_ROWS, int(np.diff(starts).max()), "rows in an episode", where)
        return starts.tolist()  # type: ignore[no-any-return]

    def _read_success_marks(self) -> dict[str, NDArray[Any]]:
        """Return the arrays under `meta` that say of each episode whether it did its task."""
        marks = {}
        for key in (key for key in SUCCESS_KEYS if f"meta/{key}" in self._store.arrays):
            with suppress(DamagedError), self._store.array(f"meta/{key}") as array:
                if array.shape[:1] == (array.size,) == (len(self.indices),):
                    marks[key] = array[:]
        return marks

    def _classify_arrays(self) -> None:
        """Sort the buffer's arrays into columns and cameras, and note those that are neither."""
        total, longest = self._starts[-1], int(np.diff(self._starts).max())
        read = (ENDS, *(f"meta/{key}" for key in self._success_marks))
        left_out = [path for path in self._store.arrays if not path.startswith("data/") and path not in read]
        for path in (path for path in self._store.arrays if path.startswith("data/")):
            name, where = path.removeprefix("data/"), f"{self._store.path} ({path})"
            with self._store.array(path) as array:
                if not array.size or not array.shape or array.dtype.kind not in "biufUT":
                    left_out.append(path)
                    continue
                limits.require_at_most(limits.FRAMES, array.shape[0], "rows", where)
                if is_picture(name, array.shape[1:]):
                    limits.require_image_size(max(array.shape[1:]), 0, where)
                    self._pictures[name] = layout_of(array[0])
                else:
                    limits.require_column_size((longest, *array.shape[1:]), array.dtype.itemsize, where)
                    self._columns.append(name)
                    if self._store.lacks_chunks(path, array, 0, min(total, array.shape[0])):
                        self.note(
                            "columns", f"{path} lacks chunks, which zarr reads as {array.fill_value or 0}."
                        )
                if array.shape[0] != total:
                    self.note("totals", f"{path} has {array.shape[0]} rows, and the episodes have {total}.")
        if left_out:
            self.note(
                "not_carried", f"Left out, having no numbers or text for each row: {some_of(left_out)}."
            )

    def _values(self, name: str, rows: range) -> NDArray[Any]:
        path = f"data/{name}"
        with self._store.array(path) as array:
            # zarr 3 writes no chunk that is all zeros. That can be true of a flag, but not of the joints.
            is_vital = name == "action" or (name in self._state_parts and array.size > array.shape[0])
            if rows.stop > array.shape[0] or (
                is_vital and self._store.lacks_chunks(path, array, rows.start, rows.stop)
            ):
                raise DamagedError(
                    f"{self._store.path} ({path}) lacks some of the rows {rows.start} to {rows.stop}."
                )
            values: NDArray[Any] = array[rows.start : rows.stop]
        return np.array(values.tolist(), np.str_) if values.dtype.kind == "T" else values

    def _keyed(self, stored: Mapping[str, Column]) -> tuple[dict[str, Column], NDArray[np.float64] | None]:
        """Return the columns under LeRobot's keys, and the rows' times if the buffer has them."""
        columns = {name.replace("/", "."): column for name, column in stored.items()}
        if parts := {name: stored[name] for name in self._state_parts}:
            columns[STATE] = columns.pop("state") if list(parts) == ["state"] else joined(parts)
        if self._state_is_action:
            columns[ACTION] = columns[STATE]
        if (stamps_s := _seconds(stored.get("timestamp"))) is None:
            return columns, None
        del columns["timestamp"]
        # As a float it would come back from lerobot as float32, in steps of 128 s.
        columns[CAPTURE_TIME] = Column(np.rint(stamps_s * 1e9).astype(np.int64))
        return columns, stamps_s - stamps_s[0]

    def _fps_of_rows(self) -> float | None:
        for index in self.indices if "timestamp" in self._columns else ():
            with suppress(DamagedError):
                stamps_s = _seconds(
                    Column(self._values("timestamp", range(*self._starts[index : index + 2])))
                )
                if (
                    stamps_s is not None
                    and (fps := measured_fps(stamps_s))
                    and 1 <= fps <= limits.HIGHEST_FPS
                ):
                    return fps
        return None

    def _find_videos(
        self, folder: DatasetFolder, videos: Path
    ) -> dict[str, tuple[VideoClip, dict[int, Path]]]:
        """Return, for each camera, a clip of its size and its video file in each episode."""
        by_camera: dict[str, dict[int, Path]] = defaultdict(dict)
        strays = []
        for path in folder.find(videos.relative_to(folder.root), VIDEO_SUFFIXES):
            if (
                path.suffix.lower() == ".mp4"
                and path.parent.parent == videos
                and path.parent.name.isdecimal()
                and int(path.parent.name) in self.indices
            ):
                by_camera[f"camera_{path.stem}" if path.stem.isdecimal() else path.stem][
                    int(path.parent.name)
                ] = path
            else:
                strays.append(path)
        self.note_strays(strays)
        return {name: (self._first_clip(files), files) for name, files in by_camera.items()}

    def _first_clip(self, files: Mapping[int, Path]) -> VideoClip:
        for path in files.values():
            with suppress(DamagedError), open_video(path) as (_, stream):
                limits.require_image_size(stream.height, stream.width, path)
                return VideoClip(path, stream.width, stream.height, float(stream.average_rate or self._fps))
        return VideoClip(next(iter(files.values())), 0, 0, self._fps)

    def _matched(self, clip: VideoClip, time_s: NDArray[np.float64]) -> Video:
        """Match a video's frames to the rows by time.

        The cameras run on a clock of their own, often faster. Both clocks start with the episode.
        """
        with suppress(DamagedError):  # it is raised again when the clip is decoded
            frames_s = clip.frame_times_s()
            if len(frames_s) == len(time_s):
                return replace(clip, fps=self._fps)
            if (picks := nearest_frames(frames_s, time_s, (_MOST_PADDED_ROWS + 0.5) / self._fps)) is not None:
                return PickedFrames(clip, picks)
        return clip


def _umi_parts(names: list[str]) -> list[str]:
    robots = sorted({name.partition("_")[0] for name in names if re.match(r"robot\d+_", name)})
    return [name for robot in robots for part in _UMI_PARTS if (name := f"{robot}_{part}") in names]


def _state_parts(names: list[str]) -> list[str]:
    if whole := first_matches(_WHOLE_STATE, names):
        return whole[:1]
    parts = first_matches(_STATE_PARTS, names)
    return parts and parts + first_matches([_GRIPPER], names)


def _seconds(column: Column | None) -> NDArray[np.float64] | None:
    if column is None or column.values.dtype.kind != "f" or column.values.size != len(column.values):
        return None
    stamps_s = column.values.ravel().astype(np.float64)
    return stamps_s if (np.abs(stamps_s) < _LATEST_TIMESTAMP_S).all() else None
