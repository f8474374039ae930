"""Decodes ROS Image and CompressedImage messages, and streams one camera's pictures out of a bag."""

import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goodtake.base.errors import DamagedError
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.bags.bag import Bag
from goodtake.datasets.formats.bags.messages import BagTopic
from goodtake.datasets.formats.image_sequence import ImageSequence, PictureLayout, bgr_to_rgb, decode_image
from goodtake.episodes.video import Image

PICTURE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_ENCODINGS = {  # The type of a value, the number of channels, and OpenCV's name for the conversion to RGB
    "rgb8": ("u1", 3, None),
    "rgba8": ("u1", 4, None),
    **dict.fromkeys(("bgr8", "8uc3"), ("u1", 3, "BGR2RGB")),
    **dict.fromkeys(("bgra8", "8uc4"), ("u1", 4, "BGRA2RGB")),
    **dict.fromkeys(("mono8", "8uc1"), ("u1", 1, None)),
    **dict.fromkeys(("mono16", "16uc1"), ("u2", 1, None)),
    "32fc1": ("f4", 1, None),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, "YUV2RGB_UYVY")),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, "YUV2RGB_YUY2")),
    **{f"bayer_{tile}8": ("u1", 1, f"Bayer{tile.upper()}2RGB") for tile in ("rggb", "bggr", "gbrg", "grbg")},
}
_DEPTH_HEADER = struct.Struct("<iff")
"""What `compressedDepth` puts before its PNG: a format, and two numbers that quantise inverse depth."""


@dataclass(frozen=True, eq=False)
class BagPictures(ImageSequence):
    """One camera's pictures for an episode's rows. They are read from the bag whenever they are asked for."""

    bag: Bag
    topic: BagTopic
    keys: NDArray[np.int64]
    """For each row, its message's log time, and how many of the topic's earlier messages share that time."""
    swap_red_blue: bool = False

    def images(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        keys = [(log_ns, tie) for log_ns, tie in self.keys[start:stop].tolist()]
        if not keys:
            return
        where, wanted, ties = f"{self.topic.name} in {self.bag.path}", set(keys), Counter[int]()
        early: dict[tuple[int, int], Any] = {}  # Messages that were logged before one that was taken earlier
        with closing(self.bag.messages({self.topic.name: self.topic}, min(keys)[0])) as messages:
            for row, key in enumerate(keys):
                if row == 0 or key != keys[row - 1]:
                    while key not in early:
                        if (found := next(messages, None)) is None:
                            raise DamagedError(f"{where} has lost pictures since it was opened.")
                        _, log_ns, message = found
                        if (log_ns, ties[log_ns]) in wanted:
                            early[log_ns, ties[log_ns]] = message
                        ties[log_ns] += 1
                    picture = decode_picture(early.pop(key), where)
                    image = self.layout.image(bgr_to_rgb(picture) if self.swap_red_blue else picture, where)
                yield image


def layout_of_message(message: Any, topic: str) -> PictureLayout:
    """Return a camera's layout. ROS gives depth as 16-bit millimetres or as floats in metres."""
    picture = decode_picture(message, topic)
    height, width = picture.shape[:2]
    if picture.dtype.kind == "f":
        return PictureLayout(height, width, is_depth=True, scale=1000)
    if picture.dtype.itemsize == 1:
        return PictureLayout(height, width)
    stated = getattr(message, "encoding", None) or message.format
    is_depth = picture.ndim == 2 and ("depth" in topic.lower() or "16UC1" in stated)
    return PictureLayout(height, width, is_depth, scale=1 if is_depth else 1 / 257)


def decode_picture(message: Any, where: str) -> NDArray[Any]:
    """Return a message's picture as RGB, or as a single channel."""
    return _uncompressed(message, where) if hasattr(message, "encoding") else _compressed(message, where)


def _uncompressed(message: Any, where: str) -> NDArray[Any]:
    import cv2

    if message.encoding.lower() not in _ENCODINGS:
        raise DamagedError(f"{where} has the encoding '{message.encoding}', which goodtake does not read.")
    code, channels, conversion = _ENCODINGS[message.encoding.lower()]
    kind, height, width = (
        np.dtype(f"{'>' if message.is_bigendian else '<'}{code}"),
        message.height,
        message.width,
    )
    limits.require_image_size(height, width, where)
    row_bytes = width * channels * kind.itemsize
    step = len(message.data) // max(height, 1)  # Publishers often state `step` wrongly.
    if not 0 < row_bytes <= step:
        raise DamagedError(
            f"{where} has a picture with too few bytes for {width}x{height} {message.encoding}."
        )
    rows = np.ascontiguousarray(message.data[: height * step].reshape(height, step)[:, :row_bytes])
    picture: NDArray[Any] = rows.view(kind).astype(code, copy=False).reshape(height, width, channels)
    if conversion:
        return cv2.cvtColor(picture, getattr(cv2, f"COLOR_{conversion}"))
    return picture[..., 0] if channels == 1 else picture


def _compressed(message: Any, where: str) -> NDArray[Any]:
    stated, data = message.format.lower(), message.data
    if any(codec in stated for codec in ("h264", "h265", "hevc", "av1", "rvl")):
        raise DamagedError(f"{where} is compressed as '{message.format}', and goodtake reads JPEG and PNG.")
    if "compresseddepth" not in stated or bytes(data[:4]) == b"\x89PNG":
        picture = decode_image(data, where)
        # image_transport names the order that it gave OpenCV's encoder, which takes it for BGR.
        return picture if stated.endswith("compressed rgb8") else bgr_to_rgb(picture)
    picture = decode_image(data[_DEPTH_HEADER.size :], where)
    if not stated.startswith("32fc1"):
        return picture
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    depth_m = np.zeros(picture.shape, np.float32)
    np.divide(scale, picture.astype(np.float32) - offset, out=depth_m, where=picture > 0)
    return depth_m
