"""Edits to an episode in memory: trimming, lowering the rate, choosing cameras and resizing them.

Each returns a new Episode and touches no file.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import RefusedError
from goodtake.datasets.resampling import columns_at_rate
from goodtake.episodes.camera_matching import with_matched_cameras
from goodtake.episodes.episode import Episode, Subtask
from goodtake.episodes.joint_signals import JointSignals
from goodtake.episodes.video import Image, PickedFrames, Video
from goodtake.episodes.video_files import one_picture_a_row


def trim(episode: Episode, start_row: int, stop_row: int) -> Episode:
    """Keep the rows from `start_row` up to, but not including, `stop_row`."""
    if not 0 <= start_row < stop_row <= episode.rows:
        raise RefusedError(
            f"Rows {start_row} to {stop_row} are not within an episode of {episode.rows} rows."
        )
    if stop_row - start_row == episode.rows:
        return episode
    return _of_rows(episode, np.arange(start_row, stop_row))


def at_rate(episode: Episode, fps: float, whole: JointSignals | None = None) -> Episode:
    """Lower an episode's rate by keeping the row nearest to each new time step.

    Each row keeps its own state, images and targets. Actions that are changes are summed, and velocities are
    averaged. If the episode was trimmed, give the joint signals of the `whole` one, which show better what
    the actions are.
    """
    if fps == episode.fps:
        return episode
    if not 0 < fps < episode.fps:
        raise RefusedError(
            f"A rate of {fps:g} Hz cannot be made from {episode.fps:g} Hz. Choose a lower one."
        )
    stride = episode.fps / fps
    rows = np.floor(np.arange(int((episode.rows - 1) / stride + 1e-9) + 1) * stride + 0.5).astype(np.int64)
    kept = _of_rows(episode, rows)
    columns = {**kept.columns, **columns_at_rate(episode, rows, stride, whole or JointSignals(episode))}
    return replace(kept, fps=fps, time_s=np.arange(len(rows)) / fps, columns=columns)


def with_cameras(episode: Episode, names: Sequence[str]) -> Episode:
    """Keep only the named cameras, in the order given."""
    if unknown := [name for name in names if name not in episode.cameras]:
        choices = ", ".join(episode.cameras) or "none"
        raise RefusedError(f"There is no camera {unknown[0]!r}. The episode's cameras are: {choices}.")
    return replace(episode, cameras={name: episode.cameras[name] for name in names})


def at_size(episode: Episode, sizes: Mapping[str, tuple[int, int]]) -> Episode:
    """Resize the named cameras to a (width, height), adding black bars where the aspect ratio differs."""
    cameras = dict(episode.cameras)
    for name, size in sizes.items():
        if name in cameras and (cameras[name].width, cameras[name].height) != size:
            cameras[name] = _Resized(one_picture_a_row(cameras[name], episode.time_s), *size)
    return replace(episode, cameras=cameras)


def letterbox(size: tuple[int, int], new_size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the width, height, left and top in pixels of a picture that is fitted into a new size."""
    scale = min(new_size[0] / size[0], new_size[1] / size[1])
    width, height = (max(round(side * scale), 1) for side in size)
    return width, height, (new_size[0] - width) // 2, (new_size[1] - height) // 2


def resized_image(image: Image, new_size: tuple[int, int]) -> Image:
    """Fit an RGB or a depth image into a (width, height), with black bars where the aspect ratio differs."""
    import cv2

    width, height, left, top = letterbox((image.shape[1], image.shape[0]), new_size)
    is_depth, shrinks = image.ndim == 2, width < image.shape[1]
    bars = top, new_size[1] - height - top, left, new_size[0] - width - left
    # A blend of two depths is a surface that is not there.
    method = cv2.INTER_NEAREST if is_depth else cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    fitted = cv2.resize(image, (width, height), interpolation=method)
    return cv2.copyMakeBorder(fitted, *bars, cv2.BORDER_CONSTANT)


@dataclass(frozen=True)
class _Resized:
    source: Video
    width: int
    height: int
    encoded_because = "it was resized"

    @property
    def is_depth(self) -> bool:
        return self.source.is_depth

    def images(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        for image in self.source.images(start, stop):
            yield resized_image(image, (self.width, self.height))


def _of_rows(episode: Episode, rows: NDArray[np.int64]) -> Episode:
    episode = with_matched_cameras(episode)
    steps = (
        Subtask(step.text, *np.searchsorted(rows, (step.start_row, step.stop_row)).tolist())
        for step in episode.subtasks
    )
    return replace(
        episode,
        time_s=episode.time_s[rows] - episode.time_s[rows[0]],
        columns={key: replace(column, values=column.values[rows]) for key, column in episode.columns.items()},
        cameras={name: picked(video, rows) for name, video in episode.cameras.items()},
        subtasks=tuple(step for step in steps if step.start_row < step.stop_row),
        capture=None,
    )


def picked(video: Video, rows: NDArray[np.int64]) -> Video:
    """Return a video of these rows' pictures."""
    if isinstance(video, PickedFrames):
        return PickedFrames(video.source, video.picks[rows])
    return PickedFrames(video, rows)
