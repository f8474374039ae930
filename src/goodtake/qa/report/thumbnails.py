"""Makes small pictures of the moments that an episode's findings refer to."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from goodtake.base.errors import DamagedError
from goodtake.episodes.episode import CAMERA_PREFIX, Episode
from goodtake.episodes.joint_names import is_camera_on_arm
from goodtake.qa.findings import Finding
from goodtake.qa.report.joints import row_at

_MOST_THUMBNAILS = 4
_SAME_MOMENT_S = 0.25
"""Findings this close in time share one picture."""
_WIDTH_PX = 320
_JPEG_QUALITY = 70


@dataclass(frozen=True)
class Thumbnail:
    """One captioned video frame, as a JPEG in a data URL."""

    caption: str
    url: str


def thumbnails(episode: Episode, findings: Sequence[Finding]) -> list[Thumbnail]:
    """Return a frame from the middle of each finding and, if there is room, the episode's end and start."""
    cameras = [name for name, video in episode.cameras.items() if not video.is_depth]
    if not cameras or not episode.rows:
        return []
    overview = min(cameras, key=is_camera_on_arm)
    moments: dict[tuple[int, str], str] = {}
    for number, finding in enumerate(findings, 1):
        camera = (finding.stream or "").removeprefix(CAMERA_PREFIX)
        if finding.start_s is not None or camera in cameras:
            start_s = finding.start_s or 0.0
            row = row_at(episode, (start_s + (finding.end_s or start_s)) / 2)
            camera = camera if camera in cameras else overview
            near = [
                key
                for key in moments
                if key[1] == camera and abs(key[0] - row) < _SAME_MOMENT_S * episode.fps
            ]
            if near:
                moments[near[0]] += f", {number}"
            else:
                moments[row, camera] = f"Finding {number}"
    moments.setdefault((episode.rows - 1, overview), "End")
    moments.setdefault((0, overview), "Start")
    return [
        Thumbnail(f"{what} · {camera} · {row / episode.fps:.1f} s", _data_url(jpeg))
        for (row, camera), what in sorted(list(moments.items())[:_MOST_THUMBNAILS])
        if (jpeg := small_jpeg(episode, camera, row))
    ]


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def small_jpeg(episode: Episode, camera: str, row: int) -> bytes | None:
    """Return one row's picture from a colour camera as a small JPEG, or None if it cannot be decoded."""
    import cv2

    try:
        image = next(episode.cameras[camera].images(row, row + 1), None)
    except DamagedError:
        return None
    if image is None:
        return None
    height = max(1, _WIDTH_PX * image.shape[0] // image.shape[1])
    small = cv2.resize(image, (_WIDTH_PX, height), interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return jpeg.tobytes()
