"""Copies encoded video packets between files without decoding them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from goodtake.episodes.video import PacketIndex, exact_rate, seek

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

_MOST_KEPT_BYTES = 2**23
"""The packets of a run up to this size are kept, so that checking and then copying them reads them once."""


@dataclass(frozen=True)
class CodecParameters:
    """A stream's codec settings. Packets may share a file only if these are equal, or they decode wrongly."""

    codec: str
    pixel_format: str | None
    width: int
    height: int
    extradata: bytes | None

    @classmethod
    def of(cls, stream: "av.VideoStream") -> "CodecParameters":
        codec = stream.codec_context
        return cls(codec.codec.canonical_name, codec.pix_fmt, codec.width, codec.height, codec.extradata)


@dataclass(frozen=True)
class PacketRun:
    """Consecutive packets of an open file that decode with no others."""

    container: "InputContainer"
    stream: "av.VideoStream"
    pts: NDArray[np.int64]
    lead_in: int
    """How many frames come before the first wanted one, which depends on them."""
    _kept: list["av.Packet"] = field(default_factory=list, repr=False, compare=False)

    @cached_property
    def coding(self) -> CodecParameters:
        return CodecParameters.of(self.stream)

    @cached_property
    def places(self) -> NDArray[np.int64]:
        """Each packet's place in the order that frames are shown."""
        return np.argsort(np.argsort(self.pts))

    @property
    def delay(self) -> int:
        """How many frames decoding must run ahead of showing. 0 without B-frames."""
        return int((np.arange(len(self.pts)) - self.places).max())

    def packets(self) -> Iterator["av.Packet"]:
        if len(self._kept) == len(self.pts):
            yield from self._kept
            return
        self._kept.clear()
        seek(self.container, self.stream, int(self.pts[0]))
        waiting, size_bytes = self.pts[::-1].tolist(), 0
        for packet in self.container.demux(self.stream):
            if packet.pts == waiting[-1]:
                waiting.pop()
                if (size_bytes := size_bytes + packet.size) <= _MOST_KEPT_BYTES:
                    self._kept.append(packet)
                yield packet
                if not waiting:
                    return
        raise OSError(f"{self.container.name} changed while it was being copied")


def find_run(
    container: "InputContainer", stream: "av.VideoStream", index: PacketIndex, start: int, stop: int
) -> PacketRun | None:
    """Return the fewest packets that give these frames of a clip, or None if copying would not be safe."""
    wanted = index.shown_pts[start:stop]
    if not len(wanted) or container.format.name == "avi":  # AVI does not say when a frame is shown
        return None
    needed = np.flatnonzero((index.pts >= wanted[0]) & (index.pts <= wanted[-1]))
    keyframes = np.flatnonzero(index.is_keyframe[: needed[0] + 1])
    if not len(keyframes):
        return None
    span = slice(keyframes[-1], needed[-1] + 1)
    pts = index.pts[span]
    run = PacketRun(container, stream, pts, int((pts < wanted[0]).sum()))
    # Frames stored after a keyframe but shown before it (an open GOP) are lost to a reader that seeks.
    at_keyframes = np.flatnonzero(index.is_keyframe[span])
    is_closed = (run.places[at_keyframes] == at_keyframes).all()
    is_hidden = run.lead_in and pts[0] < 0  # by an edit list, as `ffmpeg -ss -c copy` leaves it
    return run if is_closed and not is_hidden and len(np.unique(pts)) == len(pts) else None


class Mp4Writer:
    """Writes runs of packets to one mp4, retimed so that frame i is shown at i / fps. A failure is an
    OSError.
    """

    def __init__(self, path: Path, first: PacketRun, fps: float) -> None:
        import av

        self.path = path
        self.frames = self.size_bytes = 0
        self._coding, self._delay, self._tick = first.coding, first.delay, 1 / exact_rate(fps)
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._failing_as_os_error():
            self._container = av.open(str(path.absolute()), "w", format="mp4")
            self._stream = self._container.add_stream_from_template(first.stream, opaque=True)
            self._stream.time_base = self._tick

    def accepts(self, run: PacketRun) -> bool:
        """True if a run's packets can follow those in this file."""
        return run.coding == self._coding and run.delay <= self._delay

    def append(self, run: PacketRun) -> None:
        with self._failing_as_os_error():
            for number, (packet, place) in enumerate(zip(run.packets(), run.places.tolist(), strict=True)):
                packet.stream, packet.time_base, packet.duration = self._stream, self._tick, 1
                packet.pts, packet.dts = self.frames + place, self.frames + number - self._delay
                self.size_bytes += packet.size
                self._container.mux_one(packet)
        self.frames += len(run.pts)

    def close(self) -> None:
        with self._failing_as_os_error():
            self._container.close()

    @contextmanager
    def _failing_as_os_error(self) -> Iterator[None]:
        """Turn FFmpeg's errors into OSError, or a full disk would be taken for damage in the file
        being read.
        """
        import av

        try:
            yield
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from error


def write_run(run: PacketRun, destination: Path, fps: float) -> None:
    """Write one run of packets as an mp4 of its own."""
    writer = Mp4Writer(destination, run, fps)
    try:
        writer.append(run)
    finally:
        writer.close()
