"""Turns any video into packets for an mp4, by copying them where possible and encoding only where not."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.episodes.depth import DepthCoding
from goodtake.episodes.encoder import Codec, VideoEncoder
from goodtake.episodes.packets import CodecParameters, PacketRun, find_run, write_run
from goodtake.episodes.video import Image, PickedFrames, Video, VideoClip, open_video

CODECS = ("h264", "av1", "hevc")
"""The codecs that lerobot can both read and edit."""

_MAX_FRAME_OFFSET_PERIODS = 0.51
"""How far a frame may lie from the row that it is matched to: half a period, and a little for rounding."""

type Seconds = NDArray[np.float64]


@dataclass(frozen=True)
class Packets:
    """A run of packets, and why they had to be encoded if they could not be copied."""

    run: PacketRun
    encoded_because: str | None = None


def encoded_source(video: Video) -> VideoClip | None:
    """Return the encoded clip behind a video, or None if it has none."""
    source = video.source if isinstance(video, PickedFrames) else video
    return source if isinstance(source, VideoClip) else None


def nearest_frames(frame_times_s: Seconds, time_s: Seconds, slack_s: float) -> NDArray[np.int64] | None:
    """Return the index of the frame nearest to each time, or None if one has no frame within the slack."""
    if not len(frame_times_s) or not (np.diff(time_s) >= 0).all():
        return None
    picks = np.searchsorted((frame_times_s[1:] + frame_times_s[:-1]) / 2, time_s)
    return picks if (np.abs(frame_times_s[picks] - time_s) <= slack_s).all() else None


def one_picture_a_row(video: Video, time_s: Seconds) -> Video:
    """Return a video with exactly one picture for each row.

    A clip with as many frames as rows stays as it is. A longer one is matched by time, as lerobot does.
    """
    if not isinstance(video, VideoClip):
        return video
    return matched_to_rows(video, video.frame_times_s(), time_s)


def matched_to_rows(clip: VideoClip, frame_times_s: Seconds, time_s: Seconds) -> Video:
    """Pick each row's nearest frame, given the frames' times. Raises DamagedError if a row has none."""
    if len(frame_times_s) == len(time_s):
        return clip
    picks = nearest_frames(frame_times_s, time_s, _MAX_FRAME_OFFSET_PERIODS / clip.fps)
    if picks is None or len(frame_times_s) < len(time_s):
        cause = (
            ", so it was cut short, lost frames or is slower than the rows"
            if len(frame_times_s) < len(time_s)
            else ", and yet none at the time of some rows"
        )
        raise DamagedError(
            f"{clip.path} has {len(frame_times_s)} frames for the episode's {len(time_s)} rows{cause}."
        )
    return PickedFrames(clip, picks)


def exactly(rows: int, video: Video) -> Iterator[Image]:
    """Yield a video's first `rows` pictures. Raises DamagedError if there are fewer, or one has
    another size.
    """
    count = 0
    for image in video.images(0, rows):
        _require_size(video, image.shape[1], image.shape[0])
        count += 1
        yield image
    require_count(video, count, rows)


def require_decodable(video: Video, rows: int) -> None:
    """Raise DamagedError unless a video decodes to one picture a row.

    Copying packets would pass on damage inside them unseen. A clip with a summary has been decoded before,
    and is trusted.
    """
    if not isinstance(video, VideoClip):
        require_count(video, sum(1 for _ in video.images()), rows)
    elif not video.summary_file:
        require_count(video, sum(1 for _ in video.frames()), rows)


def require_count(video: Video, count: int, rows: int) -> None:
    """Raise DamagedError if a video gave another number of pictures than the episode has rows."""
    if count != rows:
        raise DamagedError(f"{_name(video)} gives {count} pictures for the episode's {rows} rows.")


def _name(video: Video) -> object:
    return getattr(encoded_source(video), "path", "A camera")


def _require_size(video: Video, width: int, height: int) -> None:
    if (width, height) != (video.width, video.height):
        raise DamagedError(
            f"{_name(video)} is {width}x{height}, and its camera is {video.width}x{video.height}."
        )


@contextmanager
def packets_for_rows(
    video: Video,
    time_s: Seconds,
    fps: float,
    scratch: Path,
    codecs: Sequence[str] = CODECS,
    spare_frames: int = 0,
    on_encoded: Callable[[Image], None] | None = None,
) -> Iterator[tuple[Video, Packets]]:
    """Give the video with one picture a row, and packets that hold those pictures in one of the codecs.

    What must be encoded gets the first codec, unless it is only cut between keyframes. `spare_frames` is how
    many more frames the packets may hold, so that a span which starts between keyframes can still be copied.
    `on_encoded` sees each picture that is encoded, which spares reading it again.
    """
    with _copying(video, time_s, codecs, spare_frames) as copy:
        video, why = copy.video, copy.why_not
        if copy.run:
            yield video, Packets(copy.run)
            return
    with TemporaryDirectory(prefix=".encoding-", dir=scratch) as folder:
        encoded = VideoClip(Path(folder) / "video.mp4", video.width, video.height, fps)
        codec = cast(Codec, copy.codec)
        with VideoEncoder(
            encoded.path, video.width, video.height, fps, codec=codec, is_depth=video.is_depth
        ) as encoder:
            for image in exactly(len(time_s), video):
                encoder.write(image)
                if on_encoded:
                    on_encoded(image)
        with open_video(encoded.path) as (container, stream):
            run = PacketRun(container, stream, encoded.index_packets(container, stream).pts, lead_in=0)
            yield video, Packets(run, why)


def video_forecast(
    video: Video, time_s: Seconds, codecs: Sequence[str], spare_frames: int
) -> tuple[str, str | None, int]:
    """Return the codec that `packets_for_rows` would give, why it would encode, and the bytes copied."""
    with _copying(video, time_s, codecs, spare_frames) as copy:
        return copy.codec, copy.why_not, sum(each.size for each in copy.run.packets()) if copy.run else 0


@dataclass(frozen=True)
class _Copy:
    """A video with one picture a row, the codec that it will have, and its packets or why there are none."""

    video: Video
    codec: str
    run: PacketRun | None = None
    why_not: str | None = None


@contextmanager
def _copying(video: Video, time_s: Seconds, codecs: Sequence[str], spare_frames: int) -> Iterator[_Copy]:
    if (clip := encoded_source(video)) is None:
        yield _Copy(video, codecs[0], why_not=getattr(video, "encoded_because", "it was single pictures"))
        return
    with open_video(clip.path) as (container, stream):
        coding, index = CodecParameters.of(stream), clip.index_packets(container, stream)
        _require_size(video, coding.width, coding.height)
        if video is clip:
            video = matched_to_rows(clip, index.times_s(stream), time_s)
        picks = video.picks if isinstance(video, PickedFrames) else np.arange(len(time_s))
        if picks[-1] >= len(index.shown_pts):
            raise DamagedError(f"{clip.path} ends before its frame {picks[-1]}.")
        if why := _why_not_copied(clip, coding, picks, codecs):
            yield _Copy(video, codecs[0], why_not=why)
            return
        run = find_run(container, stream, index, int(picks[0]), int(picks[-1]) + 1)
        if run is not None and len(run.pts) - len(picks) <= spare_frames:
            yield _Copy(video, coding.codec, run)
        else:
            # A cut keeps its codec, or the camera's other episodes could no longer be copied beside it.
            why = "its frames depend on others, outside the episode or across a keyframe"
            yield _Copy(video, codecs[0] if video is clip else coding.codec, why_not=why)


def _why_not_copied(
    clip: VideoClip, coding: CodecParameters, picks: NDArray[np.int64], codecs: Sequence[str]
) -> str | None:
    if (np.diff(picks) == 0).any():
        return "some of its frames stand in for several rows"
    if (np.diff(picks) > 1).any():
        return "its rate is higher than the rows'"
    if coding.codec not in (("hevc",) if clip.is_depth else codecs):
        return f"it is {coding.codec}"
    if clip.is_depth and clip.depth_coding != DepthCoding():
        return "its depths are coded on another scale than 0.01 to 10 m"
    return None


def write_video(video: Video, destination: Path, fps: float) -> VideoClip:
    """Write all of a video's pictures to an mp4 of their own. A DamagedError leaves no file."""
    if isinstance(video, VideoClip):
        frames = len(video.frame_times_s())
        with open_video(video.path) as (_, stream):
            video = replace(video, width=stream.width, height=stream.height)
    else:
        frames = len(video.picks) if isinstance(video, PickedFrames) else sum(1 for _ in video.images())
    if not frames:
        raise DamagedError(f"{_name(video)} has no frames for this episode.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with packets_for_rows(video, np.arange(frames) / fps, fps, destination.parent) as (_, packets):
        write_run(packets.run, destination, fps)
    return VideoClip(destination, video.width, video.height, fps, is_depth=video.is_depth)
