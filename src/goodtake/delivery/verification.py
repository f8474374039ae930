"""Verifies a delivery, for `goodtake verify`: its checksums, its structure, and whether lerobot loads it."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from goodtake.base.atomic_writes import is_staged, sha256_of
from goodtake.base.errors import DamagedError, GoodtakeError
from goodtake.base.progress import Progress, no_progress
from goodtake.datasets.formats import limits
from goodtake.datasets.formats.folder import DatasetFolder
from goodtake.datasets.formats.registry import open_dataset
from goodtake.datasets.formats.signatures import HDF5_SUFFIXES
from goodtake.delivery.lerobot_load_test import try_lerobot
from goodtake.delivery.manifest import (
    CHECKSUMS,
    MANIFEST,
    MOST_BYTES,
    DeliveryManifest,
    EpisodeRecord,
    checksum_lines,
    parse_manifest,
)
from goodtake.delivery.preparing import non_finite_problem
from goodtake.episodes.episode import Episode
from goodtake.episodes.video import VideoClip

_LISTED_BY_READERS = (
    "data/*/*.parquet",
    "meta/episodes/*/*.parquet",
    *(f"*{each}" for each in HDF5_SUFFIXES),
)
"""What readers find by listing a split's folder, so that an added file changes the dataset."""


@dataclass
class Verification:
    """The result of verifying a delivery. It is whole if `problems` is empty."""

    manifest: DeliveryManifest | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    loaded_by: str | None = None
    """The name and version of the lerobot that loaded it, if one did."""


def verify(path: Path, progress: Progress = no_progress, *, with_lerobot: bool = True) -> Verification:
    """Verify a delivery and report any damage in the result. Raises only if the path is no delivery
    at all.
    """
    _require_delivery(path)
    result, folder = Verification(), DatasetFolder(path)
    try:
        result.manifest = manifest = _read_manifest(folder, result.problems)
    except DamagedError as error:
        result.problems.append(str(error))
        return result
    for done, (name, expected) in enumerate(manifest.sha256.items(), 1):
        if not (file := folder.file(name)).is_file():
            result.problems.append(f"{name} is missing.")
        elif sha256_of(file) != expected:
            result.problems.append(f"{name} has changed: its checksum is not the manifest's.")
        progress("Checksums", done, len(manifest.sha256))
    _note_additions(path, manifest, result)
    if not result.problems:
        result.problems += structure_problems(path, manifest, progress)
    if with_lerobot and not result.problems:
        progress("Loading with lerobot", 0, 1)
        load_test = try_lerobot(path, manifest)
        progress("Loading with lerobot", 1, 1)
        result.loaded_by = load_test.loaded_by
        result.problems += filter(None, [load_test.problem])
        result.notes += filter(None, [load_test.not_tried])
    return result


def is_delivery(path: Path) -> bool:
    """True for a folder that `goodtake export` wrote, even if it is damaged."""
    return (path / MANIFEST).exists() or (path / CHECKSUMS).exists()


def structure_problems(
    path: Path,
    manifest: DeliveryManifest,
    progress: Progress,
    on_intact: Callable[[EpisodeRecord, Episode], None] = lambda record, episode: None,
) -> Iterator[str]:
    """Read every episode back, and yield each way in which its rows or frames differ from the manifest.

    `on_intact` is given each episode that has no such problem, so that a caller need not read it again.
    """
    done = 0
    for split, record in manifest.splits.items():
        episodes = [episode for episode in manifest.episodes if episode.split is split]
        try:
            dataset = open_dataset(DatasetFolder(path).file(record.path))
        except GoodtakeError as error:
            yield f"The {split} split cannot be opened: {error}"
            continue
        yield from (f"The {split} split: {odd.message}" for odd in dataset.irregularities if odd.damage)
        if list(dataset.indices) != [episode.index for episode in episodes]:
            yield f"The {split} split holds {len(dataset.indices)} episodes, not {len(episodes)}."
            continue
        for episode in episodes:
            try:
                read = dataset.episode(episode.index)
                if not (problem := _episode_problem(read, episode, manifest)):
                    on_intact(episode, read)
            except DamagedError as error:
                problem = str(error).rstrip(".")
            if problem:
                yield f"Episode {episode.index} of the {split} split ({episode.id}): {problem}."
            progress("Reading back", done := done + 1, len(manifest.episodes))


def _require_delivery(path: Path) -> None:
    if not path.is_dir():
        raise GoodtakeError(f"{path} is not a folder. Give the folder that `goodtake export` wrote.")
    if is_staged(path.resolve()):
        raise GoodtakeError(f"{path} is what an interrupted export left, and no delivery. Export again.")
    if not is_delivery(path):
        raise GoodtakeError(
            f"{path} is not a delivery: it has no {MANIFEST}. `goodtake check` examines any other dataset."
        )


def _read_manifest(folder: DatasetFolder, problems: list[str]) -> DeliveryManifest:
    content = {}
    for name in (MANIFEST, CHECKSUMS):
        if (file := folder.file(name)).is_file():
            limits.require_at_most(MOST_BYTES, file.stat().st_size, "bytes", file)
            content[name] = file.read_bytes()
    if MANIFEST not in content:
        raise DamagedError(f"{MANIFEST} is missing.")
    sums = content.get(CHECKSUMS)
    if sums is not None and hashlib.sha256(content[MANIFEST]).hexdigest().encode() not in sums:
        raise DamagedError(f"{MANIFEST} does not have the checksum that {CHECKSUMS} gives: one has changed.")
    manifest = parse_manifest(content[MANIFEST], folder.root / MANIFEST)
    if sums != checksum_lines(manifest, content[MANIFEST]):
        problems.append(f"{CHECKSUMS} is missing." if sums is None else f"{CHECKSUMS} has changed.")
    return manifest


def _note_additions(path: Path, manifest: DeliveryManifest, result: Verification) -> None:
    known = {*manifest.sha256, MANIFEST, CHECKSUMS}
    names = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    loaded = {
        file.relative_to(path)
        for split in manifest.splits.values()
        for pattern in _LISTED_BY_READERS
        for file in (path / split.path).glob(pattern, case_sensitive=False)
    }
    others = []
    for name in names:
        if name.as_posix() in known or name.parts[0].startswith("."):
            continue
        if name in loaded:
            result.problems.append(f"{name} is not part of the delivery, and a reader may load it. Move it.")
        elif not name.name.startswith("."):
            others.append(name)
    if others:
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        result.notes.append(f"Not part of the delivery, and not checked: {others[0]}{more}.")


def _episode_problem(episode: Episode, record: EpisodeRecord, manifest: DeliveryManifest) -> str | None:
    if episode.rows != record.frames:
        return f"it has {episode.rows} rows, not {record.frames}"
    if episode.cameras.keys() != manifest.contents.cameras.keys():
        return f"its cameras are {list(episode.cameras)}, not {list(manifest.contents.cameras)}"
    for name, video in episode.cameras.items():
        if isinstance(video, VideoClip):
            if (frames := len(video.frame_times_s())) != episode.rows:
                return f"camera {name} has {frames} frames for {episode.rows} rows"
        elif next(video.images(episode.rows - 1), None) is None:
            return f"camera {name} has no picture for its last row"
    return non_finite_problem(episode)
