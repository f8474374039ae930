"""Works out what writing some edited episodes would give, from their rows and their videos' indexes alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from goodtake.base.listing import some_of
from goodtake.datasets.formats.lerobot.writer import LeRobotWriter
from goodtake.datasets.formats.prepared_video import VideoRequest
from goodtake.datasets.formats.registry import writer_class_of
from goodtake.datasets.formats.table import FORMATS
from goodtake.datasets.formats.writer import require_writable
from goodtake.datasets.reshaping.options import Reshaping
from goodtake.datasets.reshaping.pipeline import ReshapedEpisode
from goodtake.episodes.episode import Episode
from goodtake.episodes.video import Video
from goodtake.episodes.video_files import CODECS, encoded_source, one_picture_a_row, video_forecast

_BYTES_A_PIXEL = {"video": 0.06, "depth video": 0.5, "jpeg": 0.25, "colour": 3.0, "depth": 2.0}
"""Rough sizes of what is encoded anew or stored as pictures. Copied video is counted exactly."""
_BOOKKEEPING_BYTES_A_ROW = 36


@dataclass
class CameraForecast:
    """How one camera would be written."""

    width: int
    height: int
    copied: int = 0
    """The episodes whose video would be copied without decoding it."""
    encoded: int = 0
    """The episodes whose pictures would be encoded anew, or stored one by one."""
    because: list[str] = field(default_factory=list)


@dataclass
class DryRun:
    """What `--dry-run` reports: what would be written, and all that is in the way."""

    format: str
    edits: list[str] = field(default_factory=list)
    episodes: int = 0
    frames: int = 0
    splits: dict[str, int] = field(default_factory=dict)
    """For a delivery, how many episodes each split has."""
    fps: float | None = None
    columns: dict[str, list[int]] = field(default_factory=dict)
    """The shape of one row of each column that every episode has."""
    cameras: dict[str, CameraForecast] = field(default_factory=dict)
    size_bytes: int = 0
    changes: list[dict[str, Any]] = field(default_factory=list)
    """The repairs of each episode that has any."""
    notes: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {"dry_run": True, **asdict(self)}


class Forecaster:
    """Takes edited episodes in place of a dataset writer, and adds what they would write to a DryRun."""

    def __init__(self, format: str, options: Reshaping, *, jpeg: bool = False) -> None:
        self._report, self._jpeg = DryRun(format, options.as_flags()), jpeg
        self._writer_class = writer_class_of(format)
        self._first: Episode | None = None
        self._codecs: dict[str, str] = {}
        self._key_counts = Counter[str]()
        self._obstacles: dict[str, list[str]] = {}

    def add(self, episode: Episode, edited: ReshapedEpisode, place: dict[str, Any]) -> None:
        """Count an episode as it would be written, with its repairs. Raises DamagedError if the writer would.

        `place` says which episode it is.
        """
        report = self._report
        require_writable(episode, self._first)
        self._writer_class.require_holdable(episode)
        cameras = {
            name: self._forecast_of(name, video, episode)
            for name, video in episode.cameras.items()
            if not (video.is_depth and self._leaves_out_depth)
        }
        for name, (codec, why, size_bytes) in cameras.items():
            video = episode.cameras[name]
            camera = report.cameras.setdefault(name, CameraForecast(video.width, video.height))
            camera.copied, camera.encoded = camera.copied + (not why), camera.encoded + bool(why)
            camera.because += [why] if why and why not in camera.because else []
            self._codecs.setdefault(name, codec)
            report.size_bytes += size_bytes
        shapes = {key: list(column.values.shape[1:]) for key, column in episode.columns.items()}
        self._key_counts.update(shapes.keys())
        kept = shapes if self._first is None else report.columns
        report.columns = {key: shape for key, shape in kept.items() if shapes.get(key) == shape}
        report.size_bytes += sum(column.values.nbytes for column in episode.columns.values())
        report.size_bytes += _BOOKKEEPING_BYTES_A_ROW * episode.rows
        report.episodes, report.frames = report.episodes + 1, report.frames + episode.rows
        if edited.changes or edited.not_repaired:
            report.changes.append(place | edited.repairs_json())
        self._first = self._first or episode

    def obstruct(self, reason: object, episode: str | None = None) -> None:
        """Record something in the way. The episodes that have the same reason are listed together."""
        self._obstacles.setdefault(str(reason), []).extend(filter(None, [episode]))

    def finish(self, notes: Iterable[str]) -> DryRun:
        report = self._report
        report.fps, report.notes = self._first.fps if self._first else None, list(dict.fromkeys(notes))
        if dropped := self._key_counts.keys() - report.columns.keys():
            report.notes.append(
                f"Left out, because not every episode has them in one shape: {some_of(sorted(dropped))}."
            )
        if self._first and (unheld := self._first.cameras.keys() - report.cameras.keys()):
            report.notes.append(f"Left out, because this format has no depth: {some_of(sorted(unheld))}.")
        report.obstacles = [
            f"Episode{'s' * (len(names) > 1)} {some_of(names)}: {reason}" if names else reason
            for reason, names in self._obstacles.items()
        ]
        return report

    @property
    def _leaves_out_depth(self) -> bool:
        return issubclass(self._writer_class, LeRobotWriter) and not self._writer_class.holds_depth

    def _forecast_of(self, name: str, video: Video, episode: Episode) -> tuple[str, str | None, int]:
        """Return a camera's codec, why it cannot be copied if it cannot, and roughly its size in bytes."""
        pixels = video.width * video.height * episode.rows
        if (request := self._request_for(name, video, episode)) is None:
            one_picture_a_row(video, episode.time_s)
            kind = "depth" if video.is_depth else "jpeg" if self._jpeg else "colour"
            return "", "this format stores single pictures", round(pixels * _BYTES_A_PIXEL[kind])
        spare_frames = int(request.max_lead_in_s * episode.fps)
        codec, why, size_bytes = video_forecast(video, episode.time_s, request.codecs, spare_frames)
        guess = round(pixels * _BYTES_A_PIXEL["depth video" if video.is_depth else "video"])
        return codec, why, guess if why else size_bytes

    def _request_for(self, name: str, video: Video, episode: Episode) -> VideoRequest | None:
        """Return what the writer would need of a camera's video, or None if it would store pictures."""
        if issubclass(writer := self._writer_class, LeRobotWriter):
            codecs = (self._codecs[name],) if name in self._codecs else writer.codecs
            return VideoRequest(codecs, writer.max_lead_in_s)
        has_video = any(map(encoded_source, (self._first or episode).cameras.values()))
        stores_pictures = FORMATS[self._report.format].can_store_jpeg or video.is_depth or not has_video
        return None if stores_pictures else VideoRequest(CODECS)
