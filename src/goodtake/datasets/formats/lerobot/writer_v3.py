"""Writes LeRobot v3.0, the format of current lerobot and goodtake's default."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from goodtake.datasets.formats.lerobot.info import (
    CHUNK_FILES,
    LANGUAGE,
    V3_DATA,
    V3_VIDEO,
    fill_path_template,
)
from goodtake.datasets.formats.lerobot.stages import STAGE_COLUMNS, SarmStages
from goodtake.datasets.formats.lerobot.writer import LONGEST_VIDEO_S, LeRobotWriter
from goodtake.datasets.formats.outcomes import SUCCESS
from goodtake.datasets.formats.parquet import to_arrow
from goodtake.datasets.formats.writer import WriteOptions
from goodtake.episodes.episode import Episode, Subtask
from goodtake.episodes.labels import with_gaps
from goodtake.episodes.packets import Mp4Writer, PacketRun
from goodtake.episodes.video import exact_rate

DATA_FILE_MB = 100
VIDEO_FILE_MB = 200
_LINES_A_GROUP = 64
_LANGUAGE_ROW = pa.struct(
    [
        ("role", pa.string()),
        ("content", pa.string()),
        ("style", pa.string()),
        ("timestamp", pa.float32()),
        ("camera", pa.string()),
        ("tool_calls", pa.list_(pa.json_())),
    ]
)


class V3Writer(LeRobotWriter):
    """Packs episodes into shared parquet and video files, starting a new file at LeRobot's size limits."""

    holds_depth = True
    max_lead_in_s = 0.5

    def __init__(self, folder: Path, options: WriteOptions) -> None:
        super().__init__(folder, options)
        self._videos: dict[str, tuple[int, Mp4Writer]] = {}
        self._stages = SarmStages()
        self._open.callback(self._close_videos)

    def _write_video(self, key: str, run: PacketRun, episode: Episode) -> dict[str, Any]:
        rate = exact_rate(episode.fps)
        number, file = self._videos.get(key, (-1, None))
        if (
            file is None
            or not file.accepts(run)
            or file.size_bytes >= VIDEO_FILE_MB * 2**20
            or (file.frames + len(run.pts)) / rate > LONGEST_VIDEO_S
        ):
            if file is not None:
                file.close()
            number += 1
            file = Mp4Writer(
                self.folder / fill_path_template(V3_VIDEO, video_key=key, **_chunk_and_file(number)),
                run,
                episode.fps,
            )
            self._videos[key] = number, file
        first = file.frames + run.lead_in
        file.append(run)
        # Times come from counts of frames. A running sum of durations drifts past lerobot's tolerance.
        times_s = {
            "from_timestamp": float(first / rate),
            "to_timestamp": float((first + episode.rows) / rate),
        }
        return {f"videos/{key}/{name}": value for name, value in (_chunk_and_file(number) | times_s).items()}

    def _close_videos(self) -> None:
        with ExitStack() as files:
            for _, file in self._videos.values():
                files.callback(file.close)

    def _write_rows(self, features: dict[str, Any]) -> dict[str, Any]:
        if self._has_subtasks or self._has_paraphrases:
            features[LANGUAGE] = {"dtype": "language", "shape": [1], "names": None}
        with ExitStack() as stack:
            listing = None
            for lines in batched(self._write_data(), _LINES_A_GROUP):
                marks = pa.array([line.pop(SUCCESS, None) for line in lines], pa.bool_())
                stages = [line.pop("stages") for line in lines]
                table = pa.Table.from_pylist(list(lines))
                for key, kind in STAGE_COLUMNS.items() if self._has_subtasks else ():
                    table = table.append_column(key, pa.array([each[key] for each in stages], kind))
                if self._has_outcomes:  # Its type is given, since a group of lines may hold only nulls.
                    table = table.append_column(SUCCESS, marks)
                path = self._new_file("meta/episodes/chunk-000/file-000.parquet")
                listing = listing or stack.enter_context(
                    pq.ParquetWriter(path, table.schema, write_statistics=False)
                )
                listing.write_table(table)
        for name, proportions in self._stages.files().items():
            self._write_json(name, proportions)
        pq.write_table(_tasks_table(list(self._tasks)), self.folder / "meta/tasks.parquet")
        return {
            "codebase_version": "v3.0",
            "data_files_size_in_mb": DATA_FILE_MB,
            "video_files_size_in_mb": VIDEO_FILE_MB,
            "data_path": V3_DATA,
            "video_path": V3_VIDEO if self._videos else None,
        }

    def _write_data(self) -> Iterator[dict[str, Any]]:
        """Write each episode's rows as one row group, and give its line in the table of episodes."""
        number, size_bytes = -1, np.inf
        with ExitStack() as stack:
            for line, columns in self._episodes():
                arrays = {key: to_arrow(values) for key, values in columns.items()}
                subtasks, wordings, stats = (line.pop(key) for key in ("subtasks", "wordings", "stats"))
                if self._has_subtasks or self._has_paraphrases:
                    arrays[LANGUAGE] = _language(subtasks, wordings, columns["timestamp"].tolist())
                table, line["stages"] = pa.table(arrays), self._stages.add(subtasks)
                if size_bytes >= DATA_FILE_MB * 2**20:
                    stack.close()
                    number, size_bytes = number + 1, 0
                    path = self._new_file(fill_path_template(V3_DATA, **_chunk_and_file(number)))
                    file = stack.enter_context(pq.ParquetWriter(path, table.schema, compression="snappy"))
                file.write_table(table, row_group_size=len(table))
                size_bytes += table.nbytes
                line |= {f"data/{name}": value for name, value in _chunk_and_file(number).items()}
                line |= {f"meta/episodes/{name}": value for name, value in _chunk_and_file(0).items()}
                first = int(columns["index"][0])
                line |= {"dataset_from_index": first, "dataset_to_index": first + len(table)}
                yield line | {f"stats/{key}/{name}": own[name] for key, own in stats.items() for name in own}


