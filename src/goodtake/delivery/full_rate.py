"""Writes the joint log and the sensors' samples at their own rates, for `--with joint-log,streams`.

A dataset has one row for each picture, so a knock that lasts 20 ms can fall between two rows.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from goodtake.base.errors import RefusedError
from goodtake.datasets.extras.table import JOINT_LOG, LEADER_TORQUE, STREAMS
from goodtake.delivery.preparing import PreparedEpisode
from goodtake.episodes.capture import Nanoseconds
from goodtake.episodes.episode import Episode
from goodtake.episodes.take_files import FEEDBACK_SIGNALS, JOINT_SIGNALS

FOLDER = "full_rate"


class FullRateLogs:
    """Appends each delivered episode's logs to one parquet file for the joints and one for each sensor."""

    def __init__(self, folder: Path, extras: Collection[str]) -> None:
        self._folder, self._extras = folder / FOLDER, extras
        self._writers: dict[str, Any] = {}

    def add(self, split: str, index: int, prepared: PreparedEpisode) -> None:
        """Write what was measured during the part of an episode that is delivered."""
        recording, rows = prepared.recording, prepared.edited.kept_rows
        if recording is None or (capture := recording.capture) is None or recording.embodiment is None:
            return
        start_ns = int(capture.row_mono_ns[rows.start])
        stop_ns = int(capture.row_mono_ns[rows.stop - 1]) + round(1e9 / recording.fps)

        def append(
            name: str, mono_ns: Nanoseconds, values: Mapping[str, NDArray[Any]], names: Iterable[str]
        ) -> None:
            kept = (mono_ns >= start_ns) & (mono_ns < stop_ns)
            columns = {
                "split": pa.array([split] * int(kept.sum()), pa.string()),
                "episode_index": np.full(kept.sum(), index),
                "time_s": (mono_ns[kept] - start_ns) / 1e9,
                "unix_ns": mono_ns[kept] + capture.unix_minus_mono_ns,
                **{
                    key: pa.FixedSizeListArray.from_arrays(each[kept].ravel(), each.shape[1])
                    for key, each in values.items()
                },
            }
            self._append(name, pa.table(columns, metadata={"names": json.dumps(list(names))}))

        if JOINT_LOG in self._extras:
            log = capture.joints
            signals = {name: getattr(log, name) for name in JOINT_SIGNALS}
            if LEADER_TORQUE in self._extras:
                signals |= {name: getattr(log, name) for name in FEEDBACK_SIGNALS}
            signals["measured_unix_ns"] = log.measured_mono_ns + capture.unix_minus_mono_ns
            append("joints", log.tick_mono_ns, signals, (joint.name for joint in recording.embodiment.joints))
        for name, sensor in capture.sensors.items() if STREAMS in self._extras else ():
            file_name = f"sensor.{quote(name, safe='')}"
            append(file_name, sensor.captured_mono_ns, {"values": sensor.values}, sensor.channels)

    def _append(self, name: str, table: Any) -> None:
        if name not in self._writers:
            self._folder.mkdir(exist_ok=True)
            self._writers[name] = pq.ParquetWriter(self._folder / f"{name}.parquet", table.schema)
        if not self._writers[name].schema.equals(table.schema, check_metadata=True):
            raise RefusedError(
                f"The episodes' logs of {name} differ in their channels, and cannot share a file. "
                "Export each rig's episodes alone."
            )
        self._writers[name].write_table(table)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for writer in self._writers.values():
            writer.close()


def missing_logs(samples: Iterable[Episode], extras: Collection[str]) -> Iterator[str]:
    """Yield each log that is asked for and that none of these episodes has."""
    captures = [episode.capture for episode in samples if episode.capture]
    if JOINT_LOG in extras and not captures:
        yield f"--with {JOINT_LOG} needs episodes that goodtake recorded, and these were imported."
    if STREAMS in extras and not any(capture.sensors for capture in captures):
        yield f"--with {STREAMS} needs episodes recorded with a further sensor, and these have none."
