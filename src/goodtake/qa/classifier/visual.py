"""Runs a pretrained backbone on pictures, for the outcome and for gate 2. It needs the `vision` extra."""

import hashlib
import io
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from goodtake.base.atomic_writes import write_atomically
from goodtake.base.error_messages import describe_error
from goodtake.base.errors import DamagedError, GoodtakeError, UnreachableError, import_extra
from goodtake.episodes.episode import Episode
from goodtake.episodes.video import Image
from goodtake.qa.classifier.backbone_files import EXTRA, Backbone, find_backbone
from goodtake.qa.classifier.comparison import TakeFeatures
from goodtake.qa.classifier.resnet import Maps, NumpyResNet
from goodtake.robots.kinematics import Floats

if TYPE_CHECKING:
    from goodtake.qa.classifier.card import VisionSettings

_SIDE_PX = 224
"""Pictures are resized to a square of this side, on which most backbones were trained."""
_STAGES = 3
"""The outcome uses this many of a backbone's last stages."""
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LAST_FRAMES = 3
"""The last picture is taken from this many frames, in case the video ends a little early."""


def ending_features(take: TakeFeatures, vision: "VisionSettings", models_folder: Path) -> Floats | None:
    """Return the backbone's features of each camera's last frame, or None if one cannot be read. They are
    cached.
    """
    if take.open is None:
        return None
    cached = kept_features(models_folder, take.id) / f"{_key(f'1 {vision.model_dump_json()}')}.npy"
    try:
        return np.asarray(np.load(cached), dtype=float)
    except (OSError, ValueError, EOFError):
        pass
    try:
        episode = take.open()
        pictures = [_last_picture(episode, camera) for camera in vision.cameras]
    except (DamagedError, UnreachableError):
        return None
    features = backbone(vision.backbone)(pictures)
    np.save(content := io.BytesIO(), features)
    cached.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(cached, content.getvalue())
    return features.astype(float)


def kept_features(models_folder: Path, episode_id: str) -> Path:
    """Return the folder in which one episode's backbone features are cached."""
    return models_folder / "pictures" / _key(episode_id)


def _key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _last_picture(episode: Episode, camera: str) -> Image:
    video = episode.cameras.get(camera)
    pictures = [] if video is None else list(video.images(max(0, episode.rows - _LAST_FRAMES), episode.rows))
    if not pictures:
        raise DamagedError(f"The camera {camera} has no last picture.")
    return pictures[-1]


@lru_cache(maxsize=1)
def backbone(name: str, side: int = _SIDE_PX) -> Callable[[Sequence[Image]], Floats]:
    """Load a timm backbone, and return a function from pictures to their features, joined in one row."""
    network = _TorchNetwork(find_backbone(name), side)
    return lambda pictures: network.pooled(pictures).ravel().astype(float)


@lru_cache(maxsize=1)
def feature_maps(chosen: Backbone) -> Callable[[Sequence[Image]], list[Maps]]:
    """Load a backbone, and return a function from pictures of one size to the maps of its last stages."""
    if chosen.needs_torch:
        return _TorchNetwork(chosen, _SIDE_PX).stages
    load_file = import_extra("safetensors.numpy", EXTRA).load_file
    try:
        network = NumpyResNet(load_file(chosen.weights))
    except Exception as error:
        raise _misfit(chosen, error) from error
    return lambda pictures: network.stages(_normalised(pictures, _IMAGENET_MEAN, _IMAGENET_DEVIATION))[
        -_STAGES:
    ]


class _TorchNetwork:
    """A timm network, on the GPU if there is one."""

    def __init__(self, chosen: Backbone, side: int) -> None:
        timm, self._torch = import_extra("timm", EXTRA), import_extra("torch", EXTRA)
        self._side, self._device = side, "cuda" if self._torch.cuda.is_available() else "cpu"
        self._takes_any_size = chosen.architecture.startswith("resnet")
        size = {"img_size": side} if chosen.architecture.startswith("vit_") else {}
        source = {"file": str(chosen.weights), "custom_load": False}
        try:
            network = timm.create_model(
                chosen.architecture, pretrained=True, pretrained_cfg_overlay=source, num_classes=0, **size
            )
        except Exception as error:
            raise _misfit(chosen, error) from error
        self._name, self._network = chosen.name, network.eval().to(self._device)

    def pooled(self, pictures: Sequence[Image]) -> Maps:
        with self._torch.inference_mode():
            return np.asarray(self._network(self._batch(self._squares(pictures))).cpu().numpy())

    def stages(self, pictures: Sequence[Image]) -> list[Maps]:
        if not hasattr(self._network, "forward_intermediates"):
            raise GoodtakeError(f"timm gives no feature maps of '{self._name}'. Try a ResNet or a ViT.")
        # A ResNet takes the pictures as they are, so that it gives the same maps here as in NumPy.
        batch = self._batch(pictures if self._takes_any_size else self._squares(pictures))
        with self._torch.inference_mode():
            stages = self._network.forward_intermediates(
                batch, indices=_STAGES, norm=True, intermediates_only=True
            )
        return [stage.permute(0, 2, 3, 1).cpu().numpy() for stage in stages]

    def _squares(self, pictures: Sequence[Image]) -> list[Any]:
        import cv2

        return [cv2.resize(one, (self._side, self._side), interpolation=cv2.INTER_AREA) for one in pictures]

    def _batch(self, pictures: Sequence[Image]) -> Any:
        usual = self._network.pretrained_cfg
        batch = self._torch.from_numpy(_normalised(pictures, usual["mean"], usual["std"]))
        return batch.permute(0, 3, 1, 2).to(self._device)


def _normalised(pictures: Sequence[Image], mean: Sequence[float], deviation: Sequence[float]) -> Maps:
    batch = np.stack(pictures).astype(np.float32) / 255
    return np.asarray((batch - np.array(mean, np.float32)) / np.array(deviation, np.float32))


def _misfit(chosen: Backbone, error: Exception) -> GoodtakeError:
    cause = describe_error(error).strip().partition("\n")[0]
    return GoodtakeError(
        f"{chosen.weights} does not hold the weights of a {chosen.architecture} ({cause}). Download it again."
    )
