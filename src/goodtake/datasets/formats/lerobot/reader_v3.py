"""Reads LeRobot v3.0, which packs many episodes into each parquet and video file."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.lerobot.cameras import CameraFiles, FileId, find_cameras, match_camera_names
from goodtake.datasets.formats.lerobot.info import V3_DATA, V3_VIDEO, fill_path_template, whole_number
from goodtake.datasets.formats.lerobot.reader import EpisodeEntry, LeRobotReader
from goodtake.datasets.formats.lerobot.rows import RowSpan
from goodtake.datasets.formats.parquet import (
    open_parquet,
    read_metadata_table,
    read_schema,
    read_table,
    to_numpy,
)
from goodtake.episodes.video import VideoClip

_LONGEST_VIDEO_S = 1e7
_EARLIEST_TIMESTAMP_S = -1e-3
"""Rounding can leave a time just below zero."""


class V3Reader(LeRobotReader):
    """Finds episodes through the table `meta/episodes`, or by `episode_index` where that table is wrong."""

    format = "lerobot-v3"

    def _read_texts(self, kind: str) -> dict[int, str]:
        if not (path := self.folder.metadata_file(f"meta/{kind}s.parquet")).is_file():
            lines = filter(None, self.folder.json_lines(f"meta/{kind}s.jsonl"))
            return {place: str(line.get(kind) or "") for place, line in enumerate(lines)}
        try:
            table = read_metadata_table(path).to_pydict()
        except DamagedError as error:
            self.note("metadata", str(error))
            return {}
        candidates = (table[key] for key in (kind, "__index_level_0__", *table) if key in table)
        texts: list[str] = next(
            (column for column in candidates if column and isinstance(column[0], str)), []
        )
        numbers = table.get(f"{kind}_index", range(len(texts)))
        if texts and list(numbers) != list(range(len(texts))):
            self.note(
                "metadata", f"{path.name} is not numbered in order, so lerobot gives rows the wrong text."
            )
        return {number: text or "" for number, text in zip(numbers, texts, strict=False)}

    def _read_listing(self) -> dict[int, dict[str, Any]]:
        listed: dict[int, dict[str, Any]] = {}
        for path in self.folder.find("meta/episodes", (".parquet",)):
            self.folder.metadata_file(path.relative_to(self.folder.root))
            try:
                keys = [key for key in read_schema(path).names if not key.startswith("stats/")]
                table = read_metadata_table(path, keys)
            except DamagedError as error:
                self.note("metadata", str(error), damage=True)
                continue
            limits.require_at_most(limits.EPISODES, len(listed) + len(table), "episodes", path)
            for line in table.to_pylist():
                index = whole_number(line.get("episode_index"))
                listed[len(listed) if index is None else index] = line
        if list(listed) != list(range(len(listed))):
            self.note(
                "metadata",
                "The episodes are not numbered 0, 1, 2, ..., so lerobot gives rows the wrong frames.",
            )
        return listed

    def _find_rows(self) -> dict[int, EpisodeEntry]:
        listed = self._read_listing()
        template = self.info.content.get("data_path") or V3_DATA
        # Home-made writers keep v2's file for each episode.
        names = {
            index: _name(template, _file_id(line, "data"), episode_index=index)
            for index, line in listed.items()
        }
        paths = {name: self.folder.file(name) for name in set(names.values())}
        declared = {index: paths[name] for index, name in names.items()}
        lengths: dict[Path, dict[int, Any]] = defaultdict(dict)
        for index, line in listed.items():
            lengths[declared[index]][index] = line.get("length")
        files = sorted({*self.folder.find("data", (".parquet",)), *filter(Path.is_file, paths.values())})
        files = files or self._parquet_files_anywhere()
        spans: dict[int, list[RowSpan]] = defaultdict(list)
        damage = {}
        for file in files:
            try:
                for index, span in _episodes_in(file, lengths[file]):
                    spans[index].append(span)
            except DamagedError as error:
                damage[file] = str(error)

        if unlisted := self._unlisted_episodes(spans, listed):
            self.note("metadata", f"meta/episodes does not list these episodes: {some_of(sorted(unlisted))}.")
        entries = {}
        for index in sorted([*listed, *unlisted]):
            entry = entries[index] = EpisodeEntry(listed.get(index, {}))
            path = declared.get(index)
            own = [span for span in spans[index] if span.path == path]
            if not own and spans[index] and path not in damage:
                own = [span for span in spans[index] if span.path == spans[index][0].path]
                if path:
                    self.note(
                        "paths",
                        "Some rows are not in the file named for them, and were found by episode_index.",
                    )
            if len(own) == 1:
                entry.span = own[0]
            elif own:
                entry.damage = f"{own[0].path} has the rows of episode {index} in {len(own)} separate places."
            elif path:
                lack = f"holds no rows of episode {index}" if path.is_file() else "is missing"
                entry.damage = damage.get(path, f"{path} {lack}.")
        if not entries and damage:
            raise DamagedError(f"{next(iter(damage.values()))} No episode of {self.path} can be read.")
        self.note_strays(
            set(files) - set(declared.values()) - {e.span.path for e in entries.values() if e.span}
        )
        return entries

    def _find_cameras(self, keys: list[str]) -> dict[str, CameraFiles]:
        columns = next((entry.listed for entry in self._entries.values() if entry.listed), {})
        in_table = [
            c.removeprefix("videos/").removesuffix("/file_index")
            for c in columns
            if c.startswith("videos/") and c.endswith("/file_index")
        ]
        renamed = match_camera_names(
            [key for key in keys if key not in in_table],
            [key for key in in_table if key not in keys],
            self.info,
        )
        # A misdeclared camera is read only if the table says where each episode is in its videos.
        keys = [
            key for key in keys if self.info.features[key].dtype == "video" or key in (*in_table, *renamed)
        ]
        self._table_keys = {key: f"videos/{renamed.get(key, key)}" for key in keys}
        for key, name in renamed.items():
            self.note("paths", f"Camera {key} is called {name} in the table of episodes.")
        template = self.info.content.get("video_path") or V3_VIDEO

        def declared_paths(key: str) -> dict[FileId, str]:
            ids = {_file_id(entry.listed, self._table_keys[key]) for entry in self._entries.values()}
            return {id_: _name(template, id_, key) for id_ in ids}

        return find_cameras(self, self.folder, self.info, keys, self.fps, declared_paths, with_chunk=True)

    @cached_property
    def _starts_s(self) -> dict[tuple[str, FileId], list[float]]:
        """The sorted start times of the episodes in each video file, followed by infinity."""
        starts: dict[tuple[str, FileId], list[float]] = {}
        for prefix, entry in product(self._table_keys.values(), self._entries.values()):
            if (start_s := _seconds(entry.listed.get(f"{prefix}/from_timestamp"))) is not None:
                starts.setdefault((prefix, _file_id(entry.listed, prefix)), [math.inf]).append(start_s)
        return {file: sorted(times_s) for file, times_s in starts.items()}

    def _clip(self, key: str, index: int) -> VideoClip:
        camera, entry, prefix = self._cameras[key], self._entries[index], self._table_keys[key]
        id_ = _file_id(entry.listed, prefix)
        template = self.info.content.get("video_path") or V3_VIDEO
        path = camera.files.get(id_) or self.folder.file(_name(template, id_, camera.folder_name))
        start_s, end_s = (_seconds(entry.listed.get(f"{prefix}/{end}_timestamp")) for end in ("from", "to"))
        if start_s is None:
            raise DamagedError(
                f"{self.path / 'meta/episodes'} does not say where episode {index} is in the video of {key}."
            )
        # lerobot never looks at to_timestamp, so a converter's mistake in it goes unnoticed.
        needed_s = start_s + (entry.span.stop - entry.span.start if entry.span else 0) / self.fps
        starts_s = self._starts_s[prefix, id_]
        next_s = starts_s[min(bisect_right(starts_s, start_s), len(starts_s) - 1)]
        end_s = max(end_s or 0, min(needed_s, next_s))
        return replace(camera.template_clip, path=path, start_s=start_s, end_s=end_s)


def _file_id(line: dict[str, Any], prefix: str) -> FileId:
    return tuple(whole_number(line.get(f"{prefix}/{part}_index")) or 0 for part in ("chunk", "file"))


def _name(template: object, id_: FileId, video_key: str = "", **more: int) -> str:
    return fill_path_template(template, chunk_index=id_[0], file_index=id_[1], video_key=video_key, **more)


def _seconds(value: object) -> float | None:
    return (
        float(value)
        if isinstance(value, int | float)
        and math.isfinite(value)
        and _EARLIEST_TIMESTAMP_S < value < _LONGEST_VIDEO_S
        else None
    )


def _episodes_in(path: Path, lengths: dict[int, Any]) -> list[tuple[int, RowSpan]]:
    """Find each episode's rows in a parquet file, by `episode_index` or else by the listed lengths."""
    with open_parquet(path) as file:
        rows, has_column = file.metadata.num_rows, "episode_index" in file.schema_arrow.names
    numbers = to_numpy(read_table(path, ["episode_index"])[0]) if has_column and rows else None
    if (
        numbers is not None
        and numbers.dtype.kind in "iuf"
        and numbers.size == rows
        and np.isfinite(numbers).all()
    ):
        starts = [0, *(np.flatnonzero(np.diff(numbers.ravel())) + 1).tolist()]
        limits.require_at_most(limits.EPISODES, len(starts), "episodes", path)
        indices = numbers.ravel()[starts].astype(int).tolist()
    else:
        counts = [whole_number(length) or 0 for length in lengths.values()]
        if sum(counts) != rows:
            raise DamagedError(
                f"{path} has no episode_index, and its {rows} rows are not the {sum(counts)} listed for it."
            )
        indices, starts = list(lengths), np.cumsum([0, *counts[:-1]]).tolist()
    return [
        (index, RowSpan(path, a, b))
        for index, a, b in zip(indices, starts, [*starts[1:], rows], strict=False)
    ]
