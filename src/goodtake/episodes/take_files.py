"""The names and record formats of a recorded episode's files.

Each file is only ever appended to, so a kill costs no more than its tail.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from goodtake.episodes.camera_setup import CameraSetup
from goodtake.episodes.capture import Nanoseconds

HEADER = "take.json"
"""The file that holds the manifest as it stood when the take began."""
JOINTS = "joints.bin"
JOURNAL = "journal.jsonl"

FRESH, CAMERA_LATE, ENCODER_BEHIND = range(3)
"""Where a row's picture came from: a new frame, or the one before for one of two reasons."""

FRAME_RECORD = np.dtype(
    [
        ("captured_mono_ns", "<i8"),
        ("arrived_mono_ns", "<i8"),
        ("device_ns", "<i8"),
        ("counter", "<i8"),
        ("origin", "u1"),
    ]
)
"""The record of one row in a camera's frame log. `device_ns` and `counter` are -1 where it has none."""

TICK_TIMING = ("tick_mono_ns", "due_mono_ns", "leader_mono_ns", "lost_replies")
JOINT_SIGNALS = ("leader_rad", "commanded_rad", "position_rad", "velocity_rad_s", "torque_nm")
FEEDBACK_SIGNALS = ("leader_torque_nm", "external_torque_nm")
"""The further signals of a rig whose leaders exert torque."""
_RECORDS_PER_READ = 1024

type Records = NDArray[np.void]


def tick_record(joints: int, leader_torque: bool = False) -> np.dtype[np.void]:
    """Return the record of one control tick in the joint log."""
    times = [(name, "<i8") for name in TICK_TIMING]
    signals = [(name, "<f4", (joints,)) for name in (*JOINT_SIGNALS, *FEEDBACK_SIGNALS * leader_torque)]
    return np.dtype([*times, ("measured_mono_ns", "<i8", (joints,)), *signals])


class CameraLayout(BaseModel):
    """One camera as its rig declared it, kept in the manifest."""

    model_config = ConfigDict(frozen=True)

    name: str
    width: int
    height: int
    fps: float
    latency_ns: int
    depth: bool
    setup: CameraSetup | None = None
    """What the camera reported of its controls and lenses. An older goodtake ignores it."""


@dataclass(frozen=True)
class VideoStream:
    """The files of a camera's colour or of its depth. Each has its own encoder, and so its own drops."""

    camera: CameraLayout
    is_depth: bool
    folder: Path

    @property
    def name(self) -> str:
        return f"{self.camera.name}_depth" if self.is_depth else self.camera.name

    @property
    def video(self) -> Path:
        return self._file("depth.mp4" if self.is_depth else "rgb.mp4")

    @property
    def summary(self) -> Path:
        return self.video.with_suffix(".npz")

    @property
    def frame_log(self) -> Path:
        return self._file("depth.frames.bin" if self.is_depth else "frames.bin")

    def _file(self, ending: str) -> Path:
        return _stream_file(self.folder, self.camera.name, ending)


def _stream_file(folder: Path, name: str, ending: str) -> Path:
    return folder / f"{quote(name, safe='').replace('.', '%2E')}.{ending}"


class SensorLayout(BaseModel):
    """One sensor's stream as its rig declared it, kept in the manifest."""

    model_config = ConfigDict(frozen=True)

    name: str
    channels: tuple[str, ...]
    rate_hz: float

    @property
    def record(self) -> np.dtype[np.void]:
        """The record of one sample in the sensor's file."""
        return np.dtype([("captured_mono_ns", "<i8"), ("values", "<f4", (len(self.channels),))])

    def sample_log(self, folder: Path) -> Path:
        """Return the path of the sensor's file in an episode's folder."""
        return _stream_file(folder, self.name, "samples.bin")


def video_streams_of(cameras: Sequence[CameraLayout], folder: Path) -> list[VideoStream]:
    """Return the video streams of these cameras: each one's colour, and its depth if it has any."""
    return [
        VideoStream(camera, is_depth, folder)
        for camera in cameras
        for is_depth in sorted({False, camera.depth})
    ]


class TakeLayout(BaseModel):
    """A recorded episode's `EpisodeManifest.layout`: its robot, clock, cameras and sensors."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["recorded"] = "recorded"
    embodiment: dict[str, Any]
    control_rate_hz: float
    start_mono_ns: int
    unix_minus_mono_ns: int
    cameras: tuple[CameraLayout, ...]
    sensors: tuple[SensorLayout, ...] = ()
    leader_torque: bool = False
    """True if each tick's record ends with FEEDBACK_SIGNALS."""

    @property
    def format_version(self) -> int:
        """The oldest format of an episode that can hold this take."""
        return 3 if self.leader_torque else 2 if self.sensors else 1

    def as_stored(self) -> dict[str, Any]:
        """Return the layout as JSON, with no key that its format version does not need."""
        unused = {key for key in ("sensors", "leader_torque") if not getattr(self, key)}
        stored = self.model_dump(mode="json", exclude=unused)
        return {
            **stored,
            "cameras": [each.model_dump(mode="json", exclude_none=True) for each in self.cameras],
        }


class JournalEntry(BaseModel):
    """One line of a take's journal: a step mark, a hold, a fault, a return to following, or the stop."""

    mono_ns: int
    kind: Literal["step", "hold", "fault", "resume", "disk_full", "stop"]
    text: str = ""
    """A sentence for a person, or for `stop` the ending."""

    def append_to(self, path: Path) -> None:
        # The line break comes first, so that a line which was cut short spoils only itself.
        with path.open("a", encoding="utf-8") as journal:
            journal.write(f"\n{self.model_dump_json()}" if journal.tell() else self.model_dump_json())


def read_journal(path: Path) -> list[JournalEntry]:
    """Return a journal's entries, without any line that a kill cut short."""
    entries = []
    for line in path.read_bytes().split(b"\n") if path.exists() else ():
        with suppress(ValidationError):
            entries.append(JournalEntry.model_validate_json(line))
    return entries


def grid_mono_ns(start_mono_ns: int, fps: float, rows: int) -> Nanoseconds:
    """Return the time of each row."""
    return start_mono_ns + np.round(np.arange(rows) * 1e9 / fps).astype(np.int64)


def read_records(path: Path, record: np.dtype[np.void], fields: Sequence[str] | None = None) -> Records:
    """Return the whole records in a file, or only some of their fields, which takes less memory."""
    wanted = list(fields or record.names or ())
    parts: list[Records] = [repack_fields(np.zeros(0, record)[wanted])]
    with path.open("rb") as file:
        while content := file.read(_RECORDS_PER_READ * record.itemsize):
            parts.append(
                repack_fields(np.frombuffer(content, record, len(content) // record.itemsize)[wanted])
            )
    records: Records = np.concatenate(parts)
    # A power cut can leave zeros where the last ones were to be.
    written = np.flatnonzero(records.view(np.uint8).reshape(-1, records.itemsize).any(axis=1))
    return records[: written[-1] + 1 if len(written) else 0]