def _chunk_and_file(number: int) -> dict[str, int]:
    return {"chunk_index": number // CHUNK_FILES, "file_index": number % CHUNK_FILES}


def _language(subtasks: list[dict[str, Any]], wordings: list[str], time_s: list[float]) -> pa.Array:
    """Build the language column, which repeats the episode's subtasks and wordings in every row.

    Where there are wordings, lerobot uses one of them in place of the task, so they include the task's own.
    """
    said = [
        ("assistant", each.text, "subtask", time_s[min(each.start_row, len(time_s) - 1)])
        for each in with_gaps((Subtask(**each) for each in subtasks), len(time_s))
    ]
    said += [("user", text, "task_aug", 0.0) for text in wordings]
    count = len(said)
    fields = [
        *(pa.array([each[at] for each in said], _LANGUAGE_ROW.field(at).type) for at in range(4)),
        pa.nulls(count, pa.string()),
        pa.nulls(count, _LANGUAGE_ROW.field("tool_calls").type),
    ]
    entries = pa.StructArray.from_arrays(fields, fields=list(_LANGUAGE_ROW))
    repeated = entries.take(np.tile(np.arange(count), len(time_s)))
    return pa.ListArray.from_arrays(np.arange(len(time_s) + 1, dtype=np.int32) * count, repeated)


def _tasks_table(tasks: list[str]) -> pa.Table:
    """Build `tasks.parquet`. The text must be pandas' index, or lerobot gives each row a number as
    its task.
    """
    columns = [
        {"name": name, "field_name": name, "pandas_type": in_pandas, "numpy_type": in_numpy, "metadata": None}
        for name, in_pandas, in_numpy in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    return pa.table(
        {"task_index": np.arange(len(tasks)), "task": tasks}, metadata={"pandas": json.dumps(pandas)}
    )
