"""Computes a video's per-frame brightness, sharpness, change and optical flow for the quality checks.

The summary can be saved beside the video, so that the checks need not decode the video again.
"""

import io
import zipfile
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.errors import DamagedError, require_version
from goodtake.episodes.block_flow import MOMENTS_SHAPE, block_change, block_flow, block_moments
from goodtake.episodes.frame_seams import SeamFinder
from goodtake.episodes.video import Image, Video, VideoClip

if TYPE_CHECKING:
    import av

FORMAT_VERSION = 2
"""Version 1 lacks the fields that follow `damage`."""
THUMBNAIL = (80, 60)
"""The width and height of the grey thumbnail that frames are measured on, whatever the camera's shape."""
_DETAIL_WIDTH = 320
_SAMPLE_WIDTH = 48
_FRAMES_PER_BATCH = 15
"""How many shrunk frames are measured together. Between frames, a codec empties the processor's caches."""
_WORKING_BYTES = 4 << 20
"""More than a batch's temporary arrays take. Once glibc has had a block of this size back, it keeps that much
freed memory, instead of returning it to the system after each batch and faulting it in again."""
_FRAMES_PER_SHARPNESS = 3
"""Edges are measured on every third frame, since they cost the most and blur is judged over a second."""
_MAX_GLIMPSES = 16
_COLOUR_GLIMPSE = (32, 24)
_FRAMES_INSIDE = 2
"""The start and end pictures are taken this many frames in, since the outermost are often another take's."""
_BLOWN_LEVEL = 245
"""The grey level from which a pixel counts as overexposed."""
_MIN_YUV_STRIDE = 4
"""The least sampling stride at which the half-size colour planes can be sampled directly."""
_MEASURES = (
    "brightness",
    "contrast",
    "blown",
    "detail",
    "structure",
    "change",
    "peak_change",
)

type PerFrame = NDArray[np.float32]


