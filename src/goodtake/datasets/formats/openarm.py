"""Reads the OpenArm Dataset format, from its unversioned layout to 0.4.

Each of its streams has its own timestamps, so they are sampled at one rate where they all overlap.
"""

import re
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.image_sequence import ImageSequence, bgr_to_rgb, decode_image, layout_of
from goodtake.datasets.formats.parquet import read_table, to_numpy
from goodtake.datasets.formats.reader import DatasetReader, ReadOptions, assemble
from goodtake.episodes.capture import Nanoseconds
from goodtake.episodes.episode import ACTION, CAPTURE_TIME, STATE, Column, Episode
from goodtake.episodes.video import Image, PickedFrames, Video

METADATA = "metadata.yaml"
_NEWEST = (0, 4)
_USUAL_FPS = 30
_JOINTS = (*(f"joint{number}" for number in range(1, 8)), "gripper")
_POSE = ("x", "y", "z", "qw", "qx", "qy", "qz", "gripper")
_SIGNALS = {"positions": "qpos", "value": "qpos", "velocities": "qvel", "torques": "qtorque"}
_KEYS = {
    ("obs", "qpos"): STATE,
    ("obs", "qvel"): "observation.velocity",
    ("obs", "qtorque"): "observation.effort",
    ("action", "qpos"): ACTION,
}
_PLAUSIBLE_CAMERA_FPS = (1, 1000)
"""A declared camera rate outside this range is ignored."""

type Streams = dict[tuple[str, str], dict[str, tuple[Nanoseconds, NDArray[Any]]]]
type ImageLocation = tuple[Path, int, int]
"""Where an image is stored: its file, its offset in that file, and its size or -1."""


