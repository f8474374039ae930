"""Writes a replay buffer in zarr's format 2, the version that Diffusion Policy and UMI pin.

With video to copy, the folder is as their real-robot recorder leaves it: `replay_buffer.zarr` and `videos`.
Otherwise the folder is itself the buffer, with any pictures as arrays, as in Push-T.
"""

import math
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr

from goodtake.datasets.formats.description import (
    ATTRIBUTE,
    NOTE,
    ColumnDescription,
    DatasetDescription,
    EpisodeDescription,
)
from goodtake.datasets.formats.prepared_video import VideoRequest
from goodtake.datasets.formats.replay_buffer.store import PICTURE_BATCH_BYTES
from goodtake.datasets.formats.signatures import RECORDERS_BUFFER
from goodtake.datasets.formats.spool import ColumnSpool
from goodtake.datasets.formats.writer import DatasetWriter, WriteOptions, safe_names
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import STATE, Episode
from goodtake.episodes.packets import write_run
from goodtake.episodes.video import Video
from goodtake.episodes.video_files import encoded_source, exactly, one_picture_a_row

_CHUNK_BYTES = 2**19


class ZarrWriter(DatasetWriter):
    """Writes all episodes into one replay buffer, with cameras as video files or as arrays."""

    def __init__(self, folder: Path, options: WriteOptions) -> None:
        super().__init__(folder, options)
        self._spool = ColumnSpool(self.scratch)
        self._open.callback(self._spool.close)
        self._store = self.scratch / "buffer"
        self._described: list[EpisodeDescription] = []
        self._ends: list[int] = []
        self._video_cameras: list[str] = []
        self._picture_arrays: dict[str, Any] = {}

    def _write(self, episode: Episode) -> None:
        if not self.episodes:
            self._create_arrays(episode)
        with ExitStack() as files:
            runs = [self.packets_of(episode, name, files)[0] for name in self._video_cameras]
            for name, array in self._picture_arrays.items():
                video = one_picture_a_row(episode.cameras[name], episode.time_s)
                self.note_on_video(name, video is not episode.cameras[name])
                self._append_pictures(array, video, episode.rows)
            for number, run in enumerate(runs):
                write_run(run, self.folder / f"videos/{self.episodes}/{number}.mp4", episode.fps)
        self._spool.add({key: column for key, column in episode.columns.items() if key != ROW_TASK})
        self._described.append(EpisodeDescription.of(episode))
        self._ends.append(self.frames + episode.rows)

    def _create_arrays(self, episode: Episode) -> None:
        self._root = zarr.open_group(self._store, mode="w", zarr_format=2)
        self._data = self._root.create_group("data")
        colour = {name: video for name, video in episode.cameras.items() if not video.is_depth}
        self._video_cameras = list(colour) if any(map(encoded_source, colour.values())) else []
        self.video_requests = dict.fromkeys(self._video_cameras, VideoRequest())
        taken = (
            "state",
            "action",
            "timestamp",
            *(f"camera_{number}" for number in range(len(self._video_cameras))),
        )
        self._picture_arrays = {}
        for name, plain in safe_names(
            (name for name in episode.cameras if name not in self._video_cameras), taken
        ).items():
            video = episode.cameras[name]
            plain += "_depth" * (video.is_depth and "depth" not in plain.lower())
            shape = (0, video.height, video.width, *([] if video.is_depth else [3]))
            self._picture_arrays[name] = _create(
                self._data, plain, shape, np.dtype("u2" if video.is_depth else "u1")
            )

    def _append_pictures(self, array: Any, video: Video, rows: int) -> None:
        """Append an episode's images to an array, overwriting whatever a damaged episode left there."""
        array.resize((self.frames + rows, *array.shape[1:]))
        row = self.frames
        for batch in batched(exactly(rows, video), max(PICTURE_BATCH_BYTES // math.prod(array.shape[1:]), 1)):
            array[row : (row := row + len(batch))] = np.stack(batch)

    def _finish(self, first: Episode) -> None:
        for array in self._picture_arrays.values():
            array.resize((self.frames, *array.shape[1:]))
        cameras = {f"camera_{number}": name for number, name in enumerate(self._video_cameras)}
        cameras |= {array.basename: name for name, array in self._picture_arrays.items()}
        columns = self._spool.columns
        names = safe_names((key for key in columns if key != STATE), ("state", "timestamp", *cameras)) | {
            STATE: "state"
        }
        for key, column in columns.items():
            array = _create(self._data, names[key], (self.frames, *column.shape), column.dtype)
            row = 0
            for block in self._spool.rows(key, array.chunks[0]):
                array[row : (row := row + len(block))] = block
        if self._video_cameras:  # the loader takes the videos' rate from these
            array = _create(self._data, "timestamp", (self.frames,), np.dtype("f8"))
            for row in range(0, self.frames, step := array.chunks[0]):
                array[row : row + step] = np.arange(row, min(row + step, self.frames)) / first.fps
        _create(self._root.create_group("meta"), "episode_ends", (self.episodes,), np.dtype("i8"))[:] = (
            self._ends
        )
        self._root.attrs[ATTRIBUTE] = DatasetDescription(
            fps=first.fps,
            robot_type=first.robot_type,
            columns={
                names[key]: ColumnDescription(key=key, names=column.names) for key, column in columns.items()
            },
            cameras=cameras,
            episodes=self._described,
        ).model_dump_json()
        (home := self.folder / RECORDERS_BUFFER if self._video_cameras else self.folder).mkdir(exist_ok=True)
        for part in list(self._store.iterdir()):
            part.rename(home / part.name)
        self.note(NOTE)
        if self._video_cameras:
            self.note(
                "Its cameras are numbered: "
                + ", ".join(f"{i} is {name}" for i, name in enumerate(self._video_cameras))
            )
        self.note_dropped(self._spool.dropped)
        self.note_splits_not_held()


def _create(group: Any, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """Create an array that is chunked along time alone, as Diffusion Policy's ReplayBuffer requires."""
    rows = max(_CHUNK_BYTES // max(math.prod(shape[1:]) * dtype.itemsize, 1), 1)
    return group.create_array(
        name,
        shape=shape,
        dtype=dtype,
        chunks=(min(rows, shape[0] or rows), *shape[1:]),
        compressors=numcodecs.Blosc(cname="lz4", clevel=5, shuffle=numcodecs.Blosc.NOSHUFFLE),
        config={"write_empty_chunks": True},
    )