@dataclass(frozen=True)
class VideoSummary:
    """A video's brightness, sharpness, change and optical flow, frame by frame.

    Each field has one value a frame, in grey levels of 0 to 255, unless it says otherwise.
    """

    brightness: PerFrame
    contrast: PerFrame
    blown: PerFrame
    """The share of the picture that is overexposed."""
    detail: PerFrame
    """The strength of fine edges, which blur takes away."""
    structure: PerFrame
    """The strength of coarse edges, which blur mostly leaves."""
    change: PerFrame
    """The thumbnail's mean difference from the one before; 0 for the first."""
    peak_change: PerFrame
    flow: NDArray[np.float16]
    """The optical flow [frames, rows, columns, 2] of each block since the frame before, in
    thumbnail pixels.
    """
    glimpses: NDArray[np.uint8]
    """Grey thumbnails of a few evenly spaced frames, from the first. `glimpse_frames` has their indices."""
    glimpse_frames: NDArray[np.int64]
    rgb_histogram: NDArray[np.int64]
    """The RGB histogram [3, 256] over all frames, of pixels sampled on a regular grid."""
    damage: str | None = None
    """Why decoding stopped early, if it did. The rest describes the frames before that."""
    block_change: NDArray[np.float16] = field(default_factory=lambda: np.zeros(0, np.float16))
    """The root mean square difference [frames, rows, columns] of each block from the frame before."""
    seam: PerFrame = field(default_factory=lambda: np.zeros(0, np.float32))
    """Evidence of a tear in one frame: how differently two neighbouring rows changed, beyond other rows."""
    seam_height: PerFrame = field(default_factory=lambda: np.zeros(0, np.float32))
    """Where that line is, from 0 at the top to 1 at the bottom."""
    lasting_seam: PerFrame = field(default_factory=lambda: np.zeros(0, np.float32))
    """Evidence of a tear that stays on one row for about ten frames: its strength over that of other rows."""
    colour_glimpses: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    """The frames of `glimpses` in RGB, smaller still."""
    ends: tuple[Image, Image] | None = None
    """The pictures that `decode_ends` gives, if the video has just been decoded. They are not saved."""

    @property
    def frames(self) -> int:
        return len(self.brightness)

    @property
    def block_steps(self) -> NDArray[np.float64]:
        """Each block's change [frames - 1, blocks] from one frame to the next, in grey levels."""
        return self.block_change[1:].reshape(self.frames - 1, -1).astype(float)

    def save(self, path: Path) -> None:
        names = (each.name for each in fields(self) if each.name not in ("damage", "ends"))
        arrays = {name: getattr(self, name) for name in names}
        content = io.BytesIO()
        np.savez_compressed(content, format_version=FORMAT_VERSION, **arrays)
        write_atomically(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "VideoSummary":
        try:
            with np.load(path, allow_pickle=False) as stored:
                require_version(int(stored["format_version"]), FORMAT_VERSION, path)
                return cls(**{name: stored[name] for name in stored.files if name != "format_version"})
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DamagedError(f"{path} is not a video's summary.") from error


class VideoSummariser:
    """Builds a `VideoSummary` frame by frame. Give it every frame in order, repeated ones too."""

    def __init__(self, width: int, height: int) -> None:
        shrink = max(1, width // _DETAIL_WIDTH)
        self._detail_size = (max(1, width // shrink), max(1, height // shrink))
        self._structure_size = (max(1, self._detail_size[0] // 4), max(1, self._detail_size[1] // 4))
        self._stride = max(1, width // _SAMPLE_WIDTH)
        self._frames = 0
        self._measures = bytearray()  # One block: a small array kept for each frame fragments the heap.
        self._moments = bytearray()
        self._waiting: list[tuple[Image, Image, bool]] = []
        self._glimpses: list[tuple[Image, Image]] = []
        self._glimpse_every = 1
        self._histogram = np.zeros((3, 256), np.int64)
        self._thumbnail_before: Image | None = None
        self._seams = SeamFinder()
        self._edges = (0.0, 0.0)
        np.empty(_WORKING_BYTES, np.uint8)  # Freed at once, which is all that it is for.

    def add(self, rgb: Image, luma: Image | None = None) -> None:
        """Add the next RGB frame.

        `luma` is its brightness (Y) plane in video range, 16 to 235. Passing the encoder's saves a
        conversion.
        """
        sample = rgb[self._stride // 2 :: self._stride, self._stride // 2 :: self._stride]
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if luma is None else luma
        self._add(grey, np.array(sample if sample.size else rgb), limited_range=luma is not None)

    def add_decoded(self, frame: "av.VideoFrame") -> None:
        """Add the next frame as PyAV decoded it. For speed, its YUV planes are read directly if possible."""
        usual_colours = frame.color_range != 2 and frame.colorspace in (2, 5, 6)  # BT.601, limited range
        if (
            frame.format.name != "yuv420p"
            or not usual_colours
            or not _MIN_YUV_STRIDE <= self._stride < min(frame.height, frame.width)
        ):
            self.add(frame.to_ndarray(format="rgb24"))
            return
        y, u, v = (
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        )
        half, first = self._stride // 2, self._stride // 4
        luma = y[2 * first :: 2 * half, 2 * first :: 2 * half]
        lattice = np.empty((*luma.shape, 3), np.uint8)
        for channel, plane in enumerate((luma, u[first::half, first::half], v[first::half, first::half])):
            lattice[..., channel] = plane
        self._add(y, cv2.transform(lattice, _YUV_TO_RGB), limited_range=True)

    def finish(self) -> VideoSummary:
        self._measure_waiting()
        measures = np.frombuffer(self._measures, np.float32).reshape(-1, len(_MEASURES)).T.copy()
        moments = np.frombuffer(self._moments, np.float32).reshape(-1, *MOMENTS_SHAPE)
        grey, colour = ([each[at] for each in self._glimpses] for at in range(2))
        return VideoSummary(
            **dict(zip(_MEASURES, measures, strict=True)),
            **self._seams.finish(),
            flow=block_flow(moments),
            glimpses=np.array(grey, np.uint8).reshape(-1, *THUMBNAIL[::-1]),
            glimpse_frames=np.arange(len(self._glimpses)) * self._glimpse_every,
            rgb_histogram=self._histogram.copy(),
            damage=None,
            ends=None,
            block_change=block_change(moments),
            colour_glimpses=np.array(colour, np.uint8).reshape(-1, *_COLOUR_GLIMPSE[::-1], 3),
        )

    def _add(self, grey: Image, sample: Image, *, limited_range: bool) -> None:
        shrunk = cv2.resize(grey, self._detail_size, interpolation=cv2.INTER_AREA)
        self._seams.add(grey)
        self._waiting.append((shrunk, sample, limited_range))
        if len(self._waiting) == _FRAMES_PER_BATCH:
            self._measure_waiting()

    def _measure_waiting(self) -> None:
        if not self._waiting:
            return
        pixels = np.concatenate([sample.reshape(1, -1, 3) for _, sample, _ in self._waiting], axis=1)
        for channel, counts in enumerate(self._histogram):
            counts += cv2.calcHist([pixels], [channel], None, [256], [0, 256]).ravel().astype(np.int64)
        thumbnails, edges = zip(*(self._thumbnail_and_edges(*frame) for frame in self._waiting), strict=True)
        thumbnail_before = thumbnails[0] if self._thumbnail_before is None else self._thumbnail_before
        self._thumbnail_before, self._waiting = thumbnails[-1], []

        small = np.array([thumbnail_before, *thumbnails])
        smooth = small.astype(np.float32)
        for each in smooth:
            cv2.GaussianBlur(each, (5, 5), 1.0, dst=each)
        self._moments += block_moments(smooth).tobytes()
        rows = small.reshape(len(small), -1)
        differences = cv2.absdiff(rows[1:], rows[:-1])
        changes = differences.sum(axis=1, dtype=np.uint32) / rows.shape[1]
        measures = (
            np.array([cv2.meanStdDev(each) for each in thumbnails]).reshape(-1, 2),
            np.array([np.count_nonzero(blown) for blown in rows[1:] >= _BLOWN_LEVEL]) / rows.shape[1],
            edges,
            changes,
            differences.max(axis=1),
        )
        self._measures += np.column_stack(measures).astype(np.float32).tobytes()

    def _thumbnail_and_edges(
        self, grey: Image, sample: Image, limited_range: bool
    ) -> tuple[Image, tuple[float, float]]:
        """Return the next frame's thumbnail, detail and structure, and keep its glimpses if they are due."""
        gain = 255 / 219 if limited_range else 1.0
        small = _resized(grey, THUMBNAIL)
        if self._frames % _FRAMES_PER_SHARPNESS == 0:
            coarse = small if self._structure_size == THUMBNAIL else _resized(grey, self._structure_size)
            self._edges = gain * _edge_strength(grey), gain * _edge_strength(coarse)
        if limited_range:
            small = cv2.addWeighted(small, gain, small, 0, -16 * gain)
        if self._frames % self._glimpse_every == 0:
            self._glimpses.append((small, cv2.resize(sample, _COLOUR_GLIMPSE, interpolation=cv2.INTER_AREA)))
            if len(self._glimpses) > _MAX_GLIMPSES:
                self._glimpses, self._glimpse_every = self._glimpses[::2], 2 * self._glimpse_every
        self._frames += 1
        return small, self._edges


def summarise(video: Video) -> VideoSummary:
    """Return the summary stored beside a colour video, or else make one by decoding it.

    A damaged video does not raise: see `VideoSummary.damage`.
    """
    if isinstance(video, VideoClip) and video.summary_file is not None:
        with suppress(DamagedError):
            stored = VideoSummary.load(video.summary_file)
            if len(stored.lasting_seam) == stored.frames:  # One of version 1 lacks what some checks need.
                return stored
    summariser = VideoSummariser(video.width, video.height)
    is_clip = isinstance(video, VideoClip)
    add: Callable[[Any], None] = summariser.add_decoded if is_clip else summariser.add
    start: Any = None
    latest = deque[Any](maxlen=_FRAMES_INSIDE + 1)
    try:
        for at, frame in enumerate(
            video.frames(threads=1) if isinstance(video, VideoClip) else video.images()
        ):
            add(frame)
            latest.append(frame)
            start = frame if at == _FRAMES_INSIDE else start
    except DamagedError as error:
        return replace(summariser.finish(), damage=str(error))
    if (summary := summariser.finish()).frames <= 2 * _FRAMES_INSIDE + 1:
        return summary
    start, end = (each.to_ndarray(format="rgb24") if is_clip else each for each in (start, latest[0]))
    return replace(summary, ends=(start, end))


def decode_ends(video: Video, frames: int) -> tuple[Image, Image] | None:
    """Return the pictures of a colour video's start and end, or None if it is too short to have both."""
    if frames <= 2 * _FRAMES_INSIDE + 1:
        return None
    found = [
        each for at in (_FRAMES_INSIDE, frames - 1 - _FRAMES_INSIDE) for each in video.images(at, at + 1)
    ]
    return (found[0], found[1]) if len(found) == 2 else None


_YUV_TO_RGB = np.array(
    [[1.1644, 0, 1.5960, -222.92], [1.1644, -0.3918, -0.8130, 135.58], [1.1644, 2.0172, 0, -276.84]]
)


def _edge_strength(grey: Image) -> float:
    """The root mean square of the Laplacian, on every other row."""
    if min(grey.shape) < 3:
        return 0.0
    rows = grey[1:-1:2].astype(np.int16)
    between = grey[::2].astype(np.int16)
    edges = between[:-1] + between[1:]
    edges -= 4 * rows
    edges.ravel()[1:-1] += rows.ravel()[:-2] + rows.ravel()[2:]  # NumPy is far quicker on one long row.
    edges = edges[:, 1:-1]
    return float(cv2.norm(edges, cv2.NORM_L2) / edges.size**0.5)


def _resized(grey: Image, size: tuple[int, int]) -> Image:
    while grey.shape[1] >= 4 * size[0] and grey.shape[0] >= 4 * size[1]:  # OpenCV is quickest at halving.
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
