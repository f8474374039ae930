"""The part of writing a LeRobot dataset that v2.1 and v3.0 share: features, tasks, statistics and
metadata.
"""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from goodtake.base.listing import some_of
from goodtake.datasets.formats import statistics
from goodtake.datasets.formats.lerobot.camera_feature import camera_feature
from goodtake.datasets.formats.lerobot.info import BOOKKEEPING, CHUNK_FILES, INFO, LANGUAGE, MODALITY, STATS
from goodtake.datasets.formats.lerobot.modality import ANNOTATION, modality
from goodtake.datasets.formats.outcomes import SUCCESS, success_metadata
from goodtake.datasets.formats.pixel_counts import PixelCounts
from goodtake.datasets.formats.prepared_video import VideoRequest
from goodtake.datasets.formats.spool import ColumnSpool
from goodtake.datasets.formats.writer import DatasetWriter, WriteOptions, safe_names
from goodtake.episodes.dataset import ROW_TASK
from goodtake.episodes.episode import ACTION, CAMERA_PREFIX, PROGRESS, STATE, Column, Episode
from goodtake.episodes.packets import CodecParameters, PacketRun
from goodtake.episodes.video import exact_rate
from goodtake.episodes.video_files import CODECS

LONGEST_VIDEO_S = 1000
"""The longest video file in which lerobot finds every frame.

It compares times as float32, whose step passes its tolerance of 0.1 ms at 1,024 s.
"""
_RABC_PROGRESS = "sarm_progress.parquet"
_MOST_AXES = 5
_MOST_VALUES_WITH_STATS = 4096


