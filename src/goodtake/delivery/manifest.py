"""The schema of `delivery.json`: what a delivery holds, where each episode came from, and every checksum."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from goodtake.base.errors import DamagedError, require_version
from goodtake.base.slugs import delivery_slug
from goodtake.campaigns.delivered_source import DELIVERY_MANIFEST, MOST_MANIFEST_BYTES
from goodtake.datasets.reshaping.changes import Change
from goodtake.delivery.order import DeliveryOrder, Split
from goodtake.episodes.action_pairing import ActionKind
from goodtake.episodes.episode import Subtask, TaskOutcome
from goodtake.qa.variety import Variety
from goodtake.review.lot_report import LotReport

FORMAT_VERSION = 1
MANIFEST = DELIVERY_MANIFEST
CHECKSUMS = "SHA256SUMS"
"""The file that lists every checksum, the manifest's included, in the form that `sha256sum -c` reads."""
MOST_BYTES = MOST_MANIFEST_BYTES


class ReviewRecord(BaseModel):
    """Who reviewed a delivered episode, under a pseudonym, and how."""

    reviewer: str
    overruled: bool
    blind: bool
    simulated: bool


class EpisodeRecord(BaseModel):
    """One delivered episode: its place in the dataset, its origin, its timing and its verdicts."""

    id: str
    identity: str | None = None
    """What all copies of this episode have in common. None in a delivery from before identities."""
    split: Split
    index: int
    """The episode's `episode_index` within its split."""
    frames: int
    campaign: str
    task: str
    """The instruction, after any correction."""
    kind: str
    cell: dict[str, str]
    """The cell, after any move."""
    recorded_as_cell: dict[str, str] | None = None
    """The cell that it was recorded for, if a lead has moved it to another."""
    start_cm: tuple[float, float] | None = None
    """Where a calibrated camera measured its object before the take, with x forward and y left."""
    mark_cm: tuple[float, float] | None = None
    """Where its cell asks for the object, if that was measured."""
    simulated: bool
    randomised: dict[str, float | tuple[float, ...]] = {}
    """The simulator's settings that were drawn at random for this episode."""
    operator: str | None
    rig: str | None
    leader: str | None = None
    """What drove the arms: arms, keyboard, gamepad, vr or script. None if that is not known."""
    calibration: str | None
    """A key of the delivery's `calibrations`."""
    source: str | None
    source_index: int | None
    outcome: TaskOutcome = TaskOutcome.UNKNOWN
    """Whether the task was done, according to a label or else the dataset that it was imported from."""
    paraphrases: tuple[str, ...] = ()
    subtasks: tuple[Subtask, ...] = ()
    """Spans of the episode's delivered rows, as are the mistakes."""
    mistakes: tuple[Subtask, ...] = ()
    label_sources: dict[str, str] = {}
    """Who or what made each kind of label that the episode has. See `delivery.label_sources`."""
    proposed_by: dict[str, str] = {}
    """The name of goodtake's model, for each kind of label that it made and no person has checked."""
    trim_s: tuple[float, float] | None
    changes: tuple[Change, ...] = ()
    """What `--repair` mended in it. The edits that every episode had are in the delivery's `order`."""
    not_repaired: tuple[Change, ...] = ()
    """The faults that `--repair` saw and left, because they were not measured surely."""
    captured_unix_ns: tuple[int, int] | None
    """The capture times of the first and last row. None for an imported episode."""
    timing: dict[str, Any] | None
    gates: list[dict[str, Any]]
    """The results of gates 1 and 2. Each one's `versions` is a key of the delivery's `gate_versions`."""
    lot: int | None
    review: ReviewRecord | None


class SplitRecord(BaseModel):
    """One split's folder within the delivery, and its size."""

    path: str
    episodes: int
    frames: int


class CameraRecord(BaseModel):
    """A delivered camera's image size, and whether it is depth."""

    width: int
    height: int
    is_depth: bool


class ValueRecord(BaseModel):
    """What one value of a column means. None stands for what is not known."""

    model_config = ConfigDict(frozen=True)

    name: str
    what: str
    is_gripper: bool = False
    action_kind: ActionKind | None = None
    unit: str | None = None
    unit_from: str | None = None
    """The evidence for the unit."""
    positive: str | None = None
    """The direction in which the value grows."""
    zero: str | None = None
    frame: str | None = None


