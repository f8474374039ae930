"""Measures how much the simulated images of a mixed delivery differ from its real ones, for the datasheet."""

from collections.abc import Sequence
from dataclasses import asdict

from goodtake.base.progress import Progress
from goodtake.datasets.formats.reader import DatasetReader
from goodtake.delivery.manifest import EpisodeRecord, VisualGapRecord
from goodtake.delivery.order import Split
from goodtake.evaluate.gap.features import ImageFeatureSet
from goodtake.evaluate.gap.pictures import sample_rows

_MOST_EPISODES = 40
"""How many real episodes, and how many simulated ones, are sampled, evenly spread."""


def visual_gap_of(
    training_set: DatasetReader, records: Sequence[EpisodeRecord], progress: Progress
) -> VisualGapRecord | None:
    """Compare the delivered real and simulated images. Returns None unless both kinds are there, with a
    camera.
    """
    sides = [
        [record for record in records if record.split is Split.TRAIN and record.simulated is simulated]
        for simulated in (False, True)
    ]
    if not all(sides):
        return None
    chosen = [record for side in sides for record in side[:: -(-len(side) // _MOST_EPISODES)]]
    features = ImageFeatureSet()
    for done, record in enumerate(chosen, 1):
        episode = training_set.episode(record.index)
        for camera, video in episode.cameras.items():
            if not video.is_depth:
                pictures = [picture for row in sample_rows(episode) for picture in video.images(row, row + 1)]
                features.add(camera, pictures, simulated=record.simulated)
        progress("Visual gap", done, len(chosen))
    gap = features.gap()
    return VisualGapRecord.model_validate(asdict(gap)) if gap.cameras else None
