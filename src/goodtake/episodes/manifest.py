"""Reads and writes `episode.json`, which describes a finished recording and holds each file's checksum."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from goodtake.base.atomic_writes import publish, sha256_of
from goodtake.base.errors import DamagedError, require_version
from goodtake.episodes.episode import Ending, EpisodeKind, Subtask

FORMAT_VERSION = 3
"""The newest format of an episode that can be read. Version 2 added sensors' streams, and 3 leaders' torques.

An episode is written in the oldest version that can hold it. An older goodtake then refuses it by name
instead of dropping a stream, and still opens every other episode.
"""
VERSION_WITHOUT_SENSORS = 1
MANIFEST = "episode.json"


class Provenance(BaseModel):
    """Who recorded a take and what for: enough to rebuild its catalogue entry."""

    model_config = ConfigDict(frozen=True)

    campaign: str
    task: str
    steps: tuple[str, ...] = ()
    kind: EpisodeKind = EpisodeKind.DEMONSTRATION
    operator: str | None = None
    leader: str | None = None
    """What drove the arms, as named in `leader_names`. None for an import, or a take from before format 7."""
    cell: dict[str, str] = {}
    source: str | None = None
    """The path of the dataset that the episode was imported from, if it was."""
    source_index: int | None = None
    identity: str | None = None
    """What all copies of an imported episode have in common. None for a recorded one, or an older import."""
    held_out: bool = False
    """Whether it was imported from the held-out split of a delivery."""
    randomised: dict[str, float | tuple[float, ...]] = {}
    """The simulator's settings that were drawn for this take."""
    scene_seed: int | None = None
    """The seed from which a simulated table was laid out, so that a replay can lay it out again."""
    scene: dict[str, Any] | None = None
    """What the check before the take saw on the table, as a `tabletop.start_scene.StartScene`."""
    break_s: float = 0.0
    """How long the operator was on a break since their last take. It does not count as work."""
    leader_offset_rad: tuple[float, ...] = ()
    """What the clutch added to each joint of the leaders. The joint log has the sum. Empty without one."""


class EpisodeManifest(BaseModel):
    """The content of `episode.json`: an episode's identity, origin, robot, timing and checksums."""

    model_config = ConfigDict(frozen=True)

    format_version: int = VERSION_WITHOUT_SENSORS
    id: str
    provenance: Provenance
    ending: Ending = Ending.COMPLETE
    started_at: datetime
    rig: str | None = None
    simulated: bool = False
    robot_type: str | None = None
    embodiment: str | None = None
    fps: float
    rows: int
    subtasks: tuple[Subtask, ...] = ()
    calibration: dict[str, Any] | None = None
    timing: dict[str, Any] | None = None
    """The timing report of a recorded episode: skew, drops and jitter."""
    layout: dict[str, Any] = {}
    """What a reader needs to know about the episode's files."""
    sha256: dict[str, str] = {}


def seal(folder: Path, manifest: EpisodeManifest, destination: Path) -> EpisodeManifest:
    """Checksum, sync and rename a finished folder. Nothing changes it afterwards."""
    sealed = write_manifest(folder, manifest)
    publish(folder, destination)
    return sealed


def write_manifest(folder: Path, manifest: EpisodeManifest) -> EpisodeManifest:
    """Add the manifest, with the checksum of everything else in the folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    sums = {path.relative_to(folder).as_posix(): sha256_of(path) for path in files}
    sealed = manifest.model_copy(update={"sha256": sums})
    content = json.loads(sealed.model_dump_json())
    (folder / MANIFEST).write_text(json.dumps({**content, "manifest_sha256": _sum_of(content)}, indent=1))
    return sealed


def read_manifest(folder: Path) -> EpisodeManifest:
    """Read the manifest of a sealed episode's folder. Raises DamagedError if it is missing or has changed."""
    path = folder / MANIFEST
    try:
        return parse_manifest(path.read_bytes(), str(path))
    except OSError as error:
        raise DamagedError(f"{path} cannot be read: {error.strerror}. Run `goodtake doctor`.") from error


def parse_manifest(text: bytes, origin: str) -> EpisodeManifest:
    """Parse a manifest and verify its own checksum. `origin` names it in an error."""
    try:
        content = json.loads(text)
        require_version(content["format_version"], FORMAT_VERSION, origin)
        own_sum = content.pop("manifest_sha256")
        manifest = EpisodeManifest.model_validate(content)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{origin} is not an episode's manifest. Restore it from a backup.") from error
    outside = any(Path(name).is_absolute() or ".." in Path(name).parts for name in manifest.sha256)
    if outside or own_sum != _sum_of(content):
        raise DamagedError(f"{origin} has changed since it was sealed. Restore it from a backup.")
    return manifest


def _sum_of(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def damaged_files(folder: Path) -> list[str]:
    """Return a sentence for each file of a sealed episode that is missing or has changed."""
    try:
        sums = read_manifest(folder).sha256
    except DamagedError as error:
        return [str(error)]
    damage = []
    for name, expected in sums.items():
        if not (path := folder / name).is_file():
            damage.append(f"{path} is missing.")
        elif sha256_of(path) != expected:
            damage.append(f"{path} has changed since it was sealed.")
    return damage
