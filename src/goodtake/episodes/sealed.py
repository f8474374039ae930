"""Opens any sealed episode, and stores an imported episode as a sealed folder."""

import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from goodtake.base.atomic_writes import staged_folder
from goodtake.base.errors import DamagedError
from goodtake.episodes.camera_matching import with_matched_cameras
from goodtake.episodes.episode import Column, Episode, Irregularity, TaskOutcome
from goodtake.episodes.manifest import EpisodeManifest, Provenance, read_manifest, write_manifest
from goodtake.episodes.recorded import read_recorded
from goodtake.episodes.video import Video, VideoClip
from goodtake.episodes.video_files import write_video
from goodtake.episodes.video_summary import summarise
from goodtake.robots.description import describe, from_description

_ROWS = "rows.npz"
_SOURCE_FRAMES, _SOURCE_DAMAGE, _MODALITY = "source_frames", "source_damage", "modality"
"""Keys of an imported episode's layout that the first release did not write."""
_OUTCOME = "outcome"
"""The key of an imported episode's layout that is there only if its source stores an outcome."""


def open_episode(folder: Path) -> Episode:
    """Read the episode in a sealed folder, whether it was recorded or imported."""
    manifest = read_manifest(folder)
    if manifest.layout.get("kind") == "recorded":
        return read_recorded(folder, manifest)
    layout = manifest.layout
    try:
        with np.load(folder / _ROWS, allow_pickle=False) as rows:
            time_s = rows["time_s"]
            columns = {
                key: Column(rows[f"column{at}"], None if names is None else tuple(names))
                for at, (key, names) in enumerate(layout["columns"].items())
            }
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DamagedError(f"{folder / _ROWS} cannot be read: {error}. Run `goodtake doctor`.") from error
    cameras = {
        name: VideoClip(
            folder / f"camera{at}.mp4", fps=manifest.fps, summary_file=folder / f"camera{at}.npz", **shape
        )
        for at, (name, shape) in enumerate(layout["cameras"].items())
    }
    return Episode(
        index=manifest.provenance.source_index or 0,
        task=manifest.provenance.task,
        fps=manifest.fps,
        time_s=time_s,
        columns=columns,
        cameras=cameras,
        robot_type=manifest.robot_type,
        embodiment=layout["embodiment"] and from_description(layout["embodiment"]),
        subtasks=manifest.subtasks,
        simulated=manifest.simulated,
        source_frames=layout.get(_SOURCE_FRAMES, {}),
        source_damage=tuple(Irregularity(**each) for each in layout.get(_SOURCE_DAMAGE, ())),
        outcome=sealed_outcome(manifest),
    )


def sealed_outcome(manifest: EpisodeManifest) -> TaskOutcome:
    """Return the outcome that an episode was sealed with. Only an import has one."""
    return TaskOutcome(manifest.layout.get(_OUTCOME, TaskOutcome.UNKNOWN))


def has_unmatched_cameras(manifest: EpisodeManifest) -> bool:
    """True if an imported episode's video frames were never matched to its rows by time.

    goodtake's first release stored every frame of a video at the rows' rate, whatever the camera's rate.
    """
    return manifest.layout.get("kind") == "imported" and _SOURCE_FRAMES not in manifest.layout


def source_modality(manifest: EpisodeManifest) -> dict[str, Any]:
    """Return GR00T's `modality.json` of the dataset that an episode came from; empty if it had none."""
    return dict(manifest.layout.get(_MODALITY, {}))


def store_episode(
    episode: Episode, provenance: Provenance, destination: Path, modality: Mapping[str, Any] | None = None
) -> EpisodeManifest:
    """Seal a copy of an episode, whose id is its folder's name. A damaged video raises DamagedError.

    Values stay as they came, and so do video packets wherever they can be copied. A video with more frames
    than rows keeps each row's own frame. Files are numbered, so that no name from a dataset becomes a path.
    """
    episode = with_matched_cameras(episode)
    with staged_folder(destination) as folder:
        arrays: dict[str, Any] = {
            f"column{at}": each.values for at, each in enumerate(episode.columns.values())
        }
        np.savez(folder / _ROWS, allow_pickle=False, time_s=episode.time_s, **arrays)
        cameras = {
            name: _store_video(video, folder / f"camera{at}.mp4", episode.fps)
            for at, (name, video) in enumerate(episode.cameras.items())
        }
        manifest = EpisodeManifest(
            id=destination.name,
            provenance=provenance,
            started_at=datetime.now(UTC),
            simulated=episode.simulated,
            robot_type=episode.robot_type,
            embodiment=episode.embodiment.name if episode.embodiment else None,
            fps=episode.fps,
            rows=episode.rows,
            subtasks=episode.subtasks,
            layout={
                "kind": "imported",
                "columns": {key: column.names for key, column in episode.columns.items()},
                "cameras": cameras,
                "embodiment": episode.embodiment and describe(episode.embodiment),
                _SOURCE_FRAMES: dict(episode.source_frames),
                _SOURCE_DAMAGE: [asdict(each) for each in episode.source_damage],
                _MODALITY: dict(modality or {}),
                **({} if episode.outcome is TaskOutcome.UNKNOWN else {_OUTCOME: episode.outcome}),
            },
        )
        return write_manifest(folder, manifest)


def _store_video(video: Video, path: Path, fps: float) -> dict[str, Any]:
    clip = write_video(video, path, fps)
    if not clip.is_depth:
        # The source is summarised, not a copy that may be encoded anew, so the gates see what `check` sees.
        if (summary := summarise(video)).damage:
            raise DamagedError(summary.damage)
        summary.save(path.with_suffix(".npz"))
    return {"width": clip.width, "height": clip.height, "is_depth": clip.is_depth}
