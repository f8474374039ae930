"""Makes an MP4 file of each camera of an episode for the browser, in which frame i is shown at i / fps."""

import threading
import uuid
from collections import OrderedDict, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

from goodtake.base.errors import DamagedError
from goodtake.episodes.encoder import VideoEncoder
from goodtake.episodes.episode import Episode
from goodtake.episodes.video import Video
from goodtake.episodes.video_files import encoded_source, write_video
from goodtake.web.pictures import cameras_in_order, colour_images

_MOST_KEPT = 48


class ClipCache:
    """Makes the browser's video files on demand, and keeps the latest few in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: OrderedDict[object, Path] = OrderedDict()
        self._making: dict[object, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def response(self, request: Request, episode_id: str, episode: Episode) -> Response:
        """Answer a request for the camera whose `number`, among `cameras_in_order`, is in the path."""
        cameras = cameras_in_order(episode)
        if (number := request.path_params["number"]) >= len(cameras):
            return PlainTextResponse("The episode has no such camera.", 404)
        path = self.file(episode_id, episode, cameras[number], encode="h264" in request.query_params)
        return FileResponse(path, media_type="video/mp4")

    def file(self, episode_id: str, episode: Episode, camera: str, *, encode: bool) -> Path:
        """Return an MP4 of one camera. Its packets are copied where possible, unless `encode` is set."""
        key = (episode_id, camera, encode)
        with self._lock:
            making = self._making[key]
        with making:
            path = self._kept.get(key) or self._make(episode.cameras[camera], episode.fps, encode)
            with self._lock:
                self._kept[key] = path
                self._kept.move_to_end(key)
                while len(self._kept) > _MOST_KEPT:
                    oldest, its_path = self._kept.popitem(last=False)
                    self._making.pop(oldest, None)
                    its_path.unlink()
        return path

    def _make(self, video: Video, fps: float, encode: bool) -> Path:
        path = self._folder / f"{uuid.uuid4().hex}.mp4"
        if not encode and not video.is_depth and encoded_source(video):
            with suppress(DamagedError):
                return write_video(video, path, fps).path
        # Not every browser plays H.264 with an odd width or height.
        right, below = video.width % 2, video.height % 2
        # Of a damaged video, the reviewer sees as much as can be read.
        with (
            VideoEncoder(path, video.width + right, video.height + below, fps) as encoder,
            suppress(DamagedError, ValueError),
        ):
            for image in colour_images(video):
                encoder.write(np.pad(image, ((0, below), (0, right), (0, 0)), mode="edge"))
        if not encoder.frames:
            raise DamagedError("This camera's video cannot be decoded.")
        return path
