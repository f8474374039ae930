"""Real robot footage, held in memory so that capture costs neither recorder anything."""

import os
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from goodtake.episodes.video import VideoClip

WIDTH, HEIGHT, FPS = 640, 480, 30
FRAMES = 240
BYTES = FRAMES * HEIGHT * WIDTH * 3


def source() -> Path:
    videos = sorted(Path(os.environ.get("GOODTAKE_TEST_DATA", ""), "g1-bottle-v21").rglob("*.mp4"))
    if not videos:
        raise SystemExit("Set GOODTAKE_TEST_DATA to the folder that holds g1-bottle-v21.")
    return videos[0]


@cache
def pictures() -> np.ndarray:
    held = np.empty((FRAMES, HEIGHT, WIDTH, 3), np.uint8)
    for place, image in zip(
        held, islice(VideoClip(source(), WIDTH, HEIGHT, FPS).images(), FRAMES), strict=True
    ):
        place[:] = image
    return held


def picture(camera: int, frame: int) -> np.ndarray:
    """To and fro, so that there is never a cut; each camera at another place."""
    return pictures()[abs((frame + 53 * camera) % (2 * FRAMES - 2) - (FRAMES - 1))]
