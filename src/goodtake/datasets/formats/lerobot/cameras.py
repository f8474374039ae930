"""Finds the video files of a LeRobot dataset's cameras, even misplaced ones, and checks their size
and codec.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from goodtake.base.errors import DamagedError
from goodtake.base.listing import some_of
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.lerobot.info import INFO, Feature, LeRobotInfo
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.datasets.formats.signatures import VIDEO_SUFFIXES, first_files, visible_entries
from goodtake.episodes.depth import PIXEL_FORMAT
from goodtake.episodes.episode import CAMERA_PREFIX
from goodtake.episodes.packets import CodecParameters
from goodtake.episodes.video import VideoClip, open_video

_PICTURE_FOLDER = re.compile(r"(video|image|frame|camera|rgb|depth)s?", re.IGNORECASE)
_PICTURE_SUFFIXES = (*VIDEO_SUFFIXES, ".png", ".jpg", ".jpeg", ".tif", ".tiff")
_MOST_INSPECTED = 3
_CODEC_OF_ENCODER = {
    "libsvtav1": "av1",
    "libaom-av1": "av1",
    "libx264": "h264",
    "avc1": "h264",
    "libx265": "hevc",
    "h265": "hevc",
    "mp4v": "mpeg4",
}
_FPS_TOLERANCE = 0.02
"""A video's rate may differ from the rows' by this fraction unremarked, as 29.97 does from 30."""

type FileId = tuple[int, ...]
"""The numbers that identify a data or video file: (episode,) in v2, and (chunk, file) in v3."""


@dataclass(frozen=True)
class CameraFiles:
    """One camera's video files, and the folder that they were found in."""

    folder_name: str
    files: dict[FileId, Path]
    template_clip: VideoClip
    """A clip with the size and coding that all of this camera's clips share."""


def short_names(keys: Collection[str]) -> dict[str, str]:
    """Map feature keys to camera names, such as `head` for `observation.images.head`.

    Where two would share a name, the whole key is used.
    """
    names = {key: re.sub(r"^observations?[./](images?[./])?", "", key) or key for key in keys}
    taken = list(names.values())
    return {
        key: name if taken.count(name) == 1 or key.startswith(CAMERA_PREFIX) else key
        for key, name in names.items()
    }


def file_id(path: Path, with_chunk: bool) -> FileId | None:
    """Parse the episode, or the chunk and file, from a path. None for a name such as
    `episode_000003 copy`.
    """
    if not (
        number := re.fullmatch(
            r"(?:(?:.*[_.-])?(?:episode|file|ep)[_-]?)?(\d{1,9})", path.stem, re.IGNORECASE
        )
    ):
        return None
    chunk = re.findall(r"chunk[_-]?(\d{1,9})", "/".join(path.parts[-3:-1]))
    return (int(chunk[-1]) if chunk else 0, int(number[1])) if with_chunk else (int(number[1]),)


def find_cameras(
    reader: DatasetReader,
    folder: DatasetFolder,
    info: LeRobotInfo,
    keys: list[str],
    fps: float,
    declared_paths: Callable[[str], Mapping[FileId, str]],
    with_chunk: bool,
) -> dict[str, CameraFiles]:
    """Return the video files of each of these features that has any, and note the cameras that are not read.

    A folder of videos that `info` does not declare is not read, since removing its entry is how people drop
    a camera.
    """
    features = {key: info.features[key] for key in keys}
    declared = {
        key: {id_: path for id_, name in declared_paths(key).items() if (path := folder.file(name)).is_file()}
        for key in features
    }
    found = folder.find("videos", VIDEO_SUFFIXES)
    if not found and features and not any(declared.values()):
        found = folder.find(".", VIDEO_SUFFIXES)
    by_folder: dict[str, dict[FileId, Path]] = defaultdict(dict)
    used = {path for files in declared.values() for path in files.values()}
    for path in found:
        if path not in used and (id_ := file_id(path, with_chunk)):
            by_folder[_camera_folder(path.relative_to(folder.root))].setdefault(id_, path)
    without_files = [key for key in features if not declared[key] and key not in by_folder]
    renamed = match_camera_names(without_files, [name for name in by_folder if name not in features], info)

    cameras = {}
    for key, feature in features.items():
        name = renamed.get(key, key)
        wanted = declared_paths(key)
        elsewhere = {
            id_: path for id_, path in by_folder[name].items() if id_ in wanted and id_ not in declared[key]
        }
        if not (files := elsewhere | declared[key]):
            if feature.dtype == "video":  # Any other is noted as a column that is in no row.
                message = f"Camera {key} is declared but has no files, so it is dropped."
                reader.note("camera_missing", message, damage=True)
            continue
        if feature.dtype != "video":
            reader.note(
                "camera_format",
                f"Camera {key} is declared with dtype {feature.dtype}, and is read from its video files. "
                f'lerobot reads those only if {INFO} says "video", which `goodtake convert` writes.',
            )
        if name != key:
            reader.note("paths", f"Camera {key} has no folder of that name, so it is read from {name}.")
        elif elsewhere:
            reader.note("paths", f"Videos of {key} are not at video_path, but were found by name.")
        cameras[key] = CameraFiles(name, files, _inspect(reader, key, feature, files, fps))
        used.update(files.values())
    read = {*features, *(camera.folder_name for camera in cameras.values())}
    for name in sorted(name for name in by_folder.keys() - read if name.startswith("observation")):
        reader.note(
            "camera_undeclared",
            f"There are videos of {name}, which {INFO} does not declare as a video, so they are not read. "
            'To use that camera, put it under "features" with the dtype "video".',
        )
        used.update(by_folder[name].values())
    reader.note_strays(path for path in found if path not in used)
    return cameras


