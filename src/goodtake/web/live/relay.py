"""Fetches views from the station when a viewer asks, and encodes each new picture once for all viewers.

Each viewer asks for its next update when it has drawn the last, and gets the latest. So a slow viewer skips
pictures, nothing is queued for it, and with no viewer nothing is fetched or encoded.
"""

import asyncio
import json
import os
import struct
import time
from dataclasses import asdict, dataclass, field
from typing import Any

import cv2
import numpy as np

from goodtake.episodes.video import Image
from goodtake.shifts.live.view import ViewLink, ViewRequest

_JPEG_QUALITY = 80
_LEAST_INTERVAL_S = 0.025
"""The least time between two fetches. It is under a frame of 30 fps, so that no frame is passed over."""
_SCENE_WANTED_S = 1.0
"""How long the scene check keeps running after a viewer last asked for the scene overlay."""
_STATION_TIMEOUT_S = 1.0


@dataclass(frozen=True)
class _FetchedView:
    view: dict[str, Any] = field(default_factory=lambda: {"sampled_mono_ns": 0, "overlay": None})
    """A `LiveView`, as JSON."""
    jpegs: dict[str, tuple[int, bytes]] = field(default_factory=dict)
    """For each camera that works, the serial of the view that brought its picture, and the picture."""

    @property
    def serial(self) -> int:
        """A number that rises with each view, also across restarts, and that JavaScript holds exactly."""
        return int(self.view["sampled_mono_ns"]) // 1000

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.serial / 1e6


class ViewRelay:
    """Holds the station's latest view. Use it from one event loop."""

    def __init__(self, link: ViewLink) -> None:
        self._link, self._answers = link, link.messages.makefile("rb")
        self._latest = _FetchedView()
        self._fetching: asyncio.Future[None] | None = None
        self._scene_wanted_until_mono_s = 0.0

    def ghost_folder(self, episode_id: str) -> str | None:
        """Return an episode's folder if it is the present ghost. No other episode can be asked for."""
        ghost = (self._latest.view["overlay"] or {}).get("ghost")
        return ghost["folder"] if ghost and ghost["episode_id"] == episode_id else None

    async def update_after(self, serial: int, wants_scene: bool) -> bytes:
        """Return what a viewer who has seen that serial is to show next.

        That is the length of a JSON header, the header, and the JPEG of each camera whose `bytes` is not 0.
        Raises TimeoutError if the station does not answer.
        """
        asked_mono_s = time.monotonic()
        if wants_scene:
            self._scene_wanted_until_mono_s = asked_mono_s + _SCENE_WANTED_S
        if serial >= self._latest.serial or self._latest.age_s > _LEAST_INTERVAL_S:
            if self._fetching is None or self._fetching.done():
                self._fetching = asyncio.ensure_future(asyncio.to_thread(self._fetch))
            await asyncio.wait_for(asyncio.shield(self._fetching), _STATION_TIMEOUT_S)
        latest = self._latest
        jpegs = {name: jpeg for name, (since, jpeg) in latest.jpegs.items() if since > serial}
        cameras = [each | {"bytes": len(jpegs.get(each["name"], b""))} for each in latest.view["cameras"]]
        if (overlay := latest.view["overlay"]) and (ghost := overlay["ghost"]):
            overlay = overlay | {"ghost": {"episode_id": ghost["episode_id"], "caption": ghost["caption"]}}
        header = {
            "serial": latest.serial,
            "words": latest.view["words"],
            "cameras": cameras,
            "overlay": overlay,
            # From these and its own round trip, the browser works out how old the view is.
            "age_ms": round(1000 * latest.age_s),
            "waited_ms": round(1000 * (time.monotonic() - asked_mono_s)),
        }
        encoded = json.dumps(header).encode()
        return b"".join([struct.pack("<I", len(encoded)), encoded, *jpegs.values()])

    def _fetch(self) -> None:
        time.sleep(max(_LEAST_INTERVAL_S - self._latest.age_s, 0))
        request = ViewRequest(wants_scene=time.monotonic() < self._scene_wanted_until_mono_s)
        self._link.messages.sendall(json.dumps(asdict(request)).encode() + b"\n")
        fetched, offset = _FetchedView(json.loads(self._answers.readline())), 0
        for camera in fetched.view["cameras"]:
            name = camera["name"]
            if camera["is_new"]:
                rgb = np.empty((camera["height"], camera["width"], 3), np.uint8)
                offset += os.preadv(self._link.pictures, [rgb.data], offset)
                fetched.jpegs[name] = fetched.serial, jpeg_of(rgb)
            elif not camera["problem"]:
                fetched.jpegs[name] = self._latest.jpegs[name]
        self._latest = fetched


def jpeg_of(rgb: Image) -> bytes:
    """Encode a picture at its full size."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
