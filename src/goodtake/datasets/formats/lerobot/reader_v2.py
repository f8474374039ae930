"""Reads LeRobot v2.0 and v2.1, which have one parquet file, and one video for each camera, per episode."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats.lerobot.cameras import CameraFiles, file_id, find_cameras
from goodtake.datasets.formats.lerobot.info import (
    CHUNK_FILES,
    V2_DATA,
    V2_EPISODE_STATS,
    V2_EPISODES,
    V2_VIDEO,
    fill_path_template,
    whole_number,
)
from goodtake.datasets.formats.lerobot.reader import EpisodeEntry, LeRobotReader
from goodtake.datasets.formats.lerobot.rows import RowSpan
from goodtake.datasets.formats.parquet import open_parquet
from goodtake.episodes.video import VideoClip


class V2Reader(LeRobotReader):
    """Finds episodes through `meta/episodes.jsonl`, or by their file names where that list is wrong."""

    @property
    def format(self) -> str:  # type: ignore[override]
        return "lerobot-v2.0" if self.info.version == "v2.0" else "lerobot-v2.1"

    @cached_property
    def declared_stats(self) -> Mapping[str, Mapping[str, Any]]:
        """The dataset's stored statistics. v2.1 stores them by episode, so they are pooled as lerobot pools
        them.
        """
        pooled: dict[str, dict[str, Any]] = {}
        for line in self.folder.json_lines(V2_EPISODE_STATS):
            stats = line.get("stats") if line else None
            for key, own in stats.items() if isinstance(stats, dict) else ():
                try:
                    pooled[key] = _pool(pooled.get(key), own)
                except (KeyError, TypeError, ValueError, IndexError):
                    continue
        as_lists = {key: {name: value.tolist() for name, value in own.items()} for key, own in pooled.items()}
        return as_lists or super().declared_stats

    def _keys_with_stats(self) -> set[str]:
        first = next(self.folder.json_lines(V2_EPISODE_STATS), None)
        return set(first["stats"] if first and isinstance(first.get("stats"), dict) else self.declared_stats)

    def _read_texts(self, kind: str) -> dict[int, str]:
        lines = self._numbered_lines(f"meta/{kind}s.jsonl", f"{kind}_index")
        return {number: line[kind] for number, line in lines.items() if isinstance(line.get(kind), str)}

    def _numbered_lines(self, name: str, key: str) -> dict[int, dict[str, Any]]:
        lines: dict[int, dict[str, Any]] = {}
        for place, line in enumerate(self.folder.json_lines(name)):
            if line is None or (number := whole_number(line.get(key, place))) is None or number < 0:
                self.note("metadata", f"{name} has a line that cannot be read.")
                continue
            if number in lines:
                self.note("metadata", f"{name} has several lines with one {key}. The last of them is used.")
            lines[number] = line
        return lines

    def _declared(self, template: object, index: int, video_key: str = "") -> str:
        chunk = index // max(self.info.count("chunks_size") or CHUNK_FILES, 1)
        return fill_path_template(
            template, episode_index=index, episode_chunk=chunk, chunk_index=chunk, video_key=video_key
        )

    def _find_rows(self) -> dict[int, EpisodeEntry]:
        listed = self._numbered_lines(V2_EPISODES, "episode_index")
        files = self.folder.find("data", (".parquet",)) or self._parquet_files_anywhere()
        by_name = {id_[0]: path for path in reversed(files) if (id_ := file_id(path, with_chunk=False))}
        if unlisted := self._unlisted_episodes(by_name, listed):
            self.note(
                "metadata",
                f"{V2_EPISODES} lacks these episodes, which are read anyway: {some_of(sorted(unlisted))}.",
            )
        entries, strays = {}, set(files)
        for index in sorted([*listed, *unlisted]):
            path = self.folder.file(self._declared(self.info.content.get("data_path") or V2_DATA, index))
            if index in by_name and not path.is_file():
                path = by_name[index]
                self.note(
                    "paths", "Some rows are not where data_path says, and were found by their file names."
                )
            strays.discard(path)
            entry = entries[index] = EpisodeEntry(listed.get(index, {}))
            try:
                with open_parquet(path) as file:
                    entry.span = RowSpan(path, 0, file.metadata.num_rows)
            except DamagedError as error:
                entry.damage = str(error)
        self.note_strays(strays)
        return entries

    def _video_name(self, key: str, index: int) -> str:
        return self._declared(self.info.content.get("video_path") or V2_VIDEO, index, key)

    def _find_cameras(self, keys: list[str]) -> dict[str, CameraFiles]:
        def declared_paths(key: str) -> dict[tuple[int, ...], str]:
            return {(index,): self._video_name(key, index) for index in self.indices}

        return find_cameras(self, self.folder, self.info, keys, self.fps, declared_paths, with_chunk=False)

    def _clip(self, key: str, index: int) -> VideoClip:
        camera = self._cameras[key]
        path = camera.files.get((index,)) or self.folder.file(self._video_name(camera.folder_name, index))
        return replace(camera.template_clip, path=path)


def _pool(so_far: Mapping[str, Any] | None, stats: Mapping[str, Any]) -> dict[str, Any]:
    new = {name: np.asarray(stats[name], float) for name in ("min", "max", "mean", "std", "count")}
    if so_far is None:
        return new
    count = so_far["count"] + new["count"]
    share = float(new["count"].flat[0] / max(count.flat[0], 1))
    gap = new["mean"] - so_far["mean"]
    variance = (1 - share) * so_far["std"] ** 2 + share * new["std"] ** 2 + share * (1 - share) * gap**2
    return {
        "min": np.minimum(so_far["min"], new["min"]),
        "max": np.maximum(so_far["max"], new["max"]),
        "mean": so_far["mean"] + share * gap,
        "std": np.sqrt(variance),
        "count": count,
    }
