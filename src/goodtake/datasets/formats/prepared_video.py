"""Prepares a camera's video for a writer: encodes what cannot be copied, and checks and measures the rest.

This is the slow part of writing. It needs only the writer's `VideoRequest`, so a worker can do it in advance.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.datasets.formats.pixel_counts import PixelCounter, PixelCounts, sampled_counts
from goodtake.episodes.episode import Episode
from goodtake.episodes.packets import PacketRun
from goodtake.episodes.video import VideoClip, open_video
from goodtake.episodes.video_files import CODECS, encoded_source, packets_for_rows, require_decodable


@dataclass(frozen=True)
class VideoRequest:
    """What a writer needs of one camera's video: the codecs that it accepts, and whether pixels are
    counted.
    """

    codecs: tuple[str, ...] = CODECS
    max_lead_in_s: float = 0.0
    """How much video that no row refers to may be copied along with an episode."""
    counts_pixels: bool = False


@dataclass(frozen=True)
class PreparedVideo:
    """The outcome of preparing one camera's video of one episode."""

    matched_by_time: bool
    encoded_because: str | None
    pixels: PixelCounts | None
    video_cpu_s: float
    """The CPU time that went into pictures; 0 where none had to be decoded."""
    encoded: Path | None = None
    """Where a worker left what it encoded."""


@contextmanager
def open_prepared_video(
    episode: Episode,
    camera: str,
    request: VideoRequest,
    scratch: Path,
    prefetched: PreparedVideo | None = None,
) -> Iterator[tuple[PacketRun, PreparedVideo]]:
    """Yield the packets to write for one camera, reusing a worker's work if `prefetched` is given."""
    given, began_s = episode.cameras[camera], time.process_time()
    if prefetched and prefetched.encoded:
        clip = VideoClip(prefetched.encoded, given.width, given.height, episode.fps)
        with open_video(clip.path) as (container, stream):
            yield (
                PacketRun(container, stream, clip.index_packets(container, stream).pts, lead_in=0),
                prefetched,
            )
        return
    counter = PixelCounter(given) if request.counts_pixels and not prefetched else None
    how = request.codecs, int(request.max_lead_in_s * episode.fps), counter.add if counter else None
    with packets_for_rows(given, episode.time_s, episode.fps, scratch, *how) as (video, packets):
        if prefetched:
            yield packets.run, prefetched
            return
        why, clip_read = packets.encoded_because, encoded_source(video)
        # A sealed episode's statistics cover every frame, also after a trim.
        may_sample = not why and clip_read is not None and not clip_read.summary_file
        if (pixels := sampled_counts(packets.run, episode.rows) if may_sample else None) is None:
            pixels = counter.finish(video, episode.rows) if counter else None
            if not counter and not why:
                require_decodable(video, episode.rows)
        only_copied = not why and isinstance(video, VideoClip) and video.summary_file
        video_cpu_s = 0.0 if only_copied else time.process_time() - began_s
        yield packets.run, PreparedVideo(video is not given, why, pixels, video_cpu_s)


def prepare_videos(
    episode: Episode, video_requests: Mapping[str, VideoRequest], folder: Path
) -> dict[str, PreparedVideo]:
    """Prepare an episode's cameras in advance, for `DatasetWriter.add`. Newly encoded files wait in
    `folder`.
    """
    done = {}
    for number, camera in enumerate(name for name in video_requests if name in episode.cameras):
        with open_prepared_video(episode, camera, video_requests[camera], folder) as (run, prepared_video):
            if prepared_video.encoded_because:
                prepared_video = replace(
                    prepared_video, encoded=Path(run.container.name).rename(folder / f"{number}.mp4")
                )
            done[camera] = prepared_video
    return done
