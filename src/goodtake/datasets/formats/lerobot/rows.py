"""Reads what a LeRobot episode's parquet rows hold besides numbers: embedded images, tasks and subtasks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.image_sequence import ImageSequence, bgr_to_rgb, decode_image
from goodtake.datasets.formats.lerobot.info import LANGUAGE
from goodtake.datasets.formats.parquet import open_parquet
from goodtake.episodes.episode import Subtask
from goodtake.episodes.video import Image

_BATCH_PICTURES = 32


@dataclass(frozen=True)
class RowSpan:
    """A range of rows in a parquet file."""

    path: Path
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class ParquetImageSequence(ImageSequence):
    """A camera stored as a parquet column of dtype `image`."""

    folder: DatasetFolder
    span: RowSpan
    key: str

    def images(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        rows = range(self.span.start, self.span.stop)[start:stop]
        for picture in embedded_pictures(
            self.folder, RowSpan(self.span.path, rows.start, rows.stop), self.key
        ):
            yield self.layout.image(picture, f"{self.span.path} ({self.key})")


def holds_pictures(kind: pa.DataType) -> bool:
    """True for the Arrow type in which LeRobot embeds image files."""
    return bool(pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0)


def embedded_pictures(folder: DatasetFolder, span: RowSpan, key: str) -> Iterator[NDArray[Any]]:
    """Decode a column's embedded images to RGB, a few rows at a time."""
    with open_parquet(span.path) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        ends = np.cumsum(sizes)
        groups = [g for g, end in enumerate(ends) if end > span.start and end - sizes[g] < span.stop]
        row = int(ends[groups[0]] - sizes[groups[0]]) if groups else span.stop
        for batch in file.iter_batches(_BATCH_PICTURES, groups, [key], use_threads=False):
            if row >= span.stop:
                return
            first = max(span.start - row, 0)
            for offset, cell in enumerate(batch[key][first : span.stop - row].to_pylist(), row + first):
                where = f"{span.path} ({key}, row {offset})"
                yield bgr_to_rgb(decode_image(_content(folder, cell, where), where))
            row += len(batch)


def _content(folder: DatasetFolder, cell: object, where: str) -> bytes:
    content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, cell)
    if isinstance(content, bytes):
        return content
    if isinstance(name, str) and (path := folder.file(name)).is_file():
        return path.read_bytes()
    raise DamagedError(f"{where} has no picture" + (f": {name} is missing." if name else "."))


def as_text(numbers: NDArray[Any], texts: Mapping[int, str]) -> NDArray[np.str_]:
    """Look up the text of each row's task or subtask index. An unknown index gives ""."""
    distinct, places = np.unique(
        np.nan_to_num(numbers.reshape(len(numbers), -1)[:, 0], nan=-1), return_inverse=True
    )
    return np.array([texts.get(int(number), "") for number in distinct], dtype=np.str_)[places]


def language_subtasks(table: pa.Table, time_s: NDArray[np.float64], fps: float) -> tuple[Subtask, ...]:
    """Read an episode's subtasks from LeRobot's language column.

    Every row repeats the episode's whole list, and each subtask lasts until the next begins.
    """
    entries = table[LANGUAGE][0].as_py() if LANGUAGE in table.column_names else None
    starts = sorted(
        (int(np.searchsorted(time_s, (entry.get("timestamp") or 0) - 0.5 / fps)), entry.get("content") or "")
        for entry in entries or ()
        if isinstance(entry, dict) and entry.get("style") == "subtask"
    )
    stops = [start for start, _ in starts[1:]] + [len(time_s)]
    return tuple(Subtask(text, a, b) for (a, text), b in zip(starts, stops, strict=False) if text and a < b)


def stored_wordings(table: pa.Table, listed: Mapping[str, Any]) -> list[str]:
    """Read the wordings of an episode's task from the language column, or else from the list of episodes."""
    entries = table[LANGUAGE][0].as_py() if LANGUAGE in table.column_names else None
    said = [
        each.get("content")
        for each in entries or ()
        if isinstance(each, dict) and each.get("style") == "task_aug"
    ]
    texts = said or listed.get("wordings")
    return [text for text in texts if isinstance(text, str) and text] if isinstance(texts, list) else []


def groot_subtasks(listed: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return GR00T's `sub_tasks` of an episode, with the keys that goodtake's own have."""
    entries = listed.get("sub_tasks")
    return [
        {"text": each["text"], "start_row": each.get("start"), "stop_row": each.get("end")}
        for each in (entries if isinstance(entries, list) else ())
        if isinstance(each, dict) and each.get("text")
    ]


def says_more_than_labels(table: pa.Table, key: str) -> bool:
    """True if a non-numeric column holds more than subtasks and wordings, so that some would be lost."""
    if key == LANGUAGE:
        entries = table[key][0].as_py() or ()
        return any(
            not isinstance(entry, dict) or entry.get("style") not in ("subtask", "task_aug")
            for entry in entries
        )
    return any(table[key].to_pylist())
