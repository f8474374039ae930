"""Prepares a sealed episode for delivery: verifies its checksums, reshapes it, and times its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.datasets import edits
from goodtake.datasets.reshaping.pipeline import (
    EpisodePlan,
    ReshapedEpisode,
    kept_rows,
    reshaped,
    with_chosen_cameras,
)
from goodtake.datasets.reshaping.renaming import new_names
from goodtake.delivery.earlier_imports import with_source_timing
from goodtake.delivery.manifest import CameraRecord, DatasetSchema
from goodtake.delivery.order import DeliveryOrder
from goodtake.episodes.capture import Nanoseconds
from goodtake.episodes.episode import ACTION, STATE, Episode, Subtask, TaskOutcome
from goodtake.episodes.labels import EpisodeLabels, LabelledSpan, in_rows, with_labels
from goodtake.episodes.manifest import EpisodeManifest, damaged_files, read_manifest
from goodtake.episodes.sealed import has_unmatched_cameras, open_episode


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
    edited: ReshapedEpisode
    """What the pipeline of edits did to it, before any labels were added."""
    mistakes: tuple[Subtask, ...]
    """The labelled mistakes, as spans of the delivered rows."""
    recording: Episode | None = None
    """The whole recording with its corrected labels and no cameras. It is kept only for `--with`."""
    estimated_outcome: TaskOutcome | None = None
    """The outcome that `--with outcome` wrote in columns, if it is a model's."""
    proposed_by: dict[str, str] = field(default_factory=dict)
    """The model's name, for each kind of label that is delivered as goodtake proposed it."""
    new_camera_names: dict[str, str] = field(default_factory=dict)
    """The delivered name of each camera that was renamed."""

    @property
    def sealed_rows(self) -> NDArray[np.int64]:
        """Which row of the recording each delivered row is."""
        return self.edited.source_rows

    @property
    def stop_row(self) -> int:
        """The first row of the recording after those that are kept."""
        return self.edited.kept_rows.stop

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


def prepare(folder: Path, order: DeliveryOrder, plan: EpisodePlan, labels: EpisodeLabels) -> PreparedEpisode:
    """Verify a sealed episode's checksums, and then apply the order's edits to it."""
    if damage := damaged_files(folder):
        raise DamagedError(f"{damage[0]} Restore it from a backup")
    return apply_edits(folder, order, plan, labels)


def apply_edits(
    folder: Path, order: DeliveryOrder, plan: EpisodePlan, labels: EpisodeLabels
) -> PreparedEpisode:
    """Open a sealed episode with its labels and reshape it, without verifying checksums."""
    source, sealed = with_labels(open_episode(folder), labels), read_manifest(folder)
    if has_unmatched_cameras(sealed):
        chosen = with_source_timing(with_chosen_cameras(source, order), sealed.provenance)
        source = replace(source, cameras={**source.cameras, **chosen.cameras})
    kept = kept_rows(source, order, plan)
    if problem := non_finite_problem(edits.trim(replace(source, cameras={}), kept.start, kept.stop)):
        raise DamagedError(problem)
    edited = reshaped(source, order, plan)
    is_cut = plan.trim is not None or len(kept) < source.rows
    trim_s = (kept.start / source.fps, kept.stop / source.fps) if is_cut else None

    renamed = new_names(source, order.rename).cameras
    row_unix_ns, logs = None, dict[str, NDArray[Any]]()
    if capture := source.capture:
        row_unix_ns = capture.row_mono_ns[edited.source_rows] + capture.unix_minus_mono_ns
        for camera in edited.picture_rows.keys() & capture.frames.keys():
            log, rows, name = capture.frames[camera], edited.picture_rows[camera], renamed.get(camera, camera)
            logs[f"{name}.captured_unix_ns"] = log.captured_mono_ns[rows] + capture.unix_minus_mono_ns
            logs[f"{name}.repeated"] = log.repeated[rows]
    prepared = PreparedEpisode(edited.episode, sealed, trim_s, row_unix_ns, logs, edited, ())
    return replace(
        prepared,
        mistakes=prepared.in_delivered_rows(labels.mistakes or ()),
        recording=replace(source, cameras={}) if order.extras else None,
        new_camera_names=renamed,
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