class DatasetSchema(BaseModel):
    """The robot, rate, columns and cameras that all episodes of a delivery share."""

    robot_type: str | None
    fps: float
    columns: dict[str, list[int]]
    """The shape of one row of each column."""
    cameras: dict[str, CameraRecord]


class CampaignRecord(BaseModel):
    """How many of a campaign's episodes each gate rejected, and what its spot check found.

    Each gate's rejects are counted among the episodes that the gates before it let through.
    """

    name: str
    recorded: int
    rejected_by_gate: tuple[int, int, int]
    flagged: int
    reviewed: int
    simulated_reviews: int
    own_take_reviews: int
    findings: list[str]
    """Faults that gate 1 found in all its episodes alike, such as one camera's delay."""
    lots: list[LotReport]


class CameraGapRecord(BaseModel):
    """How one camera's simulated images differ from its real ones."""

    real: dict[str, float]
    """The mean brightness, contrast, saturation and sharpness of the real images, from 0 to 255."""
    simulated: dict[str, float]
    embedding_distance: float
    frechet: float
    frechet_within_real: float | None
    pictures: int


class VisualGapRecord(BaseModel):
    """How the simulated images of the training set differ from the real ones, camera by camera."""

    features: str
    cameras: dict[str, CameraGapRecord]
    warnings: list[str]


class DeliveryManifest(BaseModel):
    """The whole of `delivery.json`."""

    format_version: int = FORMAT_VERSION
    id: str
    goodtake_version: str
    created_at: datetime
    customer: str
    version: int
    order: DeliveryOrder
    withdrawn: list[str]
    """Episodes of this customer's earlier deliveries that have since been rejected or purged."""
    relabelled: list[str] = []
    """Episodes of earlier deliveries, and not of this one, whose labels have been corrected since."""
    label_counts: dict[str, dict[str, int]] = {}
    """For each kind of label, how many episodes have it from each source."""
    own_takes_allowed: bool
    notes: list[str]
    contents: DatasetSchema
    values: dict[str, list[ValueRecord]] = {}
    """By column, each value's unit, sign, zero and frame."""
    splits: dict[Split, SplitRecord]
    campaigns: list[CampaignRecord]
    calibrations: dict[str, dict[str, Any]]
    gate_versions: dict[str, dict[str, str]]
    episodes: list[EpisodeRecord]
    visual_gap: VisualGapRecord | None = None
    variety: Variety | None = None
    """How varied the training set's starting scenes and grasp points are, before any trim."""
    sha256: dict[str, str] = {}

    @property
    def frames(self) -> int:
        return sum(episode.frames for episode in self.episodes)

    @property
    def slug(self) -> str:
        """A name for the delivery that is safe in a path, a command and a repository's id."""
        return delivery_slug(self.campaigns[0].name, self.version)


def checksum_lines(manifest: DeliveryManifest, encoded: bytes) -> bytes:
    """Return the contents of SHA256SUMS. `encoded` is the manifest as it is stored."""
    sums = {**manifest.sha256, MANIFEST: hashlib.sha256(encoded).hexdigest()}
    return "".join(f"{digest}  {name}\n" for name, digest in sums.items()).encode()


def write_manifest(folder: Path, manifest: DeliveryManifest) -> None:
    """Write `delivery.json` and SHA256SUMS into a delivery's folder."""
    encoded = manifest.model_dump_json(indent=1).encode()
    (folder / CHECKSUMS).write_bytes(checksum_lines(manifest, encoded))
    (folder / MANIFEST).write_bytes(encoded)


def parse_manifest(encoded: bytes, path: Path) -> DeliveryManifest:
    """Parse `delivery.json`, and refuse one that is damaged or from a later goodtake."""
    try:
        content = json.loads(encoded)
        require_version(content["format_version"], FORMAT_VERSION, path)
        return DeliveryManifest.model_validate(content)
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedError(f"{MANIFEST} is not a delivery's manifest.") from error
