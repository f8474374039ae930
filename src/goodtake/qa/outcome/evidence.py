"""Extracts and packs the features of an episode's first and last pictures, for estimating its outcome."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from goodtake.base.errors import DamagedError
from goodtake.episodes.episode import Episode, TaskOutcome
from goodtake.episodes.video import Image
from goodtake.episodes.video_summary import VideoSummary, decode_ends
from goodtake.qa.checks.stored_measurements import pack, unpack
from goodtake.qa.classifier.backbone_files import Backbone
from goodtake.qa.classifier.visual import feature_maps
from goodtake.qa.outcome.scene_change import BACKBONE_PREFIX, Vector, backbone_views, pixel_views, thumbnail

type EndPictures = Mapping[str, tuple[Image, Image]]
"""Each camera's picture of the start and of the end."""

EVIDENCE_VERSION = "1"
"""The version of kept evidence. Raise it when the vectors change, and workspaces measure them again."""
START, END = "start", "end"
"""The names of the two thumbnails, beside the views of the change between them."""
LOOK = f"{BACKBONE_PREFIX}look"
"""The key of a backbone's embeddings of the start and end pictures, each averaged over the whole picture."""
WHOLE_PICTURES = (START, END, LOOK)
"""The keys of the vectors that describe a picture. All others describe the change from start to end."""
_SIZE = (160, 120)
"""Pictures are shrunk to this at once. A backbone takes twice as long at 224 pixels square."""


@dataclass(frozen=True)
class SceneEvidence:
    """What one episode's cameras show of its start and end, and the outcome that it came with."""

    cameras: Mapping[str, Mapping[str, Vector]]
    """For each camera, the views of the change, START, END and perhaps LOOK."""
    marked: TaskOutcome = TaskOutcome.UNKNOWN
    backbone: str = ""
    error: str | None = None
    """The error with which measuring crashed, in which case there are no cameras."""

    def packed(self) -> bytes:
        cameras = {
            camera: {
                name: base64.b64encode(each.astype("<f2").tobytes()).decode() for name, each in own.items()
            }
            for camera, own in self.cameras.items()
        }
        return pack(
            {"cameras": cameras, "marked": self.marked, "backbone": self.backbone, "error": self.error}
        )

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        stored = unpack(packed)
        cameras: dict[str, Any] = {
            camera: {name: np.frombuffer(base64.b64decode(text), "<f2") for name, text in own.items()}
            for camera, own in stored["cameras"].items()
        }
        return cls(cameras, TaskOutcome(stored["marked"]), stored["backbone"], stored["error"])


def end_pictures(episode: Episode, summaries: Mapping[str, VideoSummary]) -> EndPictures:
    """Return each colour camera's two pictures, small. They are decoded unless a summary has just done so."""
    pictures = {}
    for camera, video in sorted(episode.cameras.items()):
        with suppress(DamagedError):  # Gate 1 reports it.
            ends = summaries[camera].ends if camera in summaries else None
            if not video.is_depth and (ends := ends or decode_ends(video, episode.rows)):
                start, end = (cv2.resize(each, _SIZE, interpolation=cv2.INTER_AREA) for each in ends)
                pictures[camera] = start, end
    return pictures


def scene_evidence(pictures: EndPictures, marked: TaskOutcome) -> SceneEvidence:
    """Return the evidence that needs no pretrained model."""
    cameras = {
        camera: {START: thumbnail(start), END: thumbnail(end), **pixel_views(start, end)}
        for camera, (start, end) in pictures.items()
    }
    return SceneEvidence(cameras, marked)


def with_backbone(evidence: SceneEvidence, pictures: EndPictures, backbone: Backbone) -> SceneEvidence:
    """Add what a pretrained backbone sees in the same pictures."""
    if not pictures or evidence.error:
        return evidence
    stages = feature_maps(backbone)([each for pair in pictures.values() for each in pair])
    cameras = {}
    for number, camera in enumerate(pictures):
        own = [stage[2 * number : 2 * number + 2] for stage in stages]
        look = own[-2].mean(axis=(1, 2)).ravel()
        cameras[camera] = {**evidence.cameras[camera], **backbone_views(own), LOOK: look}
    return SceneEvidence(cameras, evidence.marked, backbone.name)