class LeRobotWriter(DatasetWriter):
    """Writes each episode's video at once, and all rows at the end. A subclass lays out its
    version's files.
    """

    codecs: tuple[str, ...] = CODECS
    holds_depth = False
    max_lead_in_s = 0.0

    def __init__(self, folder: Path, options: WriteOptions) -> None:
        super().__init__(folder, options)
        self._has_modality = bool(options.conventions.modality)
        self._spool = ColumnSpool(self.scratch)
        self._open.callback(self._spool.close)
        self._listing = self._open.enter_context((self.scratch / "episodes").open("w+", encoding="utf-8"))
        self._tasks: dict[str, int] = {}
        self._camera_keys: dict[str, str] = {}
        self._codings: dict[str, CodecParameters] = {}
        self._pixels: dict[str, PixelCounts] = {}
        self._has_subtasks = self._has_paraphrases = self._has_outcomes = False

    @abstractmethod
    def _write_video(self, key: str, run: PacketRun, episode: Episode) -> dict[str, Any]:
        """Write one camera's packets, and return the fields that the list of episodes needs to find them."""

    @abstractmethod
    def _write_rows(self, features: dict[str, Any]) -> dict[str, Any]:
        """Write the rows and the lists of episodes and tasks, and return this version's entries of
        info.json.
        """

    def _write(self, episode: Episode) -> None:
        cameras = self._write_cameras(episode)
        texts = episode.columns[ROW_TASK].values if ROW_TASK in episode.columns else np.array([episode.task])
        tasks = list(dict.fromkeys(texts.tolist()))
        line = {"episode_index": self.episodes, "tasks": tasks, "length": episode.rows, **cameras}
        rows = np.arange(episode.rows)
        bookkeeping = {
            "timestamp": (rows / float(exact_rate(episode.fps))).astype(np.float32),
            "frame_index": rows,
            "episode_index": np.full(episode.rows, self.episodes),
            "index": self.frames + rows,
            "task_index": np.broadcast_to(self._task_numbers(texts), episode.rows),
        }
        self._spool.add(self._columns(episode) | {key: Column(values) for key, values in bookkeeping.items()})
        line |= {
            "subtasks": [asdict(subtask) for subtask in episode.subtasks],
            "wordings": list(dict.fromkeys([episode.task, *episode.paraphrases])) * bool(episode.paraphrases),
            "simulated": episode.simulated,
            **success_metadata(episode),
        }
        self._has_subtasks |= bool(episode.subtasks)
        self._has_paraphrases |= bool(episode.paraphrases)
        self._has_outcomes |= SUCCESS in line
        self._listing.write(json.dumps(line) + "\n")
        if episode.duration_s > LONGEST_VIDEO_S:
            self.note_on_episode(
                f"Past {LONGEST_VIDEO_S} s into an episode, lerobot needs a larger tolerance_s"
            )

    def _write_cameras(self, episode: Episode) -> dict[str, Any]:
        if not self.episodes:
            plain = safe_names(
                name for name, v in episode.cameras.items() if self.holds_depth or not v.is_depth
            )
            own = self.options.conventions.camera_keys
            self._camera_keys = {
                name: own[name] if name in own and name == safe else CAMERA_PREFIX + safe
                for name, safe in plain.items()
            }
            self.video_requests = dict.fromkeys(
                plain, VideoRequest(self.codecs, self.max_lead_in_s, counts_pixels=True)
            )
        for name in episode.cameras.keys() - self._camera_keys.keys():
            self.note_on_episode(
                f"Camera {name} is left out: this format has no depth video, which lerobot-v3 has"
            )
        entries: dict[str, Any] = {"stats": {}}
        with ExitStack() as files:
            # All are checked before any is written.
            ready = {name: self.packets_of(episode, name, files) for name in self._camera_keys}
            for name, (run, prepared_video) in ready.items():
                key, pixels = self._camera_keys[name], prepared_video.pixels
                assert pixels is not None
                if episode.cameras[name].is_depth and prepared_video.encoded_because:
                    self.note_on_episode(f"Camera {name} now has LeRobot's 4,096 depths, from 0.01 to 10 m")
                if run.container.streams.audio:
                    self.note_on_episode(f"The sound of camera {name} is left out")
                entries |= self._write_video(key, run, episode)
                entries["stats"][key] = pixels.stats()
                codec = self._codings.setdefault(key, run.coding).codec
                self.video_requests[name] = replace(self.video_requests[name], codecs=(codec,))
                self._pixels[key] = self._pixels[key] + pixels if key in self._pixels else pixels
        return entries

    def _columns(self, episode: Episode) -> dict[str, Column]:
        reserved = (*BOOKKEEPING, LANGUAGE, "language_events", *self._camera_keys.values())
        columns = {}
        for key, plain in safe_names((key for key in episode.columns if key != ROW_TASK), reserved).items():
            column = episode.columns[key]
            is_text = column.values.dtype.kind == "U"
            if (
                column.values.ndim - 1 > _MOST_AXES
                or not column.values.size
                or (is_text and column.values[0].size > 1)
            ):
                self.note_on_episode(f"Column {key} is left out: lerobot cannot load its shape")
                continue
            if is_text and key.startswith(ANNOTATION if self._has_modality else f"{ANNOTATION}human."):
                column = Column(self._task_numbers(column.values.ravel()))
            if plain != key:
                self.note_on_episode(f"Column {key} is written as {plain}")
            columns[plain] = column
        return columns

    def _task_numbers(self, texts: NDArray[np.str_]) -> NDArray[np.int64]:
        return np.array([self._tasks.setdefault(text, len(self._tasks)) for text in texts.tolist()])

    def _episodes(self) -> Iterator[tuple[dict[str, Any], dict[str, NDArray[Any]]]]:
        """Yield each episode's entry in the list of episodes, with its statistics, and its columns."""
        self._listing.seek(0)
        for number, text in enumerate(self._listing):
            line, columns = json.loads(text), self._spool.episode(number)
            line["stats"] |= {key: statistics.of_rows(columns[key]) for key in self._keys_with_stats()}
            yield line, columns

    def _keys_with_stats(self) -> list[str]:
        columns = self._spool.columns
        return [
            key
            for key in columns
            if not columns[key].is_text and columns[key].width <= _MOST_VALUES_WITH_STATS
        ]

    def _finish(self, first: Episode) -> None:
        self.note_dropped(self._spool.dropped)
        rate = exact_rate(first.fps)
        fps = int(rate) if rate.denominator == 1 else float(rate)
        features: dict[str, Any] = {}
        for key, column in self._spool.columns.items():
            dtype = "string" if column.is_text else column.dtype.name
            features[key] = {"dtype": dtype, "shape": list(column.shape or (1,)), "names": column.names}
        for name, key in self._camera_keys.items():
            features[key] = camera_feature(self._codings[key], fps, first.cameras[name].is_depth)
        (self.folder / "meta").mkdir()
        info = self._write_rows(features) | {
            "robot_type": first.robot_type,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": CHUNK_FILES,
            "fps": fps,
            "splits": {name: f"{span.start}:{span.stop}" for name, span in self.splits.items()},
            "features": features,
        }
        stats = {key: statistics.of_spooled(self._spool, key, self.frames) for key in self._keys_with_stats()}
        stats |= {key: pixels.stats() for key, pixels in self._pixels.items()}
        self._note_what_hinders_training(features, stats)
        self._write_json(STATS, self._stored_stats(stats, features))
        if self._has_modality:
            self._write_json(
                MODALITY, modality(features, self._camera_keys, self.options.conventions.modality, first)
            )
        if features.get(PROGRESS, {}).get("shape") == [1]:
            self._write_progress()
        self._write_json(INFO, info)

    def _write_progress(self) -> None:
        """Repeat each row's progress in the file from which lerobot's RA-BC weights its samples."""
        names = {key: key for key in ("index", "episode_index", "frame_index")} | {
            "progress_sparse": PROGRESS
        }
        with ExitStack() as stack:
            file = None
            for columns in map(self._spool.episode, range(self.episodes)):
                table = pa.table({name: columns[key].ravel() for name, key in names.items()})
                file = file or stack.enter_context(
                    pq.ParquetWriter(self.folder / _RABC_PROGRESS, table.schema)
                )
                file.write_table(table)

    def _stored_stats(
        self, stats: dict[str, statistics.Stats], features: Mapping[str, Any]
    ) -> dict[str, statistics.Stats]:
        return stats

    def _note_what_hinders_training(
        self, features: Mapping[str, Any], stats: Mapping[str, statistics.Stats]
    ) -> None:
        for key in (STATE, ACTION):
            if key not in features:
                self.note(f"There is no {key}, which most policies need")
            elif key in stats and (still := statistics.barely_moving(stats[key])):
                names = features[key]["names"] or [f"value {place}" for place in range(max(still) + 1)]
                self.note(
                    f"In {key} these barely move, so normalising magnifies their noise: "
                    + some_of((names[place] for place in still), 16)
                )
        if wide := [
            key for key, column in self._spool.columns.items() if column.width > _MOST_VALUES_WITH_STATS
        ]:
            self.note(
                f"With over {_MOST_VALUES_WITH_STATS} values a row, these get no statistics: {some_of(wide)}"
            )

    def _write_json(self, name: str, content: object) -> None:
        (self.folder / name).write_text(json.dumps(content, indent=4), encoding="utf-8")

    def _new_file(self, name: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return path
