"""Matching a rig's observation to the inputs of a LeRobot checkpoint.

A checkpoint that was fine-tuned from another keeps the base model's input names and sizes in its
configuration, cameras that the training data lacked included. Its preprocessor has the training data's
side: the `--rename_map`, and statistics under the data's own keys. The tables follow lerobot 0.6.1's models.
"""

from collections.abc import Collection, Mapping
from typing import Any

from goodtake.base.errors import GoodtakeError
from goodtake.datasets.edits import resized_image
from goodtake.episodes.episode import CAMERA_PREFIX, STATE

_MASK_MISSING_CAMERAS = ("evo1", "pi0", "pi05", "pi0_fast", "smolvla", "wall_x", "xvla")
"""The policy types that pad or skip an absent camera, just as they did in training."""
_PAD_STATE = ("eo1", "evo1", "groot", "pi0", "pi05", "pi0_fast", "smolvla", "wall_x", "xvla")
"""The policy types that take a joint state of any length up to `max_state_dim`."""
_ALWAYS_RESIZE = ("evo1", "fastwam", "groot", "pi0", "pi05", "pi0_fast", "wall_x")
"""The policy types that resize any picture to their own input size."""
_RESIZE_IF_SET = {
    "diffusion": "resize_shape",
    "multi_task_dit": "image_resize_shape",
    "smolvla": "resize_imgs_with_padding",
    "vla_jepa": "resize_images_to",
    "xvla": "resize_imgs_with_padding",
}
"""The policy types that resize pictures only if this field of their configuration is set."""
_PLACEHOLDER_CAMERA = f"{CAMERA_PREFIX}empty_camera_"


class CheckpointInputs:
    """Chooses the parts of an observation that a checkpoint takes, and refuses one that does not fit.

    Messages use the rig's keys, and never name the model, since a trial may be blind.
    """

    def __init__(self, config: Any, preprocessor: Any) -> None:
        self.delivered_sizes: Collection[tuple[int, int]] = ()
        """Each (width, height) to which the training data's delivery may have resized the rig's pictures."""
        self._config = config
        self._renamed: dict[str, str] = {}
        self._statistics: dict[str, Mapping[str, Any]] = {}
        for step in preprocessor.steps:
            self._renamed |= getattr(step, "rename_map", {})
            self._statistics |= getattr(step, "stats", None) or {}

    def taken_from(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        """Return copies of the inputs that the preprocessor needs. Raises if one is missing or misshapen."""
        inputs, cameras = {}, self._config.image_features
        for model_key in self._config.input_features:
            sources = self._sources_of(model_key)
            if key := next((key for key in sources if key in observation), None):
                inputs[key] = self._as_delivered(observation[key], model_key)
                self._check_shape(key, inputs[key].shape, model_key)
            elif model_key not in cameras or not self._was_trained_without(model_key):
                raise _missing(sources or [model_key], observation)
        if cameras and not any(self._renamed.get(key, key) in cameras for key in inputs):
            raise _missing(list(cameras), observation)
        return inputs

    def _as_delivered(self, value: Any, model_key: str) -> Any:
        """Return a copy of an input. A picture is resized just as the delivery resized it for training."""
        if model_key in self._config.image_features:
            _, height, width = self._config.input_features[model_key].shape
            if (width, height) in self.delivered_sizes:
                return resized_image(value, (width, height))
        return value.copy()

    def _sources_of(self, model_key: str) -> list[str]:
        """The keys of the training data that can have fed one of the model's inputs."""
        sources = [key for key, renamed in self._renamed.items() if renamed == model_key]
        if model_key not in self._renamed and (not sources or model_key in self._statistics):
            sources.append(model_key)
        return sources

    def _was_trained_without(self, camera: str) -> bool:
        """Whether the model does without this camera, and did so in training.

        One that it was trained with is never optional: the model would run, but partly blind.
        """
        if self._config.type not in _MASK_MISSING_CAMERAS:
            return False
        if any(key.startswith("observation.image") for key in self._statistics):
            is_known = any(key in self._statistics for key in self._sources_of(camera))
            return not is_known and camera not in self._renamed.values()
        if self._renamed:
            return camera not in self._renamed.values()
        return camera.startswith(_PLACEHOLDER_CAMERA)

    def _check_shape(self, key: str, shape: tuple[int, ...], model_key: str) -> None:
        config = self._config
        wanted = tuple(config.input_features[model_key].shape)
        if model_key in config.image_features:
            wanted = (*wanted[1:], wanted[0])
            if config.type in _ALWAYS_RESIZE or getattr(config, _RESIZE_IF_SET.get(config.type, ""), None):
                wanted = (*shape[:2], wanted[-1])
        elif model_key == STATE and config.type in _PAD_STATE:
            if (mean := self._statistics.get(key, {}).get("mean")) is not None:
                wanted = (len(mean),)
            if wanted == (config.max_state_dim,):  # The padded length, which says nothing of the data's.
                wanted = min(shape, wanted)
        if shape != wanted:
            raise GoodtakeError(
                f"The policy was trained on {key} of shape {wanted}, not {shape}. "
                "Set the rig up as it was for the training data."
            )


def _missing(keys: list[str], observation: Mapping[str, Any]) -> GoodtakeError:
    return GoodtakeError(
        f"The policy needs {' or '.join(keys)}, and this rig gives: {', '.join(observation)}. "
        "Give the rig the cameras of the training data, under the same names."
    )
