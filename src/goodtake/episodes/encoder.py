"""Encodes camera frames as an mp4 video at a fixed frame rate.

The video starts with a keyframe, has one every `GOP` frames and has no B-frames, so that it is quick to seek
in and can be cut without re-encoding.
"""

import os
from contextlib import nullcontext, suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np

from goodtake.episodes import depth
from goodtake.episodes.encoder_priority import at_own_priority
from goodtake.episodes.video import Image, exact_rate

if TYPE_CHECKING:
    import av

PRESET = "ultrafast"
CRF = 23
GOP = 10
"""The keyframe interval (group of pictures), in frames."""

FRAGMENTED_MP4 = {"movflags": "empty_moov+default_base_moof+frag_every_frame", "flush_packets": "1"}
"""Muxer options under which a file that is never closed loses only its last frame."""

type Codec = Literal["h264", "hevc", "av1"]

# Untagged video is shown with another colour matrix once it is large, so name the one that is used.
_BT_601 = "colormatrix=smpte170m"
_X26X = {"preset": PRESET, "tune": "zerolatency"}
_X265 = "log-level=none:bframes=0:open-gop=0:frame-threads=1:info=0"
# Half the work of the preset alone for the same size, and still more than one core can do in real time.
_QUICKLY_LOSSLESS = "lossless=1:ctu=16:min-cu-size=16:rd=1:max-merge=1:psy-rd=0:deblock=0:wpp=1"
_ENCODERS = {
    "h264": ("libx264", {**_X26X, "crf": str(CRF), "x264-params": _BT_601}),
    "hevc": ("libx265", {**_X26X, "crf": str(CRF), "x265-params": f"{_X265}:pools=none:{_BT_601}"}),
    "av1": ("libsvtav1", {"preset": "12", "crf": "30"}),
    "depth": ("libx265", {**_X26X, "x265-params": f"{_X265}:{_QUICKLY_LOSSLESS}"}),
}


class VideoEncoder:
    """Writes RGB or depth frames to an mp4, with frame i at i / fps seconds. A failed write raises OSError.

    Depth is always lossless 12-bit HEVC. `fragmented` keeps the file readable if the process is killed.
    """

    def __init__(
        self,
        path: Path,
        width: int,
        height: int,
        fps: float,
        *,
        codec: Codec = "h264",
        is_depth: bool = False,
        fragmented: bool = False,
    ) -> None:
        import av

        if codec == "av1":
            os.environ.setdefault("SVT_LOG", "1")  # Or it prints a page for every file.
        self.frames = 0
        self._expected = ((height, width), "uint16") if is_depth else ((height, width, 3), "uint8")
        # 4:2:0 needs even sides, and crashes the encoder on a picture of two rows.
        subsampled = width % 2 == 0 and height % 2 == 0 and height > 2
        self._format = depth.PIXEL_FORMAT if is_depth else "yuv420p" if subsampled else "yuv444p"
        # Reused, as the encoder copies it at once.
        self._planes: Image = np.empty((height * 3 // 2, width), np.uint8)
        self._time_base = 1 / exact_rate(fps)
        self._container = av.open(str(path), "w", format="mp4", options=FRAGMENTED_MP4 if fragmented else {})
        name, options = _ENCODERS["depth" if is_depth else codec]
        stream = self._container.add_stream(name, rate=exact_rate(fps), options=dict(options))
        self._stream = cast("av.VideoStream", stream)
        context = self._stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, self._format
        context.time_base, context.gop_size, context.max_b_frames = self._time_base, GOP, 0
        context.thread_count = 1
        with at_own_priority() if codec == "av1" else nullcontext():
            self._container.start_encoding()

    def write(self, image: Image) -> None:
        """Append a frame: uint8 RGB [height, width, 3], or uint16 depth [height, width]."""
        if (image.shape, image.dtype.name) != self._expected:
            raise ValueError(
                f"Expected the shape and type {self._expected}, not {image.shape} {image.dtype}."
            )
        frame = self._to_frame(np.ascontiguousarray(image))
        frame.pts, frame.time_base = self.frames, self._time_base
        self._mux(frame)
        self.frames += 1

    @property
    def luma(self) -> Image | None:
        """The last frame's brightness (Y) plane, or None unless the video is YUV 4:2:0.

        The next `write` overwrites it.
        """
        return self._planes[: self._expected[0][0]] if self._format == "yuv420p" else None

    def close(self) -> None:
        try:
            self._mux(None)
        finally:
            self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            self.close()
        else:
            with suppress(OSError):
                self._container.close()

    def _to_frame(self, image: Image) -> "av.VideoFrame":
        import av
        import cv2

        if self._format == depth.PIXEL_FORMAT:
            return depth.DepthCoding().frame(image)
        if self._format != "yuv420p":
            return av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format=self._format)
        # OpenCV converts in a quarter of the time that FFmpeg takes.
        cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420, self._planes)
        return av.VideoFrame.from_numpy_buffer(self._planes, format="yuv420p")

    def _mux(self, frame: "av.VideoFrame | None") -> None:
        for packet in self._stream.encode(frame):
            packet.duration = 1
            self._container.mux(packet)