def note_unread_pictures(reader: DatasetReader, camera_keys: Collection[str]) -> None:
    """Note the cameras that lie outside `videos` and are not read, such as folders of single images."""
    read = {_plain(key) for key in camera_keys}
    for folder in visible_entries(reader.path):
        if folder.name != "videos" and _PICTURE_FOLDER.fullmatch(folder.name):
            files = (file for file in first_files(folder) if file.suffix.lower() in _PICTURE_SUFFIXES)
            names = {_camera_folder(file.relative_to(reader.path)).partition("/")[0] for file in files}
            if unread := sorted(name for name in names if _plain(name) not in read):
                reader.note(
                    "camera_undeclared",
                    f"{folder.name}/ holds pictures that no camera is read from: {some_of(unread)}. "
                    f"To use them, store them as videos under videos/ and declare them in {INFO}.",
                )


def match_camera_names(declared: list[str], found: list[str], info: LeRobotInfo) -> dict[str, str]:
    """Match declared camera names to found ones that differ only by prefix, case or punctuation.

    If exactly one of each is then left, those two are matched too, provided that it is declared as a video.
    """
    pairs = {}
    for key in declared:
        if len(alike := [name for name in found if _plain(name) == _plain(key)]) == 1:
            pairs[key] = alike[0]
    keys_left = [key for key in declared if key not in pairs and info.features[key].dtype == "video"]
    names_left = [name for name in found if name not in pairs.values()]
    if len(keys_left) == len(names_left) == 1:
        pairs[keys_left[0]] = names_left[0]
    return pairs


def _plain(name: str) -> str:
    return re.sub(r"^(observations?)?(images?(?=.))?", "", re.sub(r"[\W_]", "", name.lower()))


def _camera_folder(path: Path) -> str:
    parts = [part for part in path.parts[1:-1] if not re.fullmatch(r"chunk[_-]?\d+", part)]
    return "/".join(parts) or re.sub(r"[_.-]?(episode|file|ep)?[_-]?\d+$", "", path.stem) or path.parts[0]


def _inspect(
    reader: DatasetReader, key: str, feature: Feature, files: Mapping[FileId, Path], fps: float
) -> VideoClip:
    """Open a camera's first files to learn its real size and codec, and note how they differ from the
    metadata.

    One file of the declared size confirms it for all. If the first few have another size, that one is used.
    """
    declared = feature.size or (0, 0)
    clip = VideoClip(next(iter(files.values())), declared[1], declared[0], fps)
    opened = []
    for path in map(files.__getitem__, sorted(files)):
        with suppress(DamagedError), open_video(path) as (_, stream):
            limits.require_image_size(stream.height, stream.width, path)
            opened.append((CodecParameters.of(stream), float(stream.average_rate or fps)))
            if (stream.height, stream.width) == declared or len(opened) == _MOST_INSPECTED:
                break
    if not opened:
        return clip
    coding, rate = opened[-1]
    stated = str(feature.video.get("video.codec") or coding.codec).lower()
    if _CODEC_OF_ENCODER.get(stated, stated).partition("_")[0] != coding.codec:
        reader.note(
            "camera_format", f"Camera {key} is declared as {stated}, but its video is {coding.codec}."
        )
    if (coding.height, coding.width) != declared:
        sizes = f"{clip.width}x{clip.height}, but is {coding.width}x{coding.height}"
        reader.note("camera_format", f"Camera {key} is declared as {sizes}.")
    if abs(rate - fps) > _FPS_TOLERANCE * fps:
        reader.note(
            "camera_format", f"Camera {key} runs at {rate:.4g} frames a second, and the rows at {fps:g}."
        )
    clip = replace(clip, width=coding.width, height=coding.height)
    # Before lerobot stored real depth, the flag was also set on colour renderings of it.
    if feature.is_depth and coding.pixel_format == PIXEL_FORMAT:
        return replace(clip, is_depth=True, depth_coding=feature.depth_coding(reader.path / INFO))
    return clip
