"""Takes thumbnails for the datasheet from the delivered videos themselves."""

from goodtake.datasets.formats.reader import DatasetReader
from goodtake.delivery.manifest import DeliveryManifest
from goodtake.delivery.order import Split
from goodtake.qa.report.thumbnails import thumbnails

_MOST = 6


def previews(training_set: DatasetReader, manifest: DeliveryManifest) -> list[tuple[str, str]]:
    """Return a caption and a data URL for the first frame of a few episodes across the training set."""
    train = [episode for episode in manifest.episodes if episode.split is Split.TRAIN]
    shown = [train[at] for at in sorted({number * len(train) // _MOST for number in range(_MOST)})]
    return [
        (" · ".join([f"Episode {episode.index}", *episode.cell.values()]), start.url)
        for episode in shown
        for start in thumbnails(training_set.episode(episode.index), [])[:1]
    ]
