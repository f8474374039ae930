"""Prepares a sealed episode for delivery: verifies its checksums, trims it, and sets its rate and cameras."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError, RefusedError
from goodtake.catalog.reviews import Trim
from goodtake.datasets import edits
from goodtake.datasets.resampling import resampling_note
from goodtake.delivery.earlier_imports import with_source_timing
from goodtake.delivery.manifest import CameraRecord, DatasetSchema
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.capture import Nanoseconds
from goodtake.episodes.episode import ACTION, STATE, Column, Episode, Subtask, TaskOutcome
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, in_rows, with_labels
from goodtake.episodes.manifest import EpisodeManifest, damaged_files, read_manifest
from goodtake.episodes.sealed import has_unmatched_cameras, open_episode
from goodtake.episodes.video_files import one_picture_a_row

_SEALED_ROW = "qa.sealed_row"


@dataclass(frozen=True)
class PreparedEpisode:
    """An episode as it will be delivered, with its original manifest and its true capture times."""

    episode: Episode
    sealed: EpisodeManifest
    trim_s: tuple[float, float] | None
    row_unix_ns: Nanoseconds | None
    """When each delivered row was really captured. None for an import."""
    frame_logs: dict[str, NDArray[Any]]
    """The columns `NAME.captured_unix_ns` and `NAME.repeated` of each camera."""
    note: str | None
    """What lowering the rate did to the actions, if it did more than pick rows."""
    mistakes: tuple[Subtask, ...]
    """The labelled mistakes, as spans of the delivered rows."""
    sealed_rows: NDArray[np.int64]
    """Which row of the recording each delivered row is."""
    stop_row: int
    """The first row of the recording after those that the trim keeps."""
    recording: Episode | None = None
    """The whole recording with its corrected labels and no cameras. It is kept only for `--with`."""
    estimated_outcome: TaskOutcome | None = None
    """The outcome that `--with outcome` wrote in columns, if it is a model's."""
    proposed_by: dict[str, str] = field(default_factory=dict)
    """The model's name, for each kind of label that is delivered as goodtake proposed it."""

    @property
    def outcome(self) -> TaskOutcome:
        return self.estimated_outcome or self.episode.outcome

    def in_delivered_rows(self, spans: Iterable[LabelledSpan]) -> tuple[Subtask, ...]:
        """Turn spans of the recording into delivered rows. One that falls between two goes to the earlier."""
        moved = []
        for each in in_rows(spans, self.sealed.fps, self.stop_row):
            start, stop = np.searchsorted(self.sealed_rows, (each.start_row, each.stop_row)).tolist()
            if stop > 0:
                moved.append(Subtask(each.text, min(start, stop - 1), stop))
        return tuple(moved)


def prepare(
    folder: Path, order: DeliveryOrder, trim: Trim | None, labels: EpisodeLabels, like: DatasetSchema | None
) -> PreparedEpisode:
    """Verify a sealed episode's checksums, and then apply the order's edits to it.

    `like` describes the delivery's first episode. Simulated images are resized to match its cameras.
    """
    if damage := damaged_files(folder):
        raise DamagedError(f"{damage[0]} Restore it from a backup")
    return apply_edits(folder, order, trim, labels, like)


def apply_edits(
    folder: Path, order: DeliveryOrder, trim: Trim | None, labels: EpisodeLabels, like: DatasetSchema | None
) -> PreparedEpisode:
    """Open a sealed episode and apply its labels, its trim and the order's rate and cameras, without
    verifying checksums.
    """
    source, sealed = with_labels(open_episode(folder), labels), read_manifest(folder)
    if order.cameras is not None:
        source = edits.with_cameras(source, order.cameras)
    if has_unmatched_cameras(sealed):
        source = with_source_timing(source, sealed.provenance)
    if source.capture is None and (trim is not None or order.fps is not None):
        # A short video may be a slow camera's, and picking rows would hide that from the writer.
        cameras = {name: one_picture_a_row(video, source.time_s) for name, video in source.cameras.items()}
        source = replace(source, cameras=cameras)
    if problem := non_finite_problem(source if trim is None else edits.trim(source, *_rows_of(source, trim))):
        raise DamagedError(problem)
    episode = replace(source, columns={**source.columns, _SEALED_ROW: Column(np.arange(source.rows))})
    trim_s = None
    if trim is not None:
        start, stop = _rows_of(source, trim)
        episode, trim_s = edits.trim(episode, start, stop), (start / source.fps, stop / source.fps)
    note = None
    if order.fps is not None and order.fps != source.fps:
        signals = JointSignals(source)
        try:
            episode, note = edits.at_rate(episode, order.fps, signals), resampling_note(signals)
        except RefusedError as error:
            which = f"Episode {sealed.id[:8]} of '{sealed.provenance.campaign}'"
            raise RefusedError(f"{which} cannot be delivered. {error}") from error
    if like is not None and source.simulated:
        sizes = {name: (camera.width, camera.height) for name, camera in like.cameras.items()}
        episode = edits.at_size(episode, {name: sizes[name] for name in episode.cameras if name in sizes})
    columns = dict(episode.columns)
    rows = columns.pop(_SEALED_ROW).values

    row_unix_ns, logs = None, dict[str, NDArray[Any]]()
    if capture := source.capture:
        row_unix_ns = capture.row_mono_ns[rows] + capture.unix_minus_mono_ns
        for name in episode.cameras.keys() & capture.frames.keys():
            log = capture.frames[name]
            logs[f"{name}.captured_unix_ns"] = log.captured_mono_ns[rows] + capture.unix_minus_mono_ns
            logs[f"{name}.repeated"] = log.repeated[rows]
    stop_row = source.rows if trim is None else _rows_of(source, trim)[1]
    prepared = PreparedEpisode(
        replace(episode, columns=columns), sealed, trim_s, row_unix_ns, logs, note, (), rows, stop_row
    )
    return replace(
        prepared,
        mistakes=prepared.in_delivered_rows(labels.mistakes or ()),
        recording=replace(source, cameras={}) if order.extras else None,
    )


def schema_of(episode: Episode) -> DatasetSchema:
    """Describe an episode's robot, rate, columns and cameras."""
    return DatasetSchema(
        robot_type=episode.robot_type,
        fps=episode.fps,
        columns={key: list(column.values.shape[1:]) for key, column in episode.columns.items()},
        cameras={
            name: CameraRecord(width=video.width, height=video.height, is_depth=video.is_depth)
            for name, video in episode.cameras.items()
        },
    )


def non_finite_problem(episode: Episode) -> str | None:
    """Say which of the state and the action holds a NaN or infinity, or return None.

    One such value spoils the statistics of a whole dataset, so it is refused whoever accepted the episode.
    """
    for key in (STATE, ACTION):
        if (column := episode.columns.get(key)) and not np.isfinite(column.values).all():
            return f"its {key} holds a value that is not a number"
    return None


def _rows_of(episode: Episode, trim: Trim) -> tuple[int, int]:
    start = min(round(trim.start_s * episode.fps), episode.rows - 1)
    return start, max(start + 1, min(round(trim.end_s * episode.fps), episode.rows))
