"""Histograms of a camera's pixel values, from which LeRobot's image statistics follow."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats import statistics
from goodtake.episodes.depth import DepthCoding, DepthCounts
from goodtake.episodes.keyframe_scan import scan_keyframes
from goodtake.episodes.packets import PacketRun
from goodtake.episodes.video import Image, PickedFrames, Video, VideoClip
from goodtake.episodes.video_files import require_count
from goodtake.episodes.video_summary import VideoSummary

_LATTICE_WIDTH = 80


@dataclass(frozen=True)
class PixelCounts:
    """A histogram of each channel's levels over all the frames of a video."""

    counts: NDArray[np.int64]
    """If frames were sampled, the counts are scaled up to all, so that every video has its due weight."""
    frames: int
    """How many frames were looked at."""

    def __add__(self, other: "PixelCounts") -> "PixelCounts":
        return PixelCounts(self.counts + other.counts, self.frames + other.frames)

    def stats(self) -> statistics.Stats:
        """Return the minimum, maximum, mean, deviation and quantiles of each channel, as LeRobot
        stores them.
        """
        levels = DepthCoding().as_lerobot_reads() if len(self.counts) == 1 else np.arange(256) / 255
        return statistics.of_histogram(levels, self.counts, self.frames)


class _ColourCounts:
    """Accumulates an RGB histogram on a subsampled grid of pixels, like that of a video's summary."""

    def __init__(self, width: int, height: int) -> None:
        self.frames = 0
        self.counts = np.zeros((3, 256), np.int64)
        self._stride = max(min(width // _LATTICE_WIDTH, height), 1)
        self._size = width // self._stride, height // self._stride
        self._reformatter = VideoReformatter()

    def add(self, rgb: Image) -> None:
        self._count(rgb[self._stride // 2 :: self._stride, self._stride // 2 :: self._stride])

    def add_decoded(self, frame: VideoFrame) -> None:
        """Count a decoded frame. Pixels are picked and not averaged, which would make the deviation too
        small.
        """
        self._count(
            self._reformatter.reformat(frame, *self._size, "rgb24", interpolation="POINT").to_ndarray()
        )

    def _count(self, lattice: Image) -> None:
        self.counts += [np.bincount(lattice[..., channel].ravel(), minlength=256) for channel in range(3)]
        self.frames += 1


class PixelCounter:
    """Gets one video's histogram the cheapest way: while encoding it, from its stored summary, or by
    decoding.
    """

    def __init__(self, video: Video) -> None:
        self._counter = DepthCounts() if video.is_depth else _ColourCounts(video.width, video.height)
        self.add = self._counter.add

    def finish(self, video: Video, rows: int) -> PixelCounts:
        """Return the histogram, and raise DamagedError unless the video has `rows` frames.

        Decoding also finds any damaged frame that copying would have passed on.
        """
        counter = self._counter
        if not counter.frames:
            if (kept := _kept_counts(video)) and kept.frames == rows:
                return kept
            if isinstance(counter, _ColourCounts) and (frames := _copied_frames(video)):
                for frame in frames:
                    counter.add_decoded(frame)
            else:
                for image in video.images():
                    counter.add(image)
        require_count(video, counter.frames, rows)
        return PixelCounts(np.atleast_2d(counter.counts), rows)


def sampled_counts(run: PacketRun, rows: int) -> PixelCounts | None:
    """Return a histogram from a sample of a run's keyframes, or None if it has to be decoded in full."""
    counter = _ColourCounts(run.coding.width, run.coding.height)
    if not scan_keyframes(run, rows, counter.add_decoded):
        return None
    return PixelCounts(np.rint(counter.counts * (rows / counter.frames)).astype(np.int64), counter.frames)


def _kept_counts(video: Video) -> PixelCounts | None:
    if isinstance(video, VideoClip) and video.summary_file:
        with suppress(DamagedError):
            if video.is_depth:
                depths = DepthCounts.load(video.summary_file)
                return PixelCounts(depths.counts[None], depths.frames)
            summary = VideoSummary.load(video.summary_file)
            return PixelCounts(summary.rgb_histogram, summary.frames)
    return None


def _copied_frames(video: Video) -> Iterator[VideoFrame] | None:
    """Decode the frames of a video whose packets are copied: a whole clip, or consecutive frames of one."""
    if isinstance(video, PickedFrames) and isinstance(video.source, VideoClip):
        return video.source.frames(int(video.picks[0]), int(video.picks[-1]) + 1)
    return video.frames() if isinstance(video, VideoClip) else None
