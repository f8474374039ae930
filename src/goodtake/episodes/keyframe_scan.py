"""Checks H.264 packets by their headers, and decodes only a sample of their keyframes.

FFmpeg refuses an H.264 packet for its framing or its headers, and conceals damage past those without an
error. So parsing the headers finds nearly all that decoding every frame would, in a small part of the time.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np

from goodtake.episodes.packets import PacketRun

if TYPE_CHECKING:
    import av

_LEAST_PIXELS = 10_000_000
"""A run with fewer pixels in all is decoded in a few hundredths of a second, so sampling gains nothing."""
_FRAMES_A_SAMPLE = 50
_FEWEST_SAMPLES = 5
_SLICE, _IDR_SLICE = 1, 5
"""The types of NAL unit that hold a picture."""


def scan_keyframes(run: PacketRun, rows: int, on_frame: Callable[["av.VideoFrame"], None]) -> bool:
    """Check a run's packets, and pass on evenly spread keyframes from among its `rows` wanted frames.

    False means that the run must be decoded in full instead: it is small, has another codec or too few
    keyframes, or something in it is doubtful. Frames that were passed on before that must be forgotten.
    """
    import av

    coding, samples = run.coding, max(rows // _FRAMES_A_SAMPLE, _FEWEST_SAMPLES)
    if coding.codec != "h264" or coding.width * coding.height * rows < _LEAST_PIXELS:
        return False
    # Each stretch of the wanted frames gives its first keyframe from its middle on.
    due = (run.lead_in + (np.arange(samples) + 0.5) * rows / samples).astype(int).tolist()
    parser, decoder = _decoder(run), _decoder(run)
    parser.skip_frame, parser.thread_count = "ALL", 1
    decoder.thread_type, decoder.thread_count = "FRAME", 2  # Keyframes decode while the parser goes on.
    sent = received = 0
    try:
        for packet, place in zip(run.packets(), run.places.tolist(), strict=True):
            parser.decode(packet)
            if not _holds_a_picture(packet, coding.extradata):
                return False
            if packet.is_keyframe and due and due[0] <= place < run.lead_in + rows:
                due, sent = [each for each in due if each > place], sent + 1
                received += _pass_on(decoder.decode(packet), on_frame)
        received += _pass_on(decoder.decode(None), on_frame)
    except av.FFmpegError:
        return False
    return received == sent >= samples - 1


def _decoder(run: PacketRun) -> "av.VideoCodecContext":
    import av

    decoder = cast("av.VideoCodecContext", av.CodecContext.create(run.coding.codec, "r"))
    decoder.extradata, decoder.options = run.coding.extradata, {"err_detect": "explode"}
    return decoder


def _pass_on(frames: list["av.VideoFrame"], on_frame: Callable[["av.VideoFrame"], None]) -> int:
    for frame in frames:
        on_frame(frame)
    return len(frames)


def _holds_a_picture(packet: "av.Packet", extradata: bytes | None) -> bool:
    """True if a packet's NAL units fill it exactly, and one is a picture's first slice: IDR in a keyframe.

    The parser passes over a unit of another type in silence, where a decoder would give a frame too few.
    """
    if not extradata or len(extradata) < 5 or extradata[0] != 1:  # It is not in mp4's framing.
        return False
    data, length_bytes = memoryview(packet), (extradata[4] & 3) + 1
    at, types = 0, set()
    while (header := at + length_bytes) + 1 < len(data):
        if data[header + 1] & 0x80:  # In a slice, this bit says that it starts at the first macroblock.
            types.add(data[header] & 0x9F)  # With the forbidden bit, which must be 0.
        at = header + int.from_bytes(data[at:header])
    return at == len(data) and (_IDR_SLICE if packet.is_keyframe else _SLICE) in types
