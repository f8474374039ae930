"""Answers the live page's server with the rig's latest pictures and words, on a thread of the station.

It works only when asked, and keeps nothing but the latest view. Pictures are sent as they are, and the kernel
copies them with Python's global interpreter lock released.
"""

import json
import os
import time
from dataclasses import asdict

import numpy as np

from goodtake.collect.recorder.camera_feed import TimedFrame
from goodtake.collect.status import StationStatus
from goodtake.episodes.joint_names import is_camera_on_arm
from goodtake.rigs.stepped import SteppedRig
from goodtake.shifts.live.overlay import OverlayWorker
from goodtake.shifts.live.source import LiveSource
from goodtake.shifts.live.view import LiveCamera, LiveView, LiveWords, ViewLink, ViewRequest
from goodtake.shifts.take_cycle import Phase

_WORDS_EVERY_S = 0.1
"""How often the page's text is renewed, and so the longest that a request waits for a new picture."""
_LOOK_EVERY_S = 0.004
"""How often a waiting request looks for a new picture."""


class LiveFeed:
    """Makes a view of the present source whenever the server asks for one."""

    def __init__(self) -> None:
        self._sampler: _RigSampler | None = None

    def set_source(self, source: LiveSource | None) -> None:
        """Show this rig from now on, or none. Any thread may call it."""
        self._sampler = _RigSampler(source) if source else None

    def answer_requests(self, link: ViewLink) -> None:
        """Answer each request that comes over the link, until the server has gone."""
        sent: dict[str, TimedFrame] = {}
        # A descriptor of its own, since the link may be closed while a picture is being written.
        with link.messages.makefile("rb") as requests, os.fdopen(os.dup(link.pictures), "wb") as pictures:
            for line in requests:
                if (sampler := self._sampler) is None:
                    time.sleep(_WORDS_EVERY_S)
                    view, frames = LiveView(time.monotonic_ns(), None), dict[str, TimedFrame]()
                else:
                    view, frames = sampler.next_view(ViewRequest(**json.loads(line)), sent)
                pictures.seek(0)
                for camera in view.cameras:
                    if camera.is_new:
                        pictures.write(np.ascontiguousarray(frames[camera.name].frame.rgb).data)
                pictures.flush()
                link.messages.sendall(json.dumps(asdict(view)).encode() + b"\n")
                sent = frames


class _RigSampler:
    """Samples one open rig's pictures and status for the live page."""

    def __init__(self, source: LiveSource) -> None:
        self._source, self._cycle = source, source.cycle
        self._overlays = OverlayWorker(source.cycle)
        self._status: StationStatus | None = None
        self._words: LiveWords | None = None
        self._words_due_mono_s = 0.0

    def next_view(
        self, request: ViewRequest, sent: dict[str, TimedFrame]
    ) -> tuple[LiveView, dict[str, TimedFrame]]:
        """Wait until a picture is new or the words are due, and return the view with its cameras' frames."""
        while time.monotonic() < self._words_due_mono_s:
            if any(frame is not sent.get(name) for name, frame in self._frames().items()):
                break
            time.sleep(_LOOK_EVERY_S)
        else:
            is_open = self._cycle.state.phase not in (Phase.OPENING, Phase.CLOSED)
            self._status = self._cycle.station.status() if is_open else None
            self._words = self._source.words(self._status)
            self._words_due_mono_s = time.monotonic() + _WORDS_EVERY_S
        frames, now_mono_ns = self._frames(), time.monotonic_ns()
        cameras = tuple(
            self._camera(camera.name, camera.problem, frames.get(camera.name), sent, now_mono_ns)
            for camera in (self._status.cameras if self._status else ())
        )
        wanted = self._source.wanted_scene() if request.wants_scene and self._status else None
        overlay = self._overlays.latest(wanted, frames) if wanted else None
        return LiveView(now_mono_ns, self._words, cameras, overlay), frames

    def _frames(self) -> dict[str, TimedFrame]:
        """Return the latest frame of each camera that works."""
        if self._status is None:
            return {}
        working = {camera.name for camera in self._status.cameras if not camera.problem}
        return {name: frame for name, frame in self._cycle.station.latest_frames().items() if name in working}

    def _camera(
        self,
        name: str,
        problem: str | None,
        frame: TimedFrame | None,
        sent: dict[str, TimedFrame],
        now_mono_ns: int,
    ) -> LiveCamera:
        if frame is None:
            return LiveCamera(name, 0, 0, is_camera_on_arm(name), problem, 0, False)
        height, width = frame.frame.rgb.shape[:2]
        age_ns = 0 if isinstance(self._cycle.rig, SteppedRig) else now_mono_ns - frame.captured_mono_ns
        is_new = frame is not sent.get(name)
        return LiveCamera(name, width, height, is_camera_on_arm(name), None, age_ns // 1_000_000, is_new)
