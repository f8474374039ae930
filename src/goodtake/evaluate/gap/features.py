"""Measures the distance between real and simulated images: Fréchet and cosine distances of their features."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from goodtake.episodes.video import Image
from goodtake.evaluate.gap.pictures import STATISTICS, small, statistics
from goodtake.qa.classifier.visual import backbone
from goodtake.robots.kinematics import Floats

BUILT_IN = "colour-and-edges"
_GOOD_FID, _POOR_FID = 50, 150
_INCEPTION_SIDE = 299
_PICTURES_PER_FEATURE = 5
"""With fewer images than this for each feature, the Fréchet distance is biased upwards."""


def is_inception(features: str) -> bool:
    """True for the Inception network, whose Fréchet distance alone may be called FID."""
    return features.removeprefix("timm/").startswith("inception_v3")


def embed(pictures: Sequence[Image], features: str) -> Floats:
    """Return the features [images, dimensions]. Any name but BUILT_IN is that of a pretrained timm
    network.
    """
    if features == BUILT_IN:
        return np.array([_colour_and_edges(picture) for picture in pictures])
    network = backbone(features, _INCEPTION_SIDE) if is_inception(features) else backbone(features)
    return network(pictures).reshape(len(pictures), -1).astype(float)


def _colour_and_edges(picture: Image) -> Floats:
    """Describe each quarter of an image by its mean and spread in CIELAB and the strength of its edges."""
    lab = cv2.cvtColor(small(picture).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    edges = [np.abs(cv2.Sobel(lab[..., 0], cv2.CV_32F, *way)) / 2 for way in ((1, 0), (0, 1))]
    layers = np.dstack([lab, *edges])
    quarters = layers.reshape(2, len(layers) // 2, 2, -1, 5)
    return np.concatenate([quarters.mean(axis=(1, 3)).ravel(), quarters[..., :3].std(axis=(1, 3)).ravel()])


def frechet_distance(first: Floats, second: Floats) -> float:
    """Return the Fréchet distance between Gaussians fitted to two sets of rows.

    The trace of the root of the covariances' product is taken as a sum of singular values, which stays exact
    where there are fewer rows than dimensions.
    """
    a, b = (
        np.asarray(np.linalg.qr((rows - rows.mean(axis=0)) / np.sqrt(max(len(rows) - 1, 1)), mode="r"))
        for rows in (first, second)
    )
    means = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)
    return max(float(means + np.sum(a**2) + np.sum(b**2) - 2 * np.linalg.norm(a @ b.T, "nuc")), 0.0)


@dataclass(frozen=True)
class CameraGap:
    """How one camera's real and simulated images differ."""

    real: dict[str, float]
    """The real images' mean of each of STATISTICS."""
    simulated: dict[str, float]
    embedding_distance: float
    """The cosine distance between the mean features."""
    frechet: float
    frechet_within_real: float | None
    """The distance between two halves of the real episodes, which shows what no gap at all would score."""
    rating: str | None
    """The rating `good`, `fair` or `poor`. Only Inception's features are rated."""
    pictures: int
    """The number of images on the side that has fewer."""


@dataclass(frozen=True)
class VisualGap:
    """The gap of each camera, with the name of the features that it was measured by."""

    features: str
    cameras: dict[str, CameraGap]
    warnings: list[str]


class ImageFeatureSet:
    """Collects the features of real and simulated images by camera, without keeping the images."""

    def __init__(self, features: str = BUILT_IN) -> None:
        self._features = features
        self._by_camera: dict[str, dict[bool, list[tuple[Floats, Floats]]]] = {}
        """Each episode's features and mean STATISTICS, by camera and by whether it is simulated."""

    def add(self, camera: str, pictures: Sequence[Image], *, simulated: bool) -> None:
        measured = np.mean([statistics(picture) for picture in pictures], axis=0)
        sides = self._by_camera.setdefault(camera, {False: [], True: []})
        sides[simulated].append((embed(pictures, self._features), measured))

    def gap(self) -> VisualGap:
        cameras, dimensions = {}, 0
        for camera, sides in self._by_camera.items():
            if sides[False] and sides[True]:
                cameras[camera], dimensions = self._of(sides[False], sides[True]), sides[True][0][0].shape[1]
        warnings = []
        if cameras and not is_inception(self._features):
            warnings.append(
                f"The Fréchet distance is of {self._features} features. It is not FID, and FID's marks of "
                f"{_GOOD_FID} and {_POOR_FID} do not apply to it."
            )
        if (
            cameras
            and (fewest := min(gap.pictures for gap in cameras.values())) < _PICTURES_PER_FEATURE * dimensions
        ):
            warnings.append(
                f"{fewest} pictures are few for {dimensions} features, which makes the Fréchet distance "
                f"too high. It settles at about {_PICTURES_PER_FEATURE * dimensions:,} pictures."
            )
        return VisualGap(self._features, cameras, warnings)

    def _of(self, *sides: list[tuple[Floats, Floats]]) -> CameraGap:
        real, simulated = (np.concatenate([features for features, _ in side]) for side in sides)
        measured = [
            dict(zip(STATISTICS, np.mean([each for _, each in side], axis=0).tolist(), strict=True))
            for side in sides
        ]
        a, b = real.mean(axis=0), simulated.mean(axis=0)
        cosine = float(a @ b / max(float(np.linalg.norm(a) * np.linalg.norm(b)), 1e-12))
        distance, within = frechet_distance(real, simulated), None
        if len(sides[0]) > 1:
            within = frechet_distance(*(np.concatenate([f for f, _ in sides[0][at::2]]) for at in (0, 1)))
        rating = "good" if distance < _GOOD_FID else "poor" if distance > _POOR_FID else "fair"
        return CameraGap(
            measured[0],
            measured[1],
            max(1 - cosine, 0.0),
            distance,
            within,
            rating if is_inception(self._features) else None,
            min(len(real), len(simulated)),
        )
