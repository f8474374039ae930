"""Runs all of a rig's cameras at once and measures their frame rates. Cameras can starve each other
of USB.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import pairwise
from threading import Barrier

from goodtake.base.errors import GoodtakeError
from goodtake.episodes.video import Image
from goodtake.rigs.cameras.interface import Camera

FIRST_FRAME_S = 3.0
"""How long a camera may take to send its first frame."""
_READ_TIMEOUT_S = 0.1
_MIN_SHARE_OF_RATE = 0.9
"""The share of its set frame rate below which a camera counts as slow."""


@dataclass(frozen=True)
class CameraProbe:
    """What one camera gave when it was tried: its measured rate and its last picture."""

    name: str
    fps: float
    picture: Image | None
    problem: str | None
    """What is wrong and how to fix it, or None."""


def probe_cameras(cameras: Sequence[Camera], seconds: float) -> list[CameraProbe]:
    """Run real-time cameras together for a while, and return what each gave.

    A camera may also offer `link`, its format and bus in words, and `reset()`.
    """
    together = Barrier(len(cameras) or 1)
    with ThreadPoolExecutor(together.parties) as pool:
        return list(pool.map(lambda camera: _probe(camera, seconds, together), cameras))


def _probe(camera: Camera, seconds: float, together: Barrier) -> CameraProbe:
    info = camera.info
    try:
        with ExitStack() as stack:
            try:
                stack.enter_context(closing(camera))
                _open_and_await_frame(camera)
            finally:
                together.wait()
            fps, picture, fresh_depth_share = _measure(camera, seconds)
    except GoodtakeError as error:
        return CameraProbe(info.name, 0.0, None, str(error))
    if fps * fresh_depth_share >= _MIN_SHARE_OF_RATE * info.fps:
        return CameraProbe(info.name, fps, picture, None)
    link = f" ({link})" if (link := getattr(camera, "link", "")) else ""
    slow = f"{fps * fresh_depth_share:.0f} new depth" if fresh_depth_share < 1 else f"{fps:.0f}"
    problem = (
        f"Camera {info.name} gives {slow} frames a second, not {info.fps}{link}. Give it a USB 3 port or "
        "a bus of its own, a smaller picture, or more light."
    )
    return CameraProbe(info.name, fps, picture, problem)


def _open_and_await_frame(camera: Camera) -> None:
    """Open a camera, and reset it once if it sends nothing, as it can after a power cut."""
    camera.open()
    if _sends(camera):
        return
    camera.close()
    if reset := getattr(camera, "reset", None):
        reset()
    camera.open()
    if not _sends(camera):
        raise GoodtakeError(
            f"Camera {camera.info.name} is listed but sends no pictures, even after a reset. "
            "Unplug it and plug it in again."
        )


def _sends(camera: Camera) -> bool:
    deadline_s = time.monotonic() + FIRST_FRAME_S
    while time.monotonic() < deadline_s:
        if camera.read(_READ_TIMEOUT_S) is not None:
            return True
    return False


def _measure(camera: Camera, seconds: float) -> tuple[float, Image | None, float]:
    """Return a camera's frame rate, its last picture, and the share of its frames whose depth is not stale.

    A repeated frame does not count. The rate is by the camera's own clock where it has one, since frames may
    have queued up.
    """
    deadline_s = time.monotonic() + seconds
    times_ns, picture, counter = [], None, None
    depth_counters: list[int] = []
    while time.monotonic() < deadline_s:
        if (frame := camera.read(_READ_TIMEOUT_S)) is not None and (
            frame.counter is None or frame.counter != counter
        ):
            times_ns.append(frame.arrived_mono_ns if frame.device_ns is None else frame.device_ns)
            picture, counter = frame.rgb, frame.counter
            depth_counters += [] if frame.depth_counter is None else [frame.depth_counter]
    gaps_s = [gap / 1e9 for earlier, later in pairwise(times_ns) if (gap := later - earlier) > 0]
    # No more than came in all, or a camera that stopped early would pass.
    fps = min(len(gaps_s) / (sum(gaps_s) or 1), (len(times_ns) + 1) / seconds if times_ns else 0)
    return fps, picture, len(set(depth_counters)) / len(depth_counters) if depth_counters else 1.0
