"""Lets gate 1 see an episode's corrected instruction, outcome and cell, without measuring all of it again."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from goodtake.catalog.database import Transaction
from goodtake.catalog.events import EventKind, list_events
from goodtake.catalog.labels import corrections_of, label_entries
from goodtake.episodes.labels import EpisodeLabels, LabelKind
from goodtake.qa.checks.stored_measurements import pack, unpack_measurements
from goodtake.qa.findings import GateResult

_READ_BY_GATES = (LabelKind.INSTRUCTION, LabelKind.OUTCOME)
_JUDGE_LABELS = ("empty_task", "stored_outcome")
"""The checks that judge a label alone. They use no peers, so judging again changes only what a label did."""
_MEASURE_LABELS = (*_JUDGE_LABELS, "camera_colour")
"""The checks that read a label as they measure. `camera_colour` looks for the colour that the task names."""
_JUDGE_CORRECTIONS = (*_JUDGE_LABELS, "scene_mismatch")
"""The checks that judge a settled episode again once it has been relabelled, or moved to another cell."""
_END_OF_TAG = ":"


def labels_for_gates(tx: Transaction, episode_ids: Iterable[str]) -> dict[str, EpisodeLabels]:
    """Return by episode id the corrections that the gates read."""
    return {key: own.only(_READ_BY_GATES) for key, own in corrections_of(tx, episode_ids).items()}


def labels_tag(labels: EpisodeLabels) -> str:
    """Return what these corrections put before the version of the measurements. With none, it is empty."""
    if not labels.kinds:
        return ""
    digest = hashlib.sha256(f"{labels.outcome} {labels.instruction!r}".encode()).hexdigest()[:12]
    return f"labels.{digest}{_END_OF_TAG}"


def still_valid(measurements: bytes, kept_as: str, labels: EpisodeLabels) -> bytes:
    """Return kept measurements, with any that were made of other labels marked as missing."""
    if kept_as[: kept_as.find(_END_OF_TAG) + 1] == labels_tag(labels):
        return measurements
    stored = unpack_measurements(measurements)
    versions = {name: version for name, version in stored.versions.items() if name not in _MEASURE_LABELS}
    return pack(replace(stored, versions=versions))


def ever_relabelled(tx: Transaction, episode_ids: Iterable[str]) -> set[str]:
    """Return those of the episodes whose instruction, outcome or cell was edited, even if that was undone."""
    ids = set(episode_ids)
    moved = ids & {each.subject.partition(":")[2] for each in list_events(tx, EventKind.EPISODE_MOVED)}
    return moved | {entry.episode_id for entry in label_entries(tx, ids) if entry.kind in _READ_BY_GATES}


def without_label_verdicts(results: Sequence[GateResult]) -> list[GateResult]:
    """Return settled results with the checks of labels marked as outdated, so that they judge again."""
    return [
        replace(
            each,
            versions={name: own for name, own in each.versions.items() if name not in _JUDGE_CORRECTIONS},
        )
        for each in results
    ]