@dataclass(frozen=True, eq=False)
class FileImageSequence(ImageSequence):
    """A camera stored as image files, loose or in a tar archive."""

    locations: tuple[ImageLocation, ...]

    def images(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        return (self.layout.image(_decoded(location), location[0]) for location in self.locations[start:stop])


class OpenArmReader(DatasetReader):
    """Reads the episodes that `metadata.yaml` lists."""

    format = "openarm"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._folder = DatasetFolder(path, METADATA)
        metadata = self._read_metadata()
        listed = [
            entry for entry in _list(metadata.get("episodes")) if isinstance(entry, dict) and "id" in entry
        ]
        ids = [str(entry["id"]) for entry in listed]
        if not ids:
            raise DamagedError(f"{path / METADATA} lists no episodes.")
        is_numbered = all(re.fullmatch(r"\d{1,9}", id_) for id_ in ids) and len(set(map(int, ids))) == len(
            ids
        )
        self._listed = {
            int(ids[place]) if is_numbered else place: entry for place, entry in enumerate(listed)
        }
        self.indices = sorted(self._listed)
        self._tasks = [
            str(task.get("prompt") or "") if isinstance(task, dict) else str(task)
            for task in _list(metadata.get("tasks"))
        ]
        folders = [self._folder.file(f"episodes/{id_}") for id_ in ids]
        self.note_strays(set(self._folder.file("episodes").glob("[!.]*")) - set(folders))
        self._cameras = sorted({name for folder in folders for name in self._cameras_in(folder)})
        for name in _nested_mapping(metadata, "equipment", "perceptions", "cameras"):
            if name not in self._cameras:
                self.note(
                    "camera_missing",
                    f"Camera {name} is declared but has no files, so it is dropped.",
                    damage=True,
                )
        rates = [
            rate
            for rate in _nested_mapping(metadata, "frequencies", "cameras").values()
            if isinstance(rate, int | float) and _PLAUSIBLE_CAMERA_FPS[0] <= rate < _PLAUSIBLE_CAMERA_FPS[1]
        ]
        self._fps = options.fps or float(round(min(rates, default=_USUAL_FPS)))
        self.note(
            "assumed",
            f"The streams are sampled at {self._fps:g} Hz where they all overlap. Set the rate with --fps.",
        )

    def episode(self, index: int) -> Episode:
        entry = self._listed[index]
        folder = self._folder.file(f"episodes/{entry['id']}")
        streams, found = self._read_streams(folder), self._cameras_in(folder)
        if lacking := [name for name in self._cameras if name not in found]:
            raise DamagedError(f"{folder} has no pictures of camera {some_of(lacking)}.")
        locations = {name: self._image_locations(found[name]) for name in self._cameras}
        clocks = [times for parts in streams.values() for times, _ in parts.values()] + [
            times for times, _ in locations.values()
        ]
        start_ns, end_ns = max(int(times[0]) for times in clocks), min(int(times[-1]) for times in clocks)
        rows = int(np.ceil((end_ns - start_ns) * self._fps / 1e9))
        if rows < 1:
            raise DamagedError(f"{folder} has streams that do not overlap in time.")
        limits.require_at_most(limits.EPISODE_ROWS, rows, "rows in an episode", folder)
        ticks_ns = start_ns + (np.arange(rows) * 1e9 / self._fps).astype(np.int64)

        columns = _sampled(streams, ticks_ns)
        if "success" in entry:
            columns["success"] = Column(np.full(rows, bool(entry["success"])))
        cameras: dict[str, Video] = {
            name: PickedFrames(
                FileImageSequence(layout_of(_decoded(own[0])), own), np.searchsorted(times, ticks_ns)
            )
            for name, (times, own) in locations.items()
        }
        number = entry.get("task_index", 0)
        task = self._tasks[number] if isinstance(number, int) and 0 <= number < len(self._tasks) else ""
        task = task or self.options.task or ""
        return assemble(
            folder, index, task, self._fps, columns, cameras, robot_type="openarm", metadata=entry
        )

    def _read_metadata(self) -> Mapping[str, Any]:
        where = self.path / METADATA
        try:
            metadata = _nested_mapping(yaml.safe_load(self._folder.text(METADATA)))
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise DamagedError(f"{where} is not valid YAML: {' '.join(str(error).split())}.") from error
        if "meta" in metadata:
            metadata = {
                **_nested_mapping(metadata, "meta"),
                "episodes": list(self._folder.json_lines("episodes.jsonl")),
            }
        version = re.match(r"(\d{1,4})\.(\d{1,4})", str(metadata.get("version")))
        if version and (int(version[1]), int(version[2])) > _NEWEST:
            raise GoodtakeError(
                f"{where} is version {version[0]}, and goodtake reads up to 0.4. Upgrade goodtake."
            )
        return metadata

    def _read_streams(self, folder: Path) -> Streams:
        """Read an episode's samples, keyed by (`obs` or `action`, signal) and then by part.

        The parts come in the order right arm, left arm, and the rest.
        """
        streams: Streams = {}
        for side in ("obs", "action"):
            files = self._folder.find(folder.relative_to(self.path) / side, (".parquet",))
            if not files:
                raise DamagedError(f"{folder / side} is missing or empty.")
            for path in sorted(
                files, key=lambda path: ("right" not in path.parent.name, "left" not in path.parent.name)
            ):
                table = read_table(path)
                arrays = {name: to_numpy(table[name]) for name in table.column_names}
                if (
                    (times := arrays.pop("timestamp", None)) is None
                    or times.dtype.kind != "i"
                    or not len(times)
                ):
                    raise DamagedError(f"{path} has no timestamps.")
                order = np.argsort(times, kind="stable")
                for name, values in arrays.items():
                    if values is None or values.dtype.kind == "U":
                        raise DamagedError(f"{path} has rows of {name} that are not numbers of one shape.")
                    signal = (
                        path.stem
                        if name == "value" and path.stem.startswith("q")
                        else _SIGNALS.get(name, name)
                    )
                    samples = times[order], values[order].reshape(len(order), -1)
                    streams.setdefault((side, signal), {})[path.parent.name.removesuffix("_arm")] = samples
        return streams

    def _cameras_in(self, folder: Path) -> dict[str, Path]:
        entries = [
            *folder.glob("*_image"),
            *self._folder.file(folder.relative_to(self.path) / "cameras").glob("[!.]*"),
        ]
        return {
            path.name.removesuffix(".tar").removesuffix("_image"): path.relative_to(self.path)
            for path in entries
            if path.suffix == ".tar"
            or (path.is_dir() and any(self._folder.file(path.relative_to(self.path)).iterdir()))
        }

    def _image_locations(self, place: Path) -> tuple[Nanoseconds, tuple[ImageLocation, ...]]:
        path = self._folder.file(place)
        named: dict[str, ImageLocation] = {}
        if path.is_dir():
            named = {file.stem: (file, 0, -1) for file in self._folder.find(place, (".jpeg", ".jpg", ".png"))}
        else:
            try:
                with tarfile.open(path, "r:") as archive:
                    named = {Path(m.name).stem: (path, m.offset_data, m.size) for m in archive if m.isfile()}
            except (tarfile.TarError, OSError) as error:
                raise DamagedError(f"{path} cannot be read as a tar file: {error}.") from error
        timed = sorted(
            (int(name), location) for name, location in named.items() if re.fullmatch(r"1?\d{1,18}", name)
        )
        if not timed:
            raise DamagedError(f"{path} holds no pictures that are named by their time.")
        return np.array([time for time, _ in timed]), tuple(location for _, location in timed)


def _sampled(streams: Streams, ticks_ns: Nanoseconds) -> dict[str, Column]:
    """Sample the streams as the format's own sampler does, by the first sample at or after each tick."""
    for side in ("obs", "action"):
        if (side, "pose") in streams and "right" not in streams.get((side, "qpos"), {}):
            streams[side, "qpos"] = streams[side, "pose"] | streams.get((side, "qpos"), {})
    columns = {CAPTURE_TIME: Column(ticks_ns)}
    for (side, signal), parts in streams.items():
        blocks, names = [], []
        for part, (times, values) in parts.items():
            blocks.append(values[np.searchsorted(times, ticks_ns)])
            names += _names(part, parts[part] is streams.get((side, "pose"), {}).get(part), values.shape[1])
        key = _KEYS.get((side, signal), f"{'observation' if side == 'obs' else 'commanded'}.{signal}")
        columns[key] = Column(np.hstack(blocks), tuple(names))
    return columns


def _decoded(location: ImageLocation) -> NDArray[Any]:
    path, offset, size = location
    content = b""
    with suppress(OSError), path.open("rb") as file:
        file.seek(offset)
        content = file.read(size)
    return bgr_to_rgb(decode_image(content, path))


def _names(part: str, is_pose: bool, width: int) -> list[str]:
    if width == 1:
        return [part]
    own = (_POSE if is_pose else _JOINTS) if width == len(_JOINTS) else range(width)
    return [f"{part}_{name}" for name in own]


def _nested_mapping(content: object, *keys: str) -> Mapping[str, Any]:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content if isinstance(content, dict) else {}


def _list(content: object) -> list[Any]:
    return content if isinstance(content, list) else []
