"""Parses a LeRobot dataset's `meta/info.json`, leniently, because it is often edited by hand."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.image_sequence import MAX_CHANNELS
from goodtake.episodes.depth import DepthCoding

INFO = "meta/info.json"
STATS = "meta/stats.json"
MODALITY = "meta/modality.json"
V2_EPISODES = "meta/episodes.jsonl"
V2_EPISODE_STATS = "meta/episodes_stats.jsonl"
BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
LANGUAGE = "language_persistent"
V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
CHUNK_FILES = 1000

_PLACEHOLDER = re.compile(r"\{(\w+)(?::(0?\d?d))?\}")


@dataclass(frozen=True)
class Feature:
    """One entry of `features`: a column's or camera's declared type, shape and names."""

    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...] | None
    video: dict[str, Any]

    @property
    def is_depth(self) -> bool:
        return bool(self.video.get("is_depth_map") or self.video.get("video.is_depth_map"))

    @property
    def could_be_camera(self) -> bool:
        """True if it is described as pictures in any way: by its dtype, its video details or its shape."""
        has_channels = len(self.shape) == 3 and min(self.shape) <= MAX_CHANNELS
        return self.dtype.lower() in ("video", "image") or bool(self.video) or has_channels

    @property
    def size(self) -> tuple[int, int] | None:
        """A camera's height and width, whether its channels come first or last."""
        if len(self.shape) not in (2, 3):
            return None
        height, width, *_ = (
            self.shape[1:] if len(self.shape) == 3 and self.shape[0] <= MAX_CHANNELS else self.shape
        )
        return height, width

    def depth_coding(self, where: object) -> DepthCoding:
        """Return how a depth video's codes map to metres, with LeRobot's defaults for what is not stated."""
        usual, stated = DepthCoding(), {key: value for key, value in self.video.items() if value is not None}
        try:
            coding = DepthCoding(
                float(stated.get("video.depth_min", usual.min_m)),
                float(stated.get("video.depth_max", usual.max_m)),
                float(stated.get("video.shift", usual.shift_m)),
                bool(stated.get("video.use_log", usual.logarithmic)),
            )
        except (TypeError, ValueError):
            coding = None
        if (
            not coding
            or coding.max_m <= coding.min_m
            or (coding.logarithmic and coding.min_m + coding.shift_m <= 0)
        ):
            raise DamagedError(f"{where} gives a depth camera a range that cannot be decoded. Correct it.")
        return coding


@dataclass(frozen=True)
class LeRobotInfo:
    """The parsed `meta/info.json`. `content` is the whole file."""

    version: str
    features: dict[str, Feature]
    content: dict[str, Any]

    def count(self, key: str) -> int | None:
        return whole_number(self.content.get(key))

    def splits(self) -> dict[str, range]:
        """Return the declared splits, or nothing unless they are plain ranges of episodes that do not
        overlap.
        """
        stated = self.content.get("splits")
        ranges = {}
        for name, span in stated.items() if isinstance(stated, dict) else ():
            if not (ends := re.fullmatch(r"(\d{1,9}):(\d{1,9})", str(span))):
                return {}
            ranges[name] = range(int(ends[1]), int(ends[2]))
        ordered = sorted(ranges.values(), key=lambda span: span.start)
        return ranges if all(a.stop <= b.start for a, b in pairwise(ordered)) else {}


def read_info(folder: DatasetFolder) -> LeRobotInfo:
    """Read `meta/info.json`, and refuse an unsupported version, absurd sizes and paths that lead outside."""
    path = folder.root / INFO
    content = folder.json_object(INFO)
    version = str(content.get("codebase_version") or "")
    number = re.match(r"v?(\d{1,4})(?:\.(\d{1,4}))?", version.lower())
    if number and not (2, 0) <= (int(number[1]), int(number[2] or 0)) <= (3, 0):
        advice = "Upgrade goodtake." if int(number[1]) > 2 else "Bring it to v2.0 with lerobot's own script."
        raise GoodtakeError(f"{path} is LeRobot {version}, and goodtake reads v2.0 to v3.0. {advice}")
    features = content.get("features")
    if not isinstance(features, dict):
        raise DamagedError(f"{path} lists no features, so it is not a LeRobot dataset's. Copy it again.")
    info = LeRobotInfo(
        f"v{number[1]}.{number[2] or 0}" if number else "",
        {
            key: _feature(entry, f"{path} ({key})")
            for key, entry in features.items()
            if isinstance(entry, dict)
        },
        content,
    )
    limits.require_at_most(limits.EPISODES, info.count("total_episodes") or 0, "episodes", path)
    limits.require_at_most(limits.FRAMES, info.count("total_frames") or 0, "frames", path)
    for key in ("data_path", "video_path"):
        folder.file(str(content.get(key) or ""))
    return info


def whole_number(value: object) -> int | None:
    """Return a JSON value as an int, or None if it is not a number."""
    try:
        return int(value)  # type: ignore[call-overload, no-any-return]
    except (TypeError, ValueError, OverflowError):
        return None


def fill_path_template(template: object, **fields: int | str) -> str:
    """Fill in a `data_path` or `video_path` template.

    Unlike str.format, this evaluates nothing and pads to nine digits at most.
    """

    def value(match: re.Match[str]) -> str:
        field = fields.get(match[1], match[0])
        return format(field, match[2] or "") if isinstance(field, int) else field

    return _PLACEHOLDER.sub(value, str(template))


def _feature(entry: dict[str, Any], where: str) -> Feature:
    stated = entry.get("shape")
    shape = tuple(whole_number(size) or 0 for size in (stated if isinstance(stated, list) else [stated]))
    video: dict[str, Any] = {}
    for key in ("video_info", "info"):
        if isinstance(entry.get(key), dict):
            video |= entry[key]
    feature = Feature(str(entry.get("dtype")), shape, _flat_names(entry.get("names")) or None, video)
    if feature.dtype in ("video", "image"):
        limits.require_image_size(max(shape, default=0), 0, where)
    else:
        limits.require_at_most(limits.ROW_VALUES, math.prod(shape), "values in a row", where)
    return feature


def _flat_names(names: object) -> tuple[str, ...]:
    """Flatten names given as ["a", "b"], [["a", "b"]], {"motors": ["a", "b"]} or {"a": 0, "b": 1}."""
    if isinstance(names, dict):
        if all(isinstance(place, int) for place in names.values()):
            return tuple(sorted(names, key=names.__getitem__))
        names = list(names.values())
    if isinstance(names, list):
        return tuple(name for part in names for name in _flat_names(part))
    return () if names is None else (str(names),)
