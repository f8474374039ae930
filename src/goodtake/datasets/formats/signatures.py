"""Cheap tests of whether a path holds a dataset format. They look at file names and open nothing."""

import glob
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

type Signature = Callable[[Path], bool]

HDF5_SUFFIXES = (".hdf5", ".h5")
BAG_SUFFIXES = (".bag", ".bag.active", ".mcap", ".mcap.zstd", ".db3", ".db3.zstd")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi", ".webm")
RECORDERS_BUFFER = "replay_buffer.zarr"
"""What Diffusion Policy's real-robot recorder calls the buffer, which lies beside a folder `videos`."""
_HIDDEN = (".", "__")
_SAMPLED_A_FOLDER, _SAMPLED_IN_ALL, _SAMPLED_LEVELS = 200, 10_000, 5
"""How many entries `first_files` looks at, and how deep, so that a huge folder takes a fraction of a second.
"""


def has_paths(*patterns: str) -> Signature:
    """Return the signature of a folder in which each of these glob patterns matches something."""

    def matches(path: Path, pattern: str) -> bool:
        return any(path.glob(pattern)) if glob.has_magic(pattern) else _exists(f"{path}/{pattern}")

    return lambda path: all(matches(path, pattern) for pattern in patterns)


def is_replay_buffer(path: Path) -> bool:
    """True for a zarr replay buffer: a `.zarr.zip` file, the buffer's folder, or the folder around it."""
    if path.is_file():
        return path.name.endswith(".zarr.zip")
    return any(_exists(f"{path}/{buffer}/meta/episode_ends/") for buffer in (".", RECORDERS_BUFFER))


def has_files(suffixes: tuple[str, ...]) -> Signature:
    """Return the signature of a file whose name ends in one of these, or a folder that directly holds one."""

    def matches(path: Path) -> bool:
        names = [path.name] if path.is_file() else _visible_names(path)
        return any(name.lower().endswith(suffixes) for name in names)

    return matches


def visible_entries(folder: Path) -> Iterator[Path]:
    """List a folder in order, without its hidden entries. A file or an unreadable folder has none."""
    return (folder / name for name in sorted(_visible_names(folder)))


def _exists(name: str) -> bool:
    """True if a path exists, and is a folder if it ends in a slash. Far quicker than a glob."""
    return os.access(name, os.F_OK)


def _visible_names(folder: Path) -> list[str]:
    with suppress(OSError):
        if os.access(folder, os.X_OK):
            with os.scandir(folder) as listing:
                return [entry.name for entry in listing if not entry.name.startswith(_HIDDEN)]
    return []


def first_files(root: Path) -> Iterator[Path]:
    """Yield a bounded sample of the visible files under a folder, the shallowest first.

    Folders are searched in turn, so that one with a million files does not hide what lies beside it. No link
    to a folder is followed.
    """
    folders, left = deque([(root, 1)]), _SAMPLED_IN_ALL
    while folders and left > 0:
        folder, level = folders.popleft()
        with suppress(OSError), os.scandir(folder) as listing:
            visible = (entry for entry in listing if not entry.name.startswith(_HIDDEN))
            entries = sorted(
                islice(visible, _SAMPLED_A_FOLDER if level > 1 else left // 2), key=lambda entry: entry.name
            )
            left -= len(entries)
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield folder / entry.name
                elif level < _SAMPLED_LEVELS:
                    folders.append((folder / entry.name, level + 1))
