"""Writes LeRobot v2.1, which openpi reads, and GR00T's variant of it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from goodtake.datasets.formats.lerobot.info import (
    CHUNK_FILES,
    V2_DATA,
    V2_EPISODE_STATS,
    V2_EPISODES,
    V2_VIDEO,
    fill_path_template,
)
from goodtake.datasets.formats.lerobot.writer import LeRobotWriter
from goodtake.datasets.formats.parquet import to_arrow
from goodtake.datasets.formats.statistics import Stats
from goodtake.datasets.formats.writer import WriteOptions
from goodtake.episodes.episode import Episode
from goodtake.episodes.packets import PacketRun, write_run


class V2Writer(LeRobotWriter):
    """Writes one parquet file, and one video for each camera, per episode."""

    def _write_video(self, key: str, run: PacketRun, episode: Episode) -> dict[str, Any]:
        write_run(run, self.folder / _name(V2_VIDEO, self.episodes, key), episode.fps)
        return {}

    def _write_rows(self, features: dict[str, Any]) -> dict[str, Any]:
        with (
            (self.folder / V2_EPISODES).open("w") as listing,
            (self.folder / V2_EPISODE_STATS).open("w") as all_stats,
        ):
            for line, columns in self._episodes():
                number = line["episode_index"]
                table = pa.table({key: to_arrow(values) for key, values in columns.items()})
                pq.write_table(table, self._new_file(_name(V2_DATA, number)), compression="snappy")
                stats = {
                    key: {name: own[name] for name in ("min", "max", "mean", "std", "count")}
                    for key, own in line.pop("stats").items()
                    if "image" not in key or key in self._pixels  # lerobot takes any such key for a camera
                }
                print(json.dumps({"episode_index": number, "stats": stats}), file=all_stats)
                ours = {
                    key: value for key in ("subtasks", "wordings", "simulated") if (value := line.pop(key))
                }
                print(json.dumps(line | ours | self._labels_for_groot(line, ours)), file=listing)
        tasks = (
            json.dumps({"task_index": number, "task": task}) + "\n" for task, number in self._tasks.items()
        )
        (self.folder / "meta/tasks.jsonl").write_text("".join(tasks))
        if self._has_subtasks:
            self.note(
                f"This format has no subtasks, so they are kept in {V2_EPISODES}, where lerobot ignores them"
            )
        for key in self._pixels:
            features[key]["info"]["video.is_depth_map"] = features[key]["info"].pop("is_depth_map")
        return {
            "codebase_version": "v2.1",
            "total_videos": self.episodes * len(self._pixels),
            "total_chunks": -(-self.episodes // CHUNK_FILES),
            "data_path": V2_DATA,
            "video_path": V2_VIDEO if self._pixels else None,
        }

    def _labels_for_groot(self, line: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
        """Return an episode's subtasks and wordings for GR00T, which picks one of `tasks` at random."""
        labels: dict[str, Any] = {}
        if self._has_subtasks:  # GR00T needs the key in every episode.
            labels["sub_tasks"] = [
                {"start": each["start_row"], "end": each["stop_row"], "text": each["text"]}
                for each in ours.get("subtasks", ())
            ]
        if self._has_modality:
            labels["tasks"] = list(dict.fromkeys([*line["tasks"], *ours.get("wordings", ())]))
        return labels


class GrootWriter(V2Writer):
    """Writes LeRobot v2.1 with the `modality.json`, codec and statistics that GR00T needs."""

    codecs = ("h264",)
    """Only H.264, because decord, one of GR00T's video backends, cannot read AV1."""

    def __init__(self, folder: Path, options: WriteOptions) -> None:
        super().__init__(folder, options)
        self._has_modality = True

    def _stored_stats(self, stats: dict[str, Stats], features: Mapping[str, Any]) -> dict[str, Stats]:
        """Leave `count` out of the statistics, because GR00T's older loader indexes each of them by
        dimension.
        """
        return {
            key: {name: own[name] for name in ("mean", "std", "min", "max", "q01", "q99")}
            for key, own in stats.items()
            if "float" in features[key]["dtype"]
        }


def _name(template: str, number: int, video_key: str = "") -> str:
    return fill_path_template(
        template, episode_chunk=number // CHUNK_FILES, episode_index=number, video_key=video_key
    )
